"""What stands beside any verdict, on the terminal, the page and a pull request."""

from collections.abc import Iterator, Sequence

from regraft.engine.lifecycle import WAITING
from regraft.objectives.base import MOST_NAMED, Objective
from regraft.progress.figures import outcome, some_of, validation_score
from regraft.progress.text import one_line
from regraft.records import Generation
from regraft.records.pruning import Pruning
from regraft.records.verdict import Verdict
from regraft.search.lookup import contest, latest_pruned, unpruned

STOPS = {
    "killed": "its process was killed",
    "interrupted": "it was interrupted",
    "outage": "a provider, a sandbox or the editor kept failing",
    "disk": "a file could not be written",
    "unscored": "too many tasks could not be scored",
    "error": "regraft met an error",
}


def about_the_basis(verdict: Verdict, winner: Generation) -> Iterator[str]:
    if verdict.basis and winner.id:
        yield f"Basis: {verdict.basis.in_words()}."
    yield from about_the_review(winner)
    yield from (f"Objection: {each.sentence}" for each in verdict.objections)
    if verdict.objections:
        yield "If you read its diff and find it fair, `regraft accept` overrules that."


def about_the_review(winner: Generation) -> Iterator[str]:
    if (review := winner.review) and review.is_fair is None:
        yield f"Its review has no answer. {review.reason}"


def about_the_accepted(line: Sequence[Generation]) -> Iterator[str]:
    """`line` leads from generation 0 to the best one."""
    for each in line:
        if each.acceptance:
            despite = "".join(f" Overruled: {found.sentence}" for found in each.objections)
            reason = one_line(each.acceptance.reason, 300)
            yield f'A person accepted generation {each.id}: "{reason}"{despite}'


def about_the_suspects(generations: Sequence[Generation]) -> Iterator[str]:
    suspects = [each for each in generations if each.status == "suspect"]
    for each in suspects[-MOST_NAMED:]:
        yield f"Generation {each.id} had {validation_score(each)}, but is suspect. {each.why}"
    if earlier := suspects[:-MOST_NAMED]:
        yield f"So are generations {some_of([str(each.id) for each in earlier], 20)}."
    if suspects:
        yield "If you read a suspect's diff and find it fair, `regraft accept` lets it compete."


def about_the_pruning(
    pruning: Pruning | None, generations: Sequence[Generation], best: int | None
) -> Iterator[str]:
    if not pruning:
        return
    child = latest_pruned(generations, pruning.winner)
    if child and child.id != best and child.status != "unchanged":
        yield f"The winner stays whole. Pruned, it is generation {child.id}: {outcome(child)}"
    else:
        yield from pruning.lines()


def repeated_looks(verdict: Verdict, looks: int) -> str | None:
    if looks < 2:
        return None
    looked = f"The test{'' if verdict.measured else ' split'} has been looked at {looks} times"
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
    if reason == WAITING:
        return "The run waits for an editor. `regraft checkout` or `regraft finish` goes on."
    why = STOPS.get(reason or "", f"its {str(reason).replace('_', ' ')} is used up")
    return f"The run has stopped, since {why}. Nothing is lost: `regraft resume` goes on."


def why_it_won(generations: Sequence[Generation], best: int | None, objective: Objective) -> str:
    if best is None or not generations[1:]:
        return ""
    if not best:
        return "No child that could win did better on validation than generation 0."
    winner = unpruned(generations, best)
    pruned = f"It is generation {winner}, pruned. " if winner != best else ""
    return pruned + objective.why_it_won(contest(generations), winner)
