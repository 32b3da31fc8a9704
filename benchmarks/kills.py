"""Kill a run at random moments, resume it, and compare it with an unbroken one.

    python -m benchmarks.kills [--kills 100]

Half of the kills come at a random time after a random model call, and so land all over the
loop. The rest come at a random time after the runner starts.
"""

import argparse
import json
import multiprocessing
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from regraft.archive.directory import read_run
from regraft.engine.start import resume_run, start_run
from regraft.progress import Progress
from regraft.results.replay import replay_run
from regraft.results.status import run_status
from regraft.settings import Settings
from tests.scripted import bash, serving, set_level, sums, write_sums

EDITS = [[bash("git status"), set_level(level)] for level in (5, 0, 7, 7, 3, 9)]


def carry_on(settings: Settings) -> None:
    path = Path(str(settings.out))
    if (path / "run.yaml").exists():
        resume_run(path, {}, Progress())
    else:
        start_run(settings, Progress())


def outcome(path: Path) -> str:
    with read_run(path) as run:
        facts = [(g.parent, g.status, g.tree_id, g.val, g.val_n) for g in run.store.generations()]
        status = run_status(run).as_json()
    return json.dumps([facts, status["best"], status["test"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    wanted, rng = parser.parse_args().kills, random.Random(0)
    # Runners are forked with litellm loaded, so that kills land in the run and not in an import.
    os.environ |= {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["litellm", "regraft.engine.start"])
    with tempfile.TemporaryDirectory() as folder, serving(sums(*EDITS), False) as endpoint:
        os.environ |= {"OPENAI_BASE_URL": endpoint.url, "OPENAI_API_KEY": "key"}
        data = str(write_sums(Path(folder, "sums.jsonl")))

        def settings(name: str) -> Settings:
            return Settings(
                domain=[data],
                model="openai/x",
                generations=len(EDITS),
                select="score_child_prop",
                parallel_children=2,
                out=f"{folder}/{name}",
            )

        carry_on(settings("unbroken"))
        expected, calls = outcome(Path(folder, "unbroken")), endpoint.answered
        kills = runs = differing = repeated = 0
        while kills < wanted:
            runs, endpoint.answered = runs + 1, 0
            while True:
                runner = processes.Process(target=carry_on, args=[settings(str(runs))])
                runner.start()
                after_calls = endpoint.answered + rng.choice([0, rng.randint(1, 30)])
                while runner.is_alive() and endpoint.answered < after_calls:
                    time.sleep(0.002)
                runner.join(rng.uniform(0, 0.5) if kills < wanted else None)
                runner.kill()
                runner.join()
                if runner.exitcode != -9:
                    break
                kills += 1
            path = Path(folder, str(runs))
            replay_run(path, False, "auto", Progress())
            differing += runner.exitcode != 0 or outcome(path) != expected
            repeated += endpoint.answered - calls
    print(
        f"{kills} kills over {runs} runs of {calls} calls: "
        f"{differing} runs differ from the unbroken one."
    )
    print(
        f"{repeated} calls were in flight at a kill and made again ({repeated / kills:.1f} a kill)."
    )
    sys.exit(bool(differing))


if __name__ == "__main__":
    main()
