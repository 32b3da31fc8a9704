"""A task as a file or a source gives it, before it is in a domain and a split."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from regraft.records import Attachment, Json, Split


class Task(NamedTuple):
    """One task of a file. Its fields mean what those of `Row` do."""

    id: str
    input: str
    target: str
    split: Split | None = None
    extra: tuple[tuple[str, str], ...] = ()
    hidden: bytes = b""
    messages: tuple[Json, ...] = ()
    files: tuple[Attachment, ...] = ()
    other_answers: tuple[str, ...] = ()
    columns: Json = {}
    slices: tuple[str, ...] = ()


class Suggestion(NamedTuple):
    scorer: str
    reason: str  # It completes "since ...".


@dataclass
class Dataset:
    """Tasks, with an account of how they were read."""

    tasks: list[Task]
    used: dict[str, str] = field(default_factory=dict)  # what each column was taken for
    ignored: list[str] = field(default_factory=list)
    suggestion: Suggestion | None = None
    warnings: list[str] = field(default_factory=list)
    attachments: dict[str, Path | bytes] = field(default_factory=dict)  # by digest
