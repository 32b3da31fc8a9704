"""Put equal circles on a square grid."""

import json
import math
from pathlib import Path

problem = json.loads(Path("problem.json").read_text())
across = math.ceil(math.sqrt(problem["circles"]))
radius = 0.4999 / across
circles = [
    [(number % across + 0.5) / across, (number // across + 0.5) / across, radius]
    for number in range(problem["circles"])
]
Path("solution.json").write_text(json.dumps(circles))
