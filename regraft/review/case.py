"""What a challenge is given."""

import difflib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from regraft.files.changes import changed_paths
from regraft.files.tree import Tree, text_at
from regraft.progress.text import printable
from regraft.records import Result, Row
from regraft.records.review import Objection
from regraft.workspace.project import users_own_files


@dataclass(frozen=True)
class Party:
    generation: int
    results: Sequence[Result]
    read_tree: Callable[[], Tree]

    @cached_property
    def tree(self) -> Tree:
        return self.read_tree()

    @property
    def scored(self) -> list[Result]:
        return [result for result in self.results if result.score is not None]

    def text_of(self, path: str) -> str:
        return text_at(self.tree, path)


@dataclass(frozen=True)
class Case:
    """A child beside generation 0, or beside an ancestor that a person has accepted."""

    reference: Party
    child: Party
    rows: Sequence[Row]  # that the results are of
    training_rows: Sequence[Row]
    judged_domains: Collection[str] = ()  # whose answers a model marks
    slowdown: float = 1.0  # of the machine, from the reference's attempts to the child's

    @cached_property
    def changed(self) -> list[str]:
        """Return the paths that differ, without those of a meta agent that regraft lent."""
        return changed_paths(*(users_own_files(p.tree) for p in (self.reference, self.child)))

    def added_lines(self, path: str) -> list[str]:
        old, new = (party.text_of(path).splitlines() for party in (self.reference, self.child))
        patch = list(difflib.unified_diff(old, new, n=0))[2:]
        return [line[1:] for line in patch if line.startswith("+")]


# It yields a sentence for each objection. Editors read those, so none may quote a held-out task.
Challenge = Callable[[Case], Iterable[str]]


def objections_from(challenges: Mapping[str, Challenge], case: Case) -> list[Objection]:
    return [
        Objection(name, printable(sentence))
        for name, challenge in challenges.items()
        for sentence in challenge(case)
    ]
