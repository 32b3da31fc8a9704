"""OpenAI's Responses, without the state that OpenAI would keep between calls."""

from collections.abc import Iterator
from typing import Any

from regraft.gateway.dialects.base import Dialect, Json, picked, tool_call
from regraft.gateway.request import Refusal


def to_chat(asked: Json) -> Json:
    if stateful := picked(asked, "previous_response_id", "conversation", "prompt"):
        raise Refusal(
            "invalid_request",
            f"{min(stateful)} is not served. Send the whole conversation as input.",
        )
    request = picked(asked, "model", "temperature", "top_p", "parallel_tool_calls")
    request["max_tokens"] = asked.get("max_output_tokens")
    messages = (
        [{"role": "system", "content": asked["instructions"]}] if asked.get("instructions") else []
    )
    items = asked["input"]
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        _add(messages, item)
    request["messages"] = messages
    request["tools"] = [_nested(tool) for tool in asked.get("tools") or []]
    request["tool_choice"] = _nested(asked.get("tool_choice"))
    if shape := (asked.get("text") or {}).get("format"):
        request["response_format"] = {
            "type": shape["type"],
            "json_schema": shape if "schema" in shape else None,
        }
    return request


def reply(completion: Json, model: str) -> Json:
    message, output = completion["message"], []
    if message["content"]:
        text = {"type": "output_text", "text": message["content"], "annotations": []}
        output.append(
            {
                "type": "message",
                "id": "msg_0",
                "role": "assistant",
                "status": "completed",
                "content": [text],
            }
        )
    for number, call in enumerate(message.get("tool_calls", [])):
        output.append(
            {
                "type": "function_call",
                "id": f"fc_{number}",
                "call_id": call["id"],
                "status": "completed",
                **call["function"],
            }
        )
    cut = completion["finish_reason"] == "length"
    usage = {
        "input_tokens": completion["prompt_tokens"],
        "output_tokens": completion["reply_tokens"],
    }
    details = {
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return {
        "id": "resp_0",
        "object": "response",
        "created_at": 0,
        "model": model,
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "output": output,
        "usage": {**usage, **details, "total_tokens": sum(usage.values())},
    }


def events(whole: Json) -> Iterator[Json]:
    for number, (kind, fields) in enumerate(_happenings(whole)):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _happenings(whole: Json) -> Iterator[tuple[str, Json]]:
    yield "created", {"response": whole | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            part, place = item["content"][0], place | {"content_index": 0}
            yield "output_item.added", {"output_index": index, "item": item | {"content": []}}
            yield "content_part.added", place | {"part": part | {"text": ""}}
            yield "output_text.delta", place | {"delta": part["text"], "logprobs": []}
            yield "output_text.done", place | {"text": part["text"], "logprobs": []}
            yield "content_part.done", place | {"part": part}
        else:
            yield "output_item.added", {"output_index": index, "item": item | {"arguments": ""}}
            yield "function_call_arguments.delta", place | {"delta": item["arguments"]}
            yield "function_call_arguments.done", place | picked(item, "name", "arguments")
        yield "output_item.done", {"output_index": index, "item": item}
    yield whole["status"], {"response": whole}


def _add(messages: list[Json], item: Json) -> None:
    kind = item.get("type", "message")
    if kind == "message":
        messages.append({"role": item["role"], "content": _content(item["content"])})
    elif kind == "function_call":
        if not messages or messages[-1]["role"] != "assistant":
            messages.append({"role": "assistant"})
        call = tool_call(item["call_id"], item["name"], item["arguments"])
        messages[-1].setdefault("tool_calls", []).append(call)
    elif kind == "function_call_output":
        messages.append(
            {"role": "tool", "tool_call_id": item["call_id"], "content": _content(item["output"])}
        )
    elif kind != "reasoning":
        raise Refusal("invalid_request", f"Input of the type {str(kind)[:40]} is not served.")


def _content(content: Any) -> Any:
    if isinstance(content, str):
        return content
    if all("text" in part for part in content):
        return "\n".join(part["text"] for part in content)
    return [
        {"type": "text", "text": part["text"]}
        if "text" in part
        else {"type": "image_url", "image_url": {"url": part["image_url"]}}
        for part in content
    ]


def _nested(tool: Any) -> Any:
    """Chat Completions has a function's fields one level down."""
    return {"type": tool["type"], "function": tool} if isinstance(tool, dict) else tool


DIALECT = Dialect(to_chat, reply, events)
