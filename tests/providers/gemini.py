"""Google's Gemini API, with thought signatures and implicit caching."""

import base64
import json
import re
from typing import Any
from urllib.parse import parse_qs, urlsplit

from tests.providers.base import (
    Charge,
    Provider,
    Rejection,
    Reply,
    embedding,
    new_id,
    sign,
    unknown_field,
    verify,
)
from tests.providers.prompt import CacheUse, Model, Price, Prompt, count_tokens
from tests.scripted import Json, Raw

LEVELS = ("low", "medium", "high")
WINDOW = 1_048_576
MODELS = {
    "gemini-4-hydrogen": Model(
        Price(1.5, 7.5, 0.075), WINDOW, WINDOW, min_cached=4096, efforts=(*LEVELS, "xhigh")
    ),
    "gemini-4-neon": Model(Price(3, 15, 0.15), WINDOW, WINDOW, min_cached=4096, efforts=LEVELS),
    "gemini-4-carbon": Model(Price(4, 20, 0.2), WINDOW, WINDOW, min_cached=4096, efforts=LEVELS),
    "gemini-3.8-flash": Model(
        Price(0.75, 3.75, 0.075), WINDOW, 65_536, min_cached=4096, efforts=LEVELS
    ),
    "gemini-3.5-flash-lite": Model(
        Price(0.3, 2.5, 0.03), WINDOW, 65_536, min_cached=4096, efforts=("minimal", *LEVELS)
    ),
}
EMBEDDING_MODELS = {"gemini-embedding-2": Model(Price(0.2), 8192)}
FIELDS = """model contents systemInstruction tools toolConfig safetySettings generationConfig
    serviceTier"""
CONFIG_FIELDS = """temperature topP topK candidateCount maxOutputTokens stopSequences seed
    presencePenalty frequencyPenalty responseMimeType responseSchema responseJsonSchema
    responseFormat responseLogprobs logprobs responseModalities thinkingConfig mediaResolution"""
VERBATIM = ("args", "response", "parameters", "parametersJsonSchema", "headers")
SKIP = "skip_thought_signature_validator"
SKIP_SIGNATURES = (SKIP, base64.b64encode(SKIP.encode()).decode())
MISSING_SIGNATURE = "Function call is missing a thought_signature in functionCall parts."
STATUSES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND"}
IMAGE_TOKENS, PAGE_TOKENS = 1120, 560


class Gemini(Provider):
    @property
    def environment(self) -> dict[str, str]:
        return {"GEMINI_API_KEY": self.key, "GEMINI_API_BASE": f"{self.url}/v1beta"}

    def error_body(self, rejection: Rejection) -> Json:
        status = STATUSES[rejection.status]
        error: Json = {"code": rejection.status, "message": rejection.message, "status": status}
        if rejection.code:
            kind = "type.googleapis.com/google.rpc.ErrorInfo"
            error["details"] = [{"@type": kind, "reason": rejection.code}]
        return {"error": error}

    def is_streamed(self, request: Json) -> bool:
        return ":streamGenerateContent" in request["path"] and "alt=sse" in request["path"]

    def read(self, path: str, request: Json) -> Prompt | Raw:
        in_query = parse_qs(urlsplit(request["path"]).query).get("key", [])
        if self.key not in [request["headers"].get("x-goog-api-key"), *in_query]:
            raise Rejection(
                "API key not valid. Please pass a valid API key.", code="API_KEY_INVALID"
            )
        body = _camel_case(request)
        if "cachedContents" in path or "cachedContent" in body:
            raise Rejection(
                "This test server refuses cachedContents, which are billed by the hour."
            )
        name, _, method = path.rpartition("/models/")[2].partition(":")
        if name in EMBEDDING_MODELS and method in ("embedContent", "batchEmbedContents"):
            return self._embed(name, body, batch=method == "batchEmbedContents")
        if name not in MODELS or method not in ("generateContent", "streamGenerateContent"):
            raise Rejection(
                f"models/{name} is not found for API version v1beta, or is not supported for {method}.",
                404,
            )
        prompt = _read_settings(name, body)
        for tool in body.get("tools", []):
            for function in tool.get("functionDeclarations", []):
                prompt.add_tool(function["name"], function)
        _read_parts(prompt, "system", body.get("systemInstruction", {}).get("parts", []))
        _check_contents(body["contents"])
        _check_signatures(prompt, body["contents"])
        for content in body["contents"]:
            role = "assistant" if content.get("role") == "model" else "user"
            _read_parts(prompt, role, content["parts"])
        if prompt.tokens > WINDOW:
            raise Rejection(
                f"The input token count ({prompt.tokens}) exceeds the maximum number of tokens "
                f"allowed ({WINDOW})."
            )
        return prompt

    def write(self, prompt: Prompt, replies: list[Reply], charge: Charge, use: CacheUse) -> Json:
        thoughts = sum(reply.thinking for reply in replies)
        usage = {
            "promptTokenCount": charge.prompt_tokens,
            "cachedContentTokenCount": charge.cached_tokens,
            "candidatesTokenCount": charge.reply_tokens - thoughts,
            "thoughtsTokenCount": thoughts,
            "totalTokenCount": charge.prompt_tokens + charge.reply_tokens,
        }
        return {
            "candidates": [_candidate(reply) | {"index": n} for n, reply in enumerate(replies)],
            "usageMetadata": {name: count for name, count in usage.items() if count},
            "modelVersion": prompt.name,
            "responseId": new_id(""),
        }

    def _embed(self, name: str, body: Json, batch: bool) -> Raw:
        model, texts, vectors = EMBEDDING_MODELS[name], [], []
        items = body["requests"] if batch else [body]
        if len(items) > 100:
            raise Rejection(
                "BatchEmbedContentsRequest.requests: at most 100 requests can be in one batch"
            )
        for item in items:
            texts.append("\n".join(part["text"] for part in item["content"]["parts"]))
            if not 0 < count_tokens(texts[-1]) <= model.max_input:
                raise Rejection(f"The content must have between 1 and {model.max_input} tokens.")
            vectors.append({"values": embedding(texts[-1], item.get("outputDimensionality", 3072))})
        usage = {"promptTokenCount": self._charge_embedding(name, model, body, texts)}
        reply: Json = {"embeddings": vectors} if batch else {"embedding": vectors[0]}
        return Raw(200, reply | {"usageMetadata": usage})


def _camel_case(value: Any) -> Any:
    """Rename the protocol's snake_case fields, leaving the caller's own data as it is."""
    if isinstance(value, list):
        return [_camel_case(item) for item in value]
    if not isinstance(value, dict):
        return value
    renamed = {re.sub(r"_(\w)", lambda m: m[1].upper(), k): v for k, v in value.items()}
    return {k: v if k in VERBATIM else _camel_case(v) for k, v in renamed.items()}


def _read_settings(name: str, body: Json) -> Prompt:
    model, config = MODELS[name], body.get("generationConfig", {})
    if extra := unknown_field(body, FIELDS.split()) or unknown_field(config, CONFIG_FIELDS.split()):
        raise Rejection(
            f'Invalid JSON payload received. Unknown name "{extra}": Cannot find field.'
        )
    limit = config.get("maxOutputTokens", model.max_output)
    if not 1 <= limit <= model.max_output:
        raise Rejection(
            f"Unable to submit request because it has a maxOutputTokens value of {limit} but the "
            f"supported range is from 1 (inclusive) to {model.max_output + 1} (exclusive)."
        )
    thinking = config.get("thinkingConfig", {})
    level = thinking.get("thinkingLevel", "").lower()
    if level and "thinkingBudget" in thinking:
        raise Rejection("You can only set only one of thinking budget and thinking level.")
    if level and level not in model.efforts:
        raise Rejection(f"Thinking level {level.upper()} is not supported for this model.")
    thinks = level != "minimal" and thinking.get("thinkingBudget") != 0
    return Prompt(name, model, body, limit, thinks, choices=config.get("candidateCount", 1))


def _parts_with(content: Json, kind: str) -> list[Json]:
    return [part for part in content["parts"] if kind in part]


def _check_contents(contents: list[Json]) -> None:
    if not contents or not all(content.get("parts") for content in contents):
        raise Rejection("GenerateContentRequest.contents: contents.parts must not be empty.")
    waiting = 0
    for content in contents + [{"parts": []}]:
        if content.get("role", "user") not in ("user", "model"):
            raise Rejection("Please use a valid role: user, model.")
        if len(_parts_with(content, "functionResponse")) != waiting:
            raise Rejection(
                "Please ensure that the number of function response parts is equal to the number "
                "of function call parts of the function call turn."
            )
        waiting = len(_parts_with(content, "functionCall"))


def _check_signatures(prompt: Prompt, contents: list[Json]) -> None:
    """Check each step's first call. Only the steps since the user last spoke must be signed."""
    current_turn = True
    for content in reversed(contents):
        if content.get("role") != "model" and not _parts_with(content, "functionResponse"):
            current_turn = False
        for part in _parts_with(content, "functionCall")[:1]:
            signature = part.get("thoughtSignature")
            if not signature and current_turn:
                raise Rejection(MISSING_SIGNATURE)
            if not signature or signature in SKIP_SIGNATURES:
                prompt.reasoning_lost = True
            elif not verify(signature):
                raise Rejection("Corrupted thought signature.")


def _read_parts(prompt: Prompt, role: str, parts: list[Json]) -> None:
    texts = []
    for part in parts:
        if call := part.get("functionCall"):
            prompt.add_text(role, call["name"] + json.dumps(call.get("args", {})))
        elif result := part.get("functionResponse"):
            values = list(result["response"].values())
            wrapped = len(values) == 1 and isinstance(values[0], str)
            text = values[0] if wrapped else json.dumps(result["response"])
            prompt.add_text("tool", text)
            prompt.add_turn("tool", [text])
            for attachment in result.get("parts", []):
                _read_media(prompt, "tool", attachment)
        elif "text" in part:
            prompt.add_text(role, part["text"])
            texts.append(part["text"])
        else:
            _read_media(prompt, role, part)
    if not all("functionResponse" in part for part in parts):
        prompt.add_turn(role, texts)


def _read_media(prompt: Prompt, role: str, part: Json) -> None:
    media = part.get("fileData") or part["inlineData"]
    pdf = media.get("mimeType") == "application/pdf"
    tokens = PAGE_TOKENS if pdf else IMAGE_TOKENS
    prompt.add_media(role, media.get("data") or media["fileUri"], tokens, pdf and "data" in media)


def _candidate(reply: Reply) -> Json:
    if reply.refused:
        return {"finishReason": "SAFETY", "finishMessage": reply.text}
    parts: list[Json] = [{"text": reply.text}] if reply.text else []
    calls: list[Json] = [
        {"functionCall": {"id": new_id(""), "name": call.name, "args": call.arguments}}
        for call in reply.calls
    ]
    for part in (calls or parts)[:1]:
        part["thoughtSignature"] = sign(new_id(""))
    content: Json = {"role": "model"}
    if parts or calls:
        content["parts"] = parts + calls
    usual = "MAX_TOKENS" if reply.cut else "STOP"
    return {"content": content, "finishReason": reply.ending or usual}
