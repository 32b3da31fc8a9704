"""The control that spends a winner's tokens on asking generation 0 several times."""

import re
from collections import Counter
from collections.abc import Sequence

from regraft.domains.scorers.normalize import final_answer_in, normal
from regraft.experiments.problems import Problem
from regraft.files.tree import File, Tree
from regraft.records import Generation, Result
from regraft.workspace.improver import CONFIG

MOST_VOTES = 15
GREEDY = re.compile(rb"^temperature: *0(\.0*)? *$", re.M)


def votes_for(problem: Problem, first: Generation, winner: Generation) -> int | None:
    """Return None where an attempt ends in no answer that could be counted."""
    if any(domain.commands or domain.kind == "harbor" for domain in problem.domains):
        return None
    assert first.summary and winner.summary
    if not (tokens := first.summary.tokens_per_task):
        return None
    return max(1, min(MOST_VOTES, round(winner.summary.tokens_per_task / tokens)))


def as_a_voter(tree: Tree) -> Tree:
    """The seed answers at temperature 0, where its votes would all be alike."""
    if not (config := tree.get(CONFIG)):
        return tree
    return tree | {CONFIG: File(GREEDY.sub(b"temperature: 0.7", config.data), config.mode)}


def majority(votes: Sequence[Sequence[Result]]) -> list[Result]:
    """Return, for each task, the first attempt with the commonest answer. A crash is no vote."""
    chosen = []
    for attempts in zip(*votes, strict=True):
        cast = [each for each in attempts if each.score is not None and not each.crashed]
        answers = [normal(final_answer_in(each.prediction)) for each in cast]
        commonest = Counter(answers).most_common(1)
        chosen.append(cast[answers.index(commonest[0][0])] if cast else attempts[0])
    return chosen
