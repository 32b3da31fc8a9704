"""Lay out a run's family tree, with Graphviz. The page draws it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import pygraphviz

from regraft.records import Json

SIDE_BY_SIDE = 5  # childless siblings. More of them stand in columns, to keep the tree narrow.
POINTS_AN_INCH = 72


def layout_of(parents: Sequence[int | None], path: Sequence[int]) -> list[Json]:
    """Return each generation's column and row, and the sibling that it stands `under`, if any.

    The `path` from generation 0 to the best one is kept straight.
    """
    under, rows = _stacked(parents, path), [0] * len(parents)
    graph = pygraphviz.AGraph(directed=True, splines="none", nodesep=0.02)
    graph.node_attr.update(shape="box", fixedsize=True, width=0.98, label="")
    graph.add_node(0)
    has_children = set(parents)
    for child, parent in list(enumerate(parents))[1:]:
        above = under.get(child, parent or 0)
        rows[child] = rows[above] + 1
        weight = 100 if child in path or child in under else 5 if child in has_children else 1
        graph.add_edge(above, child, weight=weight)
    graph.layout("dot")
    columns = [
        float(graph.get_node(number).attr["pos"].partition(",")[0]) / POINTS_AN_INCH
        for number in range(len(parents))
    ]
    left = min(columns)
    return [
        {"column": round(column - left, 2), "row": rows[number], "under": under.get(number)}
        for number, column in enumerate(columns)
    ]


def _stacked(parents: Sequence[int | None], path: Sequence[int]) -> dict[int, int]:
    leaves, apart = defaultdict(list), {*parents, *path}
    for child, parent in enumerate(parents):
        if child not in apart:
            leaves[parent].append(child)
    under: dict[int, int] = {}
    for siblings in leaves.values():
        if siblings[SIDE_BY_SIDE:]:
            height = math.ceil(len(siblings) / max(SIDE_BY_SIDE, math.isqrt(len(siblings))))
            for start in range(0, len(siblings), height):
                under |= {lower: upper for upper, lower in pairwise(siblings[start:][:height])}
    return under
