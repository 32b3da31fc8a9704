"""Put each vertex on the side that has fewer of its earlier neighbours."""

import json
from pathlib import Path

problem = json.loads(Path("problem.json").read_text())
earlier: list[list[int]] = [[] for _ in range(problem["vertices"])]
for a, b in json.loads(Path("instance.json").read_text()):
    earlier[b].append(a)
sides: list[int] = []
for neighbours in earlier:
    sides.append(int(2 * sum(sides[other] for other in neighbours) < len(neighbours)))
Path("solution.json").write_text(json.dumps(sides))
