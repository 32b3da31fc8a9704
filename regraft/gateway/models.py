"""What is known about the model that serves a role: context, reply length, price."""

import os
import re
from dataclasses import dataclass

from regraft.errors import InputError
from regraft.gateway.catalogue import look_up, provider_of
from regraft.gateway.local.server import require_llama_cpp
from regraft.gateway.prices import FREE, Pricing, Tokens, given_pricing, listed_pricing
from regraft.gateway.roles import EMBEDDING, META, ModelRole
from regraft.records import Json
from regraft.settings.spec import Role, RunSpec

LOCAL = "local/"
NO_MODEL = "none"  # in the task model's place, for commands that call none
# Providers that need a key. The others, such as Bedrock, have several ways to sign in.
KEY_NAMES = {"gemini": ["GEMINI_API_KEY", "GOOGLE_API_KEY"]} | {
    name: [f"{name.upper()}_API_KEY"]
    for name in ("anthropic", "openai", "openrouter", "groq", "mistral", "deepseek", "xai")
}
KEY_NAMES["anthropic"].append("ANTHROPIC_AUTH_TOKEN")
OLLAMA_CONTEXT, UNKNOWN_CONTEXT = 32_768, 128_000
SMALL_CONTEXT = 8192  # agent/llm.py draws the same line.
THINKING_ROOM = 4  # Hidden reasoning counts towards a reply's length, so it is this much longer.
EMBEDDING_NAME = re.compile(r"embed|minilm|voyage|\b(bge|gte|e5)-", re.I)


@dataclass(frozen=True)
class Model:
    name: str
    provider: str
    context: int
    max_tokens: int
    role: ModelRole
    settings: Role
    price: Pricing | None  # None if it is unknown.
    price_is_exact: bool  # Otherwise litellm works out each call's cost.
    thinks: bool = False  # whether it reasons without a request asking it to
    max_tokens_if_asked_to_think: int | None = None
    base_model: str | None = None  # what a deployment runs, if its own name does not tell
    embeds: bool = False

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
    def is_claude(self) -> bool:
        """Say whether Anthropic's own fields reach it, which they do not through OpenAI's API."""
        return "claude" in (self.base_model or self.name) and self.provider != "openai"

    @property
    def is_priced_by_litellm(self) -> bool:
        return self.price is not None and not self.price_is_exact

    def cost(self, prompt_tokens: int, reply_tokens: int) -> float | None:
        """Return the cost at list prices, with nothing cached."""
        return self.price.cost(Tokens(prompt_tokens, reply_tokens)) if self.price else None


def looks_like_embedding(*names: str) -> bool:
    return any(map(EMBEDDING_NAME.search, names))


def describe_model(name: str, role: ModelRole, spec: RunSpec) -> Model:
    own = spec.role(role.name)
    embeds = role == EMBEDDING or bool(role.alias and looks_like_embedding(role.alias, name))
    if name.startswith(LOCAL) or name == NO_MODEL:
        return Model(
            name=name,
            provider=name.partition("/")[0],
            context=own.context or SMALL_CONTEXT,
            max_tokens=own.max_tokens or (512 if role == META else 256),
            role=role,
            settings=own,
            price=FREE,
            price_is_exact=True,
            embeds=embeds,
        )
    provider, base_model = provider_of(name), spec.base_model_of(name)
    listed_as = base_model or name
    entry = look_up(listed_as)
    if role == EMBEDDING and entry.get("mode", "embedding") != "embedding":
        raise InputError(f"{name} makes no embeddings. Name another with --embedding-model.")
    listed = OLLAMA_CONTEXT if provider.startswith("ollama") else entry.get("max_input_tokens")
    context = own.context or listed or UNKNOWN_CONTEXT

    def room(factor: int) -> int:
        usual = factor * (8192 if role == META else 4096)
        wanted = own.max_tokens or min(usual, context // 2)
        return int(min(wanted, entry.get("max_output_tokens") or wanted))

    thinks = bool(own.reasoning_effort) or _thinks_unasked(listed_as, entry)
    given, is_claude = spec.prices.get(name), "claude" in listed_as
    price = given_pricing(given, is_claude=is_claude) if given else listed_pricing(entry)
    return Model(
        name=name,
        provider=provider,
        context=context,
        max_tokens=room(THINKING_ROOM if thinks else 1),
        role=role,
        settings=own,
        price=price,
        price_is_exact=given is not None,
        thinks=thinks,
        max_tokens_if_asked_to_think=room(THINKING_ROOM),
        base_model=base_model,
        embeds=embeds or entry.get("mode") == "embedding",
    )


def has_a_key(name: str) -> bool:
    keys = KEY_NAMES.get(name.partition("/")[0], [])
    return not keys or any(map(os.environ.get, keys))


def require_key(name: str) -> None:
    if name.startswith(LOCAL):
        require_llama_cpp()
    if not has_a_key(name):
        keys = KEY_NAMES[name.partition("/")[0]]
        raise InputError(
            f"{name} needs a key: set {keys[0]} (to any value, if your own server takes none). "
            "With no key and no --model, local models serve."
        )


def _thinks_unasked(name: str, entry: Json) -> bool:
    if entry.get("thinking_always_on") or entry.get("thinking_on_by_default"):
        return True
    # Claude models without those flags can reason too, but only when asked to.
    return bool(entry.get("supports_reasoning")) and "claude" not in name
