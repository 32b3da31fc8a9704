"""Tell an agent's own failure on a task from bad luck, which must not become a score."""

from collections.abc import Sequence

from regraft.gateway.request import FILTERED, UNSERVED
from regraft.gateway.step import Step
from regraft.records import Result, Row
from regraft.sandbox.session import Outcome

ENVIRONMENT_GONE = "the environment is gone"
KILLED = "was killed by signal 9"
MOST_UNSCORED = 0.2  # of a split's tasks
QUOTED_LINES, QUOTED = 8, 800  # lines and characters


def providers_fault(outcome: Outcome, step: Step) -> str | None:
    """Return why the provider left the agent no fair chance, if it did.

    An agent that gets round a content filter, and answers, is scored on that answer.
    """
    refusal = step.provider_refusal
    if refusal and refusal.code == UNSERVED:
        return str(refusal)
    if refusal and refusal.code == FILTERED and (outcome.error or not outcome.value.strip()):
        return f"A content filter stopped it: {refusal}"
    return None


def may_be_bad_luck(outcome: Outcome, step: Step, time_limit: float) -> bool:
    """Say whether a failure deserves a second try. If it happens again, it is the agent's own."""
    if not outcome.error:
        return False
    stalled = outcome.timed_out and (step.slowest_reply > time_limit or step.met_a_cold_start)
    killed = outcome.error.startswith((ENVIRONMENT_GONE, KILLED)) or outcome.error.endswith(KILLED)
    return stalled or killed or step.provider_refusal is not None


def too_many_unscored(unscored: int, tasks: int) -> bool:
    """One task is never too many, unless there is no other."""
    return unscored == tasks or unscored > max(1, MOST_UNSCORED * tasks)


def describe_failure(result: Result) -> str:
    """Say why an attempt at a metric gave no number, with the end of its output."""
    last_lines = "\n".join((result.feedback or "").splitlines()[-QUOTED_LINES:])[-QUOTED:]
    return f"{result.error}. " + (
        f"Its output ends:\n{last_lines}" if last_lines else "It was silent."
    )


def describe_unscored(rows: Sequence[Row], results: Sequence[Result], split: str) -> str:
    unscored = [result for result in results if result.score is None]
    count, total = (len({result.position for result in some}) for some in (unscored, results))
    if (first := unscored[0]).gave_no_number:
        return f"{count} of {total} {split} attempts failed. {describe_failure(first)}"
    return (
        f"{count} of {total} {split} tasks could not be scored. The first is row "
        f"{rows[unscored[0].position].id}: {unscored[0].feedback}"
    )
