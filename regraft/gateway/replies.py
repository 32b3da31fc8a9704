"""Read what a provider answered: its choices, whether they were cut, and what they cost."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from regraft.gateway import constrained
from regraft.gateway.endings import finish_reason
from regraft.gateway.prices import Tokens
from regraft.gateway.reasoning import ThinkingSeparator
from regraft.gateway.request import allowed_reply
from regraft.gateway.transcript import text_of
from regraft.records import Json


class Answer(NamedTuple):
    """A provider's reply to one call, with `body` as the record keeps it."""

    body: Json
    tokens: Tokens
    cost: float | None


def choices_of(completion: Json) -> list[Json]:
    """A recorded completion has its first choice at the top, and any others in a list."""
    return [completion, *completion.get("other_choices", [])]


def was_cut(completion: Json) -> bool:
    return any(choice.get("finish_reason") == "length" for choice in choices_of(completion))


def is_only_thinking(completion: Json) -> bool:
    message = completion["message"]
    said = text_of(message).strip() or message.get("tool_calls")
    return bool(message.get("reasoning_content")) and not said


def completion_body(choices: list[Json], tokens: Tokens) -> Json:
    body = choices[0] | {"prompt_tokens": tokens.prompt, "reply_tokens": tokens.reply}
    more = {"cached_tokens": tokens.cached, "other_choices": choices[1:]}
    return body | {name: value for name, value in more.items() if value}


def read_choice(
    choice: Any,
    received: Json,
    secrets: Sequence[str],
    thinking: ThinkingSeparator,
    constrained_by: Json | None,
) -> Json:
    """Read one of litellm's choices, which it made of the body `received`. Raises Aborted.

    `constrained_by` is the request, if its tools went as a schema.
    """
    text = json.dumps(choice.model_dump(exclude_none=True, warnings=False), ensure_ascii=False)
    for secret in secrets:
        text = text.replace(secret, "[redacted]")
    fields = json.loads(text.encode(errors="replace"))
    message = fields["message"]
    for name in ("reasoning_details", "refusal"):  # Providers want these back at the top.
        if value := message.get("provider_specific_fields", {}).get(name):
            message[name] = value
    reason = finish_reason(fields, received)
    message = thinking.separate(allowed_reply(message), cut=reason == "length")
    if constrained_by:
        message = constrained.as_tool_call(constrained_by, message)
    if reason in ("length", "content_filter"):
        message = _without_the_cut_call(message)
    elif reason == "stop" and "tool_calls" in message:
        reason = "tool_calls"
    read = {"message": message, "finish_reason": reason}
    return read | {"logprobs": fields["logprobs"]} if fields.get("logprobs") else read


def reported_tokens(reply: Json) -> Tokens | None:
    """Return a reply's usage, as OpenAI's two APIs, Anthropic, Gemini or Ollama give it."""
    usage = reply.get("usage") or reply.get("usageMetadata") or reply

    def count(*names: str, within: object = usage) -> int:
        values = [within.get(name) for name in names] if isinstance(within, dict) else []
        return sum(int(v) for v in values if isinstance(v, int | float) and 0 < v < 2**40)

    if not isinstance(usage, dict):
        return None
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    read, wrote = count("cache_read_input_tokens"), count("cache_creation_input_tokens")
    prompt = count("prompt_tokens", "promptTokenCount", "prompt_eval_count")
    prompt = prompt or count("input_tokens") + read + wrote
    said = count("completion_tokens") or count(
        "output_tokens", "candidatesTokenCount", "thoughtsTokenCount", "eval_count"
    )
    said = max(said, count("total_tokens") - prompt)  # Some count thinking in the total alone.
    if not prompt + said:
        return None
    cached = read or count("cachedContentTokenCount") or count("cached_tokens", within=details)
    return Tokens(prompt, said, cached, wrote or count("cache_write_tokens", within=details))


def refusal_in(reply: Json) -> str:
    """Return the refusal in a reply of OpenAI's Responses, which litellm leaves out."""
    items = reply.get("output")
    parts = [
        part
        for item in (items if isinstance(items, list) else [])
        if item.get("type") == "message"
        for part in item["content"]
    ]
    return "".join(part.get("refusal") or "" for part in parts)


def _without_the_cut_call(message: Json) -> Json:
    """The last tool call may lack an argument and still be valid JSON, so no agent gets it."""
    if whole := message.get("tool_calls", [])[:-1]:
        return message | {"tool_calls": whole}
    rest = {name: value for name, value in message.items() if name != "tool_calls"}
    return rest | {"content": message["content"] or ""}
