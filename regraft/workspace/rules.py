"""Which parts of an agent's edit count. The rules come from the base, never from the edit."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from regraft.files.tree import File, Tree, parents, temporary_folder
from regraft.guest.file_list import LINK
from regraft.workspace.git import nul_separated, own_git_dir, run_git, split_at_nuls
from regraft.workspace.patterns import matches

PROTECTED = ("domains", "program.md", "regraft.yaml", "run_*.py", "regraft")
NOTEBOOK = ".regraft-notebook"
ALWAYS_IGNORED = b"""\
*.py[co]
*.log
*.egg-info/
.env
.env.*
.DS_Store
*~
.*.sw?
**/.claude/settings.local.json
**/skills/regraft/SKILL.md
.cache/
.venv/
.hypothesis/
.mypy_cache/
.pytest_cache/
.ruff_cache/
nohup.out
/outputs/
/.regraft-notebook/
"""


@dataclass(frozen=True)
class Rules:
    base: Tree
    protected: Sequence[str] = PROTECTED
    editable: Sequence[str] = (".",)
    _protects: dict[str, bool] = field(default_factory=dict, init=False, compare=False)  # a cache

    def protects(self, path: str) -> bool:
        """Case is ignored, since `Domains/` is `domains/` on some file systems."""
        if path not in self._protects:
            protected = matches(path.lower(), map(str.lower, self.protected))
            self._protects[path] = protected or not matches(path, self.editable)
        return self._protects[path]

    def restore(self, tree: Tree) -> Tree:
        """`tree` with every protected path as it is in the base."""
        kept = {path: file for path, file in self.base.items() if self.protects(path)}
        folders = {parent for path in kept for parent in parents(path)}
        for path, file in tree.items():
            in_the_way = path in folders or any(parent in kept for parent in parents(path))
            if not self.protects(path) and not in_the_way:
                kept[path] = file
        return dict(sorted(kept.items()))

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Return those of `paths` that the base's .gitignore files, or ours, leave out."""
        if not (asked := [f"./{path}" for path in paths]):
            return set()
        files = {p: f for p, f in self.base.items() if os.path.basename(p) == ".gitignore"}
        own = files.get(".gitignore", File(b"")).data
        files[".gitignore"] = File(own + b"\n" + ALWAYS_IGNORED)
        with temporary_folder({p: f for p, f in files.items() if f.mode != LINK}) as scratch:
            found = run_git(
                *("check-ignore", "--no-index", "-z", "--stdin"),
                stdin=nul_separated(asked),
                ok=(0, 1),
                GIT_DIR=own_git_dir(),
                GIT_WORK_TREE=scratch,
            )
        return {path.removeprefix("./") for path in split_at_nuls(found)}


class KeepEverything(Rules):
    """The rules for a build, whose output is what others would ignore."""

    def __init__(self, base: Tree) -> None:
        super().__init__(base, protected=())

    def ignored(self, paths: Iterable[str]) -> set[str]:
        return set()


def links_out(tree: Tree) -> list[str]:
    """Return the symbolic links that lead out of the tree, or round in circles."""
    links = {path: os.fsdecode(file.data) for path, file in tree.items() if file.mode == LINK}
    return [path for path in links if not _stays_inside(path, links)]


def _stays_inside(path: str, links: dict[str, str]) -> bool:
    here: list[str] = []
    ahead, followed = path.split("/"), 0
    while ahead:
        part = ahead.pop(0)
        if part == "..":
            if not here:
                return False
            here.pop()
        elif (target := links.get("/".join([*here, part]))) is not None:
            followed += 1
            if target.startswith("/") or not target or "\0" in target or followed > 40:
                return False
            ahead = target.split("/") + ahead
        elif part.lower() == ".git":
            return False
        elif part not in ("", "."):
            here.append(part)
    return True
