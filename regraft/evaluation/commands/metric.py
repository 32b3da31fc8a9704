"""A domain whose score is one number. Its rows are attempts, which differ only in their seeds."""

import json

from regraft.evaluation.commands.readings import NoNumber, is_usable, take_number
from regraft.evaluation.domain import DomainSpec, Grade, ScoringContext, Solve
from regraft.records import Result, Row
from regraft.records.metric import Form
from regraft.sandbox.session import Outcome

FORMS = "forms:"  # a key of a prediction. No wanted number's name has a colon.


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
        wanted = dict.fromkeys(needed) | {needed[0]: self.commands.pattern}
        ran = await context.commands.run(pipeline, context.settings.eval_timeout, numbers=wanted)
        numbers = {name: value for name, value in ran.numbers.items() if is_usable(value)}
        error, forms = ran.error, {}
        for name, reading in ran.readings.items() if not error else ():
            try:
                numbers[name], forms[name] = take_number(
                    name, reading, context.commands.forms.get(name), wanted[name], list(numbers)
                )
            except NoNumber as problem:
                error = error or f"`{pipeline.lines[-1]}` {problem}"
        outcome = Outcome(json.dumps(numbers | {FORMS: forms}), error, "", ran.seconds)
        feedback = "\n\n".join(filter(None, [ran.output, ran.remark]))
        if error:
            return outcome, Grade(None, feedback, "failed_attempt")
        return outcome, Grade(numbers[needed[0]], feedback)


def numbers_of(result: Result) -> dict[str, float]:
    fields = json.loads(result.prediction)
    return {name: value for name, value in fields.items() if not isinstance(value, dict)}


def forms_of(result: Result) -> dict[str, Form]:
    return {
        name: Form(*form) for name, form in json.loads(result.prediction).get(FORMS, {}).items()
    }
