"""Turn what an agent left in its workspace into a child's tree and a proven patch."""

import contextlib
import os
from collections.abc import Awaitable, Callable, Collection
from typing import NamedTuple

from regraft.files.tree import File, Tree, unsafe_path
from regraft.guest.file_list import EXECUTABLE, FILE, LINK, Entry
from regraft.settings.spec import Limits
from regraft.workspace.git import GitError, Objects
from regraft.workspace.rules import Rules, links_out

MAX_PATH, MAX_NAME = 1000, 255  # bytes


class Edit(NamedTuple):
    tree: Tree  # without whatever caused the problem
    problem: str | None = None  # why the child is invalid
    reverted: tuple[str, ...] = ()  # If nothing else changed, the protected files that did.


async def collect_edit(
    list_files: Callable[[], Awaitable[list[Entry]]],
    read_files: Callable[[list[Entry]], Awaitable[list[bytes]]],
    parent: Tree,
    rules: Rules,
    limits: Limits,
    installed: Collection[str] = (),
) -> Edit:
    """Nothing that the two functions return is trusted. What `setup` has `installed` is no edit."""
    try:
        everything = await list_files()
        listed = [entry for entry in everything if not rules.protects(entry[0])]
        listed = [entry for entry in listed if entry[0] in parent or entry[0] not in installed]
        _check_paths([path for path, _, _ in listed])
        ignored = rules.ignored(path for path, _, _ in listed if path not in parent)
        wanted = [entry for entry in listed if entry[0] not in ignored]
        regular = [entry for entry in wanted if entry[1] in (FILE, EXECUTABLE, LINK)]
        _check_size(regular, rules, limits)
        contents = await read_files(regular)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        return Edit(parent, f"its files could not be taken: {error}")
    found = {}
    for (path, mode, _), data in zip(regular, contents, strict=True):
        file = File(data, mode)
        found[path] = parent[path] if parent.get(path) == file else file  # It knows its id.
    tree = rules.restore(found)
    if escaping := links_out(tree):
        problem = f"{escaping[0]!r} is a link that leads out of the tree"
        return Edit({path: file for path, file in tree.items() if path not in escaping}, problem)
    if special := sorted(set(wanted) - set(regular)):
        return Edit(tree, f"{special[0][0]!r} is a special file")
    if tree == parent:
        return Edit(tree, None, await _reverted(everything, read_files, parent))
    return Edit(tree)


async def _reverted(
    listed: list[Entry], read_files: Callable[[list[Entry]], Awaitable[list[bytes]]], parent: Tree
) -> tuple[str, ...]:
    """The runner itself may have added directions to program.md."""
    known = {e[0]: e for e in listed if e[0] in parent and e[0] != "program.md"}
    alike = [e for e in known.values() if e[1:] == (parent[e[0]].mode, len(parent[e[0]].data))]
    with contextlib.suppress(ValueError):
        for (path, _, _), data in zip(alike, await read_files(alike), strict=True):
            if data == parent[path].data:
                del known[path]
    return tuple(known)


def store_edit(objects: Objects, parent_id: str, edit: Edit) -> tuple[str, str | None]:
    """Return the id of the child's tree, and what makes it invalid.

    Its patch is tried on the parent.
    """
    tree_id = objects.write(edit.tree)
    if refused := edit.tree.keys() - objects.entries(tree_id).keys():
        return tree_id, edit.problem or f"git cannot store a file called {min(refused)!r}"
    try:
        reproduced = objects.apply(parent_id, objects.diff(parent_id, tree_id)) == tree_id
    except GitError:
        reproduced = False
    if not reproduced:
        return objects.apply(parent_id, b""), "no patch reproduces its files"
    return tree_id, edit.problem


def _check_paths(paths: list[str]) -> None:
    if (bad := unsafe_path(paths)) is not None:
        raise ValueError(f"{bad!r} is not a path in the tree")
    for path in map(os.fsencode, paths):
        if len(path) > MAX_PATH or max(map(len, path.split(b"/"))) > MAX_NAME:
            raise ValueError(f"a path is longer than {MAX_PATH} bytes")


def _check_size(entries: list[Entry], rules: Rules, limits: Limits) -> None:
    """Only what has been added to the base counts."""
    had = [len(file.data) for path, file in rules.base.items() if not rules.protects(path)]
    megabytes = (sum(abs(size) for _, _, size in entries) - sum(had)) / 2**20
    files = len(entries) - len(had)
    if megabytes > limits.tree_mb or files > limits.tree_files:
        raise ValueError(
            f"the tree is too large, with {files:,} files and {megabytes:.0f} MB added "
            f"(the limits are {limits.tree_files:,} files and {limits.tree_mb} MB)"
        )
