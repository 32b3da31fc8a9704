"""Anthropic's Messages."""

import json
from collections.abc import Iterator
from typing import Any

from regraft.gateway.dialects.base import Dialect, Json, picked, tool_call

STOP_REASONS = {"length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"}
CHOICES = {"auto": "auto", "any": "required", "none": "none"}


def to_chat(asked: Json) -> Json:
    request = picked(asked, "model", "max_tokens", "temperature", "top_p")
    system = (
        [{"role": "system", "content": _content(asked["system"])}] if asked.get("system") else []
    )
    request["messages"] = system + [m for turn in asked["messages"] for m in _messages(turn)]
    request["stop"] = asked.get("stop_sequences")
    request["tools"] = [_tool(tool) for tool in asked.get("tools") or []]
    if choice := asked.get("tool_choice"):
        request["tool_choice"] = CHOICES.get(choice["type"]) or {
            "type": "function",
            "function": {"name": choice["name"]},
        }
    if shape := (asked.get("output_config") or {}).get("format"):
        request["response_format"] = {
            "type": "json_schema",
            "json_schema": {"schema": shape["schema"]},
        }
    return request


def reply(completion: Json, model: str) -> Json:
    message = completion["message"]
    blocks = list(message.get("thinking_blocks", []))
    if message["content"] or "tool_calls" not in message:
        blocks.append({"type": "text", "text": message["content"] or ""})
    for call in message.get("tool_calls", []):
        function = call["function"]
        blocks.append(
            {
                "type": "tool_use",
                "id": call["id"],
                "name": function["name"],
                "input": _input(function["arguments"]),
            }
        )
    return {
        "id": "msg_0",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "stop_reason": STOP_REASONS.get(completion["finish_reason"], "end_turn"),
        "stop_sequence": None,
        "usage": {
            "input_tokens": completion["prompt_tokens"],
            "output_tokens": completion["reply_tokens"],
        },
    }


def events(whole: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
    for index, block in enumerate(whole["content"]):
        start, deltas = block, []
        if block["type"] == "text":
            start, deltas = block | {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
        elif block["type"] == "tool_use":
            start = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
    yield {"type": "message_stop"}


def _tool(tool: Json) -> Json:
    if tool.get("type") not in (None, "custom"):
        return tool  # A hosted tool keeps its type, and the allow-list refuses it.
    function = picked(tool, "name", "description") | {"parameters": tool["input_schema"]}
    return {"type": "function", "function": function}


def _messages(turn: Json) -> Iterator[Json]:
    if isinstance(turn["content"], str):
        yield picked(turn, "role", "content")
        return
    calls, thinking, rest = [], [], []
    for block in turn["content"]:
        if block["type"] == "tool_result":
            content = _content(block.get("content") or "")
            yield {"role": "tool", "tool_call_id": block["tool_use_id"], "content": content}
        elif block["type"] == "tool_use":
            calls.append(tool_call(block["id"], block["name"], json.dumps(block["input"])))
        elif block["type"] in ("thinking", "redacted_thinking"):
            thinking.append(block)
        else:
            rest.append(block)
    if calls or thinking or rest:
        yield {
            "role": turn["role"],
            "content": _content(rest) or None,
            "tool_calls": calls,
            "thinking_blocks": thinking,
        }


def _content(content: Any) -> Any:
    if isinstance(content, str):
        return content
    if all(block["type"] == "text" for block in content):
        return "\n".join(block["text"] for block in content)
    return [_image(block["source"]) if block["type"] == "image" else block for block in content]


def _image(source: Json) -> Json:
    url = source.get("url") or f"data:{source['media_type']};base64,{source['data']}"
    return {"type": "image_url", "image_url": {"url": url}}


def _input(arguments: str) -> Json:
    try:
        return dict(json.loads(arguments).items())
    except (ValueError, AttributeError, RecursionError):  # It was cut off.
        return {}


DIALECT = Dialect(to_chat, reply, events)
