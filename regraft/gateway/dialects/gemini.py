"""Gemini's generateContent. Its model and its method are in the path, which the route reads."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from regraft.gateway.dialects.base import Dialect, other_than, parsed_arguments, tool_call
from regraft.gateway.replies import choices_of
from regraft.gateway.request import Refusal
from regraft.records import Json

FINISH_REASONS = {"length": "MAX_TOKENS", "content_filter": "SAFETY"}
CHOICES = {"AUTO": "auto", "VALIDATED": "auto", "ANY": "required", "NONE": "none"}
RENAMED = {
    "max_output_tokens": "max_tokens",
    "stop_sequences": "stop",
    "candidate_count": "n",
    "response_logprobs": "logprobs",
    "logprobs": "top_logprobs",
}
TRANSLATED = ("contents", "system_instruction", "generation_config", "tools", "tool_config")
OF_THE_FORM = ("response_mime_type", "response_schema", "response_json_schema", "thinking_config")


def fields_of(given: Json | None) -> Json:
    """The API takes each name in two spellings."""
    return {re.sub(r"[A-Z]", lambda m: f"_{m[0].lower()}", k): v for k, v in (given or {}).items()}


def to_chat(asked: Json) -> Json:
    asked = fields_of(asked)
    if asked.get("cached_content"):
        raise Refusal(
            "invalid_request", "cachedContent is not served. Send the whole conversation."
        )
    settings = fields_of(asked.get("generation_config"))
    request = other_than(asked, *TRANSLATED)
    request |= {RENAMED.get(k, k): v for k, v in other_than(settings, *OF_THE_FORM).items()}
    request["messages"] = list(_messages(asked["contents"]))
    if system := asked.get("system_instruction"):
        request["messages"].insert(0, {"role": "system", "content": text_in(system)})
    request["tools"] = [tool for group in asked.get("tools") or [] for tool in _tools(group)]
    calling = fields_of(fields_of(asked.get("tool_config")).get("function_calling_config"))
    if mode := calling.get("mode"):
        request["tool_choice"] = CHOICES[mode.upper()]
    if names := calling.get("allowed_function_names"):
        request["tools"] = [t for t in request["tools"] if t["function"]["name"] in names]
    return request | _form_of_the_reply(settings)


def to_embedding_request(asked: Json) -> Json:
    each = [fields_of(one) for one in asked.get("requests", [asked])]
    texts, size = [text_in(one["content"]) for one in each], each[0].get("output_dimensionality")
    return {"model": asked["model"], "input": texts} | ({"dimensions": size} if size else {})


def text_in(content: Json) -> str:
    return "\n".join(part["text"] for part in content["parts"])


def reply(completion: Json, asked: Json) -> Json:
    prompt, written = completion["prompt_tokens"], completion["reply_tokens"]
    choices = choices_of(completion)
    return {
        "responseId": completion["id"],
        "modelVersion": asked["model"],
        "candidates": [_candidate(choice) | {"index": n} for n, choice in enumerate(choices)],
        "usageMetadata": {
            "promptTokenCount": prompt,
            "cachedContentTokenCount": completion.get("cached_tokens", 0),
            "candidatesTokenCount": written,
            "totalTokenCount": prompt + written,
        },
    }


def _candidate(choice: Json) -> Json:
    message = choice["message"]
    parts: list[Json] = []
    if message["content"] or "tool_calls" not in message:
        parts.append({"text": message["content"] or message.get("refusal", "")})
    for call in message.get("tool_calls", []):
        name, arguments = call["function"]["name"], parsed_arguments(call["function"]["arguments"])
        parts.append({"functionCall": {"id": call["id"], "name": name, "args": arguments}})
    ending = FINISH_REASONS.get(choice["finish_reason"], "STOP")
    return {"content": {"role": "model", "parts": parts}, "finishReason": ending}


def _form_of_the_reply(settings: Json) -> Json:
    form: Json = {}
    kind, thinking = settings.get("response_mime_type"), fields_of(settings.get("thinking_config"))
    if kind not in (None, "text/plain", "application/json"):
        raise Refusal(
            "invalid_request", f"Replies of type {kind!r:.40} are not served. Ask for JSON."
        )
    if schema := settings.get("response_json_schema") or _json_schema(
        settings.get("response_schema")
    ):
        form["response_format"] = {"type": "json_schema", "json_schema": {"schema": schema}}
    elif kind == "application/json":
        form["response_format"] = {"type": "json_object"}
    if level := thinking.get("thinking_level"):
        form["reasoning_effort"] = level.lower()
    elif (budget := thinking.get("thinking_budget", -1)) >= 0:
        form["thinking"] = (
            {"type": "enabled", "budget_tokens": budget} if budget else {"type": "disabled"}
        )
    return form


def _messages(contents: list[Json]) -> Iterator[Json]:
    """A call's id is optional here, so a result goes with the oldest open call of its name."""
    open_calls: dict[str, deque[str]] = defaultdict(deque)
    for number, turn in enumerate(contents):
        calls, rest = [], []
        for place, part in enumerate(map(fields_of, turn["parts"])):
            if call := part.get("function_call"):
                open_calls[call["name"]].append(call.get("id") or f"call_{number}_{place}")
                arguments = json.dumps(call.get("args") or {})
                calls.append(tool_call(open_calls[call["name"]][-1], call["name"], arguments))
            elif result := part.get("function_response"):
                oldest = open_calls[result["name"]].popleft()
                answer = {"tool_call_id": result.get("id") or oldest, "name": result["name"]}
                yield {"role": "tool", **answer, "content": json.dumps(result["response"])}
            elif not part.get("thought"):
                rest.append(_part(part))
        if calls or rest:
            is_one_text = len(rest) == 1 and rest[0]["type"] == "text"
            role = "assistant" if turn.get("role") == "model" else "user"
            content = rest[0]["text"] if is_one_text else rest or None
            yield {"role": role, "content": content, "tool_calls": calls}


def _part(part: Json) -> Json:
    if "text" in part:
        return {"type": "text", "text": part["text"]}
    if not (inline := fields_of(part.get("inline_data"))):
        raise Refusal("invalid_request", "Only text, and inline images and PDFs, are served.")
    data = inline["data"].replace("-", "+").replace("_", "/")  # The SDK uses base64 for URLs.
    url = f"data:{inline['mime_type']};base64,{data}"
    if inline["mime_type"] == "application/pdf":
        return {"type": "file", "file": {"file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def _tools(group: Json) -> Iterator[Json]:
    for kind, declarations in fields_of(group).items():
        if kind != "function_declarations":
            yield {"type": kind}  # It is a hosted tool, which the allow-list refuses.
            continue
        for each in map(fields_of, declarations):
            parameters = each.get("parameters_json_schema") or _json_schema(each.get("parameters"))
            function = {"name": each["name"], "description": each.get("description")}
            parameters = parameters or {"type": "object", "properties": {}}
            yield {"type": "function", "function": function | {"parameters": parameters}}


def _json_schema(schema: Any) -> Any:
    """Gemini's own schemas have their types in capitals, and `nullable`."""
    if not isinstance(schema, dict):
        return schema
    spelt = {
        re.sub(r"_(\w)", lambda m: m[1].upper(), name): value for name, value in schema.items()
    }
    found = other_than(spelt, "nullable", "propertyOrdering")
    if kind := found.get("type"):
        found["type"] = [kind.lower(), "null"] if spelt.get("nullable") else kind.lower()
    if "properties" in found:
        found["properties"] = {k: _json_schema(v) for k, v in found["properties"].items()}
    if "items" in found:
        found["items"] = _json_schema(found["items"])
    if "anyOf" in found:
        found["anyOf"] = list(map(_json_schema, found["anyOf"]))
    return found


DIALECT = Dialect(to_chat, reply, lambda whole: [whole])
