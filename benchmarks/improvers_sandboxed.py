"""Play the worlds of benchmarks/improvers.py as whole sandboxed runs, beside their simulations.

    python -m benchmarks.improvers_sandboxed [--seeds 3]

The meta model is scripted, and reads its chance of a good edit from its own prompt. It draws the
same random numbers as the simulation with that seed, so the two should end alike.
"""

import argparse
import os
import random
import re
import tempfile
from pathlib import Path

from benchmarks.improvers import (
    BY_RECORD,
    FIRST_CHANCE,
    GENERATIONS,
    WORLDS,
    Outcome,
    World,
    draw_edit,
    outcomes,
)
from regraft import api
from regraft.archive.directory import read_run
from regraft.results.export import export_improver
from regraft.results.status import run_status
from tests.scripted import serving
from tests.skilled import PROJECT, PROMPTS, Turn, set_skill, skilled, work

FIRST_SEED = 10_000


def sandboxed(world: World, seed: int, folder: Path) -> Outcome:
    rng = random.Random(seed)

    def command(turn: Turn) -> str:
        chance = turn.skill or FIRST_CHANCE
        edit = draw_edit(world, rng, (chance, chance), 0, turn.is_own)
        steps = [work(edit.levels, turn.left)] if edit.levels else []
        if edit.chance is not None:
            steps += [set_skill(edit.chance), f"echo 'Version {turn.left}' >> {PROMPTS}"]
        return "; ".join(steps)

    (repo := folder / "repo").mkdir()
    for name, text in PROJECT.items():
        (repo / name).write_text(text)
    with serving(skilled(command), keep_requests=False) as endpoint:
        os.environ.update(OPENAI_BASE_URL=f"{endpoint.url}/v1", OPENAI_API_KEY="scripted")
        out = folder / "run"
        api.run(
            api.Settings(
                repo=str(repo), out=str(out), meta_model="openai/x", generations=GENERATIONS
            ),
            progress=False,
        )
    with read_run(out) as run:
        verdict = run_status(run).verdict
        export_improver(run, "best", folder / "improver")
    assert verdict
    prompt = (folder / "improver/agent/prompts/meta_metric.md").read_text()
    skill = re.search(r"^Skill: (\S+)$", prompt, re.M)
    return Outcome(verdict.delta, float(skill[1]) if skill else FIRST_CHANCE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    for seed in range(FIRST_SEED, FIRST_SEED + parser.parse_args().seeds):
        for name, world in list(WORLDS.items())[:2]:
            with tempfile.TemporaryDirectory() as folder:
                whole = sandboxed(world, seed, Path(folder))
            (simulated,) = outcomes(BY_RECORD, world, range(seed, seed + 1))
            print(f"{name}, seed {seed}: {whole}, and simulated {simulated}", flush=True)


if __name__ == "__main__":
    main()
