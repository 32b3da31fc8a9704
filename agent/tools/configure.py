"""A typed, checked way to edit agent/config.yaml. Small models cannot edit it as text."""

import json
import random
from dataclasses import replace
from pathlib import Path
from typing import Any

from agent import config, domain, results
from agent.tools import warn_if_unsandboxed

FILE = Path("agent/config.yaml")
# No planner here: it takes ten times the calls, and a model that can plan can edit the file.
CHOICES: dict[str, tuple[str, str, list[Any]]] = {
    "few_shot_examples": ("integer", "how many fixed training rows it is shown", [0, 3, 6]),
    "memory": ("string", "retrieval_tfidf recalls similar training rows", config.MEMORIES),
    "temperature": ("number", "how much its answers vary", [0.0, 0.3, 0.7]),
}


def tool_info() -> dict[str, Any]:
    """Offers only what would be new, in a shuffled order, as small models favour what is first."""
    current, seen = _known_configs()
    settings: dict[str, Any] = {"system_prompt": {"type": "string", "description": "instructions"}}
    for name, (kind, description, values) in CHOICES.items():
        if new := [value for value in values if _changed(current, {name: value}) not in seen]:
            settings[name] = {"type": kind, "enum": new, "description": description}
    shuffled = dict(random.sample(list(settings.items()), len(settings)))
    return {
        "name": "configure",
        "description": "Change one or more of the task agent's settings in agent/config.yaml.",
        "input_schema": {"type": "object", "properties": shuffled},
    }


def tool_function(**changes: Any) -> str:
    warn_if_unsandboxed()
    current, seen = _known_configs()
    changed = _changed(current, changes)
    if changed in seen:
        return "Error: that changes nothing, or was tried before. Make another change."
    config.save(changed, FILE)
    return f"Set {json.dumps(changes)}."


def _changed(current: config.Config, changes: dict[str, Any]) -> config.Config:
    if isinstance(count := changes.get("few_shot_examples"), int):
        rows = domain.training_rows()[:count] if count else []
        examples = [{"input": row["input"], "output": row["target"]} for row in rows]
        changes = {**changes, "few_shot_examples": examples}
    return replace(current, **changes)


def _known_configs() -> tuple[config.Config, list[config.Config]]:
    """The config as it stands, and every config that would be no news."""
    current = _load(FILE)
    attempts = results.folder().glob("archive/*/config.yaml")
    return current, [current, *map(_load, attempts)]


def _load(path: Path) -> config.Config:
    try:
        return config.load(path)
    except (OSError, ValueError, TypeError):
        return config.Config()
