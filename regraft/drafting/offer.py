"""What the user is shown before the one question: the plan, its tests and its price."""

from collections.abc import Iterator
from statistics import fmean

from regraft.drafting.examination import Examination
from regraft.gateway.roles import META
from regraft.planning.estimate import usual_edit
from regraft.planning.plan import UNTIL_THE_TIME_IS_UP, Plan, check_branch, describe_plan
from regraft.progress import Progress
from regraft.progress.figures import counted, duration, figure, some_of, spend
from regraft.records import Usage
from regraft.runtime.models import describe_models, model_names
from regraft.stats.sequential import deviation_of
from regraft.workspace.benchmark import HELD_OUT
from regraft.workspace.patterns import matches


def offer(passed: Examination, spent: Usage, progress: Progress) -> Iterator[str]:
    plan, contrast, breakages, _ = passed
    project, mean = plan.spec.project, fmean(contrast.values)
    held_out = [path for path in plan.tasks.data.hidden if matches(path, [HELD_OUT])]
    yield from describe_plan(plan)
    yield f"Check: `{project.check}`"
    if project.test_eval:
        yield f"Verdict: from {', then '.join(f'`{line}`' for line in project.test_eval)}."
    yield f"Held out: {some_of(held_out) or 'no file, but the verdict has seeds of its own'}."
    if project.build or project.requirements:
        build = f" Build: `{project.build}`" if project.build else ""
        yield f"Packages: {some_of(project.requirements, 20) or 'none'}.{build}"
    yield (
        f"Noise: {project.metric} is {figure(mean, 4)}, and varies by "
        f"{contrast.share(deviation_of(contrast.values))}, so a verdict can detect a gain of about "
        f"{contrast.share(contrast.detectable)}. An attempt takes {contrast.seconds:.1f} s."
    )
    yield (
        f"Tested: worse code moved it by {contrast.share(abs(fmean(contrast.worse) - mean))}, and "
        f"the check caught {counted(breakages, 'breakage')} of {breakages}."
    )
    yield f"Price: {_price(plan, spent, progress)}"
    steps = "pruned and tested" if plan.spec.prune else "tested"
    yield f"The winner is {steps}, and a gain becomes the branch {check_branch(plan.spec)}."


def _price(plan: Plan, spent: Usage, progress: Progress) -> str:
    spec, edits = plan.spec, f"up to {counted(plan.spec.generations, 'edit')}"
    if spec.time_budget:
        edits = "edits" if spec.generations == UNTIL_THE_TIME_IS_UP else edits
        edits += f" for up to {duration(spec.time_budget)}"
    if spec.has_a_coding_tool:
        return f"{edits}, and a review of each that leads, all on your coding tool's plan or key."
    models = describe_models(spec, model_names(spec, plan.tasks.specs), progress)
    each = usual_edit(spec, models[META])
    cap = "" if spec.budget or spec.token_budget else " Only --budget caps the spend."
    return (
        f"{edits}, at about {spend(each.budget or None, each.token_budget)} each. "
        f"The draft took {spend(spent.cost, spent.tokens)}.{cap}"
    )
