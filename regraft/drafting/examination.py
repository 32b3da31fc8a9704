"""Test a drafted benchmark: it must run, be steady, notice worse code, and refuse broken code."""

import tempfile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from pydantic import Field

from regraft.engine.run import Run
from regraft.engine.start import connect, new_run
from regraft.errors import InputError, TooManyUnscored
from regraft.evaluation.evaluator import Evaluator
from regraft.evaluation.sides import measure_together
from regraft.execution.clock import from_now
from regraft.files.tree import File, Tree
from regraft.gateway.roles import TASK
from regraft.planning.plan import Plan, ready_to_run
from regraft.progress import Progress
from regraft.progress.figures import figure
from regraft.records import Split, Usage
from regraft.sampling.attempts import USUAL_PAIRS
from regraft.settings import Settings
from regraft.settings.schema import Strict, parse_yaml, validated
from regraft.stats.faults import describe_failure
from regraft.stats.intervals import detectable_difference, mean_interval
from regraft.stats.sequential import deviation_of
from regraft.workspace.benchmark import FAULTS, HOME
from regraft.workspace.project import FILE, rules_for

# The other keys open the machine, its network or its secrets, which only the user may do.
KEYS = {
    *("eval", "test_eval", "metric", "metric_pattern", "minimize", "maximize", "require"),
    *("allow_exit", "check", "editable", "requirements", "build", "env"),
}
NEEDED = ("eval", "metric", "check", "editable")
LOOKS = (5, 10)  # pairs of attempts
NOISIEST = 0.4  # the smallest gain that a verdict could detect, as a share of the number
LONGEST_ATTEMPT = 600  # seconds, unless the user has said


class Fault(Strict):
    file: str
    old: str = Field(min_length=1)
    new: str


class Faults(Strict):
    worse: Fault
    broken: list[Fault] = Field(min_length=1, max_length=10)


class Contrast(NamedTuple):
    """The code as it is, beside the code that was made worse."""

    values: list[float]
    worse: list[float]
    seconds: float  # for one attempt

    @property
    def detectable(self) -> float:
        return detectable_difference(deviation_of(self.values), USUAL_PAIRS)

    def share(self, amount: float) -> str:
        size = abs(fmean(self.values))
        return f"{amount / size:.1%}" if size else figure(amount, 2)


class Examination(NamedTuple):
    plan: Plan
    contrast: Contrast
    breakages: int  # that the check caught, which is all that were tried
    spent: Usage


def examine(settings: Settings, files: Tree, progress: Progress) -> Examination:
    """`files` are those of `settings.benchmark`. Raises InputError, in words for its drafter."""
    faults = _faults_of(files)
    limit = {} if "eval_timeout" in settings.model_fields_set else {"eval_timeout": LONGEST_ATTEMPT}
    plan, sandbox = ready_to_run(settings, quiet := Progress())
    trial_plan = Plan(plan.spec.changed(**limit, generations=0), plan.tasks, plan.tree, {})
    worse, *broken = (_with_fault(plan, fault) for fault in (faults.worse, *faults.broken))
    with (
        tempfile.TemporaryDirectory(prefix="regraft-draft-") as scratch,
        new_run(Path(scratch, "run"), trial_plan) as directory,
    ):
        runtime = connect(directory, sandbox, quiet, [TASK])
        run, evaluator = Run(directory, runtime, from_now()), runtime.evaluator

        async def work() -> Contrast:
            await run.try_things_out()
            progress.say("  It runs. Next, its check must fail on broken code.")
            for fault, tree in zip(faults.broken, broken, strict=True):
                async with evaluator.open(tree, [], "train", is_trial=True) as evaluation:
                    if not await evaluation.why_it_fails_the_check():
                        raise InputError(
                            f"The check passes, though {fault.file} has {fault.new!r:.200} for "
                            f"{fault.old!r:.200}. It must catch that."
                        )
            progress.say("  It does. Last, its number must be steady, and notice worse code.")
            if plan.spec.project.test_eval:
                await _contrast(evaluator, run, plan, worse, "test")
            return await _contrast(evaluator, run, plan, worse, "train")

        try:
            contrast = run.do(lambda: run.in_time(work))
        except TooManyUnscored as error:
            raise InputError(str(error)) from None
        return Examination(plan, contrast, len(broken), runtime.gateway.spent)


def _faults_of(files: Tree) -> Faults:
    for name in (keys := f"{HOME}/{FILE}", FAULTS):
        if name not in files:
            raise InputError(f"There is no {name}.")
    given = parse_yaml(files[keys].data, keys)
    if others := sorted(map(str, given.keys() - KEYS)):
        raise InputError(f"{keys} may not have {', '.join(others)}.")
    if lacking := [key for key in NEEDED if not given.get(key)]:
        raise InputError(f"{keys} needs {', '.join(lacking)}.")
    return validated(Faults, parse_yaml(files[FAULTS].data, FAULTS), FAULTS)


def _with_fault(plan: Plan, fault: Fault) -> Tree:
    path = fault.file.removeprefix("./")
    if path not in plan.tree or rules_for(plan.tree, plan.spec.project).protects(path):
        raise InputError(f"{FAULTS} names {path}, which is not an editable file.")
    file = plan.tree[path]
    ending = "\r\n" if b"\r\n" in file.data else "\n"
    old, new = (
        ending.join(text.replace("\r", "").split("\n")).encode() for text in (fault.old, fault.new)
    )
    if (count := file.data.count(old)) != 1:
        raise InputError(f"{FAULTS} replaces {fault.old!r:.200}, which {path} has {count} times.")
    return plan.tree | {path: File(file.data.replace(old, new), file.mode)}


async def _contrast(
    evaluator: Evaluator, run: Run, plan: Plan, worse: Tree, split: Split
) -> Contrast:
    key, rows = "test_eval" if split == "test" else "eval", plan.tasks.rows[split]
    async with (
        evaluator.open(plan.tree, rows, split, is_trial=True) as before,
        evaluator.open(worse, rows, split, is_trial=True) as after,
    ):
        for count in LOOKS:
            sides = await measure_together([before, after], range(min(count, len(rows))))
            for side, which in zip(sides, ("the code as it is", "the `worse` edit"), strict=True):
                if failed := [result for result in side if result.score is None]:
                    raise InputError(f"`{key}` fails on {which}: {describe_failure(failed[0])}")
            old, new = ([result.score or 0.0 for result in side] for side in sides)
            contrast = Contrast(old, new, fmean(result.seconds for result in sides[0]))
            losses = [run.search.objective.merit(a - b) for a, b in zip(old, new, strict=True)]
            is_steady = not fmean(old) or contrast.detectable <= NOISIEST * abs(fmean(old))
            if is_steady and mean_interval(losses).low > 0:
                return contrast
    was, became = (", ".join(figure(value, 4) for value in values) for values in (old, new))
    if not is_steady:
        raise InputError(f"`{key}` is too noisy to show a gain. On the same code it gave {was}.")
    raise InputError(
        f"`{key}` does not clearly notice the `worse` edit. Without it: {was}. With it: {became}."
    )
