"""OpenAI's Chat Completions, the gateway's own form."""

from collections.abc import Iterator

from regraft.gateway.dialects.base import Dialect, Json


def reply(completion: Json, model: str) -> Json:
    usage = {
        "prompt_tokens": completion["prompt_tokens"],
        "completion_tokens": completion["reply_tokens"],
    }
    return {
        "id": "chatcmpl-0",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [
            {
                "index": 0,
                "message": completion["message"],
                "finish_reason": completion["finish_reason"],
            }
        ],
        "usage": usage | {"total_tokens": sum(usage.values())},
    }


def events(whole: Json) -> Iterator[Json | str]:
    choice, chunk = whole["choices"][0], whole | {"object": "chat.completion.chunk", "usage": None}
    delta = dict(choice["message"])
    if "tool_calls" in delta:
        delta["tool_calls"] = [call | {"index": n} for n, call in enumerate(delta["tool_calls"])]
    yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    last = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    yield chunk | {"choices": [last], "usage": whole["usage"]}
    yield "[DONE]"


DIALECT = Dialect(dict, reply, events)
