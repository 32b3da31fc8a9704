"""What a proposer is given, and what it hands back."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from regraft.files.tree import Tree
from regraft.workspace.edits import Edit
from regraft.workspace.rules import Rules


@dataclass(frozen=True)
class ProposalRequest:
    generation: int  # the child's number, under which model calls are recorded
    tree: Tree  # the parent's files
    rules: Rules  # which paths may change
    evidence: Tree  # the folder of results that proposers/evidence.py makes
    iterations_left: int | None
    seconds: float = math.inf  # that the time budget leaves for it
    directions: str = ""  # from `regraft steer`


class Proposal(NamedTuple):
    edit: Edit  # as far as it got, however the proposer ended
    stopped_because: str | None = None  # None if it finished by itself
    output: str = ""  # the end of what it printed


class Proposer(Protocol):
    async def propose(self, request: ProposalRequest) -> Proposal:
        """Edit a copy of the parent. Raises OutOfBudget if a budget ends it before any change."""
