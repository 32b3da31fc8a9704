"""What the dialects share."""

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

Json = dict[str, Any]


class Dialect(NamedTuple):
    to_chat: Callable[[Json], Json]  # its request, as a chat completion request
    reply: Callable[[Json, str], Json]  # a completion and the model's name, as its reply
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


def picked(source: Json, *names: str) -> Json:
    return {name: source[name] for name in names if source.get(name) is not None}
