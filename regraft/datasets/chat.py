"""Read a chat, in OpenAI's form or in ShareGPT's."""

import json

from regraft.datasets.cells import as_text
from regraft.records import Json

KNOWN_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
ROLES = dict.fromkeys(("human", "customer"), "user")
ROLES |= dict.fromkeys(("gpt", "chatgpt", "ai", "bot", "model", "agent"), "assistant")
KEPT = ("name", "tool_calls", "tool_call_id")  # besides the role and the content


def messages_in(value: object) -> list[Json]:
    """Return them in OpenAI's form, or none if the value is no chat."""
    if not isinstance(value, list):
        return []
    messages = []
    for turn in value:
        role = turn.get("role") or turn.get("from") if isinstance(turn, dict) else None
        if not isinstance(role, str):
            return []
        role, content = role.strip().lower(), turn.get("content", turn.get("value"))
        message = {
            "role": ROLES.get(role, role),
            "content": content if isinstance(content, list) else as_text(content),
        }
        messages.append(message | {name: turn[name] for name in KEPT if turn.get(name)})
    return messages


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
