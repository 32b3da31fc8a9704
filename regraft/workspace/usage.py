"""Tell, from the names in an agent's code, which of its files it probably uses."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import PurePosixPath

from ahocorasick_rs import BytesAhoCorasick

from regraft.files.tree import Tree
from regraft.workspace.patterns import matches
from regraft.workspace.seed import SEED

CODE = re.compile(
    r"\.(py|[cm]?[jt]sx?|sh|rb|go|rs|java|kt|scala|cs|c|cc|cpp|h|hpp|php|swift|r|jl|lua|pl)$", re.I
)
SETTINGS = re.compile(r"(\.(ya?ml|toml|ini|cfg)|(^|/)(package\.json|Makefile|Dockerfile))$")
NAMED_AFTER_THEIR_FOLDER = ("__init__", "__main__", "index", "mod")


def is_code(path: str) -> bool:
    return bool(CODE.search(path))


def used_among(tree: Tree, paths: Collection[str]) -> set[str]:
    """Return those that regraft itself runs, or that other code or settings name."""
    used = {path for path in paths if matches(path, SEED)}
    named_by = defaultdict(list)
    for path in paths:
        for name in _names_of(PurePosixPath(path)):
            named_by[name.encode(errors="replace")].append(path)
    if not (names := list(named_by)):
        return used
    automaton = BytesAhoCorasick(names)
    for path, file in tree.items():
        if is_code(path) or SETTINGS.search(path):
            found = {
                names[index]
                for index, start, end in automaton.find_matches_as_indexes(file.data, True)
                if not _runs_on(file.data[start - 1 : start + 1])
                and not _runs_on(file.data[end - 1 : end + 1])
            }
            used.update(other for name in found for other in named_by[name] if other != path)
    return used


def _names_of(path: PurePosixPath) -> list[str]:
    """Code is imported by its stem. Another file may be found by its stem or its folder."""
    folder = path.parent.name
    if is_code(path.name):
        return [folder if folder and path.stem in NAMED_AFTER_THEIR_FOLDER else path.stem]
    quoted = [f"{quote}{name}{quote}" for quote in "'\"" for name in (path.stem, folder) if name]
    return [path.name, *quoted, *(f"{folder}/{after}" for after in "*{$%'\"" if folder)]


def _runs_on(two_bytes: bytes) -> bool:
    return bool(re.fullmatch(rb"\w\w", two_bytes))
