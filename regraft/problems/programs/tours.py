"""Cut the space into strips, and go through them in turn."""

import json
from pathlib import Path

problem = json.loads(Path("problem.json").read_text())
cities = json.loads(Path("instance.json").read_text())
strips = round(len(cities) ** (1 / problem["dimensions"]) / 2)


def place(number: int) -> list[int]:
    *across, along = cities[number]
    return [*(x * strips // problem["side"] for x in across), along]


Path("solution.json").write_text(json.dumps(sorted(range(len(cities)), key=place)))
