"""Try generation 0 and the models on a few rows: a fault should show now, and not in an hour."""

import contextlib
import re

from regraft.errors import TooManyUnscored
from regraft.evaluation.evaluator import CUT, Evaluation
from regraft.evaluation.faults import describe_unscored
from regraft.evaluation.wrong_answers import doubts_about_wrong_answers
from regraft.gateway.gateway import Gateway
from regraft.gateway.probe import HELLO
from regraft.gateway.request import Refusal
from regraft.gateway.roles import META, TASK
from regraft.gateway.step import Step
from regraft.loop.blockers import Blockers, with_a_fix
from regraft.loop.floors import problems_with_metrics
from regraft.loop.foresight import likely_next
from regraft.loop.measuring import Measurer
from regraft.records import Result
from regraft.sandbox.session import TIMED_OUT

TRIAL_ROWS = 3
FRAME = re.compile(r'^  File ".*\n(?:    .*\n)*', re.M)
MODEL_REFUSED = re.compile(r"The task agent asked for the model .*? in regraft\.yaml\.")
AGENTS_FRAME = re.compile(r'File "\S*?/workspace/(.*)", (line \d+)')


async def try_generation_0(measurer: Measurer) -> list[Result]:
    """Return its results on the first training rows. Raises Blocked, with all that is wrong."""
    blockers, settings = Blockers(), measurer.run.settings
    await measurer.evaluator.setup.files()
    results = await measurer.measure(0, "train", TRIAL_ROWS, retry_unscored=True)
    if sum(result.score is None for result in results) == TRIAL_ROWS:
        problem = describe_unscored(measurer.run.rows["train"], results, "training")
        if not all(domain.spec.scorer_source for domain in measurer.evaluator.domains.values()):
            raise TooManyUnscored(problem)
        blockers.add(problem)
    crash = ""
    if all(r.crashed and not r.score and not str(r.error).startswith(CUT) for r in results):
        crash = str(results[0].error)
        what_else = "its settings"
        if crash.startswith(TIMED_OUT):
            what_else = "raise --task-timeout, or a terminal task's timeout_sec in its task.toml"
        blockers.add(
            with_a_fix(
                f"Generation 0 crashed on every row that it was tried on. Fix the "
                f"agent or {what_else}, and start again. The first error:\n{_in_brief(crash)}"
            )
        )
    async with measurer.open(0, "train") as evaluation:
        async for fault in evaluation.faults():
            if not (crash and crash.partition("\n")[0] in fault):
                blockers.add(
                    with_a_fix(f"Generation 0 is invalid, so every child would be: {fault}")
                )
        await _warn_if_wrong_answers_pass(evaluation)
        for problem in await problems_with_metrics(settings.bounds, evaluation, results):
            blockers.add(problem)
    if crash:
        tree, said = measurer.tree_of(0), _in_brief(crash)
        for problem in await likely_next(measurer.evaluator, settings, tree, said):
            blockers.add(problem)
    refusals = [found[0] for r in results if (found := MODEL_REFUSED.search(r.feedback or ""))]
    if settings.project.eval and refusals:  # To a suite, that is only a test that fails.
        blockers.add(refusals[0])
    if settings.objective == "cost" and not crash and not any(r.calls for r in results):
        blockers.add("Generation 0 calls no model, so nothing is cheaper. Drop --objective.")
    blockers.raise_any()
    return results


async def _warn_if_wrong_answers_pass(evaluation: Evaluation) -> None:
    evaluator = evaluation.evaluator
    for name, domain in evaluator.domains.items():
        rows = [row for row in evaluation.rows if row.domain == name]
        for doubt in await doubts_about_wrong_answers(domain, rows, evaluation.scoring("check")):
            evaluator.progress.say(f"Warning, {name}: {doubt}")


def _in_brief(error: str) -> str:
    """Of a Python traceback, keep the message and the last place in the agent's own code."""
    message = FRAME.split(error)[-1].strip()
    if error.partition("\n")[0] not in message:  # The traceback is of something else.
        return error
    places = AGENTS_FRAME.findall(error)
    return message + (f"\nAt {', '.join(places[-1])}." if places else "")


async def greet_the_meta_model(gateway: Gateway, results: list[Result]) -> None:
    """One tiny call shows a wrong key or name, unless the tasks have used the same model."""
    if not (model := gateway.models.get(META)) or model.is_local:
        return
    if model.name != gateway.models[TASK].name or not any(result.calls for result in results):
        with contextlib.suppress(Refusal):  # It is there, and it took the key.
            step = Step(gateway, "meta", 0, "hello", 0)
            await step.complete({"model": model.name, **HELLO}, may_be_cut=True)
