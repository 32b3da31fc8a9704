"""Name the winner. The leaders run again first, so that one lucky score does not decide."""

from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean

from regraft.execution.concurrency import gather_or_cancel
from regraft.records import SearchNode
from regraft.search.racing import clearly_worse

FINALISTS = 3


def contenders(nodes: Sequence[SearchNode], max_cost_ratio: float | None) -> list[SearchNode]:
    """Return the generations that could win: fully evaluated, and not too dear beside
    generation 0.
    """
    return [
        node
        for node in nodes
        if node.status == "evaluated"
        and (not max_cost_ratio or node.cost <= max_cost_ratio * nodes[0].cost * (1 + 1e-9))
    ]


def leader(nodes: Sequence[SearchNode]) -> SearchNode:
    return min(nodes, key=lambda node: _rank(node, node.score))


async def choose_winner(
    nodes: Sequence[SearchNode], run_again: Callable[[int], Awaitable[list[float]]] | None
) -> int:
    """`run_again` scores a generation afresh on the same tasks."""
    ranked = sorted(nodes, key=lambda node: _rank(node, node.score))
    finalists = [ranked[0]]
    for node in ranked[1:]:
        behind = [own - best for own, best in zip(node.tasks, ranked[0].tasks, strict=True)]
        twin = any(node.tasks == other.tasks for other in finalists)
        if len(finalists) < FINALISTS and not twin and not clearly_worse(behind):
            finalists.append(node)
    if len(finalists) == 1 or run_again is None:
        return ranked[0].id

    async def final_rank(node: SearchNode) -> tuple[float, float, int]:
        return _rank(node, (node.score + fmean(await run_again(node.id))) / 2)

    return min(await gather_or_cancel(map(final_rank, finalists)))[-1]


def _rank(node: SearchNode, score: float) -> tuple[float, float, int]:
    """Of two that tie, the cheaper comes first, and then the earlier."""
    return -round(score, 9), round(node.cost, 12), node.id
