"""Load litellm, and look a model up in the list that comes with it."""

import difflib
import gc
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from regraft.errors import InputError
from regraft.records import Json

# litellm would ask these providers' servers about a model, instead of its list.
ASKED_LIVE = ("ollama", "lemonade", "huggingface")
# For a name that is newer than the list, litellm still knows these from the name's family.
FAMILY_FACTS = (
    "max_input_tokens",
    "max_output_tokens",
    "supports_reasoning",
    "thinking_always_on",
    "thinking_on_by_default",
)


@cache
def load_litellm() -> Any:
    """Takes seconds. Left to itself it would also read `.env` and download its tables."""
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    for table in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS"):
        os.environ.setdefault(f"LITELLM_LOCAL_{table}", "True")
    os.environ.setdefault("LITELLM_LOG", "CRITICAL")
    with _without_collections():
        import litellm
        from litellm.llms.custom_httpx import http_handler

    # Without TCP keep-alive, a cloud's NAT drops the connection while a model thinks. The variable
    # of this name would come too late for a program that has imported litellm already.
    vars(http_handler)["AIOHTTP_SO_KEEPALIVE"] = True
    # A malformed reply is reported as a failed call. pydantic would also print parts of it.
    warnings.filterwarnings("ignore", "Pydantic serializer warnings")
    litellm.suppress_debug_info = True
    return litellm


@contextmanager
def _without_collections() -> Iterator[None]:
    """Every full collection would walk litellm's million objects, now and while calls wait."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


async def close_connections() -> None:
    """litellm's are shared by the whole process, and tied to the running event loop."""
    if load_litellm.cache_info().currsize:
        await load_litellm().close_litellm_async_clients()


def provider_of(name: str) -> str:
    try:
        return str(load_litellm().get_llm_provider(name)[1])
    except Exception:
        raise InputError(
            f"Unknown model {name!r}. Name it with its provider, as in openai/NAME, "
            "anthropic/NAME, ollama_chat/NAME or local/FILE.gguf."
        ) from None


def look_up(name: str) -> Json:
    """Return the model's entry, with litellm's keys. An unlisted model has no prices in it."""
    litellm, provider = load_litellm(), provider_of(name)
    name = name.replace("/responses/", "/")
    try:
        info = {} if provider.startswith(ASKED_LIVE) else litellm.get_model_info(name)
    except Exception:  # It raises a bare Exception for a name that it knows nothing about.
        info = {}
    family = {fact: info[fact] for fact in FAMILY_FACTS if info.get(fact)}
    for key in (name, name.partition("/")[2], info.get("key")):
        entry = litellm.model_cost.get(key, {})
        if str(entry.get("litellm_provider", "")).startswith(provider):
            return family | dict(entry)
    return family


def closest_listed(name: str) -> str | None:
    """Find a listed model of the same provider whose name is a slip of the keys away."""
    provider = provider_of(name)
    listed = [
        f"{provider}/{key.removeprefix(f'{provider}/')}"
        for key, entry in load_litellm().model_cost.items()
        if entry.get("litellm_provider") == provider
    ]
    # A name with other digits is more likely a version that is newer than the list.
    same_version = [other for other in listed if _digits(other) == _digits(name) and other != name]
    return next(iter(difflib.get_close_matches(name, same_version, 1, cutoff=0.9)), None)


def _digits(name: str) -> list[str]:
    return [character for character in name if character.isdigit()]
