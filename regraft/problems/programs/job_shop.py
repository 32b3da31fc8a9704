"""Schedule every job's first operation as early as it can be, then every second, and so on."""

import json
from pathlib import Path

problem = json.loads(Path("problem.json").read_text())
durations, routes = problem["durations"], problem["routes"]
job_free_at, machine_free_at = [0] * len(routes), [0] * len(routes[0])
starts: list[list[int]] = [[] for _ in routes]
for step in range(len(routes[0])):
    for job, route in enumerate(routes):
        starts[job].append(max(job_free_at[job], machine_free_at[route[step]]))
        job_free_at[job] = machine_free_at[route[step]] = starts[job][-1] + durations[job][step]
Path("solution.json").write_text(json.dumps(starts))
