"""The tables of format 1, and the steps from there to format 2."""

import json
import sqlite3

FIRST_TABLES = """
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


def _split_facts(db: sqlite3.Connection) -> None:
    """Format 1 kept a generation's summary, race estimate and approval in one JSON column."""
    db.execute("ALTER TABLE generations RENAME COLUMN facts TO summary")
    db.execute("ALTER TABLE generations ADD COLUMN estimate REAL")
    db.execute("ALTER TABLE generations ADD COLUMN approved INTEGER")
    found = db.execute("SELECT id, val, val_n, summary FROM generations").fetchall()
    for number, val, val_n, text in found:
        facts = json.loads(text)
        estimate, approved = facts.pop("estimate", None), facts.pop("approved", False)
        summary = {"score": val, "n": val_n, **facts} if facts else None
        db.execute(
            "UPDATE generations SET summary = ?, estimate = ?, approved = ? WHERE id = ?",
            [json.dumps(summary), estimate, approved, number],
        )


def _add_edit_outputs(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE edit_outputs (generation INTEGER PRIMARY KEY, output TEXT)")


def _add_what_verdicts_need(db: sqlite3.Connection) -> None:
    db.execute("ALTER TABLE results ADD COLUMN flag TEXT")
    db.execute("ALTER TABLE rows ADD COLUMN keyed_by_extra INTEGER DEFAULT 0")
    db.execute("ALTER TABLE looks ADD COLUMN attempt_set INTEGER")
    db.execute("ALTER TABLE looks ADD COLUMN superseded INTEGER DEFAULT 0")


def _add_directions(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE directions (first_generation INTEGER PRIMARY KEY, text TEXT)")


def _add_accounts_of_edits(db: sqlite3.Connection) -> None:
    for column in (
        "hypothesis TEXT",
        "shown_rows TEXT DEFAULT 'null'",
        "tried_rows TEXT DEFAULT '[]'",
        "training_gain REAL",
        "submitted_after INTEGER",
    ):
        db.execute(f"ALTER TABLE generations ADD COLUMN {column}")


def _add_hidden_files(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE hidden_files (path TEXT PRIMARY KEY, mode INTEGER, data BLOB)")


def _add_shapes_and_metrics(db: sqlite3.Connection) -> None:
    """The scorers were corrected in the same step, so the domains of older runs are marked."""
    for column in ("messages", "files", "other_answers", "slices"):
        db.execute(f"ALTER TABLE rows ADD COLUMN {column} TEXT DEFAULT '[]'")
    db.execute("ALTER TABLE rows ADD COLUMN columns TEXT DEFAULT '{}'")
    db.execute("ALTER TABLE results ADD COLUMN metrics TEXT DEFAULT '{}'")
    db.execute("CREATE TABLE attachments (digest TEXT PRIMARY KEY, data BLOB)")
    for (text,) in db.execute("SELECT value FROM notes WHERE name = 'domains'").fetchall():
        marked = [spec | {"marks_as_in_format_1": True} for spec in json.loads(text)]
        db.execute("UPDATE notes SET value = ? WHERE name = 'domains'", [json.dumps(marked)])


STEPS = [
    _split_facts,
    _add_edit_outputs,
    _add_what_verdicts_need,
    _add_directions,
    _add_accounts_of_edits,
    _add_hidden_files,
    _add_shapes_and_metrics,
]
