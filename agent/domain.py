"""Read what the runner put in domains/: each domain's goal and its training rows."""

import json
from functools import cache
from itertools import zip_longest
from pathlib import Path

from agent.files import read_yaml

HOME = Path(__file__).parent.parent
BORROWED = HOME.name == ".regraft"  # as the meta agent of a repository that has none
DOMAINS = (HOME.parent if BORROWED else HOME) / "domains"


def _folders(name: str | None) -> list[Path]:
    folders = sorted(DOMAINS.glob("*")) if name is None else [DOMAINS / name]
    return [folder for folder in folders if (folder / "train.jsonl").exists()]


def goal(name: str | None = None) -> str:
    """What the task is, in the user's words. With no name, the goals of all domains."""
    files = [folder / "domain.yaml" for folder in _folders(name)]
    goals = [read_yaml(file).get("goal") for file in files if file.exists()]
    return "\n".join(dict.fromkeys(filter(None, goals)))


@cache
def training_rows(name: str | None = None) -> list[dict[str, str]]:
    """Rows with id, domain, input and target. With no name, the domains take turns."""
    files = [(folder / "train.jsonl").read_bytes().splitlines() for folder in _folders(name)]
    return [json.loads(line) for lines in zip_longest(*files) for line in lines if line]
