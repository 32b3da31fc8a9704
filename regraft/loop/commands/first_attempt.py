"""Try a metric's commands once on generation 0: a fault should show now, and not in the morning."""

from regraft.errors import OutOfBudget
from regraft.evaluation.commands.metric import forms_of, numbers_of
from regraft.evaluation.commands.runner import NOT_GIVEN
from regraft.evaluation.commands.units import is_a_cost
from regraft.evaluation.faults import describe_failure
from regraft.loop.blockers import Blockers, with_a_fix
from regraft.loop.estimate import attempts_needed
from regraft.loop.measuring import Measurer
from regraft.progress.formatting import duration, figure
from regraft.records import Result

LIMITS = {
    "timed out": "--eval-timeout",
    "memory limit": "--eval-memory",
    "MemoryError": "--eval-memory",
    "allocate": "--eval-memory",
    "disk limit": "--eval-disk",
    "No space left": "--eval-disk",
    "File too large": "--eval-disk",
}


async def try_the_commands(measurer: Measurer) -> list[Result]:
    """Raises Blocked, with all that is wrong. The attempt also warms the machine's caches."""
    blockers, run, say = Blockers(), measurer.run, measurer.progress.say
    await measurer.evaluator.setup.files()
    (first,) = await measurer.measure(0, "train", 1, retry_unscored=True)
    _note_if_failed(first, "--eval", blockers)
    async with measurer.open(0, "train") as evaluation:
        async for fault in evaluation.faults():
            if fault not in str(first.error):
                blockers.add(
                    with_a_fix(f"Generation 0 is invalid, so every child would be: {fault}")
                )
    forms = test_forms = forms_of(first)
    if run.settings.project.test_eval and not blockers.found:
        tree, rows = measurer.tree_of(0), run.rows["test"]
        async with measurer.evaluator.open(tree, rows, "test", is_trial=True) as evaluation:
            (test,) = await evaluation.measure(1)
        _note_if_failed(test, "--test-eval", blockers)
        run.store.set_notes(test_eval_slower_by=test.seconds / max(first.seconds, 0.001))
        test_forms = forms_of(test)
    project = run.settings.project
    form = forms.get(str(project.metric))
    if project.minimize is None and form and is_a_cost(form.unit):
        blockers.add(
            f"{project.metric} is printed in {form.unit}, and its name does not say which way is "
            "better. Add --minimize or --maximize."
        )
    blockers.raise_any()
    run.store.save_printed_forms(forms, test_forms)
    if NOT_GIVEN in (output := first.feedback or ""):
        say(f"Warning: {output[output.rindex(NOT_GIVEN) :]}")
    for name, form in forms.items():
        unit = f", and always given in {form.unit}" if form.unit else ""
        say(f"{name} is read from `{form.line}`{unit}.")
    for bound in run.settings.bounds:
        if not bound.holds_for(value := numbers_of(first)[bound.name]):
            say(
                f"Warning: generation 0 breaks {bound}, with {figure(value)}. To win, a child must "
                "meet that, and have the better number too."
            )
    fewest = attempts_needed(run.settings, run.rows, children=1)
    if (allowed := run.settings.time_budget) and allowed < fewest * first.seconds:
        raise OutOfBudget(
            "time_budget",
            f"An attempt takes {duration(first.seconds)}, and a run needs at least "
            f"{fewest} of them, which the time budget does not allow.",
        )
    return [first]


def _note_if_failed(result: Result, flag: str, blockers: Blockers) -> None:
    if result.score is not None:
        return
    problem = f"{flag} gives no number for generation 0: {describe_failure(result)}"
    limit = next((limit for sign, limit in LIMITS.items() if sign in problem), None)
    blockers.add(f"{problem}\nIf it needs more, raise {limit}." if limit else with_a_fix(problem))
