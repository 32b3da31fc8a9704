"""Try the edit, as it now stands."""

import os
from typing import Any

from agent import trial
from agent.tools import clip

PICK = "rows that you have not seen (default), rows known to fail, or those of the last try"


def tool_info() -> dict[str, Any]:
    if os.environ.get("REGRAFT_METRIC"):
        return {
            "name": "try_agent",
            "description": "Measure your edit once, as an evaluation would, with a new seed.",
            "input_schema": {"type": "object", "properties": {}},
        }
    return {
        "name": "try_agent",
        "description": "Run the edited task agent on training rows, beside its parent.",
        "input_schema": {
            "type": "object",
            "properties": {
                "rows": {"type": "integer", "description": "how many (default 20)"},
                "pick": {"type": "string", "enum": trial.PICKS, "description": PICK},
                "ids": {"type": "array", "items": {"type": "string"}, "description": "or these"},
            },
        },
    }


def tool_function(rows: int = 20, ids: list[str] | None = None, pick: str = "fresh") -> str:
    return clip(trial.try_agent(rows, pick, ids or []))
