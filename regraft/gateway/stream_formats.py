"""Join a provider's stream of events into the body that it would have sent unstreamed.

A stream that lacks its end raises ValueError, so half a reply never passes for a whole one.
"""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from regraft.records import Json

UNFINISHED = "it ended before the reply did."
OPENING_EVENTS = ("message_start", "response.created", "response.queued", "response.in_progress")
# A stream has begun with status 200 by the time that it reports one of these errors.
STATUSES = {
    "overloaded_error": 529,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "insufficient_quota": 429,
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
}
# A chat stream may repeat these in every part, where any other text goes on from the last part.
REPEATED = ("role", "id", "type", "name", "format", "finish_reason", "native_finish_reason")


class StreamFormat(NamedTuple):
    route: str  # the end of the path
    join: Callable[[list[Json]], Json]
    fields: Json  # These ask for a stream.
    streamed_route: str = ""  # Gemini is asked by another path instead.


def events_in(stream: bytes) -> list[Json]:
    """Read server-sent events. Comments, pings and the closing `[DONE]` say nothing."""
    events = []
    for block in re.split(rb"\r?\n\r?\n", stream):
        lines = [line[5:] for line in block.splitlines() if line.startswith(b"data:")]
        if (data := b"\n".join(lines).strip()) not in (b"", b"[DONE]"):
            events.append(json.loads(data))
    return [event for event in events if event.get("type") != "ping"]


def refusal_in(events: list[Json]) -> tuple[int, Json] | None:
    """Return the status and body of an error that came before any of the reply.

    One that came later raises ValueError, since the part before it may be billed.
    """
    for number, event in enumerate(events):
        error = event.get("error") or (event.get("response") or {}).get("error")
        if not (error := error or (event.get("type") == "error" and event)):
            continue
        error = error if isinstance(error, dict) else {"message": str(error)}
        if any(earlier.get("type") not in OPENING_EVENTS for earlier in events[:number]):
            raise ValueError(error.get("message"))
        code = error.get("code")
        named = STATUSES.get(str(code)) or STATUSES.get(str(error.get("type")), 500)
        status = code if isinstance(code, int) and 400 <= code < 600 else named
        return status, {"type": "error", "error": error}
    return None


def _join_messages(events: list[Json]) -> Json:
    message: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        if event["type"] == "message_start":
            message = event["message"]
        elif event["type"] == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif event["type"] == "content_block_delta":
            _extend(blocks[event["index"]], event["delta"] | {"type": None})
        elif event["type"] == "message_delta":
            usage = message.get("usage", {}) | _stated(event.get("usage") or {})
            message |= event["delta"] | {"usage": usage}
    if not message.get("stop_reason"):
        raise ValueError(UNFINISHED)
    for block in blocks.values():
        try:
            block |= {"input": json.loads(text)} if (text := block.pop("partial_json", "")) else {}
        except ValueError:
            # Any other stop reason tells that the call is not whole, and it is withheld.
            if message["stop_reason"] == "tool_use":
                raise
    return message | {"content": list(blocks.values())}


def _join_responses(events: list[Json]) -> Json:
    ends = ("response.completed", "response.incomplete", "response.failed")
    if not (last := next((event for event in events if event.get("type") in ends), None)):
        raise ValueError(UNFINISHED)
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    response: Json = last["response"]
    return response | {"output": response.get("output") or items}


def _join_chat(events: list[Json]) -> Json:
    whole: Json = {}
    choices: dict[int, Json] = {}
    for event in events:
        whole |= _stated(event)
        for part in event.get("choices") or []:
            choice = choices.setdefault(part.get("index", 0), {"message": {"role": "assistant"}})
            _extend(choice["message"], part.pop("delta", None) or {})
            _extend(choice, part)
    if not choices or not all(choice.get("finish_reason") for choice in choices.values()):
        raise ValueError(UNFINISHED)
    return whole | {"object": "chat.completion", "choices": [choices[n] for n in sorted(choices)]}


def _join_gemini(events: list[Json]) -> Json:
    whole: Json = {}
    candidates: dict[int, Json] = {}
    for event in events:
        for part in event.pop("candidates", []):
            candidate = candidates.setdefault(part.get("index", 0), {})
            _extend(candidate, {"content": part.pop("content", None)})
            candidate |= part
        whole |= event
    if whole.get("promptFeedback", {}).get("blockReason"):
        return whole
    if not candidates or not all(each.get("finishReason") for each in candidates.values()):
        raise ValueError(UNFINISHED)
    return whole | {"candidates": [candidates[n] for n in sorted(candidates)]}


def _extend(whole: Json, part: Json) -> None:
    for name, value in _stated(part).items():
        before = whole.get(name)
        if isinstance(value, list):
            whole[name] = items = before or []
            for item in value:
                if begun := next((each for each in items[::-1] if _goes_on(each, item)), None):
                    _extend(begun, item)
                else:
                    items.append(item)
        elif isinstance(value, dict) and isinstance(before, dict):
            _extend(before, value)
        elif isinstance(value, str) and before:
            whole[name] = (value or before) if name in REPEATED else before + value
        else:
            whole[name] = value


def _goes_on(begun: Any, item: Any) -> bool:
    """Say whether an item of a list is more of an earlier one, such as a tool call's arguments."""
    if not isinstance(item, dict) or "index" not in item or begun.get("index") != item["index"]:
        return False
    return all(
        begun[key] == item[key] for key in ("id", "type") if begun.get(key) and item.get(key)
    )


def _stated(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


STREAM = {"stream": True}
FORMATS = (
    StreamFormat("/messages", _join_messages, STREAM),
    StreamFormat("/responses", _join_responses, STREAM),
    StreamFormat(
        "/chat/completions", _join_chat, STREAM | {"stream_options": {"include_usage": True}}
    ),
    StreamFormat(":generateContent", _join_gemini, {}, ":streamGenerateContent"),
)
