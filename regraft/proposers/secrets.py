"""What an editor must not see of a suite: its files, and any text of its held-out tests."""

import json
import posixpath
from collections.abc import Iterable, Mapping, Sequence

from ahocorasick_rs import AhoCorasick, MatchKind

from regraft.files.tree import Tree
from regraft.records import Row, Split
from regraft.workspace.commands import TEST_FILE

MARK = "[held out]"
SHORTEST_STRING, SHORTEST_LINE, MOST_LINES = 4, 10, 200_000


class Secrets:
    def __init__(self, paths: Iterable[str] = (), texts: Iterable[str] = ()) -> None:
        self._paths = frozenset(paths)
        names = [posixpath.basename(path) for path in self._paths if TEST_FILE.search(path)]
        self._compiled_names = tuple(name.rpartition(".")[0] + "." for name in names)
        spellings = {form for text in texts for form in _spellings_of(text)}
        self._finder = spellings and AhoCorasick(spellings, matchkind=MatchKind.LeftmostLongest)

    @classmethod
    def of_suite(cls, suite: Tree, first: Tree, rows: Mapping[Split, Sequence[Row]]) -> "Secrets":
        """What the training rows or generation 0's other files say already is no secret."""
        held_out = [*rows["val"], *rows["test"]]
        strings = {t for row in held_out for t in (row.input, *row.columns.get("strings", []))}
        texts = {text.strip() for text in strings if len(text.strip()) >= SHORTEST_STRING}
        for file in suite.values():
            lines = map(str.strip, file.data.decode(errors="replace").splitlines()[:MOST_LINES])
            texts.update(line for line in lines if len(line) >= SHORTEST_LINE)
        shown = [row.as_text() for row in rows["train"]]
        shown += [text for row in rows["train"] for text in row.columns.get("strings", [])]
        shown += [f.data.decode(errors="replace") for p, f in first.items() if p not in suite]
        ordered = sorted(texts)
        finder = AhoCorasick(ordered)
        for text in shown:
            for number, start, end in finder.find_matches_as_indexes(text, overlapping=True):
                if _stands_alone(text, start, end):
                    texts.discard(ordered[number])
        return cls(suite, texts)

    def visible(self, tree: Tree) -> Tree:
        """A test that `setup` has compiled is left out with its source."""

        def is_secret(path: str) -> bool:
            is_compiled = posixpath.basename(path).startswith(self._compiled_names)
            return path in self._paths or (is_compiled and path.endswith((".js", ".map")))

        return {path: file for path, file in tree.items() if not is_secret(path)}

    def redact(self, text: str) -> str:
        """A failure or a conversation may quote more than its own test."""
        parts, position = [], 0
        for _, start, end in self._finder.find_matches_as_indexes(text) if self._finder else ():
            if _stands_alone(text, start, end):
                parts += [text[position:start], MARK]
                position = end
        return "".join([*parts, text[position:]])


def _spellings_of(text: str) -> set[str]:
    """Return it as it is, on one line, as Python quotes it, and each of those as JSON does."""
    plain = {text, " ".join(text.split()), repr(text)[1:-1], repr(text + '"')[1:-2]}
    return plain | {json.dumps(form, ensure_ascii=False)[1:-1] for form in plain}


def _stands_alone(text: str, start: int, end: int) -> bool:
    r"""`case 1` is not in `case 12`. It is in `\ncase 1`, though a letter comes before it."""
    before = text[max(0, start - 2) : start]
    runs_on = before[-1:].isalnum() and text[start].isalnum() and not before.startswith("\\")
    return not runs_on and not (text[end - 1].isalnum() and text[end : end + 1].isalnum())
