"""Take the first points of a grid."""

import itertools
import json
import math
from pathlib import Path

problem = json.loads(Path("problem.json").read_text())
across = math.ceil(problem["points"] ** (1 / problem["dimensions"]))
grid = list(itertools.product(range(across), repeat=problem["dimensions"]))
Path("solution.json").write_text(json.dumps(grid[: problem["points"]]))
