"""Measure regraft's own time and memory for a generation of a large repository.

    python -m benchmarks.size [--files 20000] [--megabytes 500] [--sandbox docker]

The files are random bytes. The model is scripted, and the agent and its edits take no time.
"""

import argparse
import os
import random
import resource
import subprocess
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from regraft.api import Settings, run
from regraft.progress import Progress
from regraft.records import Generation
from tests.scripted import bash, serving, sums, write_sums

GENERATIONS = 4


class Stopwatch(Progress):
    def __init__(self) -> None:
        self.times = [time.monotonic()]

    def finished(self, generation: Generation) -> None:
        assert generation.status == "evaluated", generation.reason
        self.times.append(time.monotonic())


def write_repository(folder: Path, files: int, megabytes: int) -> None:
    rng = random.Random(0)
    for number in range(files):
        (file := folder / "assets" / str(number // 100) / str(number)).parent.mkdir(
            parents=True, exist_ok=True
        )
        file.write_bytes(rng.randbytes((megabytes << 20) // files))
    (folder / "solver.py").write_text("answer = str\n")
    (folder / "regraft.yaml").write_text("entry: solver:answer\n")
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "gc.auto=0"]
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *command], cwd=folder, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--sandbox", default="bubblewrap")
    args = parser.parse_args()
    edits = [[bash(f"echo '# {number}' >> solver.py")] for number in range(GENERATIONS)]
    with tempfile.TemporaryDirectory() as name, serving(sums(*edits), False) as endpoint:
        os.environ |= {"OPENAI_BASE_URL": endpoint.url, "OPENAI_API_KEY": "key"}
        write_repository(Path(name, "agent"), args.files, args.megabytes)
        settings = Settings(
            repo=f"{name}/agent",
            domain=[str(write_sums(Path(name, "sums.jsonl")))],
            model="openai/x",
            generations=GENERATIONS,
            sandbox=args.sandbox,
            out=f"{name}/run",
        )
        run(settings, progress=(watch := Stopwatch()))
    start, *each = (after - before for before, after in pairwise(watch.times))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"To generation 0's score: {start:.0f} s. The runner's peak memory: {peak:,} MB.")
    print(f"Each generation: {', '.join(f'{seconds:.1f} s' for seconds in each)}.")


if __name__ == "__main__":
    main()
