"""A temporary checkout for a tool, and the two folders through which it asks for a try."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from regraft.editors.programs import TRY
from regraft.files.atomic import write_atomically
from regraft.files.tree import File, Tree, write_tree
from regraft.guest import file_list
from regraft.sandbox.process import make_stage, remove_stage

POLL = 0.1  # seconds
Tries = Callable[[str, str], Awaitable[str]]  # It takes a --pick and a --rows, and reports.


@dataclass(frozen=True)
class Workplace:
    """The tool writes while the runner reads, so the runner follows no link here."""

    stage: Path

    @property
    def checkout(self) -> Path:
        return self.stage / "checkout"

    @property
    def asked(self) -> Path:
        return self.stage / "asked"

    @property
    def answered(self) -> Path:
        return self.stage / "answered"

    def offer_tries(self) -> None:
        script = File(Path(__file__).with_name("try.sh").read_bytes(), file_list.EXECUTABLE)
        write_tree({TRY: script}, self.checkout)

    async def answer(self, tries: Tries) -> None:
        """Do so until cancelled. A request is only the name of a file."""
        while True:
            for name in sorted(set(os.listdir(self.asked)) - set(os.listdir(self.answered))):
                _, pick, rows = [*name.split("."), "", ""][:3]
                report = f"{await tries(pick, rows)}\n"
                write_atomically(self.answered / name, report.encode(errors="replace"))
            await asyncio.sleep(POLL)

    async def list_files(self) -> list[file_list.Entry]:
        try:
            return file_list.list_files(str(self.checkout), lambda path: path != ".briefing/")
        except OSError as error:
            raise ValueError(error) from None

    async def read_files(self, wanted: list[file_list.Entry]) -> list[bytes]:
        try:
            return [file_list.read_beneath(str(self.checkout), entry) for entry in wanted]
        except OSError as error:
            raise ValueError(error) from None


@contextmanager
def workplace(owner: str, files: Tree | None = None) -> Iterator[Workplace]:
    place = Workplace(make_stage(owner))
    try:
        for folder in (place.asked, place.answered, place.checkout):
            folder.mkdir()
        write_tree(files or {}, place.checkout)
        yield place
    finally:
        remove_stage(place.stage)
