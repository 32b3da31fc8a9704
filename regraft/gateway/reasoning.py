"""A model's reasoning: kept out of its answer, and given back to it on its next turn."""

import re

from regraft.records import Json

# Where providers keep what they need back, in a message and in each of its tool calls.
CARRIED = (
    "thinking_blocks",  # Anthropic
    "reasoning_items",  # OpenAI's Responses
    "reasoning_details",  # OpenRouter
    "reasoning_content",  # DeepSeek and others
    "provider_specific_fields",  # Gemini's signatures, and OpenAI's phase
)
CARRIED_IN_CALLS = ("provider_specific_fields", "extra_content")
SIGNED = CARRIED[:3]

OPENED = re.compile(r"\s*<(think|thinking|thought)>(.*?)(?:</\1>\s*|\Z)", re.S | re.I)
# Some chat templates put the opening tag in the prompt, so that the reply has only the closing
# one. A tag in quotes is one that the model is writing about.
ONLY_CLOSED = re.compile(r"(?<![\"'`])</think>\s*|</think>(?![\"'`])\s*", re.I)


def asks_to_think(request: Json) -> bool:
    effort: str = request.get("reasoning_effort", "none")
    thinking: str = request.get("thinking", {}).get("type", "disabled")
    return effort != "none" or thinking != "disabled"


class ThinkingSeparator:
    """Moves the thinking that one model writes into its text to `reasoning_content`."""

    def __init__(self) -> None:
        self._begins_by_thinking = False  # known once a reply has had only the closing tag

    def separate(self, message: Json, *, cut: bool) -> Json:
        if not isinstance(text := message.get("content"), str):
            return message
        thoughts = []
        while found := OPENED.match(text):
            thoughts.append(found[2])
            text = text[found.end() :]
        if not thoughts and not any(message.get(name) for name in CARRIED[:4]):
            if found := _lone_closing_tag(text):
                self._begins_by_thinking = True
                thoughts, text = [text[: found.start()]], text[found.end() :]
            elif cut and self._begins_by_thinking:
                thoughts, text = [text], ""
        if not thoughts:
            return message
        reasoning = "\n".join([message.get("reasoning_content", ""), *thoughts]).strip()
        return message | {"content": text, "reasoning_content": reasoning}


def _lone_closing_tag(text: str) -> re.Match[str] | None:
    is_json = text.lstrip().startswith(("{", "[")) and text.rstrip().endswith(("}", "]"))
    found = None if is_json else ONLY_CLOSED.search(text)
    return found if found and "<think>" not in text[: found.start()].lower() else None


class ReasoningMemory:
    """The reasoning behind one step's tool calls.

    Providers need it back with the calls' results. Many clients drop fields that they do not
    know, and one provider's API has no place for another's, so the gateway puts it back.
    """

    def __init__(self) -> None:
        self._replies: dict[str, Json | None] = {}  # by tool-call id. None if it is ambiguous.

    def remember(self, reply: Json) -> None:
        for call in reply.get("tool_calls", []):
            self._replies[call["id"]] = None if call["id"] in self._replies else reply

    def restore(self, request: Json) -> Json:
        if not self._replies:
            return request
        return request | {"messages": [self._restored(m) for m in request["messages"]]}

    def _restored(self, message: Json) -> Json:
        calls = message.get("tool_calls")
        if not calls or not (reply := self._replies.get(calls[0]["id"])):
            return message
        made = {call["id"]: call for call in reply["tool_calls"]}
        calls = [call | _picked(made.get(call["id"], {}), CARRIED_IN_CALLS) for call in calls]
        return message | _picked(reply, CARRIED) | {"tool_calls": calls}


def _picked(source: Json, names: tuple[str, ...]) -> Json:
    return {name: source[name] for name in names if name in source}
