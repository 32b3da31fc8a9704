"""Find generations in a run: the best, one that the user names, and a generation's ancestors."""

from regraft.archive.directory import RunDirectory
from regraft.errors import InputError
from regraft.records import Generation, HoldoutTest


def current_test(generations: list[Generation], tests: list[HoldoutTest]) -> HoldoutTest | None:
    """Return the last test, unless more generations have finished since its winner was named."""
    finished = [generation.id for generation in generations if generation.status != "pending"]
    return tests[-1] if tests and tests[-1].searched == finished else None


def best_generation(generations: list[Generation], tests: list[HoldoutTest]) -> int | None:
    """Return the winner if one has been named, and otherwise the highest validation
    score so far.
    """
    if test := current_test(generations, tests):
        return test.best
    scored = [(-(g.val or 0), g.id) for g in generations if g.status == "evaluated"]
    return min(scored)[1] if scored else None


def find_generation(run: RunDirectory, name: str) -> Generation:
    """`name` is a number, gen_N or "best"."""
    generations, number = run.store.generations(), name.removeprefix("gen_")
    if name == "best":
        number = str(best_generation(generations, run.store.holdout_tests()) or 0)
    if not number.isdecimal() or int(number) >= len(generations):
        raise InputError(
            f"{run.path} has no generation {name!r}. Give 0 to {len(generations) - 1}, or best."
        )
    if not generations[int(number)].commit_id:
        raise InputError(f"Generation {number} has not been made yet. Wait, or resume the run.")
    return generations[int(number)]


def ancestry(generations: list[Generation], number: int) -> list[Generation]:
    """Return the line of descent from generation 0 down to this one."""
    line = [generations[number]]
    while line[-1].parent is not None:
        line.append(generations[line[-1].parent])
    return line[::-1]
