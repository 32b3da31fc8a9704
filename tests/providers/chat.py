"""The Chat Completions format, which OpenAI, Azure and OpenRouter share."""

from tests.providers.base import Charge, Rejection, Reply, as_parts, new_id
from tests.providers.prompt import Prompt, lifetime
from tests.scripted import Json

IMAGE_TOKENS, PAGE_TOKENS = 765, 1100


def read_chat(prompt: Prompt, cache_control: bool = False) -> None:
    """Add the request's tools and messages to the prompt, and its Anthropic marks if asked."""
    messages = prompt.request["messages"]
    if not messages:
        raise Rejection("Invalid 'messages': empty array.", code="empty_array", param="messages")
    _check_tool_results(messages)
    for tool in prompt.request.get("tools") or []:
        prompt.add_tool(tool["function"]["name"], tool["function"])
        if cache_control:
            prompt.blocks[-1].mark = lifetime(tool.get("cache_control"))
    for number, message in enumerate(messages):
        role, calls = message["role"], message.get("tool_calls")
        if role not in ("system", "developer", "user", "assistant", "tool"):
            raise Rejection(f"Invalid value: '{role}'.", param=f"messages[{number}].role")
        if calls == []:
            raise Rejection(f"Invalid 'messages[{number}].tool_calls': empty array.")
        if message.get("content") is None and not calls and not message.get("refusal"):
            raise Rejection(
                "Invalid value for 'content': expected a string, got null.",
                param=f"messages.[{number}].content",
            )
        texts = []
        for part in as_parts(message.get("content")):
            texts += _read_part(prompt, role, part)
            if cache_control:
                prompt.blocks[-1].mark = lifetime(part.get("cache_control"))
        prompt.add_turn(role, texts)
        for call in calls or []:
            prompt.add_text(role, call["function"]["name"] + call["function"]["arguments"])


def _read_part(prompt: Prompt, role: str, part: Json) -> list[str]:
    kind, texts = part["type"], []
    if kind in ("text", "refusal"):
        prompt.add_text(role, part[kind])
        texts.append(part[kind])
    elif kind == "image_url" and role == "user":
        prompt.add_media(role, part["image_url"]["url"], IMAGE_TOKENS)
    elif kind == "file" and role == "user":
        prompt.add_media(role, part["file"]["file_data"], PAGE_TOKENS, pdf=True)
    else:
        raise Rejection(
            f"Invalid value: '{kind}' in a message with role '{role}'.", code="invalid_value"
        )
    if part.get("prompt_cache_breakpoint"):
        prompt.blocks[-1].mark = "short"
    return texts


def _check_tool_results(messages: list[Json]) -> None:
    waiting: list[str] = []
    for message in messages + [{"role": "user"}]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                raise Rejection(
                    "Invalid parameter: messages with role 'tool' must be a response to a "
                    "preceeding message with 'tool_calls'.",
                    param="messages",
                )
            waiting.remove(message["tool_call_id"])
        elif waiting:
            raise Rejection(
                "An assistant message with 'tool_calls' must be followed by tool messages "
                "responding to each 'tool_call_id'. The following tool_call_ids did not have "
                f"response messages: {', '.join(waiting)}",
                param="messages",
            )
        else:
            waiting = [call["id"] for call in message.get("tool_calls") or []]


def write_chat(prompt: Prompt, replies: list[Reply], charge: Charge) -> Json:
    """Return a completion with one choice for each reply."""
    details = {"cached_tokens": charge.cached_tokens}
    if prompt.model.price.write:
        details["cache_write_tokens"] = charge.written_tokens
    return {
        "id": new_id("chatcmpl-"),
        "object": "chat.completion",
        "created": 0,
        "model": prompt.name,
        "choices": [_choice(prompt, reply) | {"index": n} for n, reply in enumerate(replies)],
        "usage": {
            "prompt_tokens": charge.prompt_tokens,
            "completion_tokens": charge.reply_tokens,
            "total_tokens": charge.prompt_tokens + charge.reply_tokens,
            "prompt_tokens_details": details,
            "completion_tokens_details": {"reasoning_tokens": sum(r.thinking for r in replies)},
        },
    }


def _choice(prompt: Prompt, reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text, "refusal": None}
    if reply.refused:
        message |= {"content": None, "refusal": reply.text}
    if reply.calls:
        message["content"] = reply.text or None
        message["tool_calls"] = [
            {
                "id": new_id("call_"),
                "type": "function",
                "function": {"name": call.name, "arguments": call.text},
            }
            for call in reply.calls
        ]
    logprobs = None
    if prompt.request.get("logprobs"):
        pieces = [reply.text[start : start + 4] for start in range(0, len(reply.text), 4)]
        tokens = [{"token": p, "logprob": -0.1, "bytes": list(p.encode())} for p in pieces]
        top = prompt.request.get("top_logprobs")
        logprobs = {"content": [t | {"top_logprobs": [t] if top else []} for t in tokens]}
    finish = "tool_calls" if reply.calls else "stop"
    return {
        "message": message,
        "logprobs": logprobs,
        "finish_reason": reply.ending or ("length" if reply.cut else finish),
    }
