"""What a proposer is given, and what it hands back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from regraft.evaluation.heritage import Heritage
from regraft.files.tree import Tree, beneath
from regraft.proposers.evidence import Evidence
from regraft.records import Page
from regraft.workspace.edits import Edit
from regraft.workspace.project import with_directions
from regraft.workspace.rules import Rules


@dataclass(frozen=True)
class ProposalRequest:
    generation: int  # the child's number, under which model calls are recorded
    tree: Tree  # the parent's task code, with an improver
    rules: Rules  # which paths may change
    evidence: Evidence
    iterations_left: int | None
    seconds: float = math.inf  # that the time budget leaves for it
    directions: str = ""  # that are added to program.md
    improver: Tree | None = None  # the code to run, if that is not the tree's own meta agent
    heritage: Heritage = field(default_factory=Heritage)

    def files_to_edit(self) -> Tree:
        """Return the parent as an editor gets it."""
        tree = beneath(self.heritage.solution, self.evidence.secrets.visible(self.tree))
        return with_directions(tree, self.directions)


class Proposal(NamedTuple):
    edit: Edit  # as far as it got, however the proposer ended
    stopped_because: str | None = None  # None if it finished by itself
    output: str = ""  # the end of what it printed
    hypothesis: str | None = None  # its own account of the edit
    tried_rows: Sequence[int] = ()  # the training rows that it tried the edit on
    tokens: int = 0  # that its model used
    page: Page = Page()  # that it wrote in the notebook
    was_unconfined: bool = False  # so that it could have read the held-out data


class Proposer(Protocol):
    async def propose(self, request: ProposalRequest) -> Proposal:
        """Edit a copy of the parent. Raises OutOfBudget if a budget ends it before any change."""
