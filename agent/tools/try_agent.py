"""Run the task agent, as it now stands, on a few training rows."""

import sys
from typing import Any

from agent.tools.bash import run


def tool_info() -> dict[str, Any]:
    return {
        "name": "try_agent",
        "description": "Run the edited task agent on some training rows, and see its scores.",
        "input_schema": {"type": "object", "properties": {"rows": {"type": "integer"}}},
    }


def tool_function(rows: int = 5) -> str:
    return run([sys.executable, "-m", "agent.trial", "--rows", str(rows)], timeout=900)
