"""Compare regraft's search with GEPA's, on the job and with the editor of `long_tail`.

    uv pip install gepa==0.1.4
    python -m benchmarks.beside_gepa [--seeds 100] [--first-seed 1000] [--whole-runs 0]

Both get 12 edits. A task call is one agent on one training or validation row. The score is the
winner's true one, so neither needs a test. Seeds below 1,000 are for tuning.
"""

import argparse
import asyncio
import json
import os
import random
import re
import tempfile
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from benchmarks import long_tail
from benchmarks.long_tail import EDITS, FIRST_AGENT, SHARES, TRAIN, VAL, Job, true_score
from benchmarks.offline import OfflineSearch
from regraft.archive.directory import read_run
from regraft.engine.start import start_run
from regraft.progress import Progress
from regraft.records import SPLITS, Split
from regraft.results.status import run_status
from regraft.settings import Settings
from regraft.settings.spec import RunSpec
from regraft.workspace.git import Objects
from tests.scripted import Json, ToolCall, bash, is_meta, serving

SELECTIONS = ("pareto", "current_best", "epsilon_greedy", "top_k_pareto")
MINIBATCHES = (3, 10, 20, 30, 50, 100)
ACCEPTANCES = ("strict_improvement", "improvement_or_equal")
AS_IT_SHIPS = ("pareto", 3, "strict_improvement")


class Outcome(NamedTuple):
    score: float
    calls: int


class Editor:
    def __init__(self, seed: int) -> None:
        self.rng, self.edits = random.Random(f"editor {seed}"), 0

    def edit(self, agent: frozenset[int], failures: Sequence[int]) -> frozenset[int]:
        self.edits += 1
        return long_tail.edit(agent, failures, self.rng)


def as_text(agent: frozenset[int]) -> str:
    return " ".join(map(str, sorted(agent)))


def from_text(text: str) -> frozenset[int]:
    return frozenset(map(int, text.split()))


class LongTailWorld:
    def __init__(self, seed: int) -> None:
        self.job, self.editor, self.agents = Job.draw(seed), Editor(seed), [FIRST_AGENT]

    def breed(self, parent: int, failed_rows: list[int]) -> None:
        failures = [self.job.train[position] for position in failed_rows]
        self.agents.append(self.editor.edit(self.agents[parent], failures))

    def passes(self, agent: int, split: Split, position: int) -> bool:
        return getattr(self.job, split)[position] in self.agents[agent]


async def by_our_search(seed: int) -> Outcome:
    world = LongTailWorld(seed)
    search = OfflineSearch(RunSpec(), world, TRAIN, VAL, seed)
    for _ in range(EDITS + 1):
        await search.add_generation()
    return Outcome(true_score(world.agents[await search.winner()]), search.attempts)


def by_an_oracle(seed: int) -> Outcome:
    """It knows every kind's true share, and so shows the editor the failures that matter most."""
    editor, agent = Editor(seed), FIRST_AGENT
    for _ in range(EDITS):
        unknown = sorted(set(range(len(SHARES))) - agent, key=lambda kind: -SHARES[kind])
        agent = max(agent, editor.edit(agent, unknown[: long_tail.MOST_FIXED]), key=true_score)
    return Outcome(true_score(agent), 0)


def by_a_whole_run(seed: int) -> Outcome:
    """Use the real runner and sandbox. The editor knows only what the meta agent's prompt says."""
    job, editor = Job.draw(seed), Editor(seed)

    def model(request: Json) -> str | list[ToolCall]:
        if not is_meta(request) or len(request["messages"]) > 1:
            return "Done."
        prompt = request["messages"][0]["content"]
        agent = from_text(re.findall(r'KNOWN = "(.*)"', prompt)[0])
        failures = [int(kind) for kind in re.findall(r"expected: kind(\d+)", prompt)]
        return [
            bash(f"""sed -i '1c KNOWN = "{as_text(editor.edit(agent, failures))}"' solver.py""")
        ]

    with tempfile.TemporaryDirectory() as name, serving(model, False) as endpoint:
        os.environ |= {"OPENAI_BASE_URL": endpoint.url, "OPENAI_API_KEY": "key"}
        _write_job(job, Path(name))
        settings = Settings(
            domain=[f"{name}/job.jsonl"],
            repo=f"{name}/agent",
            out=f"{name}/run",
            model="openai/x",
            scorer="exact",
            generations=EDITS,
            seed=seed,
        )
        start_run(settings, Progress())
        with read_run(Path(name, "run")) as run:
            best = run_status(run).as_json()["best"]
            each = product(range(EDITS + 1), SPLITS[:2])
            calls = sum(len(run.store.results(number, split)) for number, split in each)
            tree = Objects(run.objects).read(str(run.store.generations()[best].tree_id))
    known = tree["solver.py"].data.decode().split('"')[1]
    return Outcome(true_score(from_text(known)), calls)


def _write_job(job: Job, folder: Path) -> None:
    (folder / "agent").mkdir()
    (folder / "agent/regraft.yaml").write_text("entry: solver:answer\n")
    (folder / "agent/solver.py").write_text(
        f'KNOWN = "{as_text(FIRST_AGENT)}"\n\n'
        "def answer(text):\n"
        "    kind = text.split()[-1]\n"
        "    return f'kind{kind}' if kind in KNOWN.split() else 'unknown'\n"
    )
    rows = [(split, kind) for split, kinds in job._asdict().items() for kind in kinds]
    lines = [
        json.dumps(
            {"input": f"Row {number} is of kind {kind}", "target": f"kind{kind}", "split": split}
        )
        for number, (split, kind) in enumerate(rows)
    ]
    (folder / "job.jsonl").write_text("\n".join(lines))


class GepaAdapter:
    """No pair of an agent and a row is counted twice, as if GEPA had a perfect cache."""

    def __init__(self, seed: int) -> None:
        self.editor = Editor(seed)
        self.calls: set[tuple[str, int]] = set()

    def evaluate(
        self, batch: list[tuple[int, int]], candidate: dict[str, str], capture_traces: bool = False
    ) -> Any:
        from gepa.core.adapter import EvaluationBatch

        agent = from_text(candidate["known"])
        self.calls.update((candidate["known"], number) for number, _ in batch)
        kinds = [kind for _, kind in batch]
        scores = [float(kind in agent) for kind in kinds]
        return EvaluationBatch(kinds, scores, kinds if capture_traces else None)

    def make_reflective_dataset(self, _: object, batch: Any, __: object) -> dict[str, list[Json]]:
        pairs = zip(batch.trajectories, batch.scores, strict=True)
        return {"known": [{"kind": kind} for kind, score in pairs if not score]}

    def propose_new_texts(
        self, candidate: dict[str, str], shown: Mapping[str, list[Json]], _: object
    ) -> dict[str, str]:
        failures = [failure["kind"] for failure in shown["known"]]
        return {"known": as_text(self.editor.edit(from_text(candidate["known"]), failures))}

    def log(self, message: str) -> None:
        """It is GEPA's logger too, and a silent one."""


def by_gepa(seed: int, selection: str, minibatch: int, acceptance: str) -> Outcome:
    """A minibatch without failures costs GEPA no edit. It may draw up to 1,000."""
    import gepa

    job, adapter = Job.draw(seed), GepaAdapter(seed)
    result = gepa.optimize(
        {"known": as_text(FIRST_AGENT)},
        trainset=list(enumerate(job.train)),
        valset=list(enumerate(job.val, TRAIN)),
        adapter=adapter,
        logger=adapter,
        candidate_selection_strategy=selection,
        reflection_minibatch_size=minibatch,
        acceptance_criterion=acceptance,
        stop_callbacks=lambda state: adapter.editor.edits >= EDITS or state.i >= 1000,
        seed=seed,
    )
    return Outcome(true_score(from_text(result.best_candidate["known"])), len(adapter.calls))


def line(name: str, own: list[Outcome], ours: list[Outcome]) -> str:
    gaps = [100 * (a.score - b.score) for a, b in zip(own, ours, strict=False)]
    gap = f"{fmean(gaps):+.1f}" if any(gaps) else ""
    if gap and len(gaps) > 1:
        gap += f" ± {1.96 * stdev(gaps) / len(gaps) ** 0.5:.1f}"
    score, calls = fmean(o.score for o in own), fmean(o.calls for o in own)
    return f"| {name} | {len(own)} | {score:.1%} | {gap} | {calls:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--whole-runs", type=int, default=0, help="for so many of the seeds")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    ours = [asyncio.run(by_our_search(seed)) for seed in seeds]
    print("| Search | Seeds | True score | Beside regraft | Task calls |\n|---|---|---|---|---|")
    print(line("regraft", ours, ours), flush=True)
    print(line("An oracle", [by_an_oracle(seed) for seed in seeds], ours), flush=True)
    for setting in product(SELECTIONS, MINIBATCHES, ACCEPTANCES):
        name = "GEPA: {}, minibatch {}, {}".format(*setting)
        theirs = [by_gepa(seed, *setting) for seed in seeds]
        print(line(name + " (as it ships)" * (setting == AS_IT_SHIPS), theirs, ours), flush=True)
    if whole := [by_a_whole_run(seed) for seed in seeds[: args.whole_runs]]:
        print(line("regraft, in whole runs", whole, ours))


if __name__ == "__main__":
    main()
