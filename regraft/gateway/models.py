"""Which model serves a role, and what is known about it: context, reply length, price."""

import gc
import os
from dataclasses import dataclass
from functools import cache
from typing import Any

from regraft.errors import InputError
from regraft.gateway.local.server import require_llama_cpp
from regraft.settings import Price, Role, Settings

BY_KEY = {
    "ANTHROPIC_API_KEY": "anthropic/claude-sonnet-4-5-20250929",
    "OPENAI_API_KEY": "openai/gpt-4o",
    "GEMINI_API_KEY": "gemini/gemini-2.5-flash",
}
LOCAL = "local/"
LOCAL_META = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
LOCAL_TASK = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
# Providers that need a key. The others, such as Bedrock, have several ways to sign in.
KEY_NAMES = {"gemini": ["GEMINI_API_KEY", "GOOGLE_API_KEY"]} | {
    name: [f"{name.upper()}_API_KEY"]
    for name in ("anthropic", "openai", "openrouter", "groq", "mistral", "deepseek", "xai")
}
KEY_NAMES["anthropic"].append("ANTHROPIC_AUTH_TOKEN")
OLLAMA_CONTEXT = 32_768
SMALL_CONTEXT = 8192  # agent/llm.py draws the same line.


@dataclass(frozen=True)
class Model:
    name: str
    provider: str
    context: int
    max_tokens: int
    role_name: str
    role: Role
    price: Price | None  # the dearest that a token can be. None if unknown.
    price_is_exact: bool  # Otherwise litellm works out each call's cost, cached tokens and all.

    @property
    def is_local(self) -> bool:
        return self.provider == "local"

    @property
    def is_small(self) -> bool:
        return self.context <= SMALL_CONTEXT

    @property
    def is_ollama(self) -> bool:
        return self.provider.startswith("ollama")

    @property
    def is_priced_by_litellm(self) -> bool:
        return self.price is not None and not self.price_is_exact

    def cost(self, prompt_tokens: int, reply_tokens: int) -> float | None:
        if not (price := self.price):
            return None
        return (prompt_tokens * price.input + reply_tokens * price.output) / 1e6


def with_models_chosen(settings: Settings) -> Settings:
    """With no model named: the first provider whose key is set, else the local models."""
    keyed = next((model for key, model in BY_KEY.items() if os.environ.get(key)), None)
    shared = settings.model or keyed
    meta = settings.meta_model or shared or LOCAL_META
    own = next(iter(settings.project.models.values()), None)
    task = settings.task_model or own or shared or LOCAL_TASK
    chosen = {"meta_model": meta, "task_model": task, "judge_model": settings.judge_model or meta}
    return settings.model_copy(update=chosen)


@cache
def load_litellm() -> Any:
    """Takes seconds. Left to itself it would also read `.env` and download its tables."""
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    for table in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS"):
        os.environ.setdefault(f"LITELLM_LOCAL_{table}", "True")
    os.environ.setdefault("LITELLM_LOG", "CRITICAL")
    import litellm

    litellm.suppress_debug_info = True
    gc.freeze()  # Otherwise every full collection walks its million objects, and calls wait.
    return litellm


async def close_connections() -> None:
    """litellm's are shared by the whole process, and tied to the running event loop."""
    if load_litellm.cache_info().currsize:
        await load_litellm().close_litellm_async_clients()


def describe_model(name: str, role_name: str, settings: Settings) -> Model:
    role: Role = getattr(settings, role_name.split()[0])  # "task NAME" is another of its models
    if name.startswith(LOCAL):
        reply = role.max_tokens or (512 if role_name == "meta" else 256)
        return Model(
            name,
            "local",
            role.context or SMALL_CONTEXT,
            reply,
            role_name,
            role,
            Price(input=0, output=0),
            True,
        )
    litellm = load_litellm()
    provider = _provider(name)
    info = litellm.model_cost.get(name) or litellm.model_cost.get(name.partition("/")[2]) or {}
    if not str(info.get("litellm_provider", "")).startswith(provider):
        info = {}
    # Hidden reasoning counts towards the reply's length. Claude reasons only when asked to.
    reasons = role.reasoning_effort or (info.get("supports_reasoning") and "claude" not in name)
    reply = role.max_tokens or (8192 if role_name == "meta" else 4096) * (4 if reasons else 1)
    context = OLLAMA_CONTEXT if provider.startswith("ollama") else info.get("max_input_tokens")
    context = role.context or context or 128_000
    reply = min(reply, info.get("max_output_tokens") or reply, role.max_tokens or context // 2)
    price = settings.prices.get(name)
    return Model(
        name, provider, context, reply, role_name, role, price or _dearest(info), price is not None
    )


def require_key(name: str) -> None:
    """Needs no litellm, so a missing key is reported at once."""
    if name.startswith(LOCAL):
        require_llama_cpp()
    keys = KEY_NAMES.get(name.partition("/")[0], [])
    if keys and not any(map(os.environ.get, keys)):
        raise InputError(
            f"{name} needs a key: set {keys[0]} (to any value, if your own server takes none). "
            "With no key and no --model, local models serve."
        )


def _provider(name: str) -> str:
    try:
        provider = str(load_litellm().get_llm_provider(name)[1])
    except Exception:
        raise InputError(
            f"Unknown model {name!r}. Name it with its provider, as in openai/gpt-4o, "
            f"{BY_KEY['ANTHROPIC_API_KEY']}, ollama_chat/qwen3 or local/FILE.gguf."
        ) from None
    return provider


def _dearest(info: dict[str, Any]) -> Price | None:
    def most(*prefixes: str) -> float:
        tiers = ("priority", "1hr")  # which the gateway never asks for
        rates = [
            v for k, v in info.items() if k.startswith(prefixes) and not any(t in k for t in tiers)
        ]
        return 1e6 * max(rate for rate in rates if isinstance(rate, int | float))

    if None in (info.get("input_cost_per_token"), info.get("output_cost_per_token")):
        return None
    return Price(
        input=most("input_cost_per_token", "cache_creation_input_token_cost"),
        output=most("output_cost_per_token", "output_cost_per_reasoning_token"),
    )
