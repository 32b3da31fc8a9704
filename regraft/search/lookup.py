"""Find generations in a run: the best, one that the user names, and a generation's ancestors."""

from collections.abc import Iterable, Sequence

from regraft.archive.directory import RunDirectory
from regraft.errors import InputError
from regraft.objectives import Objective, objective_of
from regraft.records import Generation, SearchNode
from regraft.records.verdict import HoldoutTest


def current_test(generations: list[Generation], tests: list[HoldoutTest]) -> HoldoutTest | None:
    """Return the last test, unless generations or scores have changed since it named a winner."""
    finished = [generation.id for generation in generations if generation.status != "pending"]
    if tests and tests[-1].searched == finished and not tests[-1].superseded:
        return tests[-1]
    return None


def best_generation(
    generations: list[Generation], tests: list[HoldoutTest], objective: Objective
) -> int | None:
    """Return the winner if one has been named, and otherwise the leader so far."""
    if test := current_test(generations, tests):
        return test.best
    nodes = objective.contenders(objective.nodes(generations))
    if not nodes:
        return None
    leader = next(node.id for node in nodes if not generations[node.id].is_pruned)
    return as_pruned(generations, leader, nodes)


def latest_pruned(generations: Iterable[Generation], winner: int) -> Generation | None:
    return next((g for g in reversed([*generations]) if g.is_pruned and g.parent == winner), None)


def as_pruned(generations: Iterable[Generation], winner: int, fit: Sequence[SearchNode]) -> int:
    """A winner's pruned child stands in for it, if that is among those who are `fit` to win."""
    child = latest_pruned(generations, winner)
    return child.id if child and any(node.id == child.id for node in fit) else winner


def unpruned(generations: Sequence[Generation], best: int) -> int:
    return (generations[best].parent or 0) if generations[best].is_pruned else best


def find_generation(run: RunDirectory, name: str) -> Generation:
    """`name` is a number, gen_N or "best"."""
    generations, number = run.store.generations(), name.removeprefix("gen_")
    if name == "best":
        tests, objective = run.store.holdout_tests(), objective_of(run.spec)
        number = str(best_generation(generations, tests, objective) or 0)
    if not number.isdecimal() or int(number) >= len(generations):
        raise InputError(
            f"{run.path} has no generation {name!r}. Give 0 to {len(generations) - 1}, or best."
        )
    if not generations[int(number)].commit_id:
        raise InputError(f"Generation {number} has not been made yet. Wait, or resume the run.")
    return generations[int(number)]


def ancestry(generations: Sequence[Generation], number: int) -> list[Generation]:
    """Return the line of descent from generation 0 down to this one."""
    line = [generations[number]]
    while line[-1].parent is not None:
        line.append(generations[line[-1].parent])
    return line[::-1]


def contest(generations: Sequence[Generation]) -> list[Generation]:
    """Return them without a score for the pruned ones, which compete only through their parents."""
    return [Generation(g.id, g.parent) if g.is_pruned else g for g in generations]
