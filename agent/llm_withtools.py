"""The tool loop: ask the model, run the tools that it calls, and repeat until it answers."""

import json
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from types import ModuleType
from typing import Any

from agent.llm import DEFAULT_MODEL, LLMError, Message, complete
from agent.tools import describe, load_tools

MAX_UNUSABLE_REPLIES = 3  # in a row
CUT = "your reply was cut at max_tokens, so the rest of it was lost. Go on, in smaller steps."
WITHHELD = "Error: a content filter stopped this result. Do not ask for the same text again."
CALL_WRITTEN_AS_TEXT = (
    r'<tool_call>|<invoke |<function[=_]|"(name|tool|tool_name)":\s*"\w+",\s*'
    r'"(arguments|parameters|input|tool_input)"'
)


def chat_with_agent(
    msg: str,
    model: str = DEFAULT_MODEL,
    msg_history: list[Message] | None = None,
    logging: Callable[[str], object] = print,
    tools_available: str | Sequence[str] = (),
    *,
    max_tool_calls: int = 40,
    **options: Any,
) -> list[Message]:
    """Returns the new history. `options` go to the model: temperature, tool_choice, ..."""
    tools = load_tools(tools_available)
    definitions = describe(tools) or None
    history = [*(msg_history or []), {"role": "user", "content": msg}]
    logging(f"## User\n\n{msg}")
    calls_made = unusable = 0
    while True:
        reply, info = _ask(history, model, tools=definitions, **options)
        cut = info["finish_reason"] == "length"
        history.append(reply)
        text = reply.get("content") or ""
        logging(f"## Assistant\n\n{text}")
        for call in reply.get("tool_calls") or []:
            calls_made += 1
            allowed = calls_made <= max_tool_calls
            result = _run(call, tools) if allowed else "Error: the tool-call limit is reached."
            logging(f"## Tool call\n\n{json.dumps(call['function'])}\n\n{result}")
            history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        if reply.get("tool_calls"):
            unusable = 0
            if calls_made >= max_tool_calls:
                return history
            if cut:
                history.append({"role": "user", "content": f"Error: {CUT}"})
            continue
        if reply.get("refusal") or (cut and (not tools or max_tool_calls <= 1)):
            return history  # Asking again would cost as much, and end the same way.
        problem = CUT if cut else _problem_with(text, bool(tools))
        unusable += 1
        if not problem or unusable >= MAX_UNUSABLE_REPLIES:
            return history
        reply["content"] = text if text.strip() else "(empty)"  # Providers refuse blank turns.
        history.append({"role": "user", "content": f"Error: {problem}"})


def _problem_with(text: str, has_tools: bool) -> str | None:
    if not text.strip():
        return "your reply was empty."
    if has_tools and re.search(CALL_WRITTEN_AS_TEXT, text):
        return "you wrote a tool call as text, so it did not run. Make a real tool call."
    return None


def _run(call: dict[str, Any], tools: dict[str, ModuleType]) -> str:
    """Run one tool call. Whatever goes wrong becomes text for the model to act on."""
    function = call["function"]
    try:
        arguments = json.loads(function.get("arguments") or "{}")
    except ValueError:
        function["arguments"] = "{}"  # Providers refuse a history that holds broken JSON.
        return "Error: the arguments were not valid JSON. If they were cut off, send less at once."
    if function["name"] not in tools:
        return f"Error: there is no tool {function['name']!r}. The tools are: {', '.join(tools)}."
    try:
        return str(tools[function["name"]].tool_function(**arguments)) or "(no output)"
    except Exception as error:
        return f"Error: {type(error).__name__}: {error}"


def _ask(history: list[Message], model: str, **options: Any) -> tuple[Message, dict[str, Any]]:
    while True:
        try:
            return complete(history, model, **options)
        except LLMError as error:
            remedy = {"context_length_exceeded": _shorten, "content_filter": _withhold}
            if error.code not in remedy or not remedy[error.code](history):
                raise


def _withhold(history: list[Message]) -> bool:
    """Take out the newest tool results, one of which has tripped the provider's filter."""
    newest = list(takewhile(lambda message: message["role"] == "tool", reversed(history)))
    shown = [message for message in newest if message["content"] != WITHHELD]
    for message in shown:
        message["content"] = WITHHELD
    return bool(shown)


def _shorten(history: list[Message]) -> bool:
    """Cut the older half of the long tool results, or else drop the oldest turn with tools."""
    long = [i for i, m in enumerate(history) if m["role"] == "tool" and len(m["content"]) > 400]
    for i in long[: (len(long) + 1) // 2]:
        history[i] = {**history[i], "content": history[i]["content"][:200] + "\n[cut to fit]"}
    turns = [i for i, message in enumerate(history) if message.get("tool_calls")]
    if not long and len(turns) > 1:
        del history[turns[0] : turns[1]]
    return bool(long) or len(turns) > 1
