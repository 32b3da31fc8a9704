"""Tell from their names which column is a task's input, and which its target."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from regraft.datasets.assertions import holds_assertions
from regraft.datasets.record import MOST_COLUMNS
from regraft.datasets.table import Table
from regraft.errors import InputError

QUESTIONS = ("question", "prompt", "query", "problem", "instruction")
CONTEXTS = ("context", "contexts", "passage", "body", "article", "paragraph", "story", "document")
CHATS = ("messages", "conversation", "conversations", "chat")
TO_BE_ANSWERED = (*QUESTIONS, *CHATS, "turns", "user input", "question text", "request")
# In each of these lists, an earlier group of names wins over a later one.
INPUTS = (
    ("input",),
    (*QUESTIONS, "text", "sentence"),
    (*CHATS, "inputs", "user input", "question text", "utterance", "message", "review", "request"),
    ("body", "content", "turns"),
)
LABELS = ("label", "intent")
WORKED_ANSWERS = ("response", "reference", "solution", "canonical solution", "correct")
TARGETS = (
    ("target",),
    (
        *("expected", "expected output", "expected answer", "expected response", "ideal", "gold"),
        *("ground truth", "best answer", "correct answer", "final answer", "reference answer"),
        "ground truths",
    ),
    ("answer", "completion", "output", *LABELS),
    (
        *("answers", "answer key", "correct answers", "gold answer", "gold answers"),
        *("golden answers", "possible answers", "references", "targets", "outputs"),
    ),
    ("category",),
    ("labels", "intents", "tags", "categories", "topics", "class", "sentiment", "gold label"),
    WORKED_ANSWERS,
)
BETWEEN_WORDS = re.compile(r"[\s_\ufeff\u200b-]+|(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Columns:
    """What the user has said about a file's columns."""

    input: str | None = None
    target: str | None = None
    extra: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    lists: Literal["any", "all", "whole"] | None = None  # what a list of targets means
    no_header: bool = False
    skip_incomplete: bool = False
    has_rubric: bool = False  # It can stand in for the targets.
    scorer: str | None = None
    folders: tuple[Path, ...] = ()  # from which files' paths may start, besides the data's own

    @property
    def has_own_scorer(self) -> bool:
        return ".py" in (self.scorer or "")

    def is_header(self, cells: Iterable[str]) -> bool:
        names = list(cells)
        inputs = self._candidates(names, "input")
        if any(map(holds_assertions, names)):
            return True
        if not inputs and not named(names, *self.files):
            return False
        needs_none = self.has_rubric or self.has_own_scorer or named(names, *CHATS)
        return bool(self._candidates(names, "target") or (needs_none and not self.target))

    def choose(self, table: Table, role: Literal["input", "target"]) -> list[str]:
        """Return its columns, which hold the same or fill each other's gaps. There may be none."""
        ignored = named(table.names, *self.ignored)
        names = [name for name in table.names if name not in ignored]
        if self.no_header and not getattr(self, role):
            return names[:1] if role == "input" else names[1:][-1:]
        filled = [name for name in names if not table.is_empty(name)]
        found = self._candidates(filled, role)
        if not found and (getattr(self, role) or not self.has_rubric):
            found = self._candidates(names, role)
        if len(found) > 1 and not table.agree(found):
            both = " or ".join(repr(name.strip()) for name in found)
            raise InputError(
                f"{table.path}: the {role} could be {both}. Name one with --{role}-column."
            )
        if not found and getattr(self, role):
            raise lacking(table, getattr(self, role), f"--{role}-column")
        return found

    def _candidates(self, names: list[str], role: str) -> list[str]:
        if said := getattr(self, role):
            return named(names, said)
        taken = named(names, self.input, self.target, *self.files)
        free = [name for name in names if name not in taken]
        if role == "input":
            extra = named(free, *self.extra)
            free = [name for name in free if name not in extra] or free
            return _first_group(free, INPUTS)
        found = _first_group(free, TARGETS)
        if named(found, *LABELS):
            return found + named(free, "category")
        if named(found, "category") and named(names, *TO_BE_ANSWERED):
            # A question's category is seldom its answer.
            answers = [name for name in free if re.search(r"(?<!incorrect )answer$", plain(name))]
            return answers or named(free, *WORKED_ANSWERS) or ([] if self.has_rubric else found)
        return found


def lacking(table: Table, wanted: str, flag: str, other_ways: str = "") -> InputError:
    names = [name.strip() for name in table.names]
    if any(map(_looks_like_data, names)):
        return InputError(
            f"{table.path} seems to have no header row: it begins with {names[0][:40]!r}. Add "
            f"--no-header. If that is a column's name, name the right one with {flag}."
        )
    found = ", ".join(repr(name[:30]) for name in names[:12])
    return InputError(
        f"{table.path}: no column {wanted!r} among {found}. Name one with {flag}.{other_ways}"
    )


def named(names: Iterable[str], *wanted: str | None) -> list[str]:
    joined = {plain(name).replace(" ", "") for name in wanted if name}
    return [name for name in names if plain(name).replace(" ", "") in joined]


@lru_cache(maxsize=2 * MOST_COLUMNS)
def plain(name: str) -> str:
    """Return its words: `expectedOutput` and `EXPECTED_OUTPUT` are both `expected output`."""
    return BETWEEN_WORDS.sub(" ", name).strip(" :*").casefold()


def _first_group(names: list[str], groups: Sequence[Sequence[str]]) -> list[str]:
    return next(filter(None, (named(names, *group) for group in groups)), [])


def _looks_like_data(cell: str) -> bool:
    return len(cell.split()) > 4 or len(cell) > 60 or bool(re.fullmatch(r"-?[\d.,]+", cell))
