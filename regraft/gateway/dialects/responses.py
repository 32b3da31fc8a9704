"""OpenAI's Responses, without the state that OpenAI would keep between calls."""

from collections.abc import Iterator
from typing import Any

from regraft.gateway.dialects import responses_tools as tools
from regraft.gateway.dialects.base import Dialect, other_than, picked, reasoning_fields
from regraft.gateway.request import Refusal
from regraft.records import Json

TRANSLATED = ("input", "instructions", "max_output_tokens", "text", "reasoning")
INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


def to_chat(asked: Json) -> Json:
    request = other_than(asked, *TRANSLATED) | reasoning_fields(asked.get("reasoning"))
    request["max_tokens"] = asked.get("max_output_tokens")
    messages = (
        [{"role": "system", "content": asked["instructions"]}] if asked.get("instructions") else []
    )
    items = asked["input"]
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    for item in items:
        _add(messages, item)
    request["messages"] = [message for message in messages if not _is_only_reasoning(message)]
    request["tools"] = list(map(tools.as_function, tools.offered_tools(asked).values()))
    if isinstance(choice := asked.get("tool_choice"), dict):
        request["tool_choice"] = {"type": "function", "function": {"name": choice["name"]}}
    text = asked.get("text") or {}
    if shape := text.get("format"):
        request["response_format"] = {
            "type": shape["type"],
            "json_schema": shape if "schema" in shape else None,
        }
    if asked.get("top_logprobs") or "message.output_text.logprobs" in (asked.get("include") or []):
        request["logprobs"] = True
    return request | picked(text, "verbosity")


def reply(completion: Json, asked: Json) -> Json:
    message, number = completion["message"], completion["id"]
    output = [{"summary": [], **item} for item in message.get("reasoning_items", [])]
    if content := _output_content(completion):
        phase = picked(message.get("provider_specific_fields", {}), "phase")
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", **phase}
        output.append(item | {"status": "completed", "content": content})
    offered = tools.offered_tools(asked)
    for index, call in enumerate(message.get("tool_calls", [])):
        output.append({"id": f"fc_{number}_{index}", **tools.as_output_item(call, offered)})
    unfinished = INCOMPLETE.get(completion["finish_reason"])
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 0,
        "model": asked["model"],
        "status": "incomplete" if unfinished else "completed",
        "incomplete_details": {"reason": unfinished} if unfinished else None,
        "output": output,
        "usage": {
            "input_tokens": completion["prompt_tokens"],
            "output_tokens": completion["reply_tokens"],
            "total_tokens": completion["prompt_tokens"] + completion["reply_tokens"],
            "input_tokens_details": {"cached_tokens": completion.get("cached_tokens", 0)},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def events(whole: Json) -> Iterator[Json]:
    for number, (kind, fields) in enumerate(_happenings(whole)):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _output_content(completion: Json) -> list[Json]:
    message = completion["message"]
    if message["content"]:
        logprobs = completion.get("logprobs", {}).get("content", [])
        text = {"type": "output_text", "text": message["content"]}
        return [text | {"annotations": [], "logprobs": logprobs}]
    return [{"type": "refusal", "refusal": message["refusal"]}] if message.get("refusal") else []


def _happenings(whole: Json) -> Iterator[tuple[str, Json]]:
    yield "created", {"response": whole | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item.get("id")}
        if item["type"] == "message":
            yield "output_item.added", {"output_index": index, "item": item | {"content": []}}
            yield from _writing(item["content"][0], place | {"content_index": 0})
        elif item["type"] == "function_call":
            yield "output_item.added", {"output_index": index, "item": item | {"arguments": ""}}
            yield "function_call_arguments.delta", place | {"delta": item["arguments"]}
            yield "function_call_arguments.done", place | picked(item, "name", "arguments")
        else:
            yield "output_item.added", {"output_index": index, "item": item}
        yield "output_item.done", {"output_index": index, "item": item}
    yield whole["status"], {"response": whole}


def _writing(part: Json, place: Json) -> Iterator[tuple[str, Json]]:
    field = "refusal" if part["type"] == "refusal" else "text"
    yield "content_part.added", place | {"part": part | {field: ""}}
    yield f"{part['type']}.delta", place | {"delta": part[field], **picked(part, "logprobs")}
    yield f"{part['type']}.done", place | picked(part, field, "logprobs")
    yield "content_part.done", place | {"part": part}


def _add(messages: list[Json], item: Json) -> None:
    """A turn of the model's is several items here, and one message in a chat."""
    kind = item.get("type", "message")
    if kind == "message":
        message = {"role": item["role"], "content": _content(item["content"])}
        if item.get("phase"):
            message["provider_specific_fields"] = picked(item, "phase")
        if item["role"] == "assistant" and messages and _is_only_reasoning(messages[-1]):
            message |= messages.pop()
        messages.append(message)
    elif kind == "reasoning":
        _open_turn(messages).setdefault("reasoning_items", []).append(item)
    elif kind in tools.CALLS:
        _open_turn(messages).setdefault("tool_calls", []).append(tools.as_chat_call(item))
    elif kind in tools.RESULTS:
        if "tools" in item:
            found = tools.offered_tools({"input": [item]})
            content = f"These tools are now available: {', '.join(found) or 'none'}."
        else:
            content = _content(item["output"])
        messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": content})
    elif kind != "additional_tools":
        raise Refusal("invalid_request", f"Input of the type {str(kind)[:40]} is not served.")


def _open_turn(messages: list[Json]) -> Json:
    if not messages or messages[-1]["role"] != "assistant":
        messages.append({"role": "assistant"})
    return messages[-1]


def _is_only_reasoning(message: Json) -> bool:
    return message.keys() == {"role", "reasoning_items"}


def _content(content: Any) -> Any:
    if isinstance(content, str):
        return content
    parts = list(map(_part, content))
    if all(part["type"] == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return parts


def _part(part: Json) -> Json:
    if "text" in part or "refusal" in part:
        return {"type": "text", "text": part.get("text", part.get("refusal"))}
    if part["type"] == "input_file":
        return {"type": "file", "file": picked(part, "file_data", "filename")}
    if part["type"] == "input_image":
        image = {"url": part.get("image_url"), **picked(part, "detail")}
        return {"type": "image_url", "image_url": image}
    return part


DIALECT = Dialect(to_chat, reply, events)
