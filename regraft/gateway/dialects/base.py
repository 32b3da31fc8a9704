"""What the dialects share."""

import json
from collections.abc import Callable, Iterable
from typing import NamedTuple

from regraft.records import Json


class Dialect(NamedTuple):
    to_chat: Callable[[Json], Json]  # its request, as a chat completion request
    reply: Callable[[Json, Json], Json]  # a completion and its own request, as its reply
    events: Callable[[Json], Iterable[Json | str]]  # that reply, as a stream


def event_stream(events: Iterable[Json | str]) -> bytes:
    """A reply is stored before it is used, so a stream comes all at once, when the call ends."""
    parts = []
    for event in events:
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        parts.append(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n")
    return "".join(parts).encode()


def tool_call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def parsed_arguments(arguments: str) -> Json:
    """Return a tool call's arguments, or none if the model wrote broken JSON."""
    try:
        return dict(json.loads(arguments).items())
    except (ValueError, AttributeError, RecursionError):
        return {}


def other_than(source: Json, *names: str) -> Json:
    """What a dialect does not translate goes on by its name, for the allow-list to judge."""
    return {name: value for name, value in source.items() if name not in names}


def reasoning_fields(reasoning: Json | None) -> Json:
    """OpenAI's and OpenRouter's `reasoning` object, as fields of a chat request."""
    fields = {f"reasoning.{name}": value for name, value in (reasoning or {}).items()}
    if fields.get("reasoning.mode") == "standard":
        del fields["reasoning.mode"]
    if effort := fields.pop("reasoning.effort", None):
        fields["reasoning_effort"] = effort
    return fields


def picked(source: Json, *names: str) -> Json:
    return {name: source[name] for name in names if source.get(name) is not None}
