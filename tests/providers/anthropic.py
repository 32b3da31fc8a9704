"""Anthropic's Messages API, with signed thinking and caching at explicit marks."""

import itertools
import json

from tests.providers.base import (
    Charge,
    Provider,
    Rejection,
    Reply,
    as_parts,
    new_id,
    sign,
    unknown_field,
    verify,
)
from tests.providers.prompt import Block, CacheUse, Model, Price, Prompt, count_tokens, lifetime
from tests.scripted import Json

EFFORTS = ("low", "medium", "high", "xhigh", "max")
SONNET = Model(Price(2, 10, 0.1, 2.5, 4), 1_000_000, 128_000, min_cached=512, efforts=EFFORTS)
MODELS = {
    "claude-sonnet-5-5": SONNET,
    "claude-sonnet-5-6": SONNET,  # litellm's price list lacks this one.
    "claude-opus-5-5": Model(
        Price(4, 20, 0.2, 5, 8), 1_000_000, 128_000, min_cached=512, efforts=EFFORTS
    ),
    "claude-haiku-5-5": Model(
        Price(0.1, 0.5, 0.01, 0.125, 0.2),
        1_000_000,
        128_000,
        tier=(100_000, Price(0.5, 2.5, 0.05, 0.625, 1)),
        min_cached=512,
        efforts=EFFORTS,
    ),
    "claude-haiku-4-5": Model(Price(1, 5, 0.1, 1.25, 2), 200_000, 64_000, min_cached=4096),
}
LEGACY = "claude-haiku-4-5"
THINKING_TYPES = {
    "claude-sonnet-5-5": ("adaptive", "between_tools"),
    "claude-sonnet-5-6": ("adaptive", "between_tools"),
    "claude-opus-5-5": ("adaptive",),
    "claude-haiku-5-5": ("adaptive", "disabled"),
    LEGACY: ("disabled", "enabled"),
}  # The first of each is the default.
FIELDS = """model messages max_tokens system tools tool_choice thinking output_config cache_control
    container diagnostics inference_geo metadata service_tier speed stop_sequences stream
    temperature top_p top_k"""
BETA_FIELDS = " context_management mcp_servers output_format"
ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error"}
IMAGE_TOKENS, PAGE_TOKENS = 1600, 2300
LONGEST_UNSTREAMED = 21_333  # Anthropic's own SDK refuses to ask for more.


class Anthropic(Provider):
    @property
    def environment(self) -> dict[str, str]:
        return {"ANTHROPIC_API_KEY": self.key, "ANTHROPIC_API_BASE": self.url}

    def error_body(self, rejection: Rejection) -> Json:
        error = {"type": ERROR_TYPES[rejection.status], "message": rejection.message}
        return {"type": "error", "error": error, "request_id": new_id("req_")}

    def read(self, path: str, request: Json) -> Prompt:
        if request["headers"].get("x-api-key") != self.key:
            raise Rejection("invalid x-api-key", 401)
        if not path.endswith("/messages"):
            raise Rejection("Not Found", 404)
        prompt = _read_settings(request)
        for tool in request.get("tools", []):
            prompt.add_tool(tool["name"], {k: v for k, v in tool.items() if k != "cache_control"})
            prompt.blocks[-1].mark = lifetime(tool.get("cache_control"))
        for block in as_parts(request.get("system") or []):
            if not block["text"].startswith("x-anthropic-billing-header:"):
                prompt.add_turn("system", _read_block(prompt, "system", block, "system"))
        messages = _merged(request["messages"])
        _check_order(prompt, messages)
        _check_tool_results(messages)
        for number, (role, blocks) in enumerate(messages):
            self._read_message(prompt, role, blocks, f"messages.{number}")
        if mark := lifetime(request.get("cache_control")):
            prompt.blocks[-1].mark = mark
        check_marks(prompt)
        if prompt.tokens > prompt.model.max_input:
            raise Rejection(
                f"prompt is too long: {prompt.tokens} tokens > {prompt.model.max_input} maximum"
            )
        return prompt

    def _read_message(self, prompt: Prompt, role: str, blocks: list[Json], where: str) -> None:
        texts = []
        for number, block in enumerate(blocks):
            texts += _read_block(prompt, role, block, f"{where}.content.{number}")
        kinds = {block["type"] for block in blocks}
        if kinds != {"tool_result"}:
            prompt.add_turn(role, texts)
        if "thinking" not in kinds and any(b.get("id") in self._reasoned_calls for b in blocks):
            prompt.reasoning_lost = True

    def write(self, prompt: Prompt, replies: list[Reply], charge: Charge, use: CacheUse) -> Json:
        [reply] = replies
        content: list[Json] = []
        if reply.thinking:
            default = "summarized" if prompt.name == LEGACY else "omitted"
            display = prompt.request.get("thinking", {}).get("display") or default
            summary = "" if display == "omitted" else "I should work out the next step."
            signature = sign(prompt.fingerprints()[-1], summary)
            content.append({"type": "thinking", "thinking": summary, "signature": signature})
        if reply.text and not reply.refused:
            content.append({"type": "text", "text": reply.text})
        for call in reply.calls:
            call_id = new_id("toolu_")
            if reply.thinking:
                self._reasoned_calls.add(call_id)
            content.append(
                {"type": "tool_use", "id": call_id, "name": call.name, "input": call.arguments}
            )
        stop_reason, details = "tool_use" if reply.calls else "end_turn", None
        if reply.cut:
            stop_reason = "max_tokens"
        elif reply.refused:
            stop_reason = "refusal"
            details = {"type": "refusal", "category": None, "explanation": reply.text}
        return {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": prompt.name,
            "content": content,
            "stop_reason": reply.ending or stop_reason,
            "stop_details": details,
            "stop_sequence": None,
            "usage": {
                "input_tokens": charge.prompt_tokens - use.read - use.written,
                "cache_read_input_tokens": use.read,
                "cache_creation_input_tokens": use.written,
                "cache_creation": {
                    "ephemeral_5m_input_tokens": use.written - use.written_long,
                    "ephemeral_1h_input_tokens": use.written_long,
                },
                "output_tokens": reply.tokens,
                "service_tier": "standard",
            },
        }


def _read_settings(request: Json) -> Prompt:
    """Check everything except the messages, and return a prompt that is still empty."""
    if "anthropic-version" not in request["headers"]:
        raise Rejection("anthropic-version: header is required")
    known = FIELDS + BETA_FIELDS if "anthropic-beta" in request["headers"] else FIELDS
    if extra := unknown_field(request, known.split()):
        raise Rejection(f"{extra}: Extra inputs are not permitted")
    for required in ("model", "max_tokens", "messages"):
        if required not in request:
            raise Rejection(f"{required}: Field required")
    name, limit = request["model"], request["max_tokens"]
    if not (model := MODELS.get(name)):
        raise Rejection(f"model: {name}", 404)
    if limit < 1:
        raise Rejection("max_tokens: Input should be greater than or equal to 1")
    if limit > model.max_output:
        raise Rejection(
            f"max_tokens: {limit} > {model.max_output}, which is the maximum allowed number of "
            f"output tokens for {name}"
        )
    if limit > LONGEST_UNSTREAMED and not request.get("stream"):
        raise Rejection("Streaming is required for operations that may take over 10 minutes.")
    effort = request.get("output_config", {}).get("effort")
    if effort and effort not in model.efforts:
        raise Rejection(f"This model does not support the effort level '{effort}'.")
    thinking = request.get("thinking", {}).get("type", THINKING_TYPES[name][0])
    if thinking not in THINKING_TYPES[name]:
        raise Rejection(f'"thinking.type.{thinking}" is not supported for this model.')
    if thinking == "enabled":
        _check_budget(request)
    for parameter in ("temperature", "top_p", "top_k"):
        if parameter in request and name != LEGACY:
            raise Rejection(f"`{parameter}` is deprecated for this model.")
    if "temperature" in request and "top_p" in request:
        raise Rejection("`temperature` and `top_p` cannot both be specified for this model.")
    if request.get("tool_choice", {}).get("type") in ("any", "tool"):
        if "disabled" not in THINKING_TYPES[name]:
            raise Rejection('tool_choice: type "tool" and "any" are not supported for this model.')
        if thinking == "enabled":
            raise Rejection("Thinking may not be enabled when tool_choice forces tool use.")
    return Prompt(name, model, request, limit, thinks=thinking != "disabled", automatic_cache=False)


def _check_budget(request: Json) -> None:
    budget = request["thinking"]["budget_tokens"]
    if budget < 1024:
        raise Rejection(
            "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"
        )
    if budget >= request["max_tokens"]:
        raise Rejection("`max_tokens` must be greater than `thinking.budget_tokens`.")
    if request.get("temperature", 1) != 1:
        raise Rejection("`temperature` may only be set to 1 when thinking is enabled.")


def _merged(messages: list[Json]) -> list[tuple[str, list[Json]]]:
    """Join consecutive messages that have the same role, as the API does."""
    for number, message in enumerate(messages):
        if extra := unknown_field(message, ["role", "content"]):
            raise Rejection(f"messages.{number}.{extra}: Extra inputs are not permitted")
        if not message["content"]:
            raise Rejection(f"messages.{number}: all messages must have non-empty content")
    return [
        (role, [block for message in group for block in as_parts(message["content"])])
        for role, group in itertools.groupby(messages, lambda message: message["role"])
    ]


def _check_order(prompt: Prompt, messages: list[tuple[str, list[Json]]]) -> None:
    if not messages:
        raise Rejection("messages: at least one message is required")
    for number, (role, _) in enumerate(messages):
        if role == "system" and number and prompt.name != LEGACY:
            continue
        if role not in ("user", "assistant"):
            raise Rejection(f'messages: Unexpected role "{role}".')
    if messages[-1][0] == "assistant" and (prompt.name != LEGACY or prompt.thinks):
        raise Rejection(
            "This model does not support assistant message prefill. "
            "The conversation must end with a user message."
        )


def _check_tool_results(messages: list[tuple[str, list[Json]]]) -> None:
    waiting: list[str] = []
    for number, (_, blocks) in enumerate(messages + [("user", [])]):
        for block in blocks:
            if block["type"] == "tool_result" and block["tool_use_id"] not in waiting:
                raise Rejection(
                    f"messages.{number}: unexpected `tool_use_id` found in `tool_result` blocks: "
                    f"{block['tool_use_id']}. Each `tool_result` block must have a corresponding "
                    "`tool_use` block in the previous message."
                )
        leading = itertools.takewhile(lambda block: block["type"] == "tool_result", blocks)
        if missing := set(waiting) - {block["tool_use_id"] for block in leading}:
            raise Rejection(
                f"messages.{number - 1}: `tool_use` ids were found without `tool_result` blocks "
                f"immediately after: {', '.join(sorted(missing))}. Each `tool_use` block must have "
                "a corresponding `tool_result` block in the next message."
            )
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]


def _read_block(prompt: Prompt, role: str, block: Json, where: str) -> list[str]:
    """Add a content block to the prompt, and return the text that it adds to its message."""
    kind, texts = block["type"], []
    if kind == "text":
        if not block["text"].strip():
            rule = "contain non-whitespace text" if block["text"] else "be non-empty"
            raise Rejection(f"{where}: text content blocks must {rule}")
        prompt.add_text(role, block["text"])
        texts.append(block["text"])
    elif kind == "thinking":
        _check_signature(prompt, block, where)
        prompt.blocks.append(Block(role, block["signature"], count_tokens(block["thinking"])))
    elif kind == "tool_use":
        arguments = json.dumps(block["input"], sort_keys=True)
        prompt.add_text(f"call {block['id']}", block["name"] + arguments)
    elif kind == "tool_result":
        role, results = f"result {block['tool_use_id']}", []
        for part in as_parts(block.get("content") or []):
            results += _read_block(prompt, role, part, where)
        if not block.get("content"):
            prompt.add_text(role, "")
        prompt.add_turn("tool", results)
    elif kind in ("image", "document"):
        source = block["source"]
        pdf = source.get("media_type") == "application/pdf"
        tokens = IMAGE_TOKENS if kind == "image" else PAGE_TOKENS
        if source["type"] == "text":
            prompt.add_text(role, source["data"])
        else:
            prompt.add_media(role, source.get("data") or json.dumps(source), tokens, pdf)
    else:
        raise Rejection(f"{where}: Input tag '{kind}' does not match any of the expected tags")
    if mark := lifetime(block.get("cache_control")):
        prompt.blocks[-1].mark = mark
    return texts


def _check_signature(prompt: Prompt, block: Json, where: str) -> None:
    if "cache_control" in block:
        raise Rejection(f"{where}.thinking.cache_control: Extra inputs are not permitted")
    invalid = f"{where}: Invalid `signature` in `thinking` block"
    bound_to = verify(block["signature"], block["thinking"])
    if bound_to is None:
        raise Rejection(invalid)
    if bound_to != prompt.fingerprints()[-1]:
        raise Rejection(f"{invalid}. The block is bound to a different conversation.")


def check_marks(prompt: Prompt) -> None:
    """Enforce the limits on the number and order of cache marks."""
    marks = [block.mark for block in prompt.blocks if block.mark]
    if len(marks) > 4:
        raise Rejection(
            f"A maximum of 4 blocks with cache_control may be provided. Found {len(marks)}."
        )
    if ("short", "long") in itertools.pairwise(marks):
        raise Rejection(
            "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block."
        )
