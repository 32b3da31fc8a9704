"""Find the tasks in a file's records: which column is which, and whether every row is whole."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from regraft.datasets.formats import as_text, read_records
from regraft.errors import InputError
from regraft.records import Split

INPUTS = ("input", "question", "text", "prompt", "query", "problem", "sentence", "instruction")
TARGETS = ("target", "answer", "label", "category", "completion", "output", "intent", "expected")
SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"}
MAX_CELL = 1_000_000  # characters


class Task(NamedTuple):
    id: str
    input: str
    target: str
    split: Split | None = None
    extra: tuple[tuple[str, str], ...] = ()
    hidden: bytes = b""


@dataclass(frozen=True)
class Columns:
    input: str | None = None
    target: str | None = None
    extra: tuple[str, ...] = ()

    def candidates(self, names: Iterable[str]) -> tuple[list[str], list[str]]:
        """Return the columns that could be the input, and those that could be the target."""
        names = list(names)
        inputs, targets = _named(names, self.input), _named(names, self.target)
        others = [name for name in names if name not in inputs + targets]
        return (
            inputs if self.input else _named(others, "input") or _named(others, *INPUTS),
            targets if self.target else _named(others, "target") or _named(others, *TARGETS),
        )

    def is_header(self, names: Iterable[str]) -> bool:
        return all(self.candidates(names))


class _Layout(NamedTuple):
    input: str
    target: str
    id: str | None
    split: str | None
    extra: list[tuple[str, str]]


def read_tasks(
    path: Path, columns: Columns, encoding: str | None, say: Callable[[str], None]
) -> list[Task]:
    tasks: list[Task] = []
    layouts: dict[tuple[str, ...], _Layout] = {}
    for line, record in read_records(path, columns.is_header, encoding, say):
        try:
            if not (layout := layouts.get(names := tuple(record))):
                layout = layouts[names] = _layout(list(record), columns, first=not tasks)
            tasks.append(_task(record, layout, len(tasks) + 1))
            if (tasks[-1].split is None) != (tasks[0].split is None):
                raise ValueError("some rows have a split and some have none. Give all or none one")
        except ValueError as problem:
            raise InputError(f"{path}, line {line}: {problem}.") from None
    if not tasks:
        raise InputError(f"{path} has no rows. It needs `input` and `target` for each task.")
    return tasks


def _layout(names: list[str], columns: Columns, first: bool) -> _Layout:
    found = ", ".join(repr(name.strip()[:30]) for name in names[:12])
    inputs, targets = columns.candidates(names)
    for role, fitting in (("input", inputs), ("target", targets)):
        wanted = getattr(columns, role) or role
        if not fitting and not first:
            raise ValueError(f"this row has no {wanted}. Fill it in or delete the row")
        if not fitting:
            raise ValueError(f"no column {wanted!r} among {found}. Name one with --{role}-column")
        if len(fitting) > 1:
            both = " or ".join(repr(name.strip()) for name in fitting)
            raise ValueError(f"the {role} could be {both}. Rename one, or use --{role}-column")
    if inputs == targets:
        raise ValueError("the input and the target are the same column. Name two columns")
    extra = []
    for name in columns.extra:
        if _named(targets, name) or _plain(name) in ("id", "input", "domain", "target"):
            raise ValueError(f"the agent may not be given a column {name!r}. Drop or rename it")
        if first and not _named(names, name):
            raise ValueError(f"no column {name!r} among {found}. Check --extra-column")
        extra.append((name, next(iter(_named(names, name)), "")))
    optional = [next(iter(_named(names, name)), None) for name in ("id", "split")]
    return _Layout(inputs[0], targets[0], optional[0], optional[1], extra)


def _task(record: dict[str, object], layout: _Layout, number: int) -> Task:
    text, target = as_text(record[layout.input]), as_text(record[layout.target])
    if not text or not target or target in SPREADSHEET_ERRORS:
        fault = f"the target is {target or 'empty'}" if text else "the input is empty"
        raise ValueError(f"{fault}. Fill it in or delete the row")
    if len(text) > MAX_CELL or len(target) > MAX_CELL:
        raise ValueError(f"a cell is over {MAX_CELL:,} characters. Shorten it or delete the row")
    split = as_text(record[layout.split]).lower() if layout.split else ""
    if split and split not in SPLIT_NAMES:
        raise ValueError(f"the split is {split[:30]!r}. Make it train, val or test")
    name = as_text(record[layout.id]) if layout.id else ""
    extra = tuple([(shown, as_text(record.get(column))) for shown, column in layout.extra])
    return Task(name or str(number), text, target, SPLIT_NAMES.get(split), extra)


def _named(names: list[str], *wanted: str | None) -> list[str]:
    plain = {_plain(name) for name in wanted if name}
    return [name for name in names if _plain(name) in plain]


def _plain(name: str) -> str:
    return re.sub(r"[\s_\ufeff\u200b-]+", " ", name).strip(" :*").casefold()
