"""Try generation 0 before its search: a fault should show now, and not in the morning."""

import contextlib
import re

from regraft.archive.directory import RunDirectory
from regraft.domains.wrong_answers import warnings_about_wrong_answers
from regraft.engine.affordability import Affordability
from regraft.engine.hints import likely_next
from regraft.engine.luck import settle_the_seeds
from regraft.engine.measurer import Measurer
from regraft.errors import OutOfBudget, TooManyUnscored
from regraft.evaluation.command_runner import NOT_GIVEN
from regraft.evaluation.evaluator import CUT
from regraft.gateway.probe import HELLO
from regraft.gateway.request import Refusal
from regraft.gateway.roles import META, REVIEWER, TASK, ModelRole
from regraft.gateway.step import Step
from regraft.planning.blockers import Blockers, with_a_fix
from regraft.planning.floors import problems_with_metrics
from regraft.records import Result
from regraft.runtime.parts import Runtime
from regraft.sampling.base import Sampling
from regraft.sandbox.session import TIMED_OUT
from regraft.stats.faults import describe_failure, describe_unscored

FRAME = re.compile(r'^  File ".*\n(?:    .*\n)*', re.M)
MODEL_REFUSED = re.compile(r"The task agent asked for the model .*? in regraft\.yaml\.")
AGENTS_FRAME = re.compile(r'File "\S*?/workspace/(.*)", (line \d+)')
NEEDS_A_GPU = re.compile(r"no NVIDIA driver|No CUDA GPUs|no CUDA-capable|libcuda\.so")
LIMITS = {
    "timed out": "--eval-timeout",
    "memory limit": "--eval-memory",
    "MemoryError": "--eval-memory",
    "allocate": "--eval-memory",
    "disk limit": "--eval-disk",
    "No space left": "--eval-disk",
    "File too large": "--eval-disk",
}


class Preflight:
    def __init__(
        self, directory: RunDirectory, runtime: Runtime, sampling: Sampling, measurer: Measurer
    ) -> None:
        self.directory, self.spec, self.runtime = directory, directory.spec, runtime
        self.sampling, self.measurer, self.say = sampling, measurer, runtime.progress.say
        self.blockers = Blockers()

    async def check(self) -> None:
        """Raises Blocked, with all that is wrong. The attempts also warm the machine's caches."""
        affordability = Affordability(self.directory, self.runtime.gateway, self.sampling)
        if not self.spec.edits_are_samples:  # An audit has stated its own price.
            affordability.check_before_spending(self.runtime.progress)
        await self.runtime.setup.files()
        count, objective = self.sampling.first_tries, self.sampling.objective
        results = await self.measurer.measure(0, "train", count, retry_unscored=True)
        self._check_that_it_is_scored(results)
        crash = self._crash_of(results)
        await self._check_generation_0(results, crash or str(results[0].error or ""))
        if crash:
            await self._note_what_comes_next(crash)
        if self.spec.project.test_eval and not self.blockers.found:
            await self._try_the_test_commands(results[0])
        forms = self.directory.store.printed_forms("search")
        if not crash:
            self.blockers.add(*objective.problems_with_first(results, forms))
        self.blockers.raise_any()
        if NOT_GIVEN in (output := results[0].feedback or ""):
            self.say(f"Warning: {output[output.rindex(NOT_GIVEN) :]}")
        for name, form in forms.items():
            unit = f", and always given in {form.unit}" if form.unit else ""
            measure = "time" if self.spec.project.minimize else "speed"
            of_several = f"{form.line}. Each counts by its {measure} beside this first attempt"
            self.say(
                f"{name} is {of_several if form.benchmarks else f'read from `{form.line}`{unit}'}."
            )
        for remark in objective.remarks_on_first(results):
            self.say(remark)
        if too_short := self.sampling.problem_with_the_time(results[0]):
            raise OutOfBudget("time_budget", too_short)
        if not self.spec.edits_are_samples:
            affordability.check_after_trial(results)
        if not self.sampling.shares_rows and (
            about_seeds := await settle_the_seeds(self.directory, self.measurer, results[0])
        ):
            self.say(about_seeds)
        if self.spec.generations:
            await self._greet(META, results)
        if self.spec.review_model:
            await self._greet(REVIEWER, results)

    def _check_that_it_is_scored(self, results: list[Result]) -> None:
        if refusals := [m[0] for r in results if (m := MODEL_REFUSED.search(r.feedback or ""))]:
            self.blockers.add(refusals[0])  # To a suite, that is only a test that fails.
        if results[0].gave_no_number:
            self._note_the_failure(results[0], "--eval")
        elif sum(result.score is None for result in results) == self.sampling.first_tries:
            problem = describe_unscored(self.directory.rows["train"], results, "training")
            if not all(domain.spec.scorer_source for domain in self.runtime.domains.values()):
                raise TooManyUnscored(problem)
            self.blockers.add(problem)

    def _crash_of(self, results: list[Result]) -> str:
        """Return the first error, if it crashed on every row."""
        if not all(r.crashed and not r.score and not str(r.error).startswith(CUT) for r in results):
            return ""
        crash, what_else = str(results[0].error), "its settings"
        if crash.startswith(TIMED_OUT):
            what_else = "raise --task-timeout, or a terminal task's timeout_sec in its task.toml"
        self.blockers.add(
            with_a_fix(
                f"Generation 0 crashed on every row that it was tried on. Fix the agent or "
                f"{what_else}, and start again. The first error:\n{_in_brief(crash)}",
                self.spec.repo,
            )
        )
        return crash

    async def _check_generation_0(self, results: list[Result], known_error: str) -> None:
        domains, bounds = self.runtime.domains, self.sampling.objective.bounds
        async with self.measurer.open(0, "train") as evaluation:
            async for fault in evaluation.faults():
                if not (self.blockers.found and known_error and _is_same(known_error, fault)):
                    problem = f"Generation 0 is invalid, so every child would be: {fault}"
                    self.blockers.add(with_a_fix(problem, self.spec.repo))
            self.directory.store.set_notes(check_seconds=evaluation.check_seconds)
            scoring = evaluation.scoring("check")
            for name, domain in domains.items():
                rows = [row for row in evaluation.rows if row.domain == name]
                for warning in await warnings_about_wrong_answers(domain, rows, scoring):
                    self.say(f"Warning, {name}: {warning}")
            if not results[0].gave_no_number:
                rows = list(evaluation.rows)
                found = await problems_with_metrics(bounds, domains, rows, scoring, results)
                self.blockers.add(*found)

    async def _note_what_comes_next(self, crash: str) -> None:
        tree, launcher = self.measurer.tree_of(0), self.runtime.launcher
        self.blockers.add(*(await likely_next(launcher, self.spec, tree, _in_brief(crash))))

    async def _try_the_test_commands(self, first: Result) -> None:
        tree, rows = self.measurer.tree_of(0), self.directory.rows["test"]
        async with self.runtime.evaluator.open(tree, rows, "test", is_trial=True) as evaluation:
            (test,) = await evaluation.measure(1)
        if test.score is None:
            self._note_the_failure(test, "--test-eval")
        self.directory.store.set_notes(test_eval_slower_by=test.seconds / max(first.seconds, 0.001))

    def _note_the_failure(self, result: Result, flag: str) -> None:
        problem = f"{flag} gives no number for generation 0: {describe_failure(result)}"
        limit = next((limit for sign, limit in LIMITS.items() if sign in problem), None)
        if limit:
            problem += f"\nIf it needs more, raise {limit}."
        elif result.prediction and (
            code := re.search(r"exited with code (\d+)$", str(result.error))
        ):
            problem += f"\nIt printed `{result.prediction}`."
            problem += f" If it may exit so, add: --allow-exit {code[1]}"
        elif NEEDS_A_GPU.search(problem) and not self.spec.project.gpu:
            problem += "\nA sandbox has no GPU unless you add: --gpu"
        else:
            problem = with_a_fix(problem, self.spec.repo)
        self.blockers.add(problem)

    async def _greet(self, role: ModelRole, results: list[Result]) -> None:
        """One tiny call shows a wrong key or name, unless the tasks have used the same model."""
        gateway = self.runtime.gateway
        if not (model := gateway.models.get(role)) or model.is_local:
            return
        if model.name != gateway.models[TASK].name or not any(result.calls for result in results):
            with contextlib.suppress(Refusal):  # It is there, and it took the key.
                step = Step(gateway, role.name, 0, "hello", 0)
                await step.complete({"model": model.name, **HELLO}, may_be_cut=True)


def _is_same(error: str, fault: str) -> bool:
    return error.partition("\n")[0] in fault or fault in error


def _in_brief(error: str) -> str:
    """Of a Python traceback, keep the message and the last place in the agent's own code."""
    message = FRAME.split(error)[-1].strip()
    if error.partition("\n")[0] not in message:  # The traceback is of something else.
        return error
    places = AGENTS_FRAME.findall(error)
    return message + (f"\nAt {', '.join(places[-1])}." if places else "")
