"""A generation's changes, as they are put to the maintainers of its repository."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Commit:
    message: str
    tree_id: str  # among the run's objects


@dataclass(frozen=True)
class Description:
    title: str
    summary: str
    commits: list[Commit]
    workload: str = ""  # what the verdict measured
