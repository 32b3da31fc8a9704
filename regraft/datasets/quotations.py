"""Find which held-out rows a file quotes.

A row is known by the parts of its input that no training row has. One whose input is too short
for that is known by its input with its answer beside it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from regraft.datasets.assertions import assertions_in
from regraft.datasets.cells import as_structure, as_text, leaves_of
from regraft.datasets.chat import text_of
from regraft.datasets.columns import CONTEXTS, named
from regraft.datasets.contents import texts_in
from regraft.datasets.options import LISTS
from regraft.datasets.phrases import LONGEST, Phrases, windows_of_words, words
from regraft.records import Row

DISTINCTIVE = 12  # characters, from which finding a task's text in a file is no coincidence
NEAR = 500  # bytes, within which an answer is looked for first
ANSWER_KEYS = (b"target", b"answer", b"a", b"label", b"output", b"expected", b"gold")
FEWEST_PAIRS, SHARE_OF_PAIRS = 3, 0.25  # Fewer short rows than these may be a coincidence.


class Quoted(NamedTuple):
    """Rows, by their places among the held-out ones."""

    inputs: set[int]
    answers: set[int]  # those of them whose answers are in the file too


class Part(NamedTuple):
    """A text in a row's input. The greatest is the one by which the row is best known."""

    is_asked: bool  # A passage or an option is not, and may be in an honest corpus too.
    length: int
    text: bytes


class RowFinder:
    def __init__(self, held_out: Sequence[Row], training: Sequence[Row]) -> None:
        self._answers = list(map(_answers_of, held_out))
        parts, wholes = list(map(_parts_of, held_out)), list(map(_wholes_of, held_out))
        rows_with = Counter(
            text
            for own, whole in zip(parts, wholes, strict=True)
            for text in {*whole, *(part.text for part in own)}
        )
        unique = {text for text, rows in rows_with.items() if rows == 1 and _is_distinctive(text)}
        known = Phrases(unique)
        for window in windows_of_words(_as_one_text(training)):
            unique -= known.found_in(window).keys()
        self._long: dict[bytes, int] = {}
        self._pairs: dict[bytes, set[int]] = defaultdict(set)
        for place, row in enumerate(held_out):
            best = sorted(part for part in parts[place] if part.text in unique)[-1:]
            keys = unique.intersection([*wholes[place], *(part.text for part in best)])
            self._long |= dict.fromkeys(keys, place)
            if not any(b" " in key for key in keys):
                for pair in _pairs_of(row, self._answers[place]):
                    self._pairs[pair].add(place)
        short_rows = len(set().union(*self._pairs.values()))
        self._enough_pairs = max(FEWEST_PAIRS, SHARE_OF_PAIRS * short_rows)
        self._phrases = Phrases([*self._long, *self._pairs])

    def quoted_in(self, name: str, data: bytes) -> Quoted:
        """Raise InputError if the file cannot be searched to its end."""
        quoted, paired = Quoted(set(), set()), set[int]()
        for text in texts_in(name, data):
            for window in windows_of_words(text):
                for phrase, start in self._phrases.found_in(window).items():
                    paired.update(self._pairs.get(phrase, ()))
                    if (place := self._long.get(phrase)) is None or place in quoted.answers:
                        continue
                    quoted.inputs.add(place)
                    if self._is_answered(place, window, start, start + len(phrase)):
                        quoted.answers.add(place)
        if len(paired) < self._enough_pairs:
            return quoted
        return Quoted(quoted.inputs | paired, quoted.answers | paired)

    def _is_answered(self, place: int, text: bytes, start: int, end: int) -> bool:
        """An answer may stand anywhere, as in a second list, but inside the input is not enough."""
        if not (answers := self._answers[place]):
            return True  # A rubric scores it, so to know the input is to know all.
        whole = (rb"%b(?<![a-z\d].{%d})(?![a-z\d])" % (re.escape(a), len(a)) for a in answers)
        spans = [(max(0, start - NEAR), start), (end, len(text)), (0, start)]
        return any(
            pattern.search(text, *span) for pattern in map(re.compile, whole) for span in spans
        )


def _is_distinctive(text: bytes) -> bool:
    """A character of Chinese says more than a letter does, and takes more bytes."""
    return len(text) + len(text.decode(errors="ignore")) >= 2 * DISTINCTIVE


def _key(text: str) -> bytes:
    """Of a long text, the end is kept, since a template is mostly at the start."""
    found = words(text)
    return found if len(found) <= LONGEST else found[-LONGEST:].split(b" ", 1)[-1]


def _wholes_of(row: Row) -> list[bytes]:
    return [_key(row.input), *(_key(text_of(last)) for last in row.messages[-1:])]


def _parts_of(row: Row) -> list[Part]:
    """An input may be an object, or be made of several columns, which a copy keeps apart."""
    seen = words(" ".join([row.input, *row.extra.values()]))
    parts = []
    for name, text in _named_texts("", row.columns):
        if text not in row.right_answers and (key := _key(text)) in seen:
            parts.append(Part(not named([name], *CONTEXTS, *LISTS), len(key), key))
    return parts


def _named_texts(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _named_texts(name if named([name], *CONTEXTS, *LISTS) else str(key), item)
    elif isinstance(value, list):
        for item in value:
            yield from _named_texts(name, item)
    elif isinstance(value, str):
        yield name, value


def _answers_of(row: Row) -> list[bytes]:
    """Of an answer that is a list or an object, the longest item stands for all."""
    checked = [value for each in assertions_in(row.columns) for value in each.values]
    items = (leaves_of(as_structure(answer)) for answer in checked or row.right_answers)
    keys = [max((_key(as_text(item)) for item in own), key=len, default=b"") for own in items]
    return list(filter(None, keys))


def _pairs_of(row: Row, answers: list[bytes]) -> Iterator[bytes]:
    """Yield a short input with its answer, as a table has them and as an object does."""
    values = " ".join(map(as_text, leaves_of(as_structure(row.input))))
    inputs = {text for text in (words(row.input), words(values)) if 0 < len(text) < NEAR}
    own = [words(name) for name, cell in row.columns.items() if as_text(cell) == row.target]
    for text in inputs:
        for answer in answers:
            yield from (b" ".join([text, key, answer]) for key in {*ANSWER_KEYS, *own})
            if not re.fullmatch(rb"[\d ]{1,8}", text + answer):  # Any table of numbers has those.
                yield text + b" " + answer


def _as_one_text(rows: Sequence[Row]) -> bytes:
    texts = (text for row in rows for text in (row.input, *row.extra.values(), row.target))
    return " ^ ".join(texts).encode(errors="replace")  # No phrase runs from one into the next.
