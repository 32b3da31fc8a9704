"""Compare mathematical expressions with math-verify. It evaluates them, so it runs in a sandbox."""

from regraft.domains.base import DomainSpec, Grade, ScoringContext
from regraft.domains.scorers.normalize import set_apart
from regraft.domains.scorers.numbers import numeric, only_number_in
from regraft.records import Row

REQUIREMENT = "math-verify[antlr4_13_2]==0.9.0"
TIMEOUT = 60  # seconds
SOURCE = r"""
from math_verify import parse, verify

def read(text):
    text = text.replace("\\$", "")
    is_bare = not any(mark in text for mark in ("$", "\\boxed", "\\(", "\n", " is "))
    return (is_bare and parse("\\boxed{" + text + "}")) or parse(text)

def is_right(prediction, target):
    wanted = read(target)
    return verify(wanted, read(prediction)) if wanted else None
"""


async def score(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
    """The plain cases are settled here, since the library takes a second or two to import."""
    given, wanted = (set_apart(text) or text.strip("$ \n") for text in (prediction, row.target))
    if given == wanted:
        return Grade(1.0)
    if all(_is_plain(text) for text in (given, wanted)):
        return Grade(numeric(given, wanted))
    arguments = [prediction, row.target]
    outcome = await context.run_apart("scorer", SOURCE, "is_right", arguments, TIMEOUT)
    if outcome.error and "No module named" in outcome.error:
        return Grade(None, "The math scorer needs math-verify. Start a new run with --scorer math.")
    if outcome.error:
        return Grade(
            0.0, f"math-verify could not read this answer: {outcome.error}", "scorer_raised"
        )
    if outcome.value is None:
        return Grade(None, f"math-verify cannot read the target {row.target[:60]!r}. Fix it.")
    return Grade(float(outcome.value is True))


def _is_plain(text: str) -> bool:
    return text.lstrip("-").isdecimal() and only_number_in(text) is not None
