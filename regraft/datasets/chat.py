"""Read a chat, in the form of OpenAI, ShareGPT, LangChain or OpenTelemetry."""

import json

from regraft.datasets.cells import as_text
from regraft.records import Json

KNOWN_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
ROLES = dict.fromkeys(("human", "customer"), "user")
ROLES |= dict.fromkeys(("gpt", "chatgpt", "ai", "bot", "model", "agent"), "assistant")
LANGCHAIN_TYPES = ("system", "human", "ai", "tool")
KEPT = ("name", "tool_calls", "tool_call_id")  # besides the role and the content
# A request with any other field has more in it than a chat, and is kept as it is.
REQUEST_FIELDS = {
    *("messages", "system", "model", "temperature", "top_p", "seed", "stream", "stop", "n"),
    *("max_tokens", "max_completion_tokens", "tools", "tool_choice", "response_format"),
}


def messages_in(value: object) -> list[Json]:
    """Return them in OpenAI's form, or none if the value is no chat."""
    if isinstance(value, dict) and "messages" in value and value.keys() <= REQUEST_FIELDS:
        messages, system = messages_in(value["messages"]), value.get("system")
        return [_message("system", {"content": system})] + messages if system else messages
    if not isinstance(value, list):
        return []
    if len(value) == 1 and isinstance(value[0], list):  # BFCL has a list for each turn.
        return messages_in(value[0])
    messages = []
    for turn in value:
        if not isinstance(turn, dict):
            return []
        role = turn.get("role") or turn.get("from")
        if not role and "content" in turn and turn.get("type") in LANGCHAIN_TYPES:
            role = turn["type"]
        if not isinstance(role, str):
            return []
        messages.append(_message(role.strip().lower(), turn))
    return messages


def reply_in(value: object) -> str | None:
    """Return the text of a value that is an assistant's message, or a response that holds one."""
    match value:
        case {"choices": [{"message": dict(message)}]}:
            return reply_in(message)
        case {"messages": [*_, dict(last)], **others} if not others:
            return reply_in(last)
        case [dict(message)] | dict(message) if message.keys() & {"content", "parts", "tool_calls"}:
            found = messages_in([message])
            return text_of(found[0]) if found and found[0]["role"] == "assistant" else None
    return None


def text_of(message: Json) -> str:
    parts = message["content"] if isinstance(message["content"], list) else [message["content"]]
    texts = [part.get("text") or part if isinstance(part, dict) else part for part in parts]
    if calls := message.get("tool_calls"):
        texts.append(json.dumps(calls, ensure_ascii=False, default=str))
    return "\n".join(filter(None, map(as_text, texts)))


def transcript(messages: list[Json]) -> str:
    if [message["role"] for message in messages] == ["user"]:
        return text_of(messages[0])
    return "\n\n".join(f"{message['role']}: {text_of(message)}" for message in messages)


def _message(role: str, turn: Json) -> Json:
    if "parts" in turn and not turn.get("content"):
        turn = turn | _from_parts(turn["parts"])
    content = turn.get("content", turn.get("value"))
    message = {
        "role": ROLES.get(role, role),
        "content": content if isinstance(content, list) else as_text(content),
    }
    return message | {name: turn[name] for name in KEPT if turn.get(name)}


def _from_parts(parts: object) -> Json:
    """A model's reasoning is no part of what it said. A part of an unknown kind stays as JSON."""
    texts, fields = [], {}
    calls: list[Json] = []
    for part in parts if isinstance(parts, list) else [parts]:
        match part:
            case {"type": "text", "content": text} | {"text": text}:
                texts.append(text)
            case {"type": "tool_call", "name": name, **call}:
                function = {"name": name, "arguments": as_text(call.get("arguments"))}
                calls.append({"id": call.get("id"), "type": "function", "function": function})
            case {"type": "tool_call_response", **response}:
                texts.append(response.get("response", response.get("result")))
                fields["tool_call_id"] = response.get("id")
            case {"type": "reasoning"}:
                pass
            case _:
                texts.append(part)
    return fields | {"content": "\n".join(filter(None, map(as_text, texts))), "tool_calls": calls}
