"""Find generations in a run: the best, one that the user names, and a generation's ancestors."""

from collections.abc import Sequence

from regraft.archive.directory import RunDirectory
from regraft.errors import InputError
from regraft.objectives import Objective, objective_of
from regraft.records import Generation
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
    return nodes[0].id if nodes else None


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
