"""Run the README's paid command against servers that enforce each provider's rules and bill.

    python -m benchmarks.paid_runs BANKING77/train.csv [--only first|budgets]

The models are scripted, so this measures protocols, bills and budgets, and no self-improvement.
"""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tests.paid_model import PaidModel
from tests.providers import Provider, serving_provider

PROVIDERS = ("anthropic", "openai", "gemini")
# The provider, and the one model for both roles if it is not to be the provider's defaults.
BUDGET_ARMS = [
    *((name, None) for name in PROVIDERS),
    ("anthropic", "anthropic/claude-sonnet-5-5"),
    ("openai", "openai/gpt-6.2-sol"),
]


def run(data: Path, name: str, model: PaidModel, *flags: object) -> tuple[Any, Provider]:
    """The run's status, with only this provider's key set, and the server that billed it."""
    clean = {k: v for k, v in os.environ.items() if not re.search("API_KEY|BASE_URL|API_BASE", k)}
    with serving_provider(name, model) as server, tempfile.TemporaryDirectory() as folder:

        def regraft(*words: object) -> subprocess.CompletedProcess[str]:
            command = [sys.executable, "-m", "regraft", *map(str, words)]
            env = clean | server.environment
            return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)

        done = regraft("run", "--domain", data, "--out", "run", *flags)
        if done.returncode not in (0, 3):
            sys.exit(done.stderr)
        return json.loads(regraft("status", "run", "--json").stdout), server


def scored_children(status: Any) -> int:
    return sum(generation["val"] is not None for generation in status["generations"][1:])


def first_runs(data: Path, answers: dict[str, str]) -> None:
    print("provider, children, ended by, verdict, our cost, the bill, 4xx, reasoning lost")
    for name in PROVIDERS:
        status, server = run(data, name, PaidModel(answers), "--budget", 5)
        facts = [name, scored_children(status), status["stop_reason"], status["test"]["verdict"]]
        facts += [f"{status['cost_usd']:.6f}", f"{server.bill:.6f}"]
        print(*facts, len(server.rejections), server.reasoning_lost, sep=", ", flush=True)


def budgets(data: Path, answers: dict[str, str]) -> None:
    print("models, edits improve, cap, share of it billed, children scored, state, ended by")
    for name, one_model in BUDGET_ARMS:
        for cap in (5, 1):
            for improves in (True, False):
                flags = ["--budget", cap, "--generations", 100]
                flags += ["--model", one_model] if one_model else []
                status, server = run(data, name, PaidModel(answers, improves=improves), *flags)
                facts = [one_model or name, improves, cap, f"{server.bill / cap:.1%}"]
                ending = [scored_children(status), status["state"], status["stop_reason"]]
                print(*facts, *ending, sep=", ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a CSV file with the columns text and category")
    parser.add_argument("--only", choices=["first", "budgets"])
    arguments = parser.parse_args()
    with arguments.data.open(newline="", encoding="utf-8") as file:
        answers = {row["text"].strip(): row["category"] for row in csv.DictReader(file)}
    if arguments.only != "budgets":
        first_runs(arguments.data.resolve(), answers)
    if arguments.only != "first":
        budgets(arguments.data.resolve(), answers)


if __name__ == "__main__":
    main()
