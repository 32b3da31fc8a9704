"""Run the task agent, as it now stands, on a few training rows."""

from typing import Any

from agent import domain
from agent.tools import clip
from agent.trial import try_rows


def tool_info() -> dict[str, Any]:
    return {
        "name": "try_agent",
        "description": "Run the edited task agent on some training rows, and see its scores.",
        "input_schema": {
            "type": "object",
            "properties": {
                "rows": {"type": "integer", "description": "how many, from the first"},
                "ids": {"type": "array", "items": {"type": "string"}, "description": "or these"},
            },
        },
    }


def tool_function(rows: int = 5, ids: list[str] | None = None) -> str:
    known = domain.training_rows()
    return clip(try_rows([row for row in known if row["id"] in ids] if ids else known[:rows]))
