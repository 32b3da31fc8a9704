"""Name the leader and the winner. Everything that needs to know which is best asks here."""

from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean

from regraft.execution.concurrency import gather_or_cancel
from regraft.records import SearchNode
from regraft.stats.intervals import clearly_worse

FINALISTS = 3
TASKS_TO_SHOW_LUCK = 20  # If every finalist scores on these as it did before, there is none.

# A generation's scores on the first N validation tasks, from fresh attempts.
RunAgain = Callable[[int, int], Awaitable[list[float]]]


def are_in_dollars(prices: Sequence[float | None]) -> bool:
    """Costs are compared in dollars, or in tokens if a price is unknown or all are free."""
    return None not in prices and any(prices)


def costs(nodes: Sequence[SearchNode]) -> list[float]:
    """Return their costs in one unit."""
    if are_in_dollars([node.dollars for node in nodes]):
        return [node.dollars or 0 for node in nodes]
    return [node.tokens for node in nodes]


def is_too_dear(node: SearchNode, first: SearchNode, max_cost_ratio: float | None) -> bool:
    own, allowed = costs([node, first])
    return max_cost_ratio is not None and own > max_cost_ratio * allowed * (1 + 1e-9)


def contenders(nodes: Sequence[SearchNode], max_cost_ratio: float | None) -> list[SearchNode]:
    """Return those that could win: fully evaluated, within bounds, and not too dear."""
    return [
        node
        for node in nodes
        if node.status == "evaluated"
        and not node.is_out_of_bounds
        and not is_too_dear(node, nodes[0], max_cost_ratio)
    ]


def ranked(nodes: Sequence[SearchNode]) -> list[SearchNode]:
    """The best comes first.

    Of two that tie, that is the one that gained more on training rows, then the cheaper, and
    then the earlier.
    """
    places = [
        (node.standing, -round(cost, 12), -node.id, node)
        for node, cost in zip(nodes, costs(nodes), strict=True)
    ]
    return [place[-1] for place in sorted(places, reverse=True)]


async def choose_winner(nodes: Sequence[SearchNode], run_again: RunAgain | None) -> int:
    """The leaders run again first, on the same tasks, so that one lucky score does not decide."""
    leader, *others = ranked(nodes)
    finalists = [leader]
    for node in others:
        behind = [own - best for own, best in zip(node.tasks, leader.tasks, strict=True)]
        twin = any(node.tasks == other.tasks for other in finalists)
        if len(finalists) < FINALISTS and not twin and not clearly_worse(behind):
            finalists.append(node)
    if len(finalists) == 1 or run_again is None:
        return leader.id

    async def repeats_itself(node: SearchNode) -> bool:
        return (
            tuple(await run_again(node.id, TASKS_TO_SHOW_LUCK)) == node.tasks[:TASKS_TO_SHOW_LUCK]
        )

    async def confirmed(node: SearchNode) -> SearchNode:
        return node._replace(score=await mean_of_two(node, run_again))

    if all(await gather_or_cancel(map(repeats_itself, finalists))):
        return leader.id
    return ranked(await gather_or_cancel(map(confirmed, finalists)))[0].id


async def mean_of_two(node: SearchNode, run_again: RunAgain) -> float:
    return (fmean(node.tasks) + fmean(await run_again(node.id, len(node.tasks)))) / 2
