"""run.db, the one source of truth. Every write is a transaction, so a crash loses none."""

import json
import shutil
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from regraft.archive import migrations
from regraft.files.tree import File, Tree, from_tar, to_tar
from regraft.records import (
    Attachment,
    Directions,
    Generation,
    Json,
    Page,
    Result,
    Row,
    Split,
)
from regraft.records.artifacts import KeptAttempt
from regraft.records.description import Description
from regraft.records.metric import Form
from regraft.records.pruning import Pruning
from regraft.records.verdict import HoldoutTest

GENERATION_COLUMNS = [field.name for field in fields(Generation)]
STORED_AS_JSON = (
    *("changed", "summary", "shown_rows", "tried_rows"),
    *("objections", "review", "acceptance", "self_edit", "task_edit"),
)
ROW_FIELDS_IN_JSON = ("extra", "messages", "files", "other_answers", "columns", "slices")
GENERATION, HOLDOUT_TEST = TypeAdapter(Generation), TypeAdapter(HoldoutTest)
PAGE, KEPT_ATTEMPT = TypeAdapter(Page), TypeAdapter(KeptAttempt)
PRUNING, DESCRIPTION = TypeAdapter(Pruning), TypeAdapter(Description)
T = TypeVar("T")


class Store:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        db.execute("PRAGMA trusted_schema = OFF")  # The file may be somebody else's.

    @classmethod
    def create(cls, path: Path | str) -> "Store":
        store = cls._open_to_write(path)
        migrations.create_tables(store.db)
        return store

    @classmethod
    def for_writing(cls, path: Path, header: Json) -> "Store":
        store = cls._open_to_write(path)
        migrations.migrate(store.db, header)
        return store

    @classmethod
    def for_reading(cls, path: Path, header: Json) -> "Store":
        """Open a view of one moment. It never blocks the runner, and works on read-only media."""
        uri = path.absolute().as_uri()
        try:
            store = cls(sqlite3.connect(f"{uri}?mode=ro", uri=True, timeout=30))
            store.db.execute("BEGIN")
            store.note("state")
        except sqlite3.OperationalError:
            store = cls._from_read_only_folder(path)
        if migrations.is_current(store.db):
            return store
        with closing(store.db):  # Reading never changes a run, so a copy is migrated instead.
            copy = store.copy_in_memory()
        migrations.migrate(copy.db, header)
        return copy

    @classmethod
    def _from_read_only_folder(cls, path: Path) -> "Store":
        """A killed run's last writes are in a log, which SQLite reads only where it may write."""
        log = path.with_name(f"{path.name}-wal")
        if not log.is_file() or not log.stat().st_size:
            return cls(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True))
        with tempfile.TemporaryDirectory() as folder:
            for file in (path, log):
                shutil.copyfile(file, Path(folder, file.name))
            with closing(sqlite3.connect(Path(folder, path.name))) as db:
                return cls(db).copy_in_memory()

    @classmethod
    def _open_to_write(cls, path: Path | str) -> "Store":
        store = cls(sqlite3.connect(path, timeout=30))
        store.db.execute("PRAGMA journal_mode = WAL")
        store.db.execute("PRAGMA synchronous = NORMAL")
        return store

    def copy_in_memory(self) -> "Store":
        self.db.backup(copy := sqlite3.connect(":memory:"))
        return Store(copy)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All the writes inside are stored, or none."""
        if self.db.in_transaction:
            yield
            return
        with self.db:
            self.db.execute("BEGIN")
            yield

    def note(self, name: str, default: Any = None) -> Any:
        found = self.db.execute("SELECT value FROM notes WHERE name = ?", [name]).fetchone()
        return json.loads(found[0]) if found else default

    def set_notes(self, **values: Any) -> None:
        notes = [{"name": name, "value": json.dumps(value)} for name, value in values.items()]
        self._write("REPLACE", "notes", notes)

    def printed_forms(self, commands: str) -> dict[str, Form]:
        """Return how generation 0 first printed each number, in the `search` or the `test`."""
        forms = self.note("printed_forms", {}).get(commands, {})
        return {name: Form(*fields) for name, fields in forms.items()}

    def save_printed_forms(self, commands: str, forms: dict[str, Form]) -> None:
        self.set_notes(printed_forms=self.note("printed_forms", {}) | {commands: forms})

    def kept_seeds(self) -> list[int] | None:
        """Return the literal seeds that attempts leave as they are, or None if they leave all."""
        kept: list[int] | None = self.note("kept_seeds")
        return kept

    def add_rows(self, split: Split, rows: list[Row], start: int = 0) -> None:
        records = []
        for position, row in enumerate(rows, start):
            encoded = {name: json.dumps(getattr(row, name)) for name in ROW_FIELDS_IN_JSON}
            records.append(row._asdict() | encoded | {"split": split, "position": position})
        self._write("INSERT", "rows", records)

    def rows(self, split: Split) -> list[Row]:
        rows = []
        for record in self._read(Row._fields, "rows WHERE split = ? ORDER BY position", split):
            for name in ROW_FIELDS_IN_JSON:
                value = json.loads(record[name])
                record[name] = tuple(value) if isinstance(value, list) else value
            record["files"] = tuple(Attachment(*fields) for fields in record["files"])
            rows.append(Row(**record))
        return rows

    def add_attachment(self, digest: str, data: bytes) -> None:
        self._write("REPLACE", "attachments", [{"digest": digest, "data": data}])

    def attachment(self, digest: str) -> bytes:
        if not (found := self._read(["data"], "attachments WHERE digest = ?", digest)):
            raise sqlite3.DatabaseError("a task's file is missing")
        return bytes(found[0]["data"])

    def add_hidden_files(self, files: Tree) -> None:
        records = [{"path": path, "mode": f.mode, "data": f.data} for path, f in files.items()]
        self._write("INSERT", "hidden_files", records)

    def hidden_files(self) -> Tree:
        found = self._read(["path", "mode", "data"], "hidden_files ORDER BY path")
        return {record["path"]: File(record["data"], record["mode"]) for record in found}

    def save_generation(self, generation: Generation) -> None:
        record = asdict(generation)
        record |= {name: json.dumps(record[name]) for name in STORED_AS_JSON}
        self._write("REPLACE", "generations", [record])

    def generations(self) -> list[Generation]:
        found = []
        for number, record in enumerate(self._read(GENERATION_COLUMNS, "generations ORDER BY id")):
            record |= {name: json.loads(record[name]) for name in STORED_AS_JSON}
            found.append(generation := _checked(GENERATION, record))
            if generation.id != number or generation.parent not in (range(number) or [None]):
                raise sqlite3.DatabaseError(f"generation {number} is missing or has no parent")
            if not {generation.improver or 0, generation.given_improver} <= {0, *range(number)}:
                raise sqlite3.DatabaseError(f"generation {number} has no improver")
        return found

    def first_with_tree(self, tree_id: str | None) -> int | None:
        query = "SELECT min(id) FROM generations WHERE tree_id = ?"
        first: int | None = self.db.execute(query, [tree_id]).fetchone()[0]
        return first

    def save_edit_output(self, generation: int, output: str) -> None:
        """Keep what the proposer printed while it made this generation."""
        if output.strip():
            self._write("REPLACE", "edit_outputs", [{"generation": generation, "output": output}])

    def edit_output(self, generation: int) -> str:
        found = self._read(["output"], "edit_outputs WHERE generation = ?", generation)
        return str(found[0]["output"]) if found else ""

    def keep_if_best(self, attempt: KeptAttempt, files: Tree) -> None:
        """A generation has the files of one attempt."""
        rival = self.kept_attempts().get(attempt.generation)
        if not rival or (attempt.merit, attempt.seed) > (rival.merit, rival.seed):
            self._write("REPLACE", "artifacts", [attempt._asdict() | {"files": to_tar(files)}])

    def kept_attempts(self) -> dict[int, KeptAttempt]:
        found = self._read(KeptAttempt._fields, "artifacts ORDER BY generation")
        return {record["generation"]: _checked(KEPT_ATTEMPT, record) for record in found}

    def kept_files(self, generation: int) -> Tree:
        (found,) = self._read(["files"], "artifacts WHERE generation = ?", generation)
        return from_tar(found["files"])

    def drop_kept_files(self, generations: Iterable[int]) -> None:
        with self.transaction():
            self.db.executemany("DELETE FROM artifacts WHERE generation = ?", zip(generations))

    def save_page(self, generation: int, page: Page) -> None:
        record = {"generation": generation, "page": json.dumps(asdict(page))}
        self._write("REPLACE", "notebook", [record])

    def pages(self) -> dict[int, Page]:
        found = self._read(["generation", "page"], "notebook")
        return {each["generation"]: _checked(PAGE, json.loads(each["page"])) for each in found}

    def pruning(self, winner: int) -> Pruning | None:
        found = self.note(f"pruning/{winner}")
        return _checked(PRUNING, found) if found else None

    def save_pruning(self, pruning: Pruning) -> None:
        self.set_notes(**{f"pruning/{pruning.winner}": asdict(pruning)})

    def description(self, generation: int) -> Description | None:
        found = self.note(f"description/{generation}")
        return _checked(DESCRIPTION, found) if found else None

    def save_description(self, generation: int, description: Description) -> None:
        self.set_notes(**{f"description/{generation}": asdict(description)})

    def add_directions(self, text: str) -> Directions:
        """One statement counts and writes, so a runner cannot begin a generation in between."""
        with self.transaction():
            self.db.execute("REPLACE INTO directions SELECT count(*), ? FROM generations", [text])
            return self.directions()[-1]

    def directions(self) -> list[Directions]:
        found = self._read(Directions._fields, "directions ORDER BY first_generation")
        return [Directions(**record) for record in found]

    def directions_for(self, generation: int) -> str:
        given = [each for each in self.directions() if each.first_generation <= generation]
        return given[-1].text if given else ""

    def save_results(self, split: Split, results: Iterable[tuple[int, Result]]) -> None:
        """Each result comes with its generation. They are stored all or none."""
        records = [
            r._asdict() | {"generation": number, "split": split, "metrics": json.dumps(r.metrics)}
            for number, r in results
        ]
        self._write("REPLACE", "results", records)

    def results(self, generation: int, split: Split) -> list[Result]:
        source = "results WHERE generation = ? AND split = ? ORDER BY position, repeat"
        return [
            Result(**record | {"metrics": json.loads(record["metrics"])})
            for record in self._read(Result._fields, source, generation, split)
        ]

    def count_results(self) -> Counter[int]:
        """Count each generation's attempts."""
        return Counter(dict(self.db.execute("SELECT generation, count(*) FROM results GROUP BY 1")))

    def commonest_error(self, generation: int, split: Split) -> str:
        source = (
            "results WHERE generation = ? AND split = ? AND score IS NOT NULL "
            "AND error IS NOT NULL GROUP BY error ORDER BY count(*) DESC, min(position) LIMIT 1"
        )
        found = self._read(["error"], source, generation, split)
        return str(found[0]["error"]) if found else ""

    def save_holdout_test(self, number: int, test: HoldoutTest) -> None:
        record = {
            "number": number,
            "searched": json.dumps(test.searched),
            "best": test.best,
            "confirmed": test.confirmed,
            "test": json.dumps(test.verdict and asdict(test.verdict)),
            "attempt_set": test.attempt_set,
            "superseded": test.superseded,
            "sizes": json.dumps(test.sizes),
        }
        self._write("REPLACE", "looks", [record])

    def holdout_tests(self) -> list[HoldoutTest]:
        columns = ["searched", "best", "confirmed", "test", "attempt_set", "superseded", "sizes"]
        tests = []
        for record in self._read(columns, "looks ORDER BY number"):
            record |= {name: json.loads(record[name]) for name in ("searched", "sizes")}
            record["verdict"] = json.loads(record.pop("test"))
            tests.append(_checked(HOLDOUT_TEST, record))
        return tests

    def _read(self, columns: Sequence[str], source: str, *values: object) -> list[Json]:
        found = self.db.execute(f"SELECT {', '.join(columns)} FROM {source}", values)
        return [dict(zip(columns, record, strict=True)) for record in found]

    def _write(self, verb: str, table: str, records: list[Json]) -> None:
        if not records:
            return
        columns, values = ", ".join(records[0]), ", ".join(f":{name}" for name in records[0])
        with self.transaction():
            self.db.executemany(f"{verb} INTO {table} ({columns}) VALUES ({values})", records)


def _checked(kind: TypeAdapter[T], record: Json) -> T:
    try:
        return kind.validate_python(record)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise sqlite3.DatabaseError(f"it holds a damaged record ({where})") from None
