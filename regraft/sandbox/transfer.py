"""Take a sandbox's files to another machine, which is sent each content once."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from regraft.files.tree import File, Tree
from regraft.sandbox.base import MB, Spec

SENT_AT_ONCE = 16 * MB

Contents = dict[str, bytes]  # by the file's id
Outline = dict[str, tuple[str, int]]  # a file's id and mode, by its path


class SpecOutline(NamedTuple):
    """A Spec that names its files instead of holding them."""

    spec: Spec
    workspace: Outline
    given: Outline
    blobs: Outline

    def filled_from(self, contents: Contents) -> Spec:
        def fill(outline: Outline) -> Tree:
            return {path: File(contents[id], mode) for path, (id, mode) in outline.items()}

        return replace(
            self.spec,
            workspace=fill(self.workspace),
            given=fill(self.given),
            blobs=fill(self.blobs),
        )


class Sender:
    """It remembers what one machine has been sent."""

    def __init__(self, deliver: Callable[[Contents], Awaitable[None]]) -> None:
        self._deliver = deliver
        self._sent: set[str] = set()
        self._turn = asyncio.Lock()

    async def send(self, spec: Spec) -> SpecOutline:
        """Deliver the files that are new to the machine, and return what names them all."""
        trees = (spec.workspace, spec.given, spec.blobs)
        async with self._turn:
            new = {f.id: f.data for tree in trees for f in tree.values() if f.id not in self._sent}
            for part in _in_parts(new):
                await self._deliver(part)
                self._sent.update(part)
        outlines = ({path: (f.id, f.mode) for path, f in tree.items()} for tree in trees)
        return SpecOutline(replace(spec, workspace={}, given={}, blobs={}), *outlines)


def _in_parts(contents: Contents) -> Iterator[Contents]:
    part: Contents = {}
    size = 0
    for id, data in contents.items():
        part[id] = data
        if (size := size + len(data)) >= SENT_AT_ONCE:
            yield part
            part, size = {}, 0
    if part:
        yield part
