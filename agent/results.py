"""Read the folder of results that the runner hands to the meta agent.

briefing/NAME.md       facts, source, grader, scores, attempts, kinds, failures, output, profile,
                       notebook, folder, own_turn
train/results.jsonl    id, input, target, prediction, score and error of each training row run
train/ID.md            that row's whole conversation
archive/gen_N/         summary.json, patch.diff, train_results.jsonl, conversation.md, config.yaml
"""

import os
from pathlib import Path

from agent.tools import clip

SHARES = {"scores": 0.1, "attempts": 0.3, "kinds": 0.15, "failures": 0.45}  # of a digest


def folder() -> Path:
    return Path(os.environ.get("REGRAFT_EVAL_PATH", "outputs"))


def section(name: str) -> str:
    """One text of the briefing, or "" if there is none."""
    file = folder() / "briefing" / f"{name}.md"
    return file.read_text(encoding="utf-8").strip() if file.is_file() else ""


def digest(max_chars: int) -> str:
    """The results in about `max_chars` characters: scores, earlier attempts, failures."""
    width = max(120, max_chars // 16)
    parts = [_fit(section(name), share * max_chars, width) for name, share in SHARES.items()]
    return "\n\n".join(filter(None, parts)) or clip(_other_results(), max_chars)


def _fit(text: str, max_chars: float, width: int) -> str:
    """Keep whole items from the top, each with its indented lines."""
    kept: list[str] = []
    for line in text.splitlines():
        if not line.startswith(" ") and sum(map(len, kept)) > max_chars:
            break
        kept.append(line if len(line) <= width else f"{line[:width].rsplit(' ', 1)[0]} …")
    return "\n".join(kept)


def _other_results() -> str:
    """Outside a run, the folder holds whatever the caller has put there."""
    names = ("summary.json", "results.jsonl", "report.json")
    files = [file for name in names for file in sorted(folder().rglob(name))[:10]]
    texts = [f"{file}: {file.read_text(errors='replace')}" for file in files]
    return "\n".join(texts) or "There are no results yet."
