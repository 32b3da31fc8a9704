"""Follow a generation's edit while a runner makes it."""

import time
from collections.abc import Iterator
from pathlib import Path

from regraft.archive.directory import read_run
from regraft.errors import InputError
from regraft.gateway.record import Record
from regraft.gateway.transcript import markdown

LOOK_EVERY = 0.5  # seconds


def follow_edit(path: Path, name: str) -> Iterator[str]:
    """Yield each new turn of the conversation, until the edit is archived or the run stops."""
    if not (digits := name.removeprefix("gen_")).isdecimal():
        raise InputError(f"--follow needs a generation's number, not {name!r}.")
    number, shown = int(digits), 0
    while True:
        with read_run(path) as run:
            generations, planned = run.store.generations(), run.spec.generations
            exchanges = Record(run.store.db).exchanges(number, "meta")
            is_made = number < len(generations) and generations[number].commit_id
            will_be_made = run.is_held() and number <= planned
        if exchanges[shown:]:
            yield markdown(exchanges[shown:])
            shown = len(exchanges)
        if is_made or not will_be_made:
            return
        time.sleep(LOOK_EVERY)
