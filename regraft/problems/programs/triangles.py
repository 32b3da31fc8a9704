"""Put the points evenly on a circle."""

import json
import math
from pathlib import Path

problem = json.loads(Path("problem.json").read_text())
angles = [2 * math.pi * number / problem["points"] for number in range(problem["points"])]
points = [[0.29 + 0.28 * math.cos(angle), 0.29 + 0.28 * math.sin(angle)] for angle in angles]
Path("solution.json").write_text(json.dumps(points))
