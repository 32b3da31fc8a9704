"""What a search seeks: a score, a metric, or the lowest cost at a score that is not worse."""

from collections.abc import Mapping, Sequence

from regraft.evaluation.breakdown import broken_bounds
from regraft.records import Generation, SearchNode
from regraft.records.metric import Metric
from regraft.search.winner import costs
from regraft.settings import Settings

# Of the margin, a child may use this much on validation. The test's interval needs the rest.
SHARE_OF_MARGIN = 0.5


def slack(settings: Settings) -> float:
    """Return how far a winner may be below generation 0 on validation, when cost is sought."""
    return SHARE_OF_MARGIN * settings.margin


def node_for(
    generation: Generation,
    earlier: Mapping[int, SearchNode],
    settings: Settings,
    tasks: tuple[float, ...] = (),
) -> SearchNode:
    """`earlier` holds generation 0 and the parent. The node's `score` is what is to be raised."""
    node = SearchNode.of(generation, tasks)
    if generation.parent in earlier:
        inherited = earlier[generation.parent or 0].training_gain
        node = node._replace(training_gain=inherited + node.training_gain)
    if generation.id and generation.summary and broken_bounds(generation.summary, settings.bounds):
        node = node._replace(is_out_of_bounds=True)
    if settings.objective == "cost" and generation.summary:
        node = node._replace(score=_thrift(node, earlier.get(0, node), slack(settings)))
    if (metric := settings.optimized_metric) and generation.summary:
        score = _as_a_score(metric, node.validation, earlier.get(0, node).validation)
        node = node._replace(score=score, tasks=(score,), merit=metric.merit(node.validation))
    return node


def reaches(value: float, target: float, settings: Settings) -> bool:
    if metric := settings.optimized_metric:
        return metric.merit(value) >= metric.merit(target)
    return value >= target - 1e-9


def nodes_of(generations: Sequence[Generation], settings: Settings) -> list[SearchNode]:
    nodes: dict[int, SearchNode] = {}
    for generation in generations:
        nodes[generation.id] = node_for(generation, nodes, settings)
    return list(nodes.values())


def _as_a_score(metric: Metric, value: float, baseline: float) -> float:
    """Put a metric between 0 and 1, with generation 0 at a half, so that any policy can seek it."""
    gain = metric.merit(value - baseline)
    return 0.5 + 0.5 * gain / (abs(gain) + (abs(baseline) or 1))


def _thrift(node: SearchNode, first: SearchNode, allowed: float) -> float:
    """Put cost on the scale of a score, so that every policy can seek it.

    An agent that is good enough gets from a half to 1, the cheaper the more. The others get less.
    """
    if node.status != "evaluated" or node.validation < first.validation - allowed - 1e-9:
        return node.validation / 2
    own, baseline = costs([node, first])
    return 0.5 + 0.5 * (baseline / (baseline + own) if own else 1)
