"""Defaults that are alive, and warnings about models that are not."""

import json
from datetime import date, timedelta

import pytest

from regraft.gateway import defaults
from regraft.gateway.catalogue import load_litellm, look_up
from regraft.gateway.models import describe_model
from regraft.gateway.roles import TASK
from regraft.settings.spec import RunSpec
from tests.conftest import config, regraft, run_on, status, write
from tests.providers import Turn


def retire(monkeypatch, name, day, successor):
    listed = load_litellm().model_cost
    entry = listed[name] | {"deprecation_date": day, "successor_model": successor}
    monkeypatch.setitem(listed, name, entry)


@pytest.mark.parametrize("pair", defaults.BY_KEY.values(), ids=defaults.BY_KEY)
def test_defaults_are_listed_with_no_end_date_and_the_task_model_is_cheaper(pair):
    meta, task = map(look_up, pair)
    assert "deprecation_date" not in meta | task
    assert 0 < 5 * task["output_cost_per_token"] < meta["output_cost_per_token"]


def test_a_default_that_has_ended_gives_way_to_its_living_successor(
    monkeypatch, provider, data, few_rows
):
    server = provider("anthropic", lambda _: Turn("OK"))
    retire(monkeypatch, "claude-sonnet-5-5", str(date.today()), "claude-sonnet-5")
    retire(monkeypatch, "claude-sonnet-5", "2020-01-01", "claude-opus-5-5")
    retire(monkeypatch, "claude-haiku-5-5", "2999-01-01", "claude-opus-5-5")
    said = regraft("run", "--domain", data, "--generations=1", "--out=run").stderr
    assert "Using its successor, anthropic/claude-opus-5-5." in said
    assert {charge.model for charge in server.charges} == {"claude-opus-5-5", "claude-haiku-5-5"}
    assert "Using its successor, anthropic/claude-opus-5-5." in regraft("doctor").stdout


def test_successors_that_go_in_a_circle_leave_the_default(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "x")
    retire(monkeypatch, "gpt-6.2-sol", "2020-01-01", "gpt-6.1-sol")
    retire(monkeypatch, "gpt-6.1-sol", "2020-01-01", "gpt-6.2-sol")
    assert defaults.with_models_chosen(RunSpec(), print).meta_model == "openai/gpt-6.2-sol"


@pytest.mark.parametrize(
    ("model", "successor"),
    [
        ("anthropic/claude-sonnet-4-5-20250929", "anthropic/claude-sonnet-5-5"),
        ("gemini/gemini-2.5-flash", "gemini/gemini-3.5-flash-lite"),
        ("openai/gpt-5", "openai/gpt-6.2-sol"),
    ],
)
def test_a_named_model_that_has_ended_is_warned_of_and_never_swapped(
    provider, data, model, successor
):
    server = provider(model.partition("/")[0], lambda _: Turn("OK"))
    warning = f"so its provider may refuse it. Its successor is {successor}."
    said = regraft("run", "--domain", data, "--model", model, code=2).stderr
    assert warning in said and "does not know this model" in said and server.charges == []
    assert warning in regraft("doctor", *config(task_model=model)).stdout
    assert warning in regraft("run", "--dry-run", "--model", model).stderr


def test_a_model_that_ends_later_is_warned_of_and_serves(monkeypatch, endpoint, data, few_rows):
    day = date.today() + timedelta(days=20)
    retire(monkeypatch, "gpt-4o", str(day), "gpt-6-luna")
    said = regraft(*run_on(data, 0), "--model=openai/gpt-4o").stderr
    assert said.count(f"gpt-4o ends on {day}. Its successor is openai/gpt-6-luna.") == 1
    assert status()["state"] == "finished"


def test_a_dry_run_counts_the_task_model_once(endpoint, data):
    def estimate(**project):
        write("repo", {"a.py": "", "regraft.yaml": json.dumps({"entry": "a:b", **project})})
        flags = ["--dry-run", "--json", "--repo=repo", "--domain", data]
        return json.loads(regraft("run", *flags).stdout)

    listed = ["openai/text-embedding-3-small", "openai/gpt-6-luna", "openai/gpt-6.2-sol"]
    assert estimate(models=listed) == estimate()


@pytest.mark.parametrize(
    ("model", "room"),
    [
        ("anthropic/claude-sonnet-5-5", 16384),
        ("anthropic/claude-haiku-5-5", 16384),
        ("anthropic/claude-sonnet-5-6", 16384),
        ("anthropic/claude-sonnet-latest", 16384),
        ("bedrock/us.anthropic.claude-sonnet-5-5", 16384),
        ("openrouter/anthropic/claude-sonnet-5.5", 16384),
        ("openai/gpt-6-luna", 16384),
        ("gemini/gemini-3.5-flash-lite", 16384),
        ("anthropic/claude-haiku-4-5", 4096),
        ("openai/x", 4096),
    ],
)
def test_a_model_that_thinks_gets_room_for_it(model, room):
    assert describe_model(model, TASK, RunSpec()).max_tokens == room


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-5-6", "openai/gpt-7-sol"])
def test_a_model_that_is_newer_than_the_list_has_no_price_and_is_not_free(model):
    assert describe_model(model, TASK, RunSpec()).price is None


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model": "openai/gpt-6.2-soll"}, "Is it a typo for openai/gpt-6.2-sol?"),
        ({"embedding_model": "openai/text-embeding-3-small"}, "for openai/text-embedding-3-small?"),
        ({"embedding_model": "openai/gpt-6-luna"}, "makes no embeddings"),
        (
            {"model": "azure/a", "base_models": {"azure/a": "gpt-6.2-soll"}},
            "for azure/gpt-6.2-sol?",
        ),
        (
            {"model": "openai/mine", "prices": {"openai/min": {"input": 1, "output": 1}}},
            "mean openai/mine?",
        ),
        ({"meta": {"max_token": 5}}, "did you mean max_tokens?"),
        ({"prices": {"openai/x": {"input": 1, "output": 1, "cache": 1}}}, "did you mean cached?"),
        ({"prices": {"openai/x": 3}}, "with the names input, output"),
    ],
)
def test_a_mistyped_model_or_setting_is_named_with_its_fix(endpoint, data, settings, words):
    assert (
        words in regraft("run", "--domain", data, "--budget=5", *config(**settings), code=2).stderr
    )
    assert endpoint.requests == []
