"""Bring an older run up to today's format. No other code knows that there were others.

A new run goes through the same steps as an old one.
"""

import sqlite3
from collections.abc import Callable

from regraft.archive.migrations import format_2, format_3
from regraft.records import Json

FORMAT = 3
# Only ever add to this list. SQLite's user_version counts the steps that a file has been through.
STEPS: list[Callable[[sqlite3.Connection], None]] = [*format_2.STEPS, *format_3.STEPS]


def create_tables(db: sqlite3.Connection) -> None:
    db.executescript(format_2.FIRST_TABLES)
    migrate(db, {})


def is_current(db: sqlite3.Connection) -> bool:
    return _steps_taken(db) >= len(STEPS)


def migrate(db: sqlite3.Connection, header: Json) -> None:
    """Take the steps that remain. Each is one transaction, so a crash leaves none half done.

    A step reads a switch of run.yaml with `SELECT is_set(NAME)`.
    """
    db.create_function("is_set", 1, lambda name: bool(header["settings"].get(name)))
    for number in range(_steps_taken(db), len(STEPS)):
        with db:
            db.execute("BEGIN")
            try:
                STEPS[number](db)
            except (ValueError, TypeError, AttributeError, LookupError) as error:
                raise sqlite3.DatabaseError(f"it holds a damaged record ({error})") from error
            db.execute(f"PRAGMA user_version = {number + 1}")


def with_todays_keys(header: Json) -> Json:
    """Return run.yaml as it would be written today, but for the number of its format."""
    return format_3.upgrade_header(header) if header["format"] < FORMAT else header


def _steps_taken(db: sqlite3.Connection) -> int:
    return max(0, int(db.execute("PRAGMA user_version").fetchone()[0]))
