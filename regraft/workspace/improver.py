"""Tell a tree's improver from its task code, and put another improver in its place.

A meta agent that regraft lent has a folder to itself. One at the top of a repository shares
`agent/` with the task agent, so there the two are told apart by what each imports and names.
"""

import posixpath
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from regraft.files.tree import Tree, beneath, text_at, under
from regraft.workspace.imports import imports_of
from regraft.workspace.patterns import matches
from regraft.workspace.project import BORROWED, FILE, INSTRUCTIONS, has_a_lent_editor
from regraft.workspace.rules import Rules

ENTRY, HOME, TOOLS, PROMPTS = "meta_agent.py", "agent/", "agent/tools/", "agent/prompts/"
CONFIG = "agent/config.yaml"
EVERY_TOOL = re.compile(r"""(load_tools\(|tools\w*\s*[=:]\s*)["']?all\b""")
LITERAL = re.compile(r"""["']([\w./-]+)["']""")


class ImproverFiles(NamedTuple):
    own: Tree  # that nothing but the meta agent uses
    shared: Tree  # that the task agent uses too

    @property
    def all(self) -> Tree:
        return self.own | self.shared


def improver_in(tree: Tree) -> ImproverFiles:
    if has_a_lent_editor(tree):
        return ImproverFiles({p: f for p, f in tree.items() if matches(p, [BORROWED])}, {})
    tools = [path for path in tree if path.startswith(TOOLS) and path.endswith(".py")]
    imported = _with_imports([ENTRY], tree)
    metas = _with_imports([*imported, *tools], tree)
    outside = [p for p in tree if p.endswith(".py") and p != ENTRY and not p.startswith(HOME)]
    tasks = _with_imports(
        outside + _named_among(re.findall(r"\w+", text_at(tree, FILE)), tree), tree
    )
    shared, tasks_alone = tasks & {*imported, *tools}, _text(tasks - imported, tree)
    tasks = _with_imports([*tasks, CONFIG, *_tools_of_the_task(tasks_alone, tools, tree)], tree)
    tasks |= {path for path in _data_of(tasks, tree) if not path.startswith(f"{PROMPTS}meta")}
    metas |= _data_of(metas, tree)
    if not re.search(r"""["'/]prompts["'/]""", tasks_alone):
        metas |= {path for path in tree if path.startswith(PROMPTS)}
    own = {path: tree[path] for path in sorted(metas - tasks)}
    return ImproverFiles(own, {path: tree[path] for path in sorted(shared)})


def with_improver(tree: Tree, holder: Tree) -> Tree | None:
    """Return `tree` with the improver of `holder`, or None if the task agent would differ."""
    mine, theirs = improver_in(tree), improver_in(holder)
    if has_a_lent_editor(tree) != has_a_lent_editor(holder):
        return None
    kept = {path: file for path, file in tree.items() if path not in mine.own}
    # A tool that this tree's task agent has taken up and changed stays as it is.
    needed = {p: f for p, f in theirs.own.items() if not p.startswith(TOOLS)} | theirs.shared
    if any(kept.get(path, file) != file for path, file in needed.items()):
        return None
    swapped = dict(sorted(beneath(kept, theirs.all).items()))
    return swapped if swapped.keys() - kept.keys() <= improver_in(swapped).own.keys() else None


def self_edit_between(before: Tree, after: Tree) -> list[str]:
    """Return the improver's files that differ."""
    paths = improver_in(before).all.keys() | improver_in(after).all.keys()
    return sorted(path for path in paths if before.get(path) != after.get(path))


def task_edit_between(before: Tree, after: Tree) -> list[str]:
    """Return the files that differ, and that a task agent or a command may use."""
    old, new = (tree.keys() - improver_in(tree).own.keys() for tree in (before, after))
    return sorted(path for path in old | new if before.get(path) != after.get(path))


def portable(tree: Tree) -> Tree:
    """Return the tree's improver as a folder of its own, with meta_agent.py at the top."""
    if has_a_lent_editor(tree):
        lent = {p.removeprefix(f"{BORROWED}/"): f for p, f in improver_in(tree).own.items()}
        return {path: file for path, file in lent.items() if path != "program.md"}
    return {p: f for p, f in tree.items() if p.startswith(HOME)} | improver_in(tree).all


def lent_to(tree: Tree, improver: Tree) -> Tree:
    """Return `tree` with a portable improver as its meta agent, in a folder of its own."""
    kept = {p: f for p, f in tree.items() if p != ENTRY and not matches(p, [BORROWED])}
    directions = {p: f for p, f in tree.items() if p == f"{BORROWED}/program.md"}
    return kept | under(BORROWED, improver) | directions


def places_of(tree: Tree) -> list[str]:
    """Name the improver's own files briefly, for a prompt."""
    if has_a_lent_editor(tree):
        return [INSTRUCTIONS if INSTRUCTIONS in tree else f"{BORROWED}/"]
    own = improver_in(tree).own
    folders = [each for each in (PROMPTS, TOOLS) if any(path.startswith(each) for path in own)]
    return [path for path in own if not path.startswith((PROMPTS, TOOLS))] + folders


@dataclass(frozen=True)
class OwnTurn(Rules):
    """The rules of a turn in which an improver edits only itself. The run's rules hold too."""

    of_the_run: Rules | None = None

    @classmethod
    def on(cls, tree: Tree, rules: Rules) -> "OwnTurn":
        if has_a_lent_editor(tree):
            return cls(tree, (), [BORROWED], rules)
        improver = improver_in(tree).all
        return cls(tree, [p for p in tree if p not in improver], [ENTRY, HOME], rules)

    def protects(self, path: str) -> bool:
        return super().protects(path) or bool(self.of_the_run and self.of_the_run.protects(path))


def may_edit_itself(tree: Tree, rules: Rules) -> bool:
    return not all(map(rules.protects, improver_in(tree).own))


def _with_imports(paths: Iterable[str], tree: Tree) -> set[str]:
    found: set[str] = set()
    waiting = list(paths)
    while waiting:
        if (path := waiting.pop()) in tree and path not in found:
            found.add(path)
            if path.endswith(".py"):
                waiting += _imported_by(path, tree[path].data)
    return found


@lru_cache(maxsize=4096)
def _imported_by(path: str, source: bytes) -> list[str]:
    return [
        each for _, files in imports_of(path, source.decode(errors="replace")) for each in files
    ]


def _tools_of_the_task(code: str, tools: list[str], tree: Tree) -> list[str]:
    """A tool is known by its file's name, or by the name that it gives itself."""
    config = text_at(tree, CONFIG)
    if EVERY_TOOL.search(code) or EVERY_TOOL.search(config):
        return tools
    listed = re.search(r"^tools\s*:.*(\n[ -].*)*", config, re.M)
    named = {*LITERAL.findall(code), *re.findall(r"[\w-]+", listed[0] if listed else "")}

    def names_of(path: str) -> set[str]:
        given = re.findall(r"""["']name["']\s*:\s*["']([\w-]+)""", text_at(tree, path))
        return {_stem(path), *given[:1]}

    return [path for path in tools if names_of(path) & named]


def _data_of(code: Collection[str], tree: Tree) -> set[str]:
    named = _named_among(LITERAL.findall(_text(code, tree)), tree)
    return {path for path in named if not path.endswith(".py")}


def _named_among(names: Iterable[str], tree: Tree) -> list[str]:
    """Return the files of agent/ that have one of the names, with or without its suffix."""
    stems = set(map(_stem, names))
    return [path for path in tree if path.startswith(HOME) and _stem(path) in stems]


def _text(paths: Collection[str], tree: Tree) -> str:
    return "\n".join(text_at(tree, path) for path in sorted(paths) if path in tree)


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]
