"""Choose the models that the user did not name, and tell which models are being retired."""

import os
from collections.abc import Callable
from datetime import date
from typing import NamedTuple

from regraft.gateway.catalogue import look_up, provider_of
from regraft.gateway.models import LOCAL, NO_MODEL, looks_like_embedding
from regraft.settings.spec import RunSpec


class Pair(NamedTuple):
    meta: str  # A strong model makes the few edits.
    task: str  # A cheap one answers the many tasks.


BY_KEY = {
    "ANTHROPIC_API_KEY": Pair("anthropic/claude-sonnet-5-5", "anthropic/claude-haiku-5-5"),
    "OPENAI_API_KEY": Pair("openai/gpt-6.2-sol", "openai/gpt-6-luna"),
    "GEMINI_API_KEY": Pair("gemini/gemini-4-neon", "gemini/gemini-3.5-flash-lite"),
}
LOCAL_META = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
LOCAL_TASK = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
# By the task model's provider, so that no text goes to a company that the user did not choose.
EMBEDDINGS = {"openai": "openai/text-embedding-3-small", "gemini": "gemini/gemini-embedding-2"}
LOCAL_EMBEDDING = "local/sentence-transformers/all-MiniLM-L6-v2"
WARNING_DAYS = 180  # before a model's end


class Retirement(NamedTuple):
    day: date
    successor: str | None

    @property
    def has_passed(self) -> bool:
        return self.day <= date.today()


def has_any_key() -> bool:
    return any(map(os.environ.get, BY_KEY))


def with_models_chosen(spec: RunSpec, say: Callable[[str], None]) -> RunSpec:
    """If no model is named, choose the first provider with a key, or else the local models."""
    keyed = (pair for key, pair in BY_KEY.items() if os.environ.get(key))
    default = next(keyed, Pair(LOCAL_META, LOCAL_TASK))
    own = (
        served
        for asked, served in spec.project.models.items()
        if not looks_like_embedding(asked, served)
    )
    meta = spec.meta_model or spec.model or _alive(default.meta, say)
    task = spec.task_model or next(own, None) or spec.model
    task = task or (NO_MODEL if spec.project.metric else _alive(default.task, say))
    embedding = EMBEDDINGS.get(task.partition("/")[0], LOCAL_EMBEDDING)
    chosen = {
        "meta_model": meta,
        "task_model": task,
        "judge_model": spec.judge_model or meta,
        "embedding_model": spec.embedding_model or _alive(embedding, say),
    }
    return spec.changed(**chosen)


def retirement_warning(name: str, spec: RunSpec) -> str | None:
    """Return what to tell a user who named this model, if litellm's list gives it an end date."""
    listed_as = spec.base_model_of(name) or name
    if not (retirement := _retirement(listed_as)):
        return None
    if (retirement.day - date.today()).days > WARNING_DAYS:
        return None
    if retirement.has_passed:
        fact = f"{listed_as} ended on {retirement.day}, so its provider may refuse it."
    else:
        fact = f"{listed_as} ends on {retirement.day}."
    if successor := _last_successor(listed_as, retirement):
        return f"{fact} Its successor is {successor}."
    return f"{fact} Choose another model."


def _alive(default: str, say: Callable[[str], None]) -> str:
    retirement = _retirement(default)
    if not retirement or not retirement.has_passed:
        return default
    if not (successor := _last_successor(default, retirement)):
        return default
    say(f"The default {default} ended on {retirement.day}. Using its successor, {successor}.")
    return successor


def _last_successor(name: str, retirement: Retirement) -> str | None:
    """Follow the successors, past those that have ended too."""
    seen = [name]
    while retirement.successor and retirement.successor not in seen:
        seen.append(retirement.successor)
        following = _retirement(retirement.successor)
        if not following or not following.has_passed:
            return retirement.successor
        retirement = following
    return None


def _retirement(name: str) -> Retirement | None:
    entry = {} if name.startswith(LOCAL) or name == NO_MODEL else look_up(name)
    try:
        day = date.fromisoformat(entry.get("deprecation_date", ""))
    except ValueError:
        return None
    successor, prefix = entry.get("successor_model"), f"{provider_of(name)}/"
    return Retirement(day, prefix + successor.removeprefix(prefix) if successor else None)
