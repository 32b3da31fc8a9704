"""Loopback servers that speak each provider's protocol, enforce its rules and keep a bill.

They send a stream all at once, and their prompt caches never expire.
"""

import contextlib
from collections.abc import Iterator

from tests.providers.anthropic import Anthropic
from tests.providers.base import Charge, Conversation, Provider, Script, Turn
from tests.providers.gemini import Gemini
from tests.providers.openai import Azure, OpenAI
from tests.providers.openrouter import OpenRouter
from tests.scripted import Raw, ToolCall, serving

__all__ = [
    "Charge",
    "Conversation",
    "Provider",
    "Raw",
    "Script",
    "ToolCall",
    "Turn",
    "serving_provider",
]

PROVIDERS: dict[str, type[Provider]] = {
    "anthropic": Anthropic,
    "openai": OpenAI,
    "azure": Azure,
    "gemini": Gemini,
    "openrouter": OpenRouter,
}


@contextlib.contextmanager
def serving_provider(name: str, script: Script) -> Iterator[Provider]:
    """Serve the named provider on a free loopback port, with `script` as its model."""
    provider = PROVIDERS[name](script)
    with serving(provider.answer) as endpoint:
        provider.url, provider.requests = endpoint.url, endpoint.requests
        yield provider
