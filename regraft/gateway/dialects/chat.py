"""OpenAI's Chat Completions, the gateway's own form."""

from collections.abc import Iterator

from regraft.gateway.dialects.base import Dialect, other_than, picked, reasoning_fields
from regraft.gateway.replies import choices_of
from regraft.records import Json


def to_chat(asked: Json) -> Json:
    return other_than(asked, "reasoning") | reasoning_fields(asked.get("reasoning"))


def reply(completion: Json, asked: Json) -> Json:
    prompt_tokens, reply_tokens = completion["prompt_tokens"], completion["reply_tokens"]
    return {
        "id": f"chatcmpl-{completion['id']}",
        "object": "chat.completion",
        "created": 0,
        "model": asked["model"],
        "choices": [
            {"index": index, **picked(choice, "message", "finish_reason", "logprobs")}
            for index, choice in enumerate(choices_of(completion))
        ],
        "usage": {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": reply_tokens,
            "total_tokens": prompt_tokens + reply_tokens,
            "prompt_tokens_details": {"cached_tokens": completion.get("cached_tokens", 0)},
        },
    }


def events(whole: Json) -> Iterator[Json | str]:
    chunk = whole | {"object": "chat.completion.chunk", "usage": None}
    for choice in whole["choices"]:
        delta = dict(choice["message"])
        if "tool_calls" in delta:
            delta["tool_calls"] = [c | {"index": n} for n, c in enumerate(delta["tool_calls"])]
        start = picked(choice, "index", "logprobs") | {"delta": delta, "finish_reason": None}
        yield chunk | {"choices": [start]}
        end = {"index": choice["index"], "delta": {}, "finish_reason": choice["finish_reason"]}
        is_last = choice is whole["choices"][-1]
        yield chunk | {"choices": [end], "usage": whole["usage"] if is_last else None}
    yield "[DONE]"


DIALECT = Dialect(to_chat, reply, events)
