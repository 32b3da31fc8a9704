"""To add a tool, put a module here with `tool_info()` and `tool_function(...)`."""

import importlib
import pkgutil
import warnings
from collections.abc import Sequence
from functools import cache
from types import ModuleType
from typing import Any

from agent.llm import IN_SANDBOX

MAX_OUTPUT = 16_000  # characters


def load_tools(names: str | Sequence[str]) -> dict[str, ModuleType]:
    """The tools by name. `names` is "all" or a list of names."""
    if not names:
        return {}
    importlib.invalidate_caches()
    files = [file.name for file in pkgutil.iter_modules(__path__)]
    modules = [importlib.import_module(f"{__name__}.{file}") for file in files]
    tools = {m.tool_info()["name"]: m for m in modules if hasattr(m, "tool_info")}
    if names == "all":
        return tools
    wanted = [names] if isinstance(names, str) else names
    if unknown := [name for name in wanted if name not in tools]:
        raise ValueError(f"Unknown tools: {', '.join(unknown)}. Choose from: {', '.join(tools)}.")
    return {name: tools[name] for name in wanted}


def describe(tools: dict[str, ModuleType]) -> list[dict[str, Any]]:
    """The tools in the form that a chat request takes."""
    described = []
    for tool in tools.values():
        info = dict(tool.tool_info())
        info["parameters"] = info.pop("input_schema")
        described.append({"type": "function", "function": info})
    return described


def clip(text: str, limit: int = MAX_OUTPUT) -> str:
    """Keep the start and the end of a long text."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[{len(text) - limit} characters cut]\n{text[-limit // 2 :]}"


@cache
def warn_if_unsandboxed() -> None:
    if not IN_SANDBOX:
        warnings.warn(
            "The agent's tools are unsandboxed here: the model can read and change whatever you "
            "can. `regraft run` and run_meta_agent.py use a sandbox.",
            stacklevel=2,
        )
