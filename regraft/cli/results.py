"""What `regraft run` prints at its end."""

import re
from functools import reduce
from pathlib import Path

from regraft.archive.directory import RunDirectory, read_run
from regraft.cli import summaries
from regraft.cli.output import command_line, show, show_json
from regraft.domains.loader import sampling_of
from regraft.engine.lifecycle import WAITING
from regraft.errors import NoGain
from regraft.gateway.budget import Amount, Budget
from regraft.planning.estimate import ASSUMPTIONS, estimate, usual_spend
from regraft.planning.plan import Plan, describe_plan
from regraft.progress import Progress
from regraft.progress.figures import counted, some_of, spend
from regraft.progress.text import one_line
from regraft.records import Generation, Usage
from regraft.results.branch import TEXT, make_branch
from regraft.results.status import RunStatus, run_status
from regraft.runtime.models import describe_models, model_names
from regraft.search.lookup import ancestry
from regraft.workspace.git import Objects
from regraft.workspace.patches import changed_files

SHOWN_ANCESTORS = 8


def show_result(path: Path, as_json: bool) -> None:
    from regraft.viewer.page import page_in, write_report  # matplotlib is slow to load.

    with read_run(path) as run:
        status = run_status(run)
    if status.stop_reason == WAITING:
        if as_json:
            return show_json(status.as_json())
        return show("\n".join([*summaries.tree(status), summaries.next_steps_of_an_editor(path)]))
    write_report([path], page := page_in(path), with_extras=False)
    with read_run(path) as finished:
        wants_gain = finished.spec.fail_unless_gain
        if as_json:
            show_json(status.as_json())
        else:
            _show_in_words(finished, status, page)
        if name := finished.spec.branch:
            show(_with_a_branch(finished, status, name), err=as_json)
    if wants_gain and not (status.verdict and status.verdict.is_gain):
        raise NoGain("The verdict shows no gain, and --fail-unless-gain was given.")


def _show_in_words(finished: RunDirectory, status: RunStatus, page: Path) -> None:
    path, line = finished.path, ancestry(status.generations, status.best or 0)
    if status.best:
        show(f"\nBest: generation {status.best} ({' → '.join(str(g.id) for g in line)}).")
        _show_its_story(finished, line)
    elif status.passed_over:
        show("\nBest: generation 0.")
    elif any(child.summary for child in status.generations[1:]):
        show("\nBest: generation 0. No child beat it.")
    else:
        show("\nBest: generation 0. No child was scored.")
    show("\n".join(["", *summaries.headline(status)]))
    for notice in status.notices:
        if notice.times:
            show(notice.line())
    show(f"Spent: {status.spent_in_words()}.")
    for text in summaries.spending(status):
        show(text)
    show(f"See why: {page}")
    if status.verdict and status.verdict.objections:
        show(summaries.how_to_accept(path, status.best or 0))
    if status.best and not finished.spec.branch:
        show(f"Export it: {command_line('export', path, 'best', f'{path.resolve().name}-best')}")


def _with_a_branch(run: RunDirectory, status: RunStatus, name: str) -> str:
    """Make it once for each winner, under a name that is free. Return what to say."""
    if not (status.verdict and status.verdict.is_gain):
        anyway = command_line("export", run.path, "best", name, "--as", "branch")
        return (
            "No branch was made, since no gain is shown."
            + bool(status.best) * f" For one anyway: {anyway}"
        )
    made, text = make_branch(run, name), run.path / TEXT
    return f"Branch: {made}. Read it before you run it. The text for its pull request: {text}"


def _show_its_story(run: RunDirectory, line: list[Generation]) -> None:
    """Give its ancestors' hypotheses, and the files that differ from generation 0's."""
    if earlier := line[1:-SHOWN_ANCESTORS]:
        show(f"  After {counted(len(earlier), 'earlier edit')}:")
    for each in line[1:][-SHOWN_ANCESTORS:]:
        hypothesis = one_line(
            re.sub(r"(?<=\w)\n\n", ". ", each.hypothesis or "It stated no hypothesis."), 200
        )
        show(f"  gen {each.id}: {hypothesis}")
    patch = Objects(run.objects).diff(str(line[0].commit_id), str(line[-1].commit_id))
    show(f"  Changed: {some_of([one_line(each, 100) for each in changed_files(patch)], 10)}")
    show(f"  See the diff: {command_line('diff', run.path, '0', 'best')}")


def show_estimate(plan: Plan, as_json: bool, progress: Progress) -> None:
    spec, rows = plan.spec, plan.tasks.rows
    models = describe_models(spec, model_names(spec, plan.tasks.specs), progress)
    sampling = sampling_of(spec, plan.tasks.specs, rows)
    usage = estimate(sampling, models, spec.generations)
    usage["total"] = reduce(Usage.plus, usage.values())
    if as_json:
        gain = sampling.objective.detectable_gain(len(rows["test"]))
        return show_json(
            {role: each._asdict() for role, each in usage.items()} | {"detectable_gain": gain}
        )
    show("\n".join(describe_plan(plan)))
    show(f"Estimate for {plan.spec.generations} generations:")
    for role, each in usage.items():
        show(f"  {role:<6}{each.calls:>8,} calls, {spend(each.cost, each.tokens)}")
    if spec.budget or spec.token_budget:
        budget = Budget(spec.budget, spec.token_budget, Amount())
        children = range(1, spec.generations + 1)
        paid = sum(not budget.broken_by(usual_spend(sampling, models, n)) for n in children)
        show(f"By this estimate, the budget pays for {paid} of the {len(children)} children.")
    show(ASSUMPTIONS)
