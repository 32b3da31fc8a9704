"""Start the longest jobs first."""

import json
from pathlib import Path

problem = json.loads(Path("problem.json").read_text())
durations = problem["durations"]
order = sorted(range(len(durations)), key=lambda job: -sum(durations[job]))
Path("solution.json").write_text(json.dumps(order))
