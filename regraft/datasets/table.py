"""The records of a data file, or of a folder with a file for each split, as one table."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from regraft.datasets.cells import as_structure, as_text, leaves_of
from regraft.datasets.chat import messages_in
from regraft.datasets.formats import YAML_FILE, read_records
from regraft.datasets.record import IsHeader, Record, check_width
from regraft.errors import InputError
from regraft.progress.figures import some_of
from regraft.records import Json, Split
from regraft.settings.allowance import Allowance

SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
DATA_FILE = re.compile(r"\.(csv|tsv|jsonl?|ndjson|ya?ml|xlsx|parquet)(\.gz)?$", re.I)
SHARD = re.compile(r"[-_.]?\d+(-of-\d+)?(-[0-9a-f]{8,})?$")
FLATTENED = 3  # levels of nesting


class Table:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: list[Json] = []
        self.names: list[str] = []  # of the columns that any row has
        self.splits: list[Split | None] = []  # of each row, as the name of its file says
        self._places: list[tuple[Path, str, int]] = []
        self._on_disk = 0

    @property
    def allowance(self) -> Allowance:
        return Allowance(self.path, self._on_disk)

    def add(self, file: Path, records: list[Record], split: Split | None) -> None:
        rows = [record.values for record in records]
        self.rows += rows
        self.splits += [split] * len(records)
        self._places += [(file, unit, number) for unit, number, _ in records]
        self._on_disk += file.stat().st_size
        self._name_columns(rows)

    def replace_rows(self, rows_for: Callable[[Json], Iterable[Json]]) -> None:
        """Put any number of rows in the place of each."""
        made = [(index, new) for index, row in enumerate(self.rows) for new in rows_for(row)]
        self.rows = [row for _, row in made]
        self.splits = [self.splits[index] for index, _ in made]
        self._places = [self._places[index] for index, _ in made]
        self.names = []
        self._name_columns(self.rows)

    def flatten(self, is_header: Callable[[Iterable[str]], bool]) -> None:
        """Make a row of each item in a row's one list of objects, as SQuAD's nesting needs."""
        allowance, size, rows, values = self.allowance, 0, 0, 0

        def flat(nested: Json) -> Iterator[Json]:
            nonlocal size, rows, values
            for row in _flat(nested, is_header):  # Each of these repeats what stood above it.
                sizes = [len(leaf) if isinstance(leaf, str) else 1 for leaf in leaves_of(row)]
                size, rows, values = size + sum(sizes), rows + 1, values + len(sizes)
                allowance.check(size, rows, values)
                yield row

        self.replace_rows(flat)

    def _name_columns(self, new_rows: list[Json]) -> None:
        names = itertools.chain.from_iterable(new_rows)
        self.names = list(dict.fromkeys(itertools.chain(self.names, names)))
        check_width(self.path, len(self.names))
        self.allowance.check(values=len(self.rows) * len(self.names))

    def add_column(self, name: str, cells: Sequence[object]) -> None:
        self.rows = [row | {name: cell} for row, cell in zip(self.rows, cells, strict=True)]
        self.names = list(dict.fromkeys([*self.names, name]))

    def cells(self, names: Sequence[str]) -> list[Any]:
        """Return each row's cell. Of several columns, that is the first that is filled."""
        cells = [row.get(names[0]) for row in self.rows]
        for name in names[1:]:
            pairs = zip(cells, self.rows, strict=True)
            cells = [cell if as_text(cell) else row.get(name) for cell, row in pairs]
        return cells

    def texts(self, *names: str) -> list[str]:
        return list(map(as_text, self.cells(names)))

    def structures(self, *names: str) -> list[Any]:
        return list(map(as_structure, self.cells(names)))

    def is_empty(self, name: str) -> bool:
        return not any(as_text(row.get(name)) for row in self.rows)

    def agree(self, names: Sequence[str]) -> bool:
        """Say whether no row has two different values in these columns."""
        return all(len({as_text(row.get(n)) for n in names} - {""}) < 2 for row in self.rows)

    def place(self, index: int) -> str:
        file, unit, number = self._places[index]
        return f"{file}, {unit} {number}"

    def fault(self, index: int, problem: str) -> InputError:
        return InputError(f"{self.place(index)}: {problem}.")


def read_table(
    path: Path, is_header: IsHeader, encoding: str | None, say: Callable[[str], None]
) -> Table:
    table = Table(path)
    for file, split in _files_to_read(path, say).items():
        records = list(read_records(file, is_header, encoding, say))
        if not records:
            raise InputError(f"{file} has no rows. It needs `input` and `target` for each task.")
        table.add(file, records, split)
    return table


def split_files(folder: Path) -> dict[Split, list[Path]]:
    """Find files such as train.csv, data/test-00000-of-00002.parquet and dev/0000.json."""
    in_yaml: dict[Split, list[Path]] = {}
    for pattern in ("*", "*/*"):
        found: dict[Split, list[Path]] = defaultdict(list)
        for file in sorted(folder.glob(pattern)):
            name = file.relative_to(folder).as_posix().lower()
            splits = {SPLIT_NAMES[w] for w in re.findall("[a-z]+", name) if w in SPLIT_NAMES}
            if DATA_FILE.search(name) and len(splits) == 1 and not file.name.startswith((".", "~")):
                found[splits.pop()].append(file)
        # Beside data in another format, a train.yaml is some program's settings.
        others = {s: [f for f in own if not YAML_FILE.search(f.name)] for s, own in found.items()}
        if any(others.values()):
            return {split: files for split, files in others.items() if files}
        in_yaml = in_yaml or dict(found)
    return in_yaml


def _files_to_read(path: Path, say: Callable[[str], None]) -> dict[Path, Split | None]:
    if not path.is_dir():
        return {path: None}
    found = {split: _one_set(files, split, say) for split, files in split_files(path).items()}
    if not found:
        raise InputError(f"{path} has no file such as train.csv or test.jsonl. Name a file.")
    if len(found) == 1:
        return {file: None for files in found.values() for file in files}
    if "train" not in found:
        say(f"{path} has no training file, so {found['val'][0].name} is used as one.")
        found["train"] = found.pop("val")
    return {file: split for split, files in found.items() for file in files}


def _one_set(files: list[Path], split: Split, say: Callable[[str], None]) -> list[Path]:
    """A split may come in numbered parts. Other versions of it must not be mixed in."""
    versions = defaultdict(list)
    for file in files:
        stem = SHARD.sub("", DATA_FILE.sub("", file.name)).lower()
        versions[file.parent, stem, file.suffix].append(file)
    plain = [parts for (_, stem, _), parts in versions.items() if stem in SPLIT_NAMES]
    if len(versions) > 1 and len(plain) != 1:
        names = some_of([str(parts[0]) for parts in versions.values()])
        raise InputError(f"The {split} split could be any of {names}. Keep one in the folder.")
    chosen = plain[0] if plain else files
    if others := [file.name for file in files if file not in chosen]:
        say(f"The {split} split is {chosen[0].name}. Not read: {some_of(others)}")
    return chosen


def _flat(
    row: Json, is_header: Callable[[Iterable[str]], bool], depth: int = FLATTENED
) -> Iterator[Json]:
    nested = [
        name
        for name, value in row.items()
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value)
    ]
    if is_header(row) or not depth or len(nested) != 1 or messages_in(row[nested[0]]):
        yield row
        return
    outer = {name: value for name, value in row.items() if name != nested[0]}
    for item in row[nested[0]]:
        yield from _flat(outer | item, is_header, depth - 1)
