"""Aids for a model with a context of 8,192 tokens or less. No other model meets any of this."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from agent.llm import MAX_TOOL_CALLS, Message
from agent.llm_withtools import chat_with_agent

ATTEMPTS = 3
TOOLS = ("configure",)
# The meta agent's prompt, and how much of the config, the files and the results it can hold.
BRIEFING = ("meta_small.md", 800, 12, 1400)


def can_configure() -> bool:
    return Path("agent/config.yaml").exists()


def make_one_checked_edit(instruction: str, model: str, log: Callable[[str], None]) -> None:
    """Small models break whatever they edit by hand, so they get the typed tool alone."""
    ask = partial(
        chat_with_agent,
        model=model,
        logging=log,
        tools_available=TOOLS,
        max_tool_calls=1,
        tool_choice={"type": "function", "function": {"name": "configure"}},
        temperature=1.0,
    )
    history: list[Message] = []
    for _ in range(min(ATTEMPTS, MAX_TOOL_CALLS)):
        history = ask("Try again." if history else instruction, msg_history=history)
        if history[-1]["role"] == "tool" and not history[-1]["content"].startswith("Error"):
            return


def use_one_tool(
    ask: Callable[..., list[Message]], message: str, history: list[Message]
) -> list[Message]:
    """A small model makes its answer up if it may skip its tools, or if one has failed."""
    for attempt in range(ATTEMPTS):
        once = {"tool_choice": "required", "max_tool_calls": 1, "temperature": 0.4 * attempt}
        tried = ask(message, msg_history=history, **once)
        if tried[-1]["content"] and not tried[-1]["content"].startswith("Error"):
            return tried
    raise RuntimeError(f"The model could not use its tools. {tried[-1]['content']}")
