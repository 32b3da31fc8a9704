"""Group a diff's hunks into ideas, each of which could be taken without the others.

This goes by names and indentation, in any language. It is a guess, which a measurement then tests.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from regraft.files.tree import Tree
from regraft.progress.figures import some_of
from regraft.workspace.hunks import Hunk, Lines, hunks_between, lines_of, name_opened_by, with_hunks
from regraft.workspace.improver import improver_in, task_edit_between

Idea = frozenset[int]  # of hunks, by their places in the diff
COMMENT = re.compile(r"""\s*(#(?!include|define)|//|/\*|\* |\*/|\"\"\"|'''|$)""")
IMPORT = re.compile(r"\s*(import|from \S+ import|use|#include)\b|.*\brequire\(")
DEFINITION = re.compile(
    r"\b(?:def|class|function|fn|func|struct|enum|#define)\s+(\w+)"
    r"|^(?:\w[\w*&<>]*\s+\**)*(\w+)\s*(?:\[\w*\]|:[^=]*)?=(?!=)"
    r"|^\w[\w\s*&:<>]*[\s*&](\w+)\([^;]*$"
    r"|\b(?:self|this|cls)\.(\w+)\s*(?::[^=]*)?=(?!=)"
)
# A guard may be there for inputs that no benchmark has, and so its removal would look free.
GUARD = re.compile(r"\b(return|raise|throw|except|catch|continue|break|assert)\b")
CONSTRUCTORS = ("__init__", "__new__", "new")
CALL = re.compile(r"\b(?=(\w+)\(((?:[^()]|\([^()]*\)){0,300}))")  # its name, and its arguments
RESULT = re.compile(r"\b(?:return|yield)\b.*")
SENTENCE = re.compile(r"(?:\b[A-Za-z]+,? ){7}")


class Ideas:
    """Those between two trees. An improver's files are left as the second has them."""

    def __init__(self, before: Tree, after: Tree) -> None:
        improver = improver_in(before).all | improver_in(after).all
        self._paths = [path for path in task_edit_between(before, after) if path not in improver]
        self._trees = before, after
        self.hunks = list(hunks_between(before, after, self._paths))
        lasting = {
            path: _words(lines_of(before.get(path))) & _words(lines_of(after.get(path)))
            for path in self._paths
        }
        everywhere = {word for names in lasting.values() for word in names}
        self._changed_names = [_words([*h.old, *h.new]) - everywhere for h in self.hunks]
        self._needs = self._what_each_needs(lasting)
        self._bonds = _bonds_of(self.hunks)
        needed = {other for each in self._needs for other in each}
        leading = set(range(len(self.hunks))) - needed
        self._leading = leading | (needed - self.whole(leading))  # Helpers may need each other.
        self.all = self._grouped()

    def whole(self, hunks: Iterable[int]) -> Idea:
        """Add the imports and helpers that they bring in, or whose last use they take away."""
        found = set(hunks)
        while more := {other for each in found for other in self._needs[each]} - found:
            found |= more
        return frozenset(found)

    def tree(self, ideas: Iterable[Idea]) -> Tree:
        chosen = sorted({hunk for idea in ideas for hunk in idea})
        return with_hunks(*self._trees, self._paths, [self.hunks[n] for n in chosen])

    def loose_parts(self, idea: Idea) -> list[Idea]:
        """Return the parts that have nothing to do with the rest, but for lying beside it."""
        leading = sorted(idea & self._leading)
        return [
            self.whole([n])
            for n in leading
            if leading[1:]
            and _may_stand_alone(self.hunks[n])
            and not self._bonds[n]
            and not any(self._changed_names[n] & self._changed_names[m] for m in leading if m != n)
        ]

    def without(self, idea: Idea, part: Idea) -> Idea:
        return self.whole((idea - part) & self._leading)

    def name(self, idea: Idea) -> str:
        places: dict[str, list[str]] = {}
        for hunk in (self.hunks[n] for n in sorted(idea & self._leading or idea)):
            names = [hunk.function] if hunk.function else sorted(_defined_in(hunk))[:2]
            where = [] if hunk.start is None else names or [f"line {hunk.start + 1}"]
            places.setdefault(hunk.path, []).extend(where)
        return some_of(
            [
                f"{some_of(list(dict.fromkeys(names)), 3)} in {path}" if names else path
                for path, names in places.items()
            ],
            3,
        )

    def size(self, ideas: Iterable[Idea]) -> tuple[int, int]:
        """Count the lines that they add, and those that they remove."""
        hunks = [self.hunks[n] for n in {hunk for idea in ideas for hunk in idea}]
        return sum(len(hunk.new) for hunk in hunks), sum(len(hunk.old) for hunk in hunks)

    def lines(self, ideas: Iterable[Idea]) -> set[tuple[str, str]]:
        """Return the path and the signed text of each line that they add or remove."""
        hunks = [self.hunks[n] for idea in ideas for n in idea]
        return {
            (hunk.path, sign + line)
            for hunk in hunks
            for sign, lines in (("+", hunk.new or ["\0"]), ("-", hunk.old))
            for line in lines
            if line.strip()
        }

    def _what_each_needs(self, lasting: Mapping[str, set[str]]) -> list[set[int]]:
        """An import serves its own file. A new definition serves any hunk that names it."""
        needs: list[set[int]] = [set() for _ in self.hunks]
        words = [_words([*hunk.old, *hunk.new]) for hunk in self.hunks]
        for number, hunk in enumerate(self.hunks):
            names, is_import = _defined_in(hunk) - lasting[hunk.path], _is_an_import(hunk)
            for user, other in enumerate(self.hunks):
                if (
                    user != number
                    and names & words[user]
                    and (other.path == hunk.path or not is_import)
                ):
                    needs[user].add(number)
        return needs

    def _grouped(self) -> list[Idea]:
        """Hunks go together if they share a function, a helper or a bond, but not an import."""
        groups: list[tuple[set[object], set[int]]] = []
        for number in sorted(self._leading):
            members = set(self.whole([number]))
            own = {n: self.hunks[n] for n in members if not _is_an_import(self.hunks[n])}
            ties: set[object] = {(hunk.path, hunk.function or n) for n, hunk in own.items()}
            ties |= {name for n in own for name in self._bonds[n]}
            for group in [group for group in groups if group[0] & ties]:
                groups.remove(group)
                ties, members = ties | group[0], members | group[1]
            groups.append((ties, members))
        ideas = [frozenset(members) for _, members in groups]
        return sorted(ideas, key=lambda idea: min(idea & self._leading))


def _bonds_of(hunks: list[Hunk]) -> list[set[str]]:
    """Name, for each hunk, what changes together with a use of it.

    A caller that no check reaches would otherwise be free to drop, and be left broken.
    """
    owned = list(map(_owned_by, hunks))
    signed, reshaped = set[str](), set[str]()
    for hunk, names in zip(hunks, owned, strict=True):
        old, new = (set(RESULT.findall("".join(side))) for side in (hunk.old, hunk.new))
        if hunk.old and hunk.function.rpartition(".")[2] in filter(
            None, map(name_opened_by, hunk.old)
        ):
            signed |= names
        if old - new or not hunk.function:
            reshaped |= names
    used = []
    for hunk, names in zip(hunks, owned, strict=True):
        old, new = _words(hunk.old), _words(hunk.new)
        before, after = (
            set(CALL.findall(" ".join("".join(x).split()))) for x in (hunk.old, hunk.new)
        )
        called_anew = {name for name, _ in before - after} & {name for name, _ in after - before}
        found = (old | new) & signed | old & new & reshaped | called_anew
        used.append(set() if _is_an_import(hunk) else found - names)
    shared = set[str]().union(*owned) & set[str]().union(*used)
    return [(names | uses) & shared for names, uses in zip(owned, used, strict=True)]


def _owned_by(hunk: Hunk) -> set[str]:
    """Return the names by which other code reaches what it changes."""
    *owner, function = hunk.function.split(".")
    if function:
        return {*owner, function} if function in CONSTRUCTORS else {function}
    return set() if _is_an_import(hunk) or hunk.start is None else _defined_in(hunk)


def _code(lines: Lines) -> list[str]:
    return [line for line in lines if not COMMENT.match(line)]


def _words(lines: Lines) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", " ".join(_code(lines))))


def _defined_in(hunk: Hunk) -> set[str]:
    """A whole file is known by its name."""
    if hunk.start is None:
        return {PurePosixPath(hunk.path).stem}
    names = set()
    for line in _code([*hunk.old, *hunk.new]):
        if IMPORT.match(line):
            names |= _words([line]) - {"import", "from", "as", "use", "include", "const", "require"}
        else:
            names |= {name for found in DEFINITION.findall(line[:300]) for name in found if name}
    return names


def _is_an_import(hunk: Hunk) -> bool:
    lines = _code([*hunk.old, *hunk.new])
    return bool(lines) and all(map(IMPORT.match, lines))


def _may_stand_alone(hunk: Hunk) -> bool:
    """Words about a change stay with it, and so does the removal of what it has made needless."""
    code = [line for line in _code(hunk.new) if not SENTENCE.search(line)]
    old_guards, new_guards = (len(GUARD.findall("".join(x))) for x in (hunk.old, hunk.new))
    return bool(code) and new_guards <= old_guards
