"""Check promptfoo's assertions, by its rules: most match any substring, and mind letter case."""

import json

import regex

from regraft.datasets.assertions import SAME_DATA, Assertion, assertions_in, written_in
from regraft.datasets.cells import as_structure
from regraft.domains.base import DomainSpec, Grade, ScoringContext
from regraft.domains.scorers.structured import data_in
from regraft.records import Row

PATTERN_TIMEOUT = 2  # seconds


async def score(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
    """The score is the share of the row's assertions that hold."""
    written = written_in(row.columns)
    try:
        failed = [text for text in written if not _holds(Assertion.parse(text), prediction)]
    except regex.error as error:
        return Grade(None, f"A pattern in {row.target[:100]!r} is not valid: {error}. Fix it.")
    except TimeoutError:
        return Grade(0.0, "A pattern took too long on this answer.", "scorer_raised")
    return Grade(
        1 - len(failed) / len(written), f"Not met: {'; '.join(failed)}" if failed else None
    )


def answer_that_passes(row: Row) -> str | None:
    """Return None unless the assertions spell one out."""
    assertions = sorted(assertions_in(row.columns), key=lambda each: each.kind != "starts-with")
    if any(each.kind == "regex" or each.kind.endswith("json") for each in assertions):
        return None
    wanted = [each for each in assertions if not each.is_negated]
    equal = [each.value for each in wanted if each.kind in ("equals", SAME_DATA)]
    return equal[0] if equal else " ".join(value for each in wanted for value in each.values)


def _holds(assertion: Assertion, answer: str) -> bool:
    kind, values = assertion.kind, assertion.values
    if kind.startswith("icontains"):
        kind, values, answer = kind[1:], [value.casefold() for value in values], answer.casefold()
    match kind:
        case "equals":
            holds = answer.strip() == values[0]
        case _ if kind == SAME_DATA:
            holds = _is_json(answer) and json.loads(answer) == as_structure(values[0])
        case "starts-with":
            holds = answer.startswith(values[0])
        case "regex":
            holds = bool(regex.search(values[0], answer, timeout=PATTERN_TIMEOUT))
        case "is-json":
            holds = _is_json(answer)
        case "contains-json":
            holds = data_in(answer, dict) is not None or data_in(answer, list) is not None
        case "contains-any":
            holds = any(value in answer for value in values)
        case _:
            holds = all(value in answer for value in values)
    return holds != assertion.is_negated


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
