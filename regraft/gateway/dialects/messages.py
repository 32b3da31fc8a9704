"""Anthropic's Messages."""

import json
from collections.abc import Iterator
from typing import Any

from regraft.gateway.dialects.base import (
    Dialect,
    other_than,
    parsed_arguments,
    picked,
    tool_call,
)
from regraft.gateway.prompt_cache import MARK
from regraft.gateway.request import Refusal
from regraft.records import Json

STOP_REASONS = {"length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"}
CHOICES = {"auto": "auto", "any": "required", "none": "none"}
TRANSLATED = ("system", "stop_sequences", "tool_choice", "output_config", "output_format")


def to_chat(asked: Json) -> Json:
    request = other_than(asked, *TRANSLATED)
    turns = asked["messages"]
    if asked.get("system"):
        turns = [{"role": "system", "content": asked["system"]}, *turns]
    request["messages"] = [message for turn in turns for message in _messages(turn)]
    request["stop"] = asked.get("stop_sequences")
    request["tools"] = [_tool(tool) for tool in asked.get("tools") or []]
    if choice := asked.get("tool_choice"):
        request["tool_choice"] = CHOICES.get(choice["type"]) or {
            "type": "function",
            "function": {"name": choice["name"]},
        }
        if choice.get("disable_parallel_tool_use"):
            request["parallel_tool_calls"] = False
    output = dict(asked.get("output_config") or {})
    for turn in turns:  # A turn may change the effort for the rest of the conversation.
        output |= turn.get("output_config") or {}
    if shape := output.pop("format", None) or asked.get("output_format"):
        schema = {"schema": shape["schema"]}
        request["response_format"] = {"type": "json_schema", "json_schema": schema}
    if effort := output.pop("effort", None):
        request["output_config"] = {"effort": effort}
    edits = (asked.get("context_management") or {}).get("edits", [])
    if all(edit.get("keep") == "all" for edit in edits):  # Nothing is ever cleared anyway.
        request.pop("context_management", None)
    return request | {f"output_config.{name}": value for name, value in output.items()}


def reply(completion: Json, asked: Json) -> Json:
    message, cached = completion["message"], completion.get("cached_tokens", 0)
    blocks = list(message.get("thinking_blocks", []))
    if message["content"] or "tool_calls" not in message:
        blocks.append({"type": "text", "text": message["content"] or message.get("refusal", "")})
    for call in message.get("tool_calls", []):
        function = call["function"]
        blocks.append(
            {
                "type": "tool_use",
                "id": call["id"],
                "name": function["name"],
                "input": parsed_arguments(function["arguments"]),
            }
        )
    stop_reason = STOP_REASONS.get(completion["finish_reason"], "end_turn")
    return {
        "id": f"msg_{completion['id']}",  # Claude Code merges turns that share an id.
        "type": "message",
        "role": "assistant",
        "model": asked["model"],
        "content": blocks,
        "stop_reason": "refusal" if message.get("refusal") else stop_reason,
        "stop_sequence": None,
        "usage": {
            "input_tokens": completion["prompt_tokens"] - cached,
            "cache_read_input_tokens": cached,
            "output_tokens": completion["reply_tokens"],
        },
    }


def events(whole: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
    for index, block in enumerate(whole["content"]):
        start, deltas = _in_pieces(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
    yield {"type": "message_stop"}


def _in_pieces(block: Json) -> tuple[Json, list[Json]]:
    """Send a block as a stream has it: empty at its start, and then filled in."""
    if block["type"] == "text":
        return block | {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
    if block["type"] == "tool_use":
        arguments = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        return block | {"input": {}}, [arguments]
    if block["type"] == "thinking":
        return block | {"thinking": "", "signature": ""}, [
            {"type": "thinking_delta", "thinking": block.get("thinking", "")},
            {"type": "signature_delta", "signature": block.get("signature", "")},
        ]
    return block, []


def _tool(tool: Json) -> Json:
    if tool.get("type") not in (None, "custom"):
        return tool  # A hosted tool keeps its type, and the allow-list refuses it.
    function = picked(tool, "name", "description", "strict") | {"parameters": tool["input_schema"]}
    return {"type": "function", "function": function, **picked(tool, MARK)}


def _messages(turn: Json) -> Iterator[Json]:
    if isinstance(turn["content"], str):
        yield picked(turn, "role", "content")
        return
    calls, thinking, rest = [], [], []
    for block in turn["content"]:
        if block["type"] == "tool_result":
            result = {"role": "tool", "tool_call_id": block["tool_use_id"]}
            if block.get("is_error"):
                result["is_error"] = True
            yield result | _content(block.get("content") or "") | picked(block, MARK)
        elif block["type"] == "tool_use":
            call = tool_call(block["id"], block["name"], json.dumps(block["input"]))
            calls.append(call | picked(block, MARK))
        elif block["type"] in ("thinking", "redacted_thinking"):
            thinking.append(block)
        else:
            rest.append(block)
    if calls or thinking or rest:
        fields = {"role": turn["role"], "tool_calls": calls, "thinking_blocks": thinking}
        yield fields | (_content(rest) if rest else {})


def _content(blocks: Any) -> Json:
    """Return a message's content, and its cache mark if it is one text.

    Several blocks are never joined. Claude Code's first system block is a billing line, and
    Anthropic's API drops the whole block that begins with it.
    """
    if isinstance(blocks, str):
        return {"content": blocks}
    parts = [_part(block) | picked(block, MARK) for block in blocks]
    if len(parts) == 1 and parts[0]["type"] == "text":
        return {"content": parts[0]["text"] or None, **picked(parts[0], MARK)}
    return {"content": parts}


def _part(block: Json) -> Json:
    if block["type"] == "tool_reference":  # Every tool is sent in full, deferred or not.
        return {"type": "text", "text": f"The tool {block['tool_name']} is available."}
    if block["type"] not in ("image", "document"):
        return block
    if (block.get("citations") or {}).get("enabled"):
        raise Refusal("invalid_request", "citations is not served. Ask for quotes in the prompt.")
    source = block["source"]
    if source["type"] == "text":
        return {"type": "text", "text": source["data"]}
    url = f"data:{source['media_type']};base64,{source['data']}" if "data" in source else ""
    if block["type"] == "image":
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"file_data": url}}


DIALECT = Dialect(to_chat, reply, events)
