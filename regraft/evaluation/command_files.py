"""Decide which files each of an attempt's commands gets."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from regraft.files.tree import File, Tree, beneath
from regraft.guest.file_list import EXECUTABLE, LINK
from regraft.progress.figures import some_of
from regraft.settings.project import Project
from regraft.workspace.benchmark import HELD_OUT
from regraft.workspace.data import Data
from regraft.workspace.patterns import matches
from regraft.workspace.project import BORROWED, rules_for
from regraft.workspace.rules import Rules

# A program may load these unasked, only because they lie beside it.
CODE = re.compile(
    r"""\.(py[cw]?|pth|so(\.\d+)*|[cm]?[jt]s|node|rb|pm|lua|R|sh|mk)$
    | (^|/)(node_modules|site-packages)/
    | (^|/)((GNU)?[Mm]akefile|package\.json|pyproject\.toml|(setup|pyvenv)\.cfg|(tox|pytest)\.ini)$
    | (^|/)\.[^/]*$""",
    re.X,
)

COMPILED = re.compile(r"\.(so(\.\d+)*|node|class|jar|wasm|o|a)$")


@dataclass
class FixedFiles:
    """Generation 0's files and the hidden ones, which no child can change."""

    project: Project
    first_tree: Callable[[], Tree]
    data: Data
    solution: Sequence[str] = ()  # the patterns of a record's files, even if git tracks one

    @cached_property
    def hidden(self) -> Tree:
        files = {path: file for path, file in self.data.hidden.items() if path not in self.held_out}
        return files | {mount.path: mount.link() for mount in self.data.hidden_mounts}

    @cached_property
    def held_out(self) -> Tree:
        """No attempt of the search gets these, since its editor may read what it prints."""
        return {path: file for path, file in self.data.hidden.items() if matches(path, [HELD_OUT])}

    def restored(self, built: Tree) -> Tree:
        """Undo what a build did to the files that `protected` names, such as the tests."""
        return beneath({p: f for p, f in self._first.items() if self._is_guarded(p)}, built)

    def for_last_command(self, left: Tree, installed: Tree, runs_editable_code: bool) -> Tree:
        """`left` is the workspace as the other commands left it.

        If all is editable, no file is known to be the grader's own, so it gets generation 0's.
        """
        takes_all = self.project.editable == ["."] and not runs_editable_code
        fixed = {p: f for p, f in self._first.items() if takes_all or self._rules.protects(p)}
        taken = {
            path: file
            for path, file in left.items()
            if not self._is_guarded(path) and (runs_editable_code or is_data(path, file))
        }
        first, second = (taken, installed) if runs_editable_code else (installed, taken)
        return beneath(beneath(self.hidden | fixed, first), second)

    @cached_property
    def _rules(self) -> Rules:
        return rules_for(self.first_tree(), self.project)

    @cached_property
    def _first(self) -> Tree:
        left_out = [BORROWED, *self.project.writable]
        return {
            path: file
            for path, file in self._rules.base.items()
            if self._is_guarded(path) or not (matches(path, self.solution) and is_data(path, file))
            if not matches(path, left_out)
        }

    def _is_guarded(self, path: str) -> bool:
        return matches(path, self.project.protected) and not matches(path, self.project.writable)


def compiled_in(tree: Tree) -> list[str]:
    return [
        path
        for path, file in tree.items()
        if (file.mode == EXECUTABLE or COMPILED.search(path)) and b"\0" in file.data[:8000]
    ]


def why_stale(made: Tree, given: Tree) -> str | None:
    """Name the programs that were compiled anew, and of which a command would get the old ones."""
    stale = [p for p in compiled_in(made) if given.get(p, made[p]) != made[p]]
    if not stale:
        return None
    return (
        f"it compiles {some_of(stale)} anew, but would be measured with generation 0's, which "
        "`setup` made or which is protected or included. In regraft.yaml, leave that to `build`"
    )


def is_data(path: str, file: File) -> bool:
    """A link could lead to the hidden answers."""
    return file.mode != LINK and not CODE.search(path)
