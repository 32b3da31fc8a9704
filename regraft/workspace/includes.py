"""Add the files that regraft.yaml's `include` names: those that an agent needs, and git ignores."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from regraft.errors import InputError
from regraft.files.tree import Tree, beneath
from regraft.guest import file_list
from regraft.progress.figures import some_of
from regraft.workspace.folder import is_output, read_entries
from regraft.workspace.patterns import matches, may_match_inside
from regraft.workspace.project import FILE
from regraft.workspace.rules import links_out
from regraft.workspace.seed import refuse_if_too_large


def with_included(
    tree: Tree,
    folder: Path,
    patterns: Sequence[str],
    say: Callable[[str], None],
    left_out: Sequence[str] = (),
) -> Tree:
    """The paths that are `left_out` reach a sandbox in another way."""
    if not patterns:
        return tree

    def may_hold_some(path: str) -> bool:
        is_wanted = may_match_inside(path, patterns) and not matches(path, left_out)
        return is_wanted and not is_output(folder / path)

    listed = file_list.list_files(str(folder), may_hold_some, everything=True)
    entries = {e[0]: e for e in listed if matches(e[0], patterns) and e[1] != file_list.SPECIAL}
    entries = {path: entry for path, entry in entries.items() if not matches(path, left_out)}
    there = [*entries, *left_out]
    if absent := [p for p in patterns if not any(matches(path, [p]) for path in there)]:
        raise InputError(
            f"{FILE} includes {', '.join(absent)}, and {folder} has no such file. Make it first, "
            "or have `build` make it."
        )
    if secrets := [path for path in entries if os.path.basename(path).startswith(".env")]:
        raise InputError(
            f"{FILE} includes {secrets[0]}, which the meta model could then read. Put its plain "
            "values under `env`, and its secrets in headers under `allow_hosts`."
        )
    refuse_if_too_large(folder, entries.values())
    tree = beneath(tree, read_entries(folder, entries.values()))
    if escaping := links_out(tree):
        say(f"Not included, since they link out of the repository: {some_of(escaping)}")
    return {path: file for path, file in tree.items() if path not in escaping}
