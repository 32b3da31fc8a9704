"""A domain whose score is one number. Its rows are attempts, which differ only in their seeds."""

import difflib
import json
import math

from regraft.evaluation.domain import CommandsRun, DomainSpec, Grade, ScoringContext, Solve
from regraft.progress.formatting import some_of
from regraft.records import Result, Row
from regraft.records.metric import MEMORY, SECONDS
from regraft.sandbox.session import Outcome

LARGEST = 1e100  # Above this, sums of squares could overflow.
UNITS = "units:"  # a key of a prediction. No number's name has a colon.


class CommandDomain:
    """What the domains share that cannot be scored without running their commands."""

    def __init__(self, spec: DomainSpec) -> None:
        assert spec.commands
        self.spec, self.commands = spec, spec.commands

    async def grade(self, row: Row, prediction: str | None, context: ScoringContext) -> None:
        return None

    async def grade_reference(self, row: Row, context: ScoringContext) -> None:
        return None

    async def grade_doing_nothing(self, row: Row, context: ScoringContext) -> None:
        return None


class MetricDomain(CommandDomain):
    """An attempt's prediction is all its numbers, as JSON, and its feedback is its output."""

    async def attempt(
        self, row: Row, solve: Solve, context: ScoringContext
    ) -> tuple[Outcome, Grade]:
        assert context.commands
        needed, pipeline = self.commands.needed_numbers, self.commands.search
        if context.commands.split == "test":
            pipeline = self.commands.test or pipeline
        ran = await context.commands.run(pipeline, context.settings.eval_timeout, numbers=needed)
        error = ran.error or _what_is_missing(ran, needed, pipeline.lines[-1])
        numbers = {name: value for name, value in ran.numbers.items() if _is_usable(value)}
        units = {UNITS: ran.units} if ran.units else {}
        outcome = Outcome(json.dumps(numbers | units), error, "", ran.seconds)
        feedback = "\n\n".join(filter(None, [ran.output, ran.remark]))
        if error:
            return outcome, Grade(None, feedback, "failed_attempt")
        return outcome, Grade(numbers[needed[0]], feedback)


def numbers_of(result: Result) -> dict[str, float]:
    return {name: value for name, value in json.loads(result.prediction).items() if name != UNITS}


def units_of(result: Result) -> dict[str, str]:
    return dict(json.loads(result.prediction).get(UNITS, {}))


def other_units(result: Result, first: Result) -> str | None:
    """Say how an attempt's units differ from generation 0's: 1.2 s must not beat 900 ms."""
    if result.score is None or first.score is None:
        return None
    now, before = units_of(result), units_of(first)
    for name in sorted(now.keys() | before):
        if now.get(name) != before.get(name):
            new, old = (units.get(name, "no unit") for units in (now, before))
            return (
                f"{name} was printed with {new}, and by generation 0 with {old}. Keep to one unit"
            )
    return None


def _is_usable(value: float) -> bool:
    return math.isfinite(value) and abs(value) < LARGEST


def _what_is_missing(ran: CommandsRun, needed: list[str], line: str) -> str | None:
    for name in needed:
        if name not in ran.numbers:
            others = [other for other in ran.numbers if other not in (SECONDS, MEMORY)]
            by_case = {other.lower(): other for other in others}
            hint = f", as in `{name}: 0.5`"
            if close := difflib.get_close_matches(name.lower(), by_case, 1):
                hint = f", though it printed {by_case[close[0]]}"
            elif others:
                hint = f", only {some_of(others)}"
            return f"`{line}` printed no {name}{hint}"
        if not _is_usable(ran.numbers[name]):
            return f"`{line}` printed a last {name} that is NaN, infinite or no plain number"
    return None
