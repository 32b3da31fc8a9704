"""The agents folder: each specialist's config, and its append-only feedback and versions."""

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from regraft.datasets.text import read_text
from regraft.errors import InputError
from regraft.files.tree import File, Tree, under
from regraft.settings.schema import validated
from regraft.studio import coded
from regraft.studio.repository import Repository
from regraft.studio.specialist import DISTILL_ABOVE, NAME, TOKEN_TARGET, Check, Specialist

SHIPPED = Path(__file__).parent / "shipped"
GENERATOR = "generator"
Entry = TypeVar("Entry", bound=BaseModel)


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Feedback(BaseModel):
    model_config = ConfigDict(extra="allow")

    time: str = Field(default_factory=now)
    source: str  # "user", "model" or "critic"
    version: int | None = None
    rating: float | None = Field(default=None, ge=1, le=5)
    comment: str = ""


class Version(BaseModel):
    time: str = Field(default_factory=now)
    change: str
    score: float | None = None
    config: Specialist


class Library:
    def __init__(self, folder: Path) -> None:
        self.folder, self.repository = folder, Repository(folder)

    def names(self) -> list[str]:
        files = [*self.folder.glob("*/config.yaml"), *SHIPPED.glob("*/config.yaml")]
        return sorted({file.parent.name for file in files if re.match(NAME, file.parent.name)})

    def is_own(self, name: str) -> bool:
        return (self.folder / name / "config.yaml").exists()

    def get(self, name: str) -> Specialist:
        if name not in self.names():
            if any(each.name == name for each in coded.installed(lambda _: None)):
                raise InputError(f"{name} is written in code, so it has no config or versions.")
            raise InputError(
                f"There is no specialist {name!r} in {self.folder}. `regraft agent list` shows "
                "them, and `regraft agent create` makes one."
            )
        path = self.path(name, "config.yaml")
        specialist = Specialist.parse(path.read_bytes(), str(path))
        if specialist.name != name:
            raise InputError(f"In {path}: name must be {name!r}, as its folder is called.")
        return specialist

    def all(self, say: Callable[[str], None]) -> Iterator[Specialist]:
        """One broken config does not hide the others."""
        for name in self.names():
            try:
                yield self.get(name)
            except InputError as error:
                say(f"Skipping {name}. {error}")

    def path(self, name: str, file: str) -> Path:
        own, shipped = self.folder / name / file, SHIPPED / name / file
        return shipped if shipped.exists() and not own.exists() else own

    def checks(self, name: str) -> list[Check]:
        return read_lines(self.path(name, "checks.jsonl"), Check)

    def feedback(self, name: str) -> list[Feedback]:
        return read_lines(self.folder / name / "feedback.jsonl", Feedback)

    def versions(self, name: str) -> list[Version]:
        return read_lines(self.folder / name / "versions.jsonl", Version)

    def rating(self, name: str) -> float | None:
        """Return the mean of what people gave it. A model's ratings do not count."""
        ratings = [f.rating for f in self.feedback(name) if f.source == "user" and f.rating]
        return fmean(ratings) if ratings else None

    def save(
        self,
        old: Specialist | None,
        new: Specialist,
        change: str,
        score: float | None = None,
        files: Tree | None = None,
    ) -> Specialist:
        """Commit `new` as the version after `old`, which must still be the current one."""
        with self.repository.locked():
            name, history = new.name, self.versions(new.name)
            if self._if_valid(name) != old:
                raise InputError(f"{name} was changed by something else meanwhile. Try again.")
            added = []
            if old and (not history or history[-1].config.behaviour() != old.behaviour()):
                number = history[-1].config.version + 1 if history else old.version
                why = "edited by hand" if self.is_own(name) else "as shipped"
                added.append(Version(change=why, config=old.with_(version=number)))
            earlier = [entry.config.version for entry in history + added]
            limits = {"tokens": new.tokens, "target": TOKEN_TARGET, "distill_above": DISTILL_ABOVE}
            summary = {"entries": len(self.feedback(name)), "user_rating": self.rating(name)}
            new = new.with_(
                version=max(earlier, default=0) + 1, token_tracking=limits, feedback_summary=summary
            )
            added.append(Version(change=change, score=score, config=new))
            own = {"config.yaml": File(new.as_yaml()), **(files or {})}
            own |= self._appended(name, "versions.jsonl", added)
            own |= self._appended(name, "feedback.jsonl", [])
            self.repository.commit(under(name, own), f"{name} v{new.version}: {change}")
        return new

    def record(
        self, name: str, what: str, feedback: Iterable[Feedback] = (), files: Tree | None = None
    ) -> None:
        """Commit feedback or other files, with no new version."""
        with self.repository.locked():
            own = self._appended(name, "feedback.jsonl", feedback) | (files or {})
            self.repository.commit(under(name, own), f"{name}: {what}")

    def roll_back(self, name: str, version: int | None) -> tuple[int, Specialist]:
        """Return the version that came back, and the new one that it has become.

        History is never rewritten. An edit by hand is a version too, and one that broke the file
        is committed as it is.
        """
        earlier = {entry.config.version: entry.config for entry in self.versions(name)}
        current = self._if_valid(name) if earlier else self.get(name)
        numbers = sorted(earlier)
        if numbers and current and current.behaviour() == earlier[numbers[-1]].behaviour():
            numbers.pop()
        if not (version := version or max(numbers, default=None)):
            raise InputError(f"{name} has no earlier version to go back to.")
        if version not in earlier:
            raise InputError(
                f"{name} has no such version to go back to. See `regraft agent history {name}`."
            )
        if not current and self.is_own(name):
            broken = {"config.yaml": File(self.path(name, "config.yaml").read_bytes())}
            self.record(name, "edited by hand, and not valid", files=broken)
        return version, self.save(current, earlier[version], f"roll back to v{version}")

    def _if_valid(self, name: str) -> Specialist | None:
        try:
            return self.get(name)
        except InputError:
            return None

    def _appended(self, name: str, file: str, entries: Iterable[BaseModel]) -> Tree:
        path = self.folder / name / file
        before = path.read_bytes() if path.exists() else b""
        before += b"\n" if before and not before.endswith(b"\n") else b""
        return {file: File(before + as_lines(entries).data)}


def as_lines(entries: Iterable[BaseModel]) -> File:
    return File("".join(f"{entry.model_dump_json()}\n" for entry in entries).encode())


def read_lines(path: Path, kind: type[Entry]) -> list[Entry]:
    entries = []
    text = read_text(path) if path.exists() else ""
    for number, line in enumerate(text.split("\n"), 1):
        try:
            value: Any = json.loads(line) if line.strip() else None
        except (ValueError, RecursionError):
            raise InputError(
                f"{path}, line {number}: not valid JSON. Fix or delete that line."
            ) from None
        if value is not None:
            entries.append(validated(kind, value, f"{path}, line {number}"))
    return entries
