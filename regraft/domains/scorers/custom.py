"""The user's own Python function as a scorer. It runs in a sandbox too."""

import base64
from functools import lru_cache

from regraft.domains.base import DomainSpec, Grade, ScoringContext
from regraft.errors import InputError
from regraft.files.tree import File, Tree, unsafe_path
from regraft.records import Json, Row

TIMEOUT = 60  # seconds
LONGEST_NAME, LARGEST = 80, 1e100  # of a named metric
# Appended to the user's source. It passes `input`, `row` and `trace` to a function that asks.
ADAPTER = """

def _regraft_score(name, prediction, target, row, trace):
    import inspect

    function = globals()[name]
    offered = {"input": row["input"], "row": row, "trace": trace}
    wanted = inspect.signature(function).parameters
    return function(prediction, target, **{k: v for k, v in offered.items() if k in wanted})
"""


async def score(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
    name = spec.scorer.rpartition(":")[2]
    source = f"{spec.scorer_source}{ADAPTER}"
    fields = {**row.columns, **row.extra, "id": row.id, "input": row.input, "target": row.target}
    trace = context.trace() if spec.scorer_takes_a_trace else []
    outcome = await context.run_apart(
        f"scorer of {spec.name}" if spec.scorer_files else "scorer",
        source,
        "_regraft_score",
        [name, prediction, row.target, fields, trace],
        TIMEOUT,
        files=_files_of(tuple(spec.scorer_files.items())),
    )
    if not outcome.error:
        return _checked(spec, outcome.value)
    unread = Grade(0.0, f"The scorer could not read this answer: {outcome.error}", "scorer_raised")
    if not row.target:  # There is no right answer by which to tell whose fault it is.
        return unread
    if prediction == row.target:
        return Grade(
            None,
            f"The scorer {spec.scorer} fails even on the right answer: {outcome.error}\n"
            f"It is called as {name}(prediction, target), in a sandbox that has the standard "
            "library, PyYAML, your repository's requirements and the files that its code names.",
        )
    # If it can score the target, the answer is at fault.
    reference = await score(spec, row, row.target, context)
    return reference if reference.score is None else unread


@lru_cache(maxsize=8)
def _files_of(encoded: tuple[tuple[str, str], ...]) -> Tree:
    if unsafe_path(path for path, _ in encoded) is not None:  # The run may be somebody else's.
        raise InputError("This run's scorer has a file outside its folder, so it is not run.")
    return {path: File(base64.b64decode(text)) for path, text in encoded}


def _checked(spec: DomainSpec, returned: object) -> Grade:
    value, feedback, metrics = returned, None, {}
    if isinstance(returned, dict):
        value, feedback = returned.get("score"), returned.get("feedback")
        metrics = _metrics_in(returned)
    elif isinstance(returned, list) and len(returned) == 2:
        value, feedback = returned
    low, high = spec.score_range
    pass_or_fail = isinstance(value, bool)
    if (
        not isinstance(value, int | float)
        or not low <= value <= high
        or (pass_or_fail and (low, high) != (0, 1))
    ):
        return Grade(
            None,
            f"The scorer {spec.scorer} returned {repr(value)[:60]}. Return a number from "
            f"{low:g} to {high:g}, or declare another score_range in domain.yaml.",
        )
    text = None if feedback is None else str(feedback)[:4000].encode(errors="replace").decode()
    return Grade((value - low) / (high - low), text, metrics=metrics)


def _metrics_in(returned: Json) -> dict[str, float]:
    return {
        name.encode(errors="replace").decode()[:LONGEST_NAME]: float(value)
        for name, value in returned.items()
        if name not in ("score", "feedback") and isinstance(value, int | float)
        if abs(value) < LARGEST  # which NaN is not
    }
