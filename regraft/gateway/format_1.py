"""The rules for requests in a run that began in format 1.

That gateway kept less of a request. Such a run goes on under the same rules, so that its recorded
calls are found again, and so that its later generations meet the conditions that its first did.
"""

from regraft.records import Json

KEPT = (
    *("model", "messages", "tools", "tool_choice", "parallel_tool_calls", "response_format"),
    *("temperature", "top_p", "frequency_penalty", "presence_penalty", "seed", "stop"),
    *("max_tokens", "max_completion_tokens"),
)


def as_in_format_1(request: Json, route: str) -> Json:
    """`request` is in the form of a chat completion, and came by `route`."""
    kept = {name: value for name, value in request.items() if name in KEPT}
    if route == "/v1/chat/completions":
        return kept
    for message in kept["messages"]:
        message.pop("is_error", None)
        parts = message["content"] if isinstance(message.get("content"), list) else []
        if parts and all(part["type"] == "text" for part in parts):
            message["content"] = "\n".join(part["text"] for part in parts)
        for part in parts:
            part.get("image_url", {}).pop("detail", None)
    if route == "/v1/messages":
        kept.pop("parallel_tool_calls", None)
        for tool in kept["tools"]:
            tool.get("function", {}).pop("strict", None)
    return kept
