"""A finished reply, as the server-sent events in which its provider would stream it."""

import json
from collections.abc import Iterable, Iterator

from tests.scripted import Json, Raw

PIECE = 7  # characters in an event


def events_of(request: Json, body: Json) -> list[Json | str]:
    if "choices" in body:
        return list(_chat(body, request.get("stream_options", {}).get("include_usage", False)))
    if "candidates" in body:
        return list(_gemini(body))
    return list(_responses(body) if "output" in body else _messages(body))


def on_the_wire(events: Iterable[Json | str]) -> Raw:
    text = ": A comment keeps the connection open.\n\n"
    for event in events:
        if isinstance(event, dict):
            text += f"event: {event['type']}\n" if "type" in event else ""
            event = json.dumps(event, ensure_ascii=False)
        text += f"data: {event}\n\n"
    return Raw(200, text, {"Content-Type": "text/event-stream"})


def _pieces(text: str | None) -> list[str]:
    return [text[start : start + PIECE] for start in range(0, len(text), PIECE)] if text else []


def _messages(body: Json) -> Iterator[Json]:
    ending = {name: body[name] for name in ("stop_reason", "stop_sequence", "stop_details")}
    start = dict.fromkeys(ending) | {"content": [], "usage": body["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": body | start}
    yield {"type": "ping"}
    for index, block in enumerate(body["content"]):
        if block["type"] == "tool_use":
            empty: Json = {"input": {}}
            pieces = ["", *_pieces(json.dumps(block["input"]))]
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        else:
            empty = {name: "" for name in block if name != "type"}
            deltas = [{"type": f"{n}_delta", n: p} for n in empty for p in _pieces(block[n])]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    usage = {"output_tokens": body["usage"]["output_tokens"], "input_tokens": None}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def _chat(body: Json, with_usage: bool) -> Iterator[Json | str]:
    chunk = body | {"object": "chat.completion.chunk", "usage": None}
    for choice in body["choices"]:
        message = dict(choice["message"])
        calls, text = message.pop("tool_calls", []), message.pop("content")
        deltas = [message | {"content": text and ""}, *({"content": p} for p in _pieces(text))]
        for index, call in enumerate(calls):
            parts = [call | {"function": call["function"] | {"arguments": ""}}]
            parts += [
                {"function": {"arguments": p}} for p in _pieces(call["function"]["arguments"])
            ]
            deltas += [{"tool_calls": [part | {"index": index}]} for part in parts]
        for delta in deltas:
            part = {"index": choice["index"], "delta": delta, "finish_reason": None}
            yield chunk | {"choices": [part]}
        rest = {name: value for name, value in choice.items() if name != "message"}
        yield chunk | {"choices": [rest | {"delta": {}}]}
    if with_usage:
        yield chunk | {"choices": [], "usage": body["usage"]}
    yield "[DONE]"


def _responses(body: Json) -> Iterator[Json]:
    begun = body | {"status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": begun}
    for index, item in enumerate(body["output"]):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{body['status']}", "response": body}


def _gemini(body: Json) -> Iterator[Json]:
    so_far = {"usageMetadata": {"promptTokenCount": body["usageMetadata"]["promptTokenCount"]}}
    for candidate in body["candidates"]:
        for part in candidate.get("content", {}).get("parts", []):
            texts = [{"text": piece} for piece in _pieces(part.get("text"))]
            for piece in [*texts[:-1], part | texts[-1]] if texts else [part]:
                content = {"role": "model", "parts": [piece]}
                yield so_far | {"candidates": [{"index": candidate["index"], "content": content}]}
        yield body | {"candidates": [candidate | {"content": {"role": "model"}}]}
