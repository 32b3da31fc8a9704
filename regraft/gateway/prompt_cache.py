"""The `cache_control` marks that tell Claude which start of a prompt to keep for the next call."""

import copy
from collections.abc import Iterator

from regraft.records import Json

MARK = "cache_control"


def has_marks(request: Json) -> bool:
    return any(MARK in place for place in _places(request))


def asks_for_an_hour(request: Json) -> bool:
    """Writing to the cache costs more if the entry is to last an hour."""
    return any(place.get(MARK, {}).get("ttl") == "1h" for place in _places(request))


def remove_marks(request: Json) -> None:
    for place in _places(request):
        place.pop(MARK, None)


def without_marks(request: Json) -> Json:
    """Marks move from turn to turn and change no answer, so they are no part of the record."""
    if has_marks(request):
        remove_marks(request := copy.deepcopy(request))
    return request


def add_marks(request: Json) -> None:
    """A system prompt comes back with every task, and a tool loop's history with every turn."""
    messages = request["messages"]
    marked = [messages[0]] if messages[0]["role"] in ("system", "developer") else []
    if "tools" in request:
        marked.append(messages[-1])
        # Claude looks only 20 blocks back from a mark, and one turn's tool calls can be more.
        # So the place where the previous call ended is marked again.
        replies = [n for n, message in enumerate(messages) if n and message["role"] == "assistant"]
        if replies:
            marked.append(messages[replies[-1] - 1])
    for message in marked:
        if message["role"] == "tool" or (message["content"] and type(message["content"]) is str):
            message[MARK] = {"type": "ephemeral"}
        elif message["content"]:
            message["content"][-1][MARK] = {"type": "ephemeral"}


def _places(request: Json) -> Iterator[Json]:
    """List every part of a request that can carry a mark."""
    yield request
    yield from request.get("tools", [])
    for message in request.get("messages", []):
        yield message
        yield from message.get("tool_calls", [])
        if isinstance(message["content"], list):
            yield from message["content"]
