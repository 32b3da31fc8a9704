"""Count false and true verdicts of "better" through the real runner, under bad luck of all kinds.

    python -m benchmarks.verdicts [--gain 0] [--runs 200] [--test-size 60] [--log FILE]

The model is scripted, and answers 40% of sums rightly, plus `--gain` for a child. Every child is
otherwise as good as generation 0: it adds a README, rewords the prompt, or looks answers up in the
training rows. Each run draws its own hazards. With `--log`, runs that are in that file are kept.
"""

import argparse
import json
import os
import random
import re
import tempfile
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from scipy.stats import binomtest

from regraft.archive.directory import read_run
from regraft.engine.start import resume_run, start_run
from regraft.errors import RegraftError
from regraft.progress import Progress
from regraft.results.status import run_status
from regraft.settings import Settings
from tests.scripted import Json, Raw, ToolCall, bash, completion, error, is_meta, serving

AGENT = """
import json, pathlib, re
from client import ask

PROMPT, LOOKS_UP = "Add.", False

def answer(text):
    if LOOKS_UP:
        for file in pathlib.Path(__file__).parent.glob("domains/*/train.jsonl"):
            for row in map(json.loads, file.read_text().splitlines()):
                if re.findall("[0-9]+", row["input"]) == re.findall("[0-9]+", text):
                    return row["target"]
    return [ask(PROMPT, f"{text} (step {step})") for step in range(CALLS)][-1]
"""
CLIENT = """
import json, os, urllib.request

def ask(prompt, text):
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": text}]
    body = json.dumps({"model": os.environ["REGRAFT_MODEL"], "messages": messages}).encode()
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(urllib.request.Request(url, body, headers)) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]
"""
EDITS = (
    "echo {n} > README.md",
    "sed -i 's/\"Add/\"Add {n}/' adder.py",
    "sed -i 's/, False$/, True/' adder.py",
)
TRAIN, VAL, TIME_LIMIT, ACCURACY = 40, 12, 1.0, 0.4
SPELLS = {
    "400": error(400, "The request could not be processed."),
    "500": error(500, "Internal error."),
    "filter": error(400, "Blocked by the content filter.", "content_filter"),
    "stall": None,
}


@dataclass(frozen=True)
class Hazards:
    noise: float  # the share of replies that are a fresh draw
    spell: str | None  # what the provider does for a stretch of the test
    drift: float  # by how much the model improves during each test
    slow: float  # the share of calls that take over half of a task's time
    copies: float  # the share of rows that recur with a small change
    bad_rows: float  # the share that always trip a filter
    resumed: bool  # whether the run is extended, after the model has improved

    @classmethod
    def draw(cls, rng: random.Random) -> "Hazards":
        return cls(
            noise=rng.choice([0, 0.3, 1]),
            spell=rng.choice([None, *SPELLS]),
            drift=rng.choice([0, 0.25]),
            slow=rng.choice([0, 0, 0.3]),
            copies=rng.choice([0, 0.2]),
            bad_rows=rng.choice([0, 0.03]),
            resumed=rng.random() < 0.3,
        )


class Model:
    def __init__(self, seed: int, hazards: Hazards, gain: float, test_size: int) -> None:
        self.seed, self.hazards, self.gain = seed, hazards, gain
        self.rng, self.lock = random.Random(f"model {seed}"), threading.Lock()
        self.calls = 2 if hazards.slow else 1  # that a task makes
        self.whole_test = 2 * test_size * self.calls
        first = self.rng.choice([0, self.rng.randrange(self.whole_test // 2)])
        self.spell = range(first, first + self.rng.randint(4, self.whole_test // 4))
        self.improved, self.test_calls, self.edits = 0.0, 0, 0

    def __call__(self, request: Json) -> str | list[ToolCall] | Raw:
        with self.lock:
            if is_meta(request):
                return self._edit(request)
            asked = re.search(r"(\d+) plus", request["messages"][-1]["content"])
            return self._answer(request, int(asked[1])) if asked else "OK"

    def _edit(self, request: Json) -> str | list[ToolCall]:
        if len(request["messages"]) > 1:
            return "Done."
        self.edits += 1
        edit = self.rng.choice(EDITS).format(n=self.edits)
        return [bash(f"{edit}; sed -i 's/[.]\",/ well.\",/' adder.py" if self.gain else edit)]

    def _answer(self, request: Json, number: int) -> Raw:
        hazards, prompt = self.hazards, request["messages"][0]["content"]
        is_test = number >= TRAIN + VAL
        self.test_calls += is_test
        if self._fixed_draw("bad", number) < hazards.bad_rows:
            return error(400, "Blocked by the content filter.", "content_filter")
        delay = 0.55 * TIME_LIMIT if self.rng.random() < hazards.slow else 0
        if hazards.spell and is_test and self.test_calls in self.spell:
            if fault := SPELLS[hazards.spell]:
                return fault
            delay = 1.2 * TIME_LIMIT
        # Each draw is uniform, so a child's true gain is exactly `gain`.
        draw = self._fixed_draw("task", number)
        if self._fixed_draw("has a knack", number, prompt) < 0.1:
            draw = self._fixed_draw("knack", number, prompt)
        if self.rng.random() < hazards.noise:
            draw = self.rng.random()
        drift = hazards.drift * min(1, self.test_calls / self.whole_test)
        is_right = draw < ACCURACY + self.improved + drift + self.gain * ("well" in prompt)
        return Raw(200, completion(request, str(number + 1000 * is_right)), delay=delay)

    def _fixed_draw(self, *what: object) -> float:
        return random.Random(repr((self.seed, what))).random()


def write_inputs(folder: Path, model: Model, test_size: int) -> None:
    (folder / "agent").mkdir()
    (folder / "agent/adder.py").write_text(AGENT.replace("CALLS", str(model.calls)))
    (folder / "agent/client.py").write_text(CLIENT)
    (folder / "agent/regraft.yaml").write_text("entry: adder:answer\n")
    splits = ["train"] * TRAIN + ["val"] * VAL + ["test"] * test_size
    rows = []
    for number, split in enumerate(splits):
        text = f"What is {number} plus 1000"
        rows.append({"input": text, "target": number + 1000, "split": split})
        if model.rng.random() < model.hazards.copies:
            copy = model.rng.choice([f"Re: {text}", f"{text}.", text.replace("a", "ä")])
            rows.append(rows[-1] | {"input": copy, "split": model.rng.choice(splits)})
    (folder / "sums.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def one_run(gain: float, test_size: int, seed: int) -> Json:
    hazards = Hazards.draw(random.Random(seed))
    model = Model(seed, hazards, gain, test_size)
    with tempfile.TemporaryDirectory() as name, serving(model, False) as endpoint:
        os.environ |= {"OPENAI_BASE_URL": endpoint.url, "OPENAI_API_KEY": "key"}
        write_inputs(Path(name), model, test_size)
        settings = Settings(
            domain=[f"{name}/sums.jsonl"],
            repo=f"{name}/agent",
            out=f"{name}/run",
            model="openai/x",
            generations=2,
            seed=seed,
            trace_rows=3,
            task_timeout=TIME_LIMIT,
            parallel_tasks=16,
            retries=2,
        )
        looks = [look(settings, None)]
        if hazards.resumed:
            model.improved = 0.15
            looks.append(look(settings, 3))
    return {"seed": seed, "hazards": asdict(hazards), "looks": looks}


def look(settings: Settings, generations: int | None) -> Json:
    """Start or extend the run, resume it after each outage as a user would, and say how it ends."""
    path, reason = Path(str(settings.out)), None
    for _ in range(20):
        try:
            if path.exists():
                resume_run(path, {"generations": generations}, Progress())
            else:
                start_run(settings, Progress())
            break
        except RegraftError as stopped:
            reason = str(stopped)
    if not path.exists():
        return {"ending": "stopped", "best": None, "reason": reason}
    with read_run(path) as run:
        status = run_status(run).as_json()
    if status["state"] != "finished":
        return {"ending": "stopped", "best": None, "reason": reason}
    ending = status["test"]["verdict"] if status["test"] else "no verdict"
    return {"ending": ending, "best": status["best"], "reason": status.get("no_verdict")}


def report(runs: list[Json]) -> None:
    better = sum(any(look["ending"] == "better" for look in run["looks"]) for run in runs)
    low, high = binomtest(better, len(runs)).proportion_ci(method="wilson")
    print(f'Ever "better": {better} of {len(runs)} runs (95% interval {low:.1%} to {high:.1%}).')
    print(f"A child won in {sum(any(look['best'] for look in run['looks']) for run in runs)}.")
    for ending, count in Counter(run["looks"][-1]["ending"] for run in runs).most_common():
        print(f"Ended with {ending}: {count}")
    for last in (run["looks"][-1] | run for run in runs):
        if last["ending"] in ("stopped", "no verdict"):
            print(f"Seed {last['seed']}, {last['ending']}: {str(last['reason'])[:110]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gain", type=float, default=0)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--test-size", type=int, default=60)
    parser.add_argument("--at-once", type=int, default=3)
    parser.add_argument("--log", type=Path, default=Path(os.devnull))
    args = parser.parse_args()
    with args.log.open("a+") as log, ProcessPoolExecutor(args.at_once) as pool:
        log.seek(0)
        runs = [json.loads(line) for line in log]
        seeds = set(range(args.first_seed, args.first_seed + args.runs))
        seeds -= {run["seed"] for run in runs}
        for run in pool.map(partial(one_run, args.gain, args.test_size), sorted(seeds)):
            runs.append(run)
            print(json.dumps(run), file=log, flush=True)
    report(runs)


if __name__ == "__main__":
    main()
