"""Which models a command needs, and what a run remembers of them."""

import difflib
from collections.abc import Sequence
from dataclasses import asdict, replace

from regraft.archive.store import Store
from regraft.domains.base import DomainSpec
from regraft.domains.loader import is_reviewed
from regraft.errors import InputError
from regraft.gateway.catalogue import closest_listed
from regraft.gateway.defaults import retirement_warning
from regraft.gateway.models import (
    LOCAL,
    NO_MODEL,
    SMALL_CONTEXT,
    Model,
    describe_model,
    has_a_key,
    require_key,
)
from regraft.gateway.roles import EMBEDDING, JUDGE, META, REVIEWER, TASK, ModelRole
from regraft.progress import Progress
from regraft.settings.spec import RunSpec

Models = dict[ModelRole, Model]


def model_names(
    run_spec: RunSpec, specs: Sequence[DomainSpec], roles: Sequence[ModelRole] | None = None
) -> dict[ModelRole, str]:
    """Name the models of these roles, the judge if a domain has one, and the agent's others."""
    if roles is None:
        roles = [META, TASK, REVIEWER] if run_spec.has_a_meta_model else [TASK, REVIEWER]
    chosen = {META: run_spec.meta_model, TASK: run_spec.task_model}
    names = {role: str(chosen[role]) for role in roles if role in chosen}
    reviewer = REVIEWER in roles and any(map(is_reviewed, specs)) and reviewer_of(run_spec)
    # An outside editor's commands need no meta model, so they do without one that has no key.
    if reviewer and (run_spec.review_model or META in roles or has_a_key(reviewer)):
        names[REVIEWER] = reviewer
    if any(spec.scorer == "judge" for spec in specs):
        names[JUDGE] = str(run_spec.judge_model)
    if TASK in roles:
        names |= {ModelRole("task", asked): name for asked, name in run_spec.project.models.items()}
    return names


def reviewer_of(run_spec: RunSpec) -> str | None:
    """By default the meta agent's model reviews too, unless it is a small or a local one."""
    if named := run_spec.review_model:
        return None if named == NO_MODEL else named
    name, context = run_spec.meta_model or "", run_spec.meta.context
    is_weak = name.startswith((LOCAL, "ollama")) or (context and context <= SMALL_CONTEXT)
    return None if is_weak or not run_spec.has_a_meta_model else name


def load_models(run_spec: RunSpec, names: dict[ModelRole, str], progress: Progress) -> Models:
    """Check their keys, and add the embedding model, which any of them may use."""
    for name in names.values():
        require_key(name)
    if names and (embedding := run_spec.embedding_model):
        names = names | {EMBEDDING: embedding}
        if not embedding.startswith(LOCAL):  # A local one is looked for when it is first used.
            require_key(embedding)
    models = describe_models(run_spec, names, progress)
    for model in models.values():
        if run_spec.budget and model.price is None:
            raise InputError(_unknown_price(model))
    return models


def describe_models(run_spec: RunSpec, names: dict[ModelRole, str], progress: Progress) -> Models:
    """Look the models up, and warn of those that are being retired."""
    if not names:
        return {}
    models = {role: describe_model(name, role, run_spec) for role, name in names.items()}
    for name in dict.fromkeys(names.values()):
        if warning := retirement_warning(name, run_spec):
            progress.say(f"Warning: {warning}")
    for setting, given in (("prices", run_spec.prices), ("base_models", run_spec.base_models)):
        of_other_commands = {run_spec.meta_model, run_spec.review_model}
        for unused in given.keys() - {*names.values(), *of_other_commands}:
            close = difflib.get_close_matches(unused, names.values(), 1)
            hint = f" Did you mean {close[0]}?" if close else ""
            progress.say(f"Warning: {setting} has {unused}, which is not in use.{hint}")
    return models


def save_models(store: Store, models: Models) -> None:
    """A replay needs their limits, and must not depend on litellm's list of the day."""
    saved = store.note("models", {})
    for role, model in models.items():
        facts = asdict(replace(model, price=None))
        saved[str(role)] = {k: v for k, v in facts.items() if k not in ("role", "settings")}
    store.set_notes(models=saved)


def saved_models(store: Store, run_spec: RunSpec) -> Models:
    """They come back without prices, since they only serve to find recorded calls."""
    models = {}
    for stored, facts in store.note("models", {}).items():
        role = ModelRole.parse(stored)
        models[role] = Model(**facts | {"role": role, "settings": run_spec.role(role.name)})
    return models


def with_saved_limits(models: Models, saved: Models) -> Models:
    """A newer regraft or litellm may have other defaults, which must not pass for a gain."""
    kept = dict(models)
    for role, before in saved.items():
        model = models.get(role)
        if model and model.name == before.name and not model.settings.max_tokens:
            kept[role] = replace(model, max_tokens=before.max_tokens)
    return kept


def _unknown_price(model: Model) -> str:
    listed_as = model.base_model or model.name
    hint = f" Is it a typo for {close}?" if (close := closest_listed(listed_as)) else ""
    price = "input: 0.1, output: 0" if model.embeds else "input: 3.0, output: 15.0, cached: 0.3"
    advice = (
        f"--budget cannot hold, since the price of {listed_as} is unknown.{hint} Use "
        "--token-budget, or give dollars per million tokens in the --config file:\n"
        f"  prices: {{{model.name}: {{{price}}}}}"
    )
    if model.provider.startswith("azure") and not model.base_model:
        advice += (
            f"\nOr say which model the deployment runs:\n  base_models: {{{model.name}: NAME}}"
        )
    return advice
