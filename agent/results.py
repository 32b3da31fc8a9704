"""Read the folder of results that the runner hands to the meta agent.

summary.json           the parent's scores and cost, and what its ancestors and siblings tried
timing.json            seconds for each task
train/results.jsonl    id, input, target, prediction, score and error of each training row run
train/ID.md            that row's whole conversation
attempts/gen_N/        patch.diff, and the changed files under files/
"""

import json
import os
from pathlib import Path
from typing import Any

from agent.tools import clip


def folder() -> Path:
    return Path(os.environ.get("REGRAFT_EVAL_PATH", "outputs"))


def digest(max_chars: int) -> str:
    """The results in about `max_chars` characters: scores, earlier attempts, failures."""
    if not (folder() / "summary.json").is_file():
        reports = sorted(folder().rglob("report.json"))[:10]
        texts = [f"{path}: {path.read_text(errors='replace')}" for path in reports]
        return clip("\n".join(texts), max_chars) or "There are no results yet."
    summary = json.loads((folder() / "summary.json").read_bytes())
    rows_file = folder() / "train" / "results.jsonl"
    lines = rows_file.read_bytes().splitlines() if rows_file.is_file() else []
    failures = [row for row in map(json.loads, lines) if row["score"] < 1]
    width = max(120, max_chars // 30)
    parts = [f"This agent: {_describe(summary['parent'])}."]
    if attempts := [_attempt(attempt, width) for attempt in summary["attempts"]]:
        parts.append(_fit("Earlier attempts, newest first:", attempts, max_chars // 2))
    if failures:
        title = f"It failed {len(failures)} of {len(lines)} training rows, such as:"
        parts.append(_fit(title, [_failure(row, width) for row in failures], max_chars // 2))
    return "\n\n".join(parts)


def _describe(facts: dict[str, Any]) -> str:
    known = {name: value for name, value in facts.items() if value is not None}
    shown = {name: f"{v:.3g}" if isinstance(v, float) else v for name, v in known.items()}
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in shown.items())


def _attempt(attempt: dict[str, Any], width: int) -> str:
    patch = folder() / "attempts" / f"gen_{attempt['generation']}" / "patch.diff"
    lines = patch.read_text(errors="replace").splitlines() if patch.is_file() else []
    added = " ".join(line[1:].strip() for line in lines if line[:1] == "+" and line[:3] != "+++")
    facts = {**attempt, "changed": " ".join(attempt["changed"]) or "nothing"}
    return f"- {clip(_describe(facts), 2 * width)}. Added: {clip(added, width) or 'nothing'}"


def _failure(row: dict[str, Any], width: int) -> str:
    answer = f"crashed: {row['error']}" if row["error"] else f"answered: {row['prediction']}"
    parts = [f"input: {row['input']}", f"expected: {row['target']}", answer]
    parts += [f"feedback: {row['feedback']}"] if row.get("feedback") else []
    return "- " + "\n  ".join(clip(" ".join(part.split()), width) for part in parts)


def _fit(title: str, items: list[str], max_chars: int) -> str:
    text = f"{title}\n{items[0]}"
    for item in items[1:]:
        if len(text) + len(item) > max_chars:
            break
        text += f"\n{item}"
    return text
