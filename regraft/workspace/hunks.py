"""Cut a diff into its smallest parts, and apply any choice of them."""

import difflib
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from regraft.files.tree import File, Tree, beneath
from regraft.guest.file_list import LINK

Lines = Sequence[str]
Span = tuple[int, int, int, int]  # where it begins and ends in the old file, and in the new
NEAR, LONGEST_CUT = 20, 200  # lines
ALIKE = 0.6  # the similarity from which a line is taken for another's new version
FUNCTION = re.compile(
    r".*?\b(?:def|function|fn|func)\s+(?:\(.*?\)\s*)?(\w+)|\w[\w\s*&:<>,]*[\s*&:](\w+)\([^;]*$"
)
AN_IMPORT = re.compile(r"(import|from) .*[^(\s]\s*$")
A_SETTING = re.compile(r"""\w+ *=.*[\w)\]}'"]\s*$""")
CLASS = re.compile(r"\s*(?:export |pub )?(?:class|impl|struct)\s+(\w+)")
NO_HEAD = ("#", "//", "/*", "*", "@", ")", "]", "{", "}")  # begin lines that open no block


class Hunk(NamedTuple):
    path: str
    start: int | None  # in the old file's lines. None if the file can only be taken whole.
    old: Lines
    new: Lines
    function: str = ""  # that it lies in, with its class


def lines_of(file: File | None) -> list[str]:
    """Each byte is a character, so that any encoding and line ending comes through as it was."""
    return re.findall(r"[^\n]*\n|[^\n]+", file.data.decode("latin-1")) if file else []


def hunks_between(before: Tree, after: Tree, paths: Iterable[str]) -> Iterator[Hunk]:
    for path in paths:
        old_file, new_file = before.get(path), after.get(path)
        old, new = lines_of(old_file), lines_of(new_file)
        if any(b"\0" in file.data for file in (old_file, new_file) if file):
            yield Hunk(path, None, [], [])
        elif not (old_file and new_file) or not old_file.mode == new_file.mode != LINK:
            yield Hunk(path, None, old, new)
        else:
            for a, b, c, d in _spans(old, new):
                has_code = any(map(str.strip, new[c:d]))
                function = _function_at(new, c, d) if has_code else _function_at(old, a, b)
                yield Hunk(path, a, old[a:b], new[c:d], function)


def with_hunks(before: Tree, after: Tree, paths: Iterable[str], hunks: Sequence[Hunk]) -> Tree:
    """Return `after`, with these paths as they are in `before` but for the hunks, in order."""
    tree, restored = dict(after), Tree()
    for path in paths:
        own, lines = [hunk for hunk in hunks if hunk.path == path], lines_of(before.get(path))
        if own and own[0].start is None:
            continue
        tree.pop(path, None)
        for _, start, old, new, _ in reversed(own):
            lines[start : (start or 0) + len(old)] = new
        if path in before:
            restored[path] = File("".join(lines).encode("latin-1"), before[path].mode)
    return dict(sorted(beneath(restored, tree).items()))


def _spans(old: Lines, new: Lines) -> Iterator[Span]:
    for kind, a, b, c, d in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield from _apart(old, new, (a, b, c, d))


def _apart(old: Lines, new: Lines, span: Span) -> Iterator[Span]:
    """Neighbours need not belong together: two settings, two imports, or two new functions."""
    a, b, c, d = span
    if 2 < b - a + d - c < LONGEST_CUT and not any(line[0] in " \t" for line in old[a:b]):
        for i, j in itertools.product(range(a, b)[:NEAR], range(c, d)[:NEAR]):
            if _are_versions(old[i], new[j]):
                for part in ((a, i, c, j), (i, i + 1, j, j + 1), (i + 1, b, j + 1, d)):
                    if (part[0], part[2]) != (part[1], part[3]):
                        yield from _apart(old, new, part)
                return
    if b - a + d - c > 2 and all(map(AN_IMPORT.match, old[a:b])):
        yield from ((line, line + 1, c, c) for line in range(a, b))
        a = b
    elif (
        a < b
        and _is_a_whole_definition(old, a, b)
        and name_opened_by(old[a]) not in map(name_opened_by, new[c:d])
    ):
        yield a, b, c, c
        a = b
    for start, end in itertools.pairwise(sorted({c, *_cuts(new, c, d), d})):
        yield (a if start == c else b), b, start, end
    if a < b and c == d:
        yield span


def _cuts(lines: Lines, start: int, end: int) -> Iterator[int]:
    """Empty lines go before each part, unless the last part has them after it."""
    filled = [number for number in range(start, end) if lines[number].strip()]
    for above, number in itertools.pairwise(filled):
        if _begins_a_part(lines, number):
            yield above + 1 if filled[-1] == end - 1 else number


def _is_a_whole_definition(lines: Lines, start: int, end: int) -> bool:
    is_last = not "".join(lines[end : end + 1]).strip()
    return is_last and not lines[start][0].isspace() and bool(name_opened_by(lines[start]))


def name_opened_by(line: str) -> str:
    """Return the name of the function that it opens, if any."""
    found = FUNCTION.match(line[:300])
    return found[1] or found[2] if found else ""


def _are_versions(old: str, new: str) -> bool:
    if AN_IMPORT.match(old) and AN_IMPORT.match(new):
        sides = zip(old.partition("import")[::2], new.partition("import")[::2], strict=True)
        return any(before and before == after for before, after in sides)
    if "=" in old:
        return old.partition("=")[0] == new.partition("=")[0]
    return bool(old.strip()) and difflib.SequenceMatcher(None, old, new).ratio() >= ALIKE


def _begins_a_part(lines: Lines, number: int) -> bool:
    """That is a paragraph at the margin, or an import or a setting that follows another."""
    line, above = lines[number], lines[number - 1]
    if all(AN_IMPORT.match(each) or A_SETTING.match(each) for each in (above, line)):
        return True
    return not above.strip() and bool(re.match(r"[^\s)\]}]", line))


def _function_at(lines: Lines, start: int, end: int) -> str:
    """Follow the indentation outwards. A nested function counts as the one around it."""

    def is_code(line: str) -> bool:
        return bool(line.strip()) and not line.lstrip().startswith(NO_HEAD)

    # A decorator or a comment belongs to what follows it.
    is_empty = not "".join(lines[start:end]).strip()
    first = next((n for n in range(start, len(lines)) if is_code(lines[n])), start)
    name, depth = "", math.inf
    for line in filter(is_code, reversed(lines[: start if is_empty else first + 1])):
        if (indent := len(line) - len(line.lstrip())) < depth:
            depth = indent
            if owner := CLASS.match(line):
                name = name and f"{owner[1]}.{name}"
            else:
                name = name_opened_by(line) or name
    return name
