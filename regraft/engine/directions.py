"""`regraft steer`: new directions for the generations that are still to come."""

from pathlib import Path

from regraft.archive.directory import write_beside_runner
from regraft.errors import InputError
from regraft.records import Directions

LONGEST = 20_000  # characters


def add_directions(path: Path, text: str) -> Directions:
    """A generation that has begun keeps the directions that it began with, across a resume too."""
    if len(text) > LONGEST:
        raise InputError(f"Directions may be {LONGEST:,} characters long at most. Shorten them.")
    with write_beside_runner(path) as run:
        if run.spec.bare_prompt:
            raise InputError(
                "This run has --bare-prompt, so its meta agent is given no directions. Start "
                "another from its winner, with --from RUN:best."
            )
        return run.store.add_directions(text.encode(errors="replace").decode().strip())
