"""OpenAI's models and parameter rules, served under its own paths and under Azure's."""

import base64
import re
import struct

from tests.providers.base import (
    Charge,
    Provider,
    Rejection,
    Reply,
    Script,
    embedding,
    unknown_field,
)
from tests.providers.chat import read_chat, write_chat
from tests.providers.prompt import CacheUse, Model, Price, Prompt, count_tokens
from tests.providers.responses import Responses
from tests.scripted import Json, Raw

EFFORTS = ("low", "medium", "high", "xhigh")
SOL = Model(
    Price(2, 10, 0.1, 2.5, 5),
    922_000,
    128_000,
    tier=(272_000, Price(4, 15, 0.2, 5, 10)),
    efforts=(*EFFORTS, "max"),
)
MODELS = {
    "gpt-6.2-sol": SOL,
    "gpt-6.1-sol": SOL,
    "gpt-7-sol": SOL,  # litellm's price list lacks this one.
    "gpt-6-luna": Model(
        Price(0.1, 0.5, 0.01, 0.125, 0.25),
        922_000,
        128_000,
        tier=(272_000, Price(0.2, 0.75, 0.02, 0.25, 0.5)),
        efforts=("none", *EFFORTS, "max"),
    ),
    "gpt-5.5": Model(
        Price(5, 30, 0.5),
        1_050_000,
        128_000,
        tier=(272_000, Price(10, 45, 1)),
        efforts=("none", *EFFORTS),
    ),
    "gpt-4o-mini": Model(Price(0.15, 0.6, 0.075), 128_000, 16_384),
}
EMBEDDING_MODELS = {"text-embedding-3-small": Model(Price(0.02), 8191)}
SHARED_FIELDS = """model metadata moderation parallel_tool_calls prompt_cache_key
    prompt_cache_options prompt_cache_retention safety_identifier service_tier store stream
    stream_options temperature tool_choice tools top_logprobs top_p user """
CHAT_FIELDS = (
    SHARED_FIELDS
    + """messages audio frequency_penalty function_call functions
    logit_bias logprobs max_completion_tokens max_tokens modalities n prediction presence_penalty
    reasoning_effort response_format seed stop verbosity web_search_options"""
)
RESPONSES_FIELDS = (
    SHARED_FIELDS
    + """input access_programs background background_options
    context_management conversation image include instructions max_output_tokens max_tool_calls
    previous_response_id prompt reasoning storage_routing text truncation"""
)
EMBEDDING_FIELDS = "model input dimensions encoding_format user"


class OpenAI(Provider):
    def __init__(self, script: Script) -> None:
        super().__init__(script)
        self._responses = Responses()

    @property
    def environment(self) -> dict[str, str]:
        return {"OPENAI_API_KEY": self.key, "OPENAI_BASE_URL": f"{self.url}/v1"}

    def error_body(self, rejection: Rejection) -> Json:
        error = {"message": rejection.message, "type": "invalid_request_error"}
        return {"error": error | {"param": rejection.param, "code": rejection.code}}

    def read(self, path: str, request: Json) -> Prompt | Raw:
        name, model = self._find_model(path, request)
        if path.endswith("/embeddings"):
            return self._embed(name, model, request)
        if path.endswith("/chat/completions"):
            prompt = _read_chat_settings(name, model, request)
            read_chat(prompt)
            strict = [
                t["function"] for t in request.get("tools") or [] if t["function"].get("strict")
            ]
        elif path.endswith("/responses"):
            prompt = _read_responses_settings(name, model, request)
            self._responses.read(prompt)
            functions = [tool for tool in request.get("tools") or [] if tool["type"] == "function"]
            strict = [tool for tool in functions if tool.get("strict") is not False]
        else:
            raise Rejection(f"Invalid URL (POST {path})", 404)
        if prompt.tokens > model.max_input:
            raise Rejection(
                f"This model's maximum context length is {model.max_input} tokens. However, your "
                f"messages resulted in {prompt.tokens} tokens.",
                code="context_length_exceeded",
            )
        _apply_cache_options(prompt)
        self.strict_tools.update(tool["name"] for tool in strict)
        return prompt

    def write(self, prompt: Prompt, replies: list[Reply], charge: Charge, use: CacheUse) -> Json:
        if "messages" in prompt.request:
            return write_chat(prompt, replies, charge)
        return self._responses.write(prompt, replies[0], charge)

    def _find_model(self, path: str, request: Json) -> tuple[str, Model]:
        """Check the key, and return the model that the request names."""
        if request["headers"].get("authorization") != f"Bearer {self.key}":
            raise Rejection("Incorrect API key provided.", 401, "invalid_api_key")
        name = request["model"]
        models = EMBEDDING_MODELS if path.endswith("/embeddings") else MODELS
        if name not in models:
            raise Rejection(
                f"The model `{name}` does not exist or you do not have access to it.",
                404,
                "model_not_found",
            )
        return name, models[name]

    def _embed(self, name: str, model: Model, request: Json) -> Raw:
        _check_fields(request, EMBEDDING_FIELDS)
        texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
        dimensions = request.get("dimensions", 1536)
        if not 1 <= dimensions <= 1536:
            raise Rejection("Invalid value for 'dimensions'. Must be between 1 and 1536.")
        if not texts or not all(texts):
            raise Rejection("Invalid 'input': input cannot be an empty string.", param="input")
        if max(map(count_tokens, texts)) > model.max_input:
            raise Rejection(f"This model's maximum context length is {model.max_input} tokens.")
        data = []
        for index, text in enumerate(texts):
            vector = embedding(text, dimensions)
            data.append({"object": "embedding", "index": index, "embedding": vector})
            if request.get("encoding_format") == "base64":
                packed = struct.pack(f"<{dimensions}f", *vector)
                data[-1]["embedding"] = base64.b64encode(packed).decode()
        tokens = self._charge_embedding(name, model, request, texts)
        usage = {"prompt_tokens": tokens, "total_tokens": tokens}
        return Raw(200, {"object": "list", "model": name, "data": data, "usage": usage})


class Azure(OpenAI):
    """The one deployment, "prod-editor", is gpt-6.2-sol, which has OpenAI's prices on Azure."""

    @property
    def environment(self) -> dict[str, str]:
        return {
            "AZURE_API_KEY": self.key,
            "AZURE_API_BASE": self.url,
            "AZURE_API_VERSION": "2025-04-01-preview",
        }

    def write(self, prompt: Prompt, replies: list[Reply], charge: Charge, use: CacheUse) -> Json:
        body = super().write(prompt, replies, charge, use)
        if "choices" in body:  # Chat names the model, while Responses names the deployment.
            body["model"] = "gpt-6.2-sol"
        return body

    def _find_model(self, path: str, request: Json) -> tuple[str, Model]:
        headers = request["headers"]
        if (
            headers.get("api-key") != self.key
            and headers.get("authorization") != f"Bearer {self.key}"
        ):
            raise Rejection(
                "Access denied due to invalid subscription key or wrong API endpoint.", 401, "401"
            )
        if "/v1/" not in path and "api-version=" not in request["path"]:
            raise Rejection("Resource not found", 404, "404")
        in_path = re.search(r"/deployments/([^/]+)/", path)
        name = in_path[1] if in_path else request["model"]
        if name != "prod-editor" or path.endswith("/embeddings"):
            raise Rejection(
                "The API deployment for this resource does not exist.", 404, "DeploymentNotFound"
            )
        return name, SOL


def _read_chat_settings(name: str, model: Model, request: Json) -> Prompt:
    _check_fields(request, CHAT_FIELDS)
    if "stream_options" in request and not request.get("stream"):
        raise Rejection("The 'stream_options' parameter is only allowed when 'stream' is enabled.")
    if model.efforts and "max_tokens" in request:
        raise _unsupported("max_tokens", " Use 'max_completion_tokens' instead.")
    if model.efforts and request.get("stop"):
        raise _unsupported("stop")
    effort = request.get("reasoning_effort")
    thinks = _check_reasoning(model, request, effort, "reasoning_effort")
    if thinks and request.get("tools") and (effort or name != "gpt-5.5"):  # Later ones always do.
        raise Rejection(
            f"Function tools with reasoning_effort are not supported for {name} in "
            "/v1/chat/completions. Please use /v1/responses instead.",
            param="reasoning_effort",
        )
    parameter = "max_tokens" if "max_tokens" in request else "max_completion_tokens"
    limit = _read_limit(model, request, parameter, minimum=1)
    return Prompt(name, model, request, limit, thinks, choices=request.get("n") or 1)


def _read_responses_settings(name: str, model: Model, request: Json) -> Prompt:
    _check_fields(request, RESPONSES_FIELDS)
    effort = (request.get("reasoning") or {}).get("effort")
    thinks = _check_reasoning(model, request, effort, "reasoning.effort")
    limit = _read_limit(model, request, "max_output_tokens", minimum=16)
    return Prompt(name, model, request, limit, thinks)


def _check_fields(request: Json, known: str) -> None:
    if extra := unknown_field(request, known.split()):
        raise Rejection(f"Unknown parameter: '{extra}'.", code="unknown_parameter", param=extra)


def _check_reasoning(model: Model, request: Json, effort: str | None, parameter: str) -> bool:
    """Return whether the model will reason, and refuse the settings that conflict with that."""
    if effort and not model.efforts:
        raise _unsupported(parameter)
    if effort and effort not in model.efforts:
        raise Rejection(
            f"Unsupported value: '{parameter}' does not support '{effort}' with this model. "
            f"Supported values are: {', '.join(map(repr, model.efforts))}.",
            code="unsupported_value",
            param=parameter,
        )
    if not model.efforts or effort == "none":
        return False
    if request.get("temperature") not in (None, 1):
        raise Rejection(
            f"Unsupported value: 'temperature' does not support {request['temperature']} with "
            "this model. Only the default (1) value is supported.",
            code="unsupported_value",
            param="temperature",
        )
    if request.get("top_p") not in (None, 1):
        raise _unsupported("top_p")
    for name in ("logprobs", "top_logprobs", "presence_penalty", "frequency_penalty", "logit_bias"):
        if request.get(name):
            raise _unsupported(name)
    return True


def _read_limit(model: Model, request: Json, parameter: str, minimum: int) -> int:
    limit: int | None = request.get(parameter)
    if limit is None:
        return model.max_output
    if limit < minimum:
        raise Rejection(
            f"Invalid '{parameter}': integer below minimum value. "
            f"Expected a value >= {minimum}, but got {limit} instead.",
            code="integer_below_min_value",
            param=parameter,
        )
    if limit > model.max_output:
        raise Rejection(
            f"{parameter} is too large: {limit}. This model supports at most {model.max_output} "
            f"completion tokens, whereas you provided {limit}.",
            code="invalid_value",
            param=parameter,
        )
    return limit


def _apply_cache_options(prompt: Prompt) -> None:
    options = prompt.request.get("prompt_cache_options") or {}
    if options and not prompt.model.price.write:
        raise _unsupported("prompt_cache_options")
    prompt.automatic_cache = options.get("mode") != "explicit"
    if options.get("ttl") == "12h":
        for block in prompt.blocks:
            if block.mark or prompt.automatic_cache:
                block.mark = "long"


def _unsupported(parameter: str, advice: str = "") -> Rejection:
    message = f"Unsupported parameter: '{parameter}' is not supported with this model.{advice}"
    return Rejection(message, code="unsupported_parameter", param=parameter)
