"""Build a provider request from the parts of an agent's request that are allowed.

Nothing is passed through. A field such as `api_base`, a hosted tool or an image's URL would
let an agent send the key, or its data, somewhere else.
"""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError


def json_response(value: object, status: int = 200) -> tuple[int, str, bytes]:
    return status, "application/json", json.dumps(value).encode()


class Refusal(Exception):
    """An error that the agent's own request caused, and that the agent gets to see."""

    def __init__(self, code: str, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.code, self.status = code, status

    def body(self) -> dict[str, Any]:
        return {"error": {"message": str(self), "type": "invalid_request_error", "code": self.code}}

    def response(self) -> tuple[int, str, bytes]:
        return json_response(self.body(), self.status)


class _Allowed(BaseModel):
    model_config = ConfigDict(extra="ignore", allow_inf_nan=False, serialize_by_alias=True)


class _Text(_Allowed):
    type: Literal["text"]
    text: str


class _InlineImage(_Allowed):
    url: str = Field(pattern=r"^data:image/[\w.+-]+;base64,[A-Za-z0-9+/=\s]*$")
    detail: Literal["auto", "low", "high"] | None = None


class _Image(_Allowed):
    type: Literal["image_url"]
    image_url: _InlineImage


class _Signatures(_Allowed):
    thought_signature: str | None = None
    thought_signatures: list[str] | None = None


class _Thinking(_Allowed):
    type: Literal["thinking", "redacted_thinking"]
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None


class _Invocation(_Allowed):
    name: str
    arguments: str = "{}"


class _ToolCall(_Allowed):
    id: str
    type: Literal["function"] = "function"
    function: _Invocation
    provider_specific_fields: _Signatures | None = None


class _Message(_Allowed):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Annotated[_Text | _Image, Field(discriminator="type")]] | None = None
    name: str | None = None
    tool_call_id: str | None = None
    tool_calls: list[_ToolCall] | None = None
    reasoning_content: str | None = None
    thinking_blocks: list[_Thinking] | None = None
    provider_specific_fields: _Signatures | None = None


class _Function(_Allowed):
    name: str = Field(pattern=r"^[\w.-]{1,64}$")
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class _Tool(_Allowed):
    type: Literal["function"]
    function: _Function


class _Schema(_Allowed):
    name: str = "reply"
    schema_: dict[str, Any] = Field(alias="schema")
    strict: bool | None = None


class _Format(_Allowed):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Schema | None = None


class _Request(_Allowed):
    messages: list[_Message] = Field(min_length=1)
    tools: list[_Tool] | None = None
    tool_choice: Literal["auto", "none", "required"] | _Tool | None = None
    parallel_tool_calls: bool | None = None
    response_format: _Format | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    frequency_penalty: float | None = Field(default=None, ge=-2, le=2)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)
    seed: int | None = Field(default=None, ge=0, lt=2**63)
    stop: str | list[str] | None = None
    max_tokens: int | None = Field(default=None, gt=0)
    max_completion_tokens: int | None = Field(default=None, gt=0)


def parse_json(body: bytes) -> dict[str, Any]:
    try:
        # The second trip replaces lone surrogates, which no provider or database accepts.
        text = json.dumps(json.loads(body), ensure_ascii=False, allow_nan=False)
        parsed = json.loads(text.encode(errors="replace"))
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise Refusal("invalid_request", "The body must be a JSON object.")
    return parsed


def allowed_request(asked: dict[str, Any], max_tokens: int) -> dict[str, Any]:
    try:
        request = _Request.model_validate(asked).model_dump(exclude_none=True)
    except ValidationError as error:
        detail = error.errors()[-1]
        place = ".".join(map(str, detail["loc"]))
        raise Refusal("invalid_request", f"Not allowed at {place}: {detail['msg']}") from None
    lengths = [request.pop(name, max_tokens) for name in ("max_tokens", "max_completion_tokens")]
    request["max_tokens"] = min(*lengths, max_tokens)
    if not request.get("tools"):
        for name in ("tools", "tool_choice", "parallel_tool_calls"):
            request.pop(name, None)
    request["messages"] = [_tidy(message) for message in request["messages"]]
    return request


def allowed_reply(message: dict[str, Any]) -> dict[str, Any]:
    """A provider's reply, cut down to what the agent could send back."""
    return _tidy(
        _Message.model_validate({**message, "role": "assistant"}).model_dump(exclude_none=True)
    )


def _tidy(message: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in message.items() if value not in ([], {})}
    return {"role": kept["role"], "content": None if "tool_calls" in kept else "", **kept}
