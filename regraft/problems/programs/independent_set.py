"""Choose each vertex that has no chosen neighbour so far."""

import json
from pathlib import Path

problem = json.loads(Path("problem.json").read_text())
chosen = [1] * problem["vertices"]
for a, b in json.loads(Path("instance.json").read_text()):
    if chosen[a]:
        chosen[b] = 0
Path("solution.json").write_text(json.dumps(chosen))
