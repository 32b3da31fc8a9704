"""Call a model: through the runner's gateway in a run, through litellm anywhere else."""

import json
import os
import re
from contextlib import closing
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

CLAUDE_MODEL = "anthropic/claude-sonnet-5-5"
OPENAI_MODEL = "openai/gpt-6.2-sol"

# The runner sets these for each step. It refuses any model but the step's own.
IN_SANDBOX = "REGRAFT_MODEL" in os.environ
DEFAULT_MODEL = os.environ.get("REGRAFT_MODEL", OPENAI_MODEL)
EMBEDDING_MODEL = os.environ.get("REGRAFT_EMBEDDING_MODEL", "openai/text-embedding-3-small")
CONTEXT_TOKENS = int(os.environ.get("REGRAFT_CONTEXT_TOKENS", "128000"))
SMALL_MODEL = CONTEXT_TOKENS <= 8192
MAX_TOOL_CALLS = int(os.environ.get("REGRAFT_MAX_TOOL_CALLS", "40"))

Message = dict[str, Any]


class LLMError(Exception):
    """The request was refused. `code` says why, such as "context_length_exceeded"."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


def get_response_from_llm(
    msg: str,
    model: str = DEFAULT_MODEL,
    temperature: float | None = None,
    max_tokens: int | None = None,
    msg_history: list[Message] | None = None,
) -> tuple[str, list[Message], dict[str, Any]]:
    """Ask one question. Returns the reply's text, the new history, and the token usage."""
    history = [*(msg_history or []), {"role": "user", "content": msg}]
    reply, info = complete(history, model, temperature=temperature, max_tokens=max_tokens)
    return reply.get("content") or "", [*history, reply], info


def complete(messages: list[Message], model: str, **options: Any) -> tuple[Message, dict[str, Any]]:
    """One chat completion. `options` are OpenAI's: tools, temperature, response_format, ..."""
    given = {name: value for name, value in options.items() if value is not None}
    request = {"model": model, "messages": messages, **given}
    response = post("chat/completions", request) if IN_SANDBOX else _call_litellm(request)
    choice = response["choices"][0]
    info = {"usage": response.get("usage"), "finish_reason": choice.get("finish_reason")}
    return choice["message"], info


def embed(texts: list[str], model: str = EMBEDDING_MODEL) -> list[list[float]]:
    """Return a vector for each text."""
    vectors = []
    for start in range(0, len(texts), 100):
        request = {"model": model, "input": texts[start : start + 100]}
        reply = post("embeddings", request) if IN_SANDBOX else _litellm().embedding(**request)
        vectors += [item["embedding"] for item in reply["data"]]
    return vectors


def post(route: str, body: dict[str, Any], key: str = "OPENAI_API_KEY") -> Any:
    """Call the gateway. It does the retrying, so an error from it is final."""
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    headers = {"Authorization": f"Bearer {os.environ[key]}", "Content-Type": "application/json"}
    with closing(HTTPConnection(url.netloc)) as gateway:
        gateway.request("POST", f"{url.path}/{route}", json.dumps(body), headers)
        reply = json.load(gateway.getresponse())
    if "error" in reply:
        raise LLMError(reply["error"]["message"], reply["error"]["code"])
    return reply


def _litellm() -> Any:
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # Do not load a stray .env file.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    import litellm

    return litellm


def _call_litellm(request: dict[str, Any]) -> Any:
    litellm = _litellm()
    try:
        response: Any = litellm.completion(**request, drop_params=True, timeout=600)
    except litellm.exceptions.ContextWindowExceededError as error:
        raise LLMError(str(error), "context_length_exceeded") from error
    reply = response.model_dump(exclude_none=True)
    _do_as_the_gateway_does(reply["choices"][0])
    return reply


def _do_as_the_gateway_does(choice: dict[str, Any]) -> None:
    """Take thinking out of the text, and drop a tool call that was cut off."""
    message = choice["message"]
    if text := message.get("content"):
        message["content"] = re.sub(r"(?s)\A(.*?</think>\s*|\s*<think>.*)", "", text)
    if choice.get("provider_specific_fields", {}).get("native_finish_reason") == "MAX_TOKENS":
        choice["finish_reason"] = "length"
    if choice["finish_reason"] == "length" and (whole := message.pop("tool_calls", [])[:-1]):
        message["tool_calls"] = whole
