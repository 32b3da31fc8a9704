"""Name the leader and the winner. Everything that needs to know which is best asks here."""

from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean

from regraft.execution.concurrency import gather_or_cancel
from regraft.records import SearchNode
from regraft.search.racing import clearly_worse

FINALISTS = 3


def costs(nodes: Sequence[SearchNode]) -> list[float]:
    """Return their costs in one unit: dollars, or tokens if a price is unknown or all are free."""
    dollars = [node.dollars for node in nodes if node.dollars is not None]
    return dollars if len(dollars) == len(nodes) and any(dollars) else [n.tokens for n in nodes]


def is_too_dear(node: SearchNode, first: SearchNode, max_cost_ratio: float | None) -> bool:
    own, allowed = costs([node, first])
    return max_cost_ratio is not None and own > max_cost_ratio * allowed * (1 + 1e-9)


def contenders(nodes: Sequence[SearchNode], max_cost_ratio: float | None) -> list[SearchNode]:
    """Return those that could win: fully evaluated, and not too dear beside generation 0."""
    return [
        node
        for node in nodes
        if node.status == "evaluated" and not is_too_dear(node, nodes[0], max_cost_ratio)
    ]


def ranked(nodes: Sequence[SearchNode]) -> list[SearchNode]:
    """The best comes first. Of two that tie, that is the cheaper, and then the earlier."""
    places = [
        (-round(node.score, 9), round(cost, 12), node.id, node)
        for node, cost in zip(nodes, costs(nodes), strict=True)
    ]
    return [place[-1] for place in sorted(places)]


async def choose_winner(
    nodes: Sequence[SearchNode], run_again: Callable[[int], Awaitable[list[float]]] | None
) -> int:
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

    async def confirmed(node: SearchNode) -> SearchNode:
        return node._replace(score=(node.score + fmean(await run_again(node.id))) / 2)

    return ranked(await gather_or_cancel(map(confirmed, finalists)))[0].id
