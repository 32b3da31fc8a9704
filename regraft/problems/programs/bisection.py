"""Grow one side from a vertex, edge by edge, until it has half of the graph."""

import json
from pathlib import Path

problem = json.loads(Path("problem.json").read_text())
count = problem["vertices"]
neighbours: list[list[int]] = [[] for _ in range(count)]
for a, b in json.loads(Path("instance.json").read_text()):
    neighbours[a].append(b)
    neighbours[b].append(a)
inside: set[int] = set()
waiting = list(range(count))
while 2 * len(inside) < count:
    if (vertex := waiting.pop()) not in inside:
        inside.add(vertex)
        waiting += neighbours[vertex]
Path("solution.json").write_text(json.dumps([int(vertex in inside) for vertex in range(count)]))
