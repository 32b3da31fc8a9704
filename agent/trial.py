"""Try the task agent on training rows: `python -m agent.trial [--rows N] [ID ...]`."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from agent import domain
from agent.llm import LLMError, post
from agent.tools import clip
from agent.tools.bash import run

TIMEOUT = 300  # seconds for one row


def try_rows(rows: list[dict[str, str]]) -> str:
    if not rows or "REGRAFT_TRIAL_KEY" not in os.environ:
        return "Error: there are no such training rows that the agent can be tried on."
    lines: list[str] = []
    total = 0.0
    for row in rows:
        try:
            score, account = _try(row)
        except LLMError as error:
            return "\n".join([*lines, f"Error: {error}"])
        total += score
        lines.append(f"{row['id']} scored {score:g}: {account}")
    return "\n".join([*lines, f"Mean score: {total / len(rows):.2f} on {len(rows)} rows"])


def _try(row: dict[str, str]) -> tuple[float, str]:
    """In a new process, so that the edited code is what runs, on the allowance for trials."""
    with tempfile.TemporaryDirectory() as folder:
        inputs, answer = Path(folder, "inputs"), Path(folder, "answer")
        inputs.write_text(json.dumps({name: row[name] for name in row if name != "target"}))
        command = [sys.executable, "-P", "-m", "regraft_guest.trial", str(inputs), str(answer)]
        output = run(command, TIMEOUT)
        if not answer.exists():
            return 0.0, f"crashed:\n{output[-1500:]}"
        prediction = answer.read_text()
    grade = post("score", {"id": row["id"], "prediction": prediction}, key="REGRAFT_TRIAL_KEY")
    account = f"answered {clip(prediction, 200)!r}, expected {clip(row['target'], 200)!r}"
    return grade["score"], account


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5)
    parser.add_argument("ids", nargs="*")
    args = parser.parse_args()
    named = [row for row in domain.training_rows() if row["id"] in args.ids]
    print(try_rows(named if args.ids else domain.training_rows()[: args.rows]))
