"""The folders on this machine that sandboxes mount read-only.

Writing a large tree out takes seconds, and the next sandbox mostly wants the same files. So a
large folder is kept when its sandbox ends, and only the differences are written for the next.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from regraft.files.changes import apply_changes, changed_paths
from regraft.files.tree import File, Tree, make_folders, write_tree
from regraft.guest.file_list import LINK
from regraft.sandbox.base import MB, size_of
from regraft.sandbox.process import make_stage, remove_stage

WORTH_KEEPING = 2 * MB
MOST_IDLE = 6

Encoding = Callable[[File], File]


@dataclass(eq=False)
class _Folder:
    stage: Path
    encode: Encoding | None
    tree: Tree = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return self.stage / "files"


class MountedFolders:
    def __init__(self) -> None:
        self._idle: list[_Folder] = []
        self._in_use: list[_Folder] = []

    @contextmanager
    def holding(self, owner: str, tree: Tree, encode: Encoding | None = None) -> Iterator[Path]:
        """Yield a folder with exactly these files, which nothing may change."""
        is_large = size_of(tree) >= WORTH_KEEPING
        folder = (is_large and self._nearest(tree, encode)) or _Folder(make_stage(owner), encode)
        try:
            self._fill(folder, tree)
        except BaseException:
            remove_stage(folder.stage)
            raise
        self._in_use.append(folder)
        try:
            yield folder.path
        finally:
            self._in_use.remove(folder)
            if is_large:
                self._idle.append(folder)
            else:
                remove_stage(folder.stage)
            if len(self._idle) > MOST_IDLE:
                remove_stage(self._idle.pop(0).stage)

    def remove_idle(self) -> None:
        while self._idle:
            remove_stage(self._idle.pop().stage)

    def _nearest(self, tree: Tree, encode: Encoding | None) -> _Folder | None:
        """Take the idle folder that needs the fewest changes, unless a new one needs fewer."""
        costs = {f: len(changed_paths(f.tree, tree)) for f in self._idle if f.encode == encode}
        nearest = min(costs, key=costs.__getitem__, default=None)
        if not nearest or costs[nearest] >= len(tree):
            return None
        self._idle.remove(nearest)
        return nearest

    def _fill(self, folder: _Folder, tree: Tree) -> None:
        """A file is replaced and never written to, so folders can share it by hard links."""
        changed = changed_paths(folder.tree, tree)
        stale = {path: folder.tree[path] for path in changed if path in folder.tree}
        missing = {path: tree[path] for path in changed if path in tree}
        apply_changes(folder.path, stale, {})
        make_folders(missing, folder.path)
        folder.path.chmod(0o755)
        for other in self._in_use:
            if other.encode == folder.encode:
                source, target = str(other.path), str(folder.path)
                for path, file in list(missing.items()):
                    if file.mode != LINK and other.tree.get(path) == file:
                        os.link(f"{source}/{path}", f"{target}/{path}")
                        del missing[path]
        write_tree(missing, folder.path, folder.encode)
        folder.tree = dict(tree)
