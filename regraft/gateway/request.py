"""Build a provider request from the parts of an agent's request that are allowed.

Nothing is passed through. A field such as `api_base`, a hosted tool or an image's URL would
let an agent send the key, or its data, somewhere else.
"""

import json
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from regraft.records import Json
from regraft.settings.spec import Effort

# These change the answer in a way that is not served, so a request with one is refused.
REFUSED = {
    "functions": "Use tools.",
    "function_call": "Use tool_choice.",
    "audio": "Replies are text.",
    "web_search_options": "A sandbox has no network.",
    "mcp_servers": "A sandbox has no network.",
    "container": "Run code in the sandbox itself.",
    "background": "Wait for the reply.",
    "previous_response_id": "Send the whole conversation as input.",
    "conversation": "Send the whole conversation as input.",
    "prompt": "Send the whole conversation as input.",
    "reasoning.mode": "Use reasoning.effort.",
}
# These change no answer, or the gateway sees to them itself. Any other field is reported.
IGNORED = {
    *("model", "stream", "stream_options", "store", "include", "user", "safety_identifier"),
    *("metadata", "client_metadata", "prompt_cache_key", "prompt_cache_retention", "prediction"),
}
# The codes of the refusals that come from a provider. The last two are no fault of the request.
INVALID, OVERFLOW = "invalid_request", "context_length_exceeded"
FILTERED, UNSERVED = "content_filter", "unserved"


def json_response(value: object, status: int = 200) -> tuple[int, str, bytes]:
    return status, "application/json", json.dumps(value).encode()


class Refusal(Exception):
    """An error that the agent's own request caused, and that the agent gets to see."""

    def __init__(self, code: str, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.code, self.status = code, status

    def body(self) -> Json:
        error = {"message": str(self), "type": "invalid_request_error", "code": self.code}
        return {"type": "error", "error": error}

    def response(self) -> tuple[int, str, bytes]:
        return json_response(self.body(), self.status)


class Allowed(BaseModel):
    model_config = ConfigDict(extra="ignore", allow_inf_nan=False, serialize_by_alias=True)


class _CacheMark(Allowed):
    type: Literal["ephemeral"]
    ttl: Literal["5m", "1h"] | None = None


class _Cacheable(Allowed):
    cache_control: _CacheMark | None = None


class _Text(_Cacheable):
    type: Literal["text"]
    text: str


class _InlineImage(Allowed):
    url: str = Field(pattern=r"^data:image/[\w.+-]+;base64,[A-Za-z0-9+/=\s]*$")
    detail: Literal["auto", "low", "high", "original"] | None = None


class _Image(_Cacheable):
    type: Literal["image_url"]
    image_url: _InlineImage


class _InlinePdf(Allowed):
    file_data: str = Field(pattern=r"^data:application/pdf;base64,[A-Za-z0-9+/=\s]*$")
    filename: str = "document.pdf"


class _File(_Cacheable):
    type: Literal["file"]
    file: _InlinePdf


class _Signatures(Allowed):
    thought_signature: str | None = None
    thought_signatures: list[str] | None = None
    phase: Literal["commentary", "final_answer"] | None = None
    openai_responses_replay: Json | None = None  # litellm's note of a turn's order


class _ExtraContent(Allowed):
    google: _Signatures | None = None


class _Summary(Allowed):
    type: Literal["summary_text"] = "summary_text"
    text: str


class _ReasoningItem(Allowed):
    type: Literal["reasoning"]
    id: str | None = None
    encrypted_content: str | None = None
    summary: list[_Summary] = []


class _ReasoningDetail(Allowed):
    type: str
    id: str | None = None
    index: int | None = None
    format: str | None = None
    text: str | None = None
    summary: str | None = None
    signature: str | None = None
    data: str | None = None


class _Thinking(Allowed):
    type: Literal["thinking", "redacted_thinking"]
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None


class _Invocation(Allowed):
    name: str
    arguments: str = "{}"


class _ToolCall(_Cacheable):
    id: str
    type: Literal["function"] = "function"
    function: _Invocation
    provider_specific_fields: _Signatures | None = None
    extra_content: _ExtraContent | None = None


class _Message(_Cacheable):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Annotated[_Text | _Image | _File, Field(discriminator="type")]] | None = (
        None
    )
    name: str | None = None
    tool_call_id: str | None = None
    tool_calls: list[_ToolCall] | None = None
    reasoning_content: str | None = None
    thinking_blocks: list[_Thinking] | None = None
    provider_specific_fields: _Signatures | None = None
    reasoning_items: list[_ReasoningItem] | None = None
    reasoning_details: list[_ReasoningDetail] | None = None
    refusal: str | None = None
    is_error: bool | None = None


class _Function(Allowed):
    name: str = Field(pattern=r"^[\w.-]{1,128}$")
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class _Tool(_Cacheable):
    type: Literal["function"]
    function: _Function


class _Schema(Allowed):
    name: str = "reply"
    schema_: Json = Field(alias="schema")
    strict: bool | None = None


class _Format(Allowed):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Schema | None = None


class _ThinkingSetting(Allowed):
    type: Literal["adaptive", "enabled", "disabled", "between_tools"]
    budget_tokens: int | None = Field(default=None, ge=0)
    display: Literal["summarized", "omitted"] | None = None


class _OutputSetting(Allowed):
    effort: Effort


class _Request(_Cacheable):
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
    top_k: int | None = Field(default=None, ge=0)
    logit_bias: dict[str, float] | None = None
    n: int | None = Field(default=None, ge=1, le=128)
    logprobs: bool | None = None
    top_logprobs: int | None = Field(default=None, ge=0, le=20)
    verbosity: Literal["low", "medium", "high"] | None = None
    reasoning_effort: Effort | None = None
    thinking: _ThinkingSetting | None = None
    output_config: _OutputSetting | None = None


def parse_json(body: bytes) -> Json:
    try:
        # The second trip replaces lone surrogates, which no provider or database accepts.
        text = json.dumps(json.loads(body), ensure_ascii=False, allow_nan=False)
        parsed = json.loads(text.encode(errors="replace"))
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise Refusal("invalid_request", "The body must be a JSON object.")
    return parsed


def checked(form: type[Allowed], asked: Json) -> Json:
    """Return the fields of `asked` that `form` has.

    Raises Refusal, naming the one that is wrong.
    """
    try:
        return form.model_validate(asked).model_dump(exclude_none=True)
    except ValidationError as error:
        detail = max(error.errors(), key=lambda detail: len(detail["loc"]))
        # Positions, and the names that pydantic gives to the sides of a union, say nothing.
        place = ".".join(p for p in detail["loc"] if isinstance(p, str) and p.isidentifier())
        problem = detail["msg"]
        if place.endswith((".url", ".file_data")):
            problem = "Images and PDFs must be inline, as data: URLs in base64."
        raise Refusal("invalid_request", f"Not allowed at {place}: {problem}") from None


def allowed_request(asked: Json) -> Json:
    for name, advice in REFUSED.items():
        if asked.get(name) not in (None, False, []):
            raise Refusal("invalid_request", f"{name} is not served. {advice}")
    tools = asked["tools"] if isinstance(asked.get("tools"), list) else []
    for tool in tools:
        if isinstance(tool, dict) and (kind := tool.get("type")) != "function":
            advice = "Only tools that the agent runs itself are."
            raise Refusal("invalid_request", f"The tool type {kind!r:.40} is not served. {advice}")
    request = checked(_Request, asked)
    lengths = [request.pop(n) for n in ("max_tokens", "max_completion_tokens") if n in request]
    if lengths:
        request["max_tokens"] = min(lengths)
    if not request.get("tools"):
        for name in ("tools", "tool_choice", "parallel_tool_calls"):
            request.pop(name, None)
    for name, default in (("n", 1), ("logprobs", False), ("logit_bias", {})):
        if request.get(name) == default:  # A model that lacks the parameter would refuse it.
            del request[name]
    request["messages"] = [_tidy(message) for message in request["messages"]]
    return request


def unknown_fields(asked: Json) -> list[str]:
    """Return the fields that are left out, and that might have changed the answer."""
    known = IGNORED | REFUSED.keys() | _Request.model_fields.keys()
    return [name for name, value in asked.items() if name not in known and value is not None]


def allowed_reply(message: Json) -> Json:
    """Return a provider's reply, cut down to what the agent could send back."""
    return _tidy(
        _Message.model_validate({**message, "role": "assistant"}).model_dump(exclude_none=True)
    )


def _tidy(message: Json) -> Json:
    kept = {name: value for name, value in message.items() if value not in ([], {})}
    return {"role": kept["role"], "content": None if "tool_calls" in kept else "", **kept}
