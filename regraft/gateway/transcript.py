"""A step's conversation as Markdown, from the gateway's record, not from the agent's word."""

import json
import re

from regraft.gateway.record import Exchange
from regraft.records import Json


def conversation(exchanges: list[Exchange]) -> list[Json]:
    """Return the messages in order, with a refused call as a message in the role "error"."""
    messages = []
    for exchange in exchanges:
        body = exchange.reply.body
        reply = body.get("message") or {"role": "error", "content": body["error"]["message"]}
        messages += [*exchange.messages, reply]
    return messages


def text_of(message: Json) -> str:
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "[PDF]" if "file" in part else "[image]") for part in content)


def readable_arguments(arguments: str) -> str:
    try:
        named = json.loads(arguments).items()
    except (ValueError, AttributeError, RecursionError):
        return arguments
    text = "\n".join(f"{k}: {v if isinstance(v, str) else json.dumps(v)}" for k, v in named)
    return text.encode(errors="replace").decode()


def markdown(exchanges: list[Exchange]) -> str:
    sections = []
    for message in conversation(exchanges):
        title = "Tool result" if message["role"] == "tool" else message["role"].capitalize()
        sections.append(f"## {title}")
        if text := text_of(message):
            sections.append(fenced(text))
        for call in message.get("tool_calls", []):
            function = call["function"]
            sections.append(
                fenced(f"{function['name']}\n{readable_arguments(function['arguments'])}")
            )
    return "\n\n".join(sections) + "\n"


def fenced(text: str, language: str = "text") -> str:
    """Inside a fence that it cannot close, a model's text stays text in any Markdown viewer."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
