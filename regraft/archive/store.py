"""run.db, the one source of truth. Every write is a transaction, so a crash loses none."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path
from typing import Any

from regraft.records import Generation, Look, Result, Row, Split

SCHEMA = """
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE rows (
    split TEXT, position INTEGER, domain TEXT, id TEXT, input TEXT, target TEXT, extra TEXT,
    hidden BLOB, PRIMARY KEY (split, position)
);
CREATE TABLE generations (
    id INTEGER PRIMARY KEY, parent INTEGER, status TEXT, reason TEXT, commit_id TEXT,
    tree_id TEXT, changed TEXT, val REAL, val_n INTEGER, facts TEXT
);
CREATE INDEX generations_by_tree ON generations (tree_id);
CREATE TABLE results (
    generation INTEGER, split TEXT, position INTEGER, repeat INTEGER, prediction TEXT,
    score REAL, error TEXT, feedback TEXT, seconds REAL, calls INTEGER, tokens INTEGER, cost REAL,
    PRIMARY KEY (generation, split, position, repeat)
);
CREATE TABLE looks (
    number INTEGER PRIMARY KEY, searched TEXT, best INTEGER, confirmed INTEGER, test TEXT
);
"""


class Store:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        db.execute("PRAGMA trusted_schema = OFF")  # The file may be somebody else's.

    @classmethod
    def create(cls, path: Path | str) -> "Store":
        store = cls.for_writing(path)
        store.db.executescript(SCHEMA)
        return store

    @classmethod
    def for_writing(cls, path: Path | str) -> "Store":
        store = cls(sqlite3.connect(path, timeout=30))
        store.db.execute("PRAGMA journal_mode = WAL")
        store.db.execute("PRAGMA synchronous = NORMAL")
        return store

    @classmethod
    def for_reading(cls, path: Path) -> "Store":
        """A view of one moment. It never blocks the runner, and works on read-only media."""
        uri = path.absolute().as_uri()
        try:
            store = cls(sqlite3.connect(f"{uri}?mode=ro", uri=True, timeout=30))
            store.db.execute("BEGIN")
            store.note("state")
        except sqlite3.OperationalError:
            store = cls(sqlite3.connect(f"{uri}?immutable=1", uri=True))
        return store

    def note(self, name: str, default: Any = None) -> Any:
        found = self.db.execute("SELECT value FROM notes WHERE name = ?", [name]).fetchone()
        return json.loads(found[0]) if found else default

    def set_notes(self, **values: Any) -> None:
        encoded = [(name, json.dumps(value)) for name, value in values.items()]
        self._write("REPLACE INTO notes VALUES (?, ?)", encoded)

    def add_rows(self, split: Split, rows: list[Row]) -> None:
        values = ((split, i, *r[:4], json.dumps(r.extra), r.hidden) for i, r in enumerate(rows))
        self._write("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)

    def rows(self, split: Split) -> list[Row]:
        found = self.db.execute("SELECT * FROM rows WHERE split = ? ORDER BY position", [split])
        return [Row._make((*row[2:6], json.loads(row[6]), row[7])) for row in found]

    def save_generation(self, generation: Generation) -> None:
        values = [json.dumps(v) if isinstance(v, list | dict) else v for v in astuple(generation)]
        self._write(f"REPLACE INTO generations VALUES ({', '.join('?' * len(values))})", [values])

    def generations(self) -> list[Generation]:
        found = [
            Generation(*row) for row in self.db.execute("SELECT * FROM generations ORDER BY id")
        ]
        for number, generation in enumerate(found):
            generation.changed = json.loads(str(generation.changed))
            generation.facts = json.loads(str(generation.facts))
            if generation.id != number or generation.parent not in (range(number) or [None]):
                raise sqlite3.DatabaseError(f"generation {number} is missing or has no parent")
        return found

    def first_with_tree(self, tree_id: str | None) -> int:
        query = "SELECT min(id) FROM generations WHERE tree_id = ?"
        return int(self.db.execute(query, [tree_id]).fetchone()[0])

    def save_edit_output(self, generation: int, output: str) -> None:
        """What the meta agent, or its command, printed while it made this generation."""
        if output.strip():
            self.set_notes(**{f"edit_output/{generation}": output})

    def edit_output(self, generation: int) -> str:
        return str(self.note(f"edit_output/{generation}", ""))

    def add_result(self, generation: int, split: Split, result: Result) -> None:
        values = (generation, split, *result)
        self._write(f"INSERT INTO results VALUES ({', '.join('?' * len(values))})", [values])

    def results(self, generation: int, split: Split) -> list[Result]:
        query = "SELECT * FROM results WHERE generation = ? AND split = ? ORDER BY position, repeat"
        return [Result._make(row[2:]) for row in self.db.execute(query, [generation, split])]

    def save_look(self, number: int, look: Look) -> None:
        values = (
            number,
            json.dumps(look.searched),
            look.best,
            look.confirmed,
            json.dumps(look.test),
        )
        self._write("REPLACE INTO looks VALUES (?, ?, ?, ?, ?)", [values])

    def looks(self) -> list[Look]:
        found = self.db.execute("SELECT searched, best, confirmed, test FROM looks ORDER BY number")
        return [
            Look(json.loads(ids), best, bool(c), json.loads(test)) for ids, best, c, test in found
        ]

    def _write(self, statement: str, values: Iterable[Any]) -> None:
        with self.db:
            self.db.executemany(statement, values)
