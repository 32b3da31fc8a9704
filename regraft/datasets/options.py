"""Find a multiple-choice question's options, and which of them its target means."""

import re
from collections.abc import Callable, Sequence
from string import ascii_uppercase as LETTERS
from typing import NamedTuple

from regraft.datasets.cells import as_text
from regraft.datasets.columns import named, plain
from regraft.datasets.table import Table

LISTS = ("choices", "options", "answer choices", "endings")
ONE_OPTION = re.compile(r"(?:option|choice|opt?|ending|answer|sol) ?([a-j]|\d)|([a-j])")
OWN_LETTER = re.compile(r"\(?([A-Za-z])[.):]\s*(.+)", re.S)
MOST = 0.9  # of the targets must name an option in one way


class Option(NamedTuple):
    label: str  # as the file has it
    text: str


class MultipleChoice(NamedTuple):
    columns: list[str]
    options: list[list[Option]]  # of each row
    right: list[int | None]  # each row's, where its target names one
    warning: str | None = None


def multiple_choice(
    table: Table, free: list[str], targets: list[str], no_header: bool
) -> MultipleChoice | None:
    """`free` are the columns that have no other use."""
    if listed := named(free, *LISTS)[:1]:
        columns, options = listed, list(map(options_in, table.structures(*listed)))
    else:
        labels = dict(zip(free, LETTERS, strict=False)) if no_header else _option_columns(free)
        columns = list(labels)
        options = [
            [Option(labels[name], text) for name in columns if (text := as_text(row.get(name)))]
            for row in (table.rows if columns[1:] else [])
        ]
    if not any(options):
        return None
    rows = list(zip(options, targets, strict=True))
    ways = {way: [way(*row) for row in rows] for way in WAYS}
    fits = {way: sum(index is not None for index in found) for way, found in ways.items()}
    best = max(WAYS, key=fits.__getitem__)
    is_bare = all(len(plain(name)) < 3 for name in columns)  # Those could be anything.
    if fits[best] < MOST * sum(map(bool, options)) or (is_bare and best in (_from_0, _from_1)):
        return None if is_bare else MultipleChoice(columns, options, [None] * len(rows))
    warning = None
    if best is _from_0 and fits[_from_1] == fits[_from_0]:
        warning = (
            "The targets are taken to count the options from 0. If they count from 1, use letters."
        )
    if best is _by_text and fits[_from_0] == fits[best] and ways[_from_0] != ways[best]:
        warning = (
            "The targets are taken for the options' texts. If they are positions, use letters."
        )
    return MultipleChoice(columns, options, ways[best], warning)


def options_in(value: object) -> list[Option]:
    """Read a list of texts or of objects, an object by letter, or one with two lists."""
    pairs: list[tuple[object, object]] = []
    if isinstance(value, dict) and isinstance(value.get("text"), list):
        pairs = list(zip(value.get("label") or LETTERS, value["text"], strict=False))
    elif isinstance(value, dict):
        pairs = list(value.items())
    elif isinstance(value, list) and len(value) <= len(LETTERS):
        for letter, item in zip(LETTERS, value, strict=False):
            is_object = isinstance(item, dict) and "text" in item
            pairs.append((item.get("label", letter), item["text"]) if is_object else (letter, item))
    options = [Option(as_text(label), as_text(text)) for label, text in pairs if text is not None]
    lettered = [found for option in options if (found := OWN_LETTER.fullmatch(option.text))]
    if "".join(found[1].upper() for found in lettered) == LETTERS[: len(options)]:
        return [Option(found[1], found[2]) for found in lettered]
    return options if len(options) <= len(LETTERS) else []


def shown(options: Sequence[Option]) -> str:
    return "\n".join(f"{letter}. {o.text}" for letter, o in zip(LETTERS, options, strict=False))


def _option_columns(names: list[str]) -> dict[str, str]:
    """Return each one's label, if they run on from A, 0 or 1."""
    found = {name: m[1] or m[2] for name in names if (m := ONE_OPTION.fullmatch(plain(name)))}
    in_order = dict(sorted(found.items(), key=lambda pair: pair[1]))
    run = "".join(in_order.values())
    return (
        in_order
        if any(s.startswith(run) for s in ("abcdefghij", "0123456789", "123456789"))
        else {}
    )


def _by_label(options: list[Option], target: str) -> int | None:
    label = re.sub(r"^(option|choice) ?", "", plain(target)).strip("(). ")
    own = [option.label.casefold() for option in options]
    letters = list(LETTERS[: len(options)].lower())
    return next((labels.index(label) for labels in (own, letters) if label in labels), None)


def _by_text(options: list[Option], target: str) -> int | None:
    """The target may have its letter before it, as in "B) Paris"."""
    texts = [option.text for option in options]
    lettered = OWN_LETTER.fullmatch(target)
    for wanted in (target, lettered[2] if lettered else target):
        if wanted in texts:
            return texts.index(wanted)
    folded = [text.casefold() for text in texts]
    return folded.index(target.casefold()) if target.casefold() in folded else None


def _from_0(options: list[Option], target: str) -> int | None:
    return int(target) if target in map(str, range(len(options))) else None


def _from_1(options: list[Option], target: str) -> int | None:
    return int(target) - 1 if target in map(str, range(1, len(options) + 1)) else None


WAYS: list[Callable[[list[Option], str], int | None]] = [_by_label, _by_text, _from_0, _from_1]
