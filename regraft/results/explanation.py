"""What stands beside any verdict, on the terminal, the page and a pull request."""

from collections.abc import Iterator, Sequence

from regraft.objectives.base import MOST_NAMED, Objective
from regraft.progress.text import one_line
from regraft.records import Generation
from regraft.records.verdict import Verdict

STOPS = {
    "killed": "its process was killed",
    "interrupted": "it was interrupted",
    "outage": "a provider, a sandbox or the editor kept failing",
    "disk": "a file could not be written",
    "unscored": "too many tasks could not be scored",
    "error": "regraft met an error",
}


def about_forgery(touched: Sequence[str]) -> Iterator[str]:
    if touched:
        yield "Warning: the winner's patch touches lines that give the number. It may be forged:"
        yield from (f"  {one_line(line, 120)}" for line in touched[:MOST_NAMED])
        if touched[MOST_NAMED:]:
            yield f"  and {len(touched) - MOST_NAMED} more"


def repeated_looks(verdict: Verdict, looks: int) -> str | None:
    if looks < 2:
        return None
    looked = f"The test split has been looked at {looks} times"
    if verdict.details and verdict.details.comparison > 1:
        return f"{looked}, and the interval is widened to allow for that."
    return f"{looked}. The interval is not widened."


def edited_outside(generations: Sequence[Generation]) -> str | None:
    if not (numbers := [str(g.id) for g in generations if g.edited_outside]):
        return None
    which = (
        f"Generations {', '.join(numbers)} were" if numbers[1:] else f"Generation {numbers[0]} was"
    )
    return (
        f"{which} edited outside the sandbox, by a person or their coding agent. Such an editor "
        "can read the whole machine, held-out rows too, so the result holds only if it did not."
    )


def why_it_stopped(reason: str | None) -> str:
    if reason == "waiting_for_editor":
        return "The run waits for an editor. `regraft checkout` or `regraft finish` goes on."
    why = STOPS.get(reason or "", f"its {str(reason).replace('_', ' ')} is used up")
    return f"The run has stopped, since {why}. Nothing is lost: `regraft resume` goes on."


def why_it_won(generations: Sequence[Generation], best: int | None, objective: Objective) -> str:
    if best is None or not generations[1:]:
        return ""
    if not best:
        return "No child that could win did better on validation than generation 0."
    return objective.why_it_won(generations, best)
