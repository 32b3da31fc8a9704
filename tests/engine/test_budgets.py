"""The first paid run: its bill, and what a budget buys."""

from itertools import pairwise

import pytest

from regraft.errors import OutOfBudget
from tests.conftest import column, config, regraft, status
from tests.gateway.client import Client, in_turn
from tests.paid_model import PaidModel
from tests.providers import Turn
from tests.scripted import Raw, bash, completion, set_level, sums

pytestmark = pytest.mark.any_sandbox

SONNET, SOL = "anthropic/claude-sonnet-5-5", "openai/gpt-6.2-sol"
ANSWERS = {f"What is {n} plus 1000?": str(n + 1000) for n in range(100)}


@pytest.fixture
def paid_run(data, monkeypatch):
    monkeypatch.setattr("regraft.viewer.page.write_report", lambda *_, **__: None)

    def run(*flags, code=0):
        return regraft("run", "--domain", data, "--out=run", *flags, code=code).output

    return run


@pytest.mark.parametrize(
    "name", ["anthropic", "openai", pytest.param("gemini", marks=pytest.mark.slow)]
)
def test_with_one_key_set_a_run_makes_children_and_its_cost_is_the_bill(provider, paid_run, name):
    server = provider(name, PaidModel(ANSWERS))
    output = paid_run("--budget=5", "--generations=3")
    state = status()
    assert column(state, "status") == ["evaluated"] * 4 and state["test"]["verdict"] == "better"
    assert (server.mistakes, server.reasoning_lost) == ([], 0)
    assert state["cost_usd"] == pytest.approx(server.bill)
    spend = {purpose: each["cost_usd"] for purpose, each in state["spend"].items()}
    meta_model = max(server.charges, key=lambda charge: charge.dollars).model
    edits = [charge for charge in server.charges if charge.model == meta_model]
    assert spend["editing"] == pytest.approx(sum(charge.dollars for charge in edits))
    assert sum(spend.values()) == pytest.approx(server.bill) and spend["judge"] == 0
    for text in (output, regraft("status", "run").stdout):
        assert all(
            f"{role} $" in text for role in ("editing", "training rows", "validation", "test")
        )
    if name == "anthropic":
        first_edit = edits[1:21]  # The call before it only says hello.
        assert all(b.cached_tokens == a.prompt_tokens for a, b in pairwise(first_edit))
    regraft("replay", "run")


@pytest.mark.parametrize(
    ("model", "cap", "share"),
    [
        (SOL, 1, 0.7),
        pytest.param(SONNET, 1, 0.7, marks=pytest.mark.slow),
        pytest.param(SOL, 5, 0.85, marks=pytest.mark.slow),
    ],
)
def test_a_budget_is_hard_and_tight(provider, paid_run, model, cap, share):
    server = provider(model.partition("/")[0], PaidModel(ANSWERS, meta_thinking=cap * 1000))
    paid_run("--model", model, "--budget", cap, "--generations=50")
    state = status()
    assert (state["state"], state["stop_reason"]) == ("finished", "budget")
    assert share * cap <= server.bill <= cap and state["cost_usd"] == pytest.approx(server.bill)
    assert sum(val is not None for val in column(state, "val")) >= 3


@pytest.mark.parametrize("at_once", [1, 3])
def test_an_edit_that_the_budget_cuts_short_is_evaluated_and_tested(provider, paid_run, at_once):
    server = provider(
        "anthropic", PaidModel(ANSWERS, turns=39, edits_on_turn=1, meta_thinking=4000)
    )
    paid_run("--model", SONNET, "--budget=1", "--generations=4", "--parallel-children", at_once)
    state = status()
    assert "the budget left no room" in state["generations"][1]["reason"]
    assert state["generations"][1]["status"] == "evaluated" and state["best"] > 0
    assert state["test"]["n"] == 30 and server.bill <= 1
    regraft("replay", "run")


@pytest.mark.real_sandbox
def test_an_edit_with_no_change_yet_goes_on_when_the_budget_is_raised(provider, paid_run):
    model = PaidModel(ANSWERS, turns=30, edits_on_turn=28, meta_thinking=4000)
    server = provider("anthropic", model)
    assert "Generation 1 is unfinished" in paid_run("--budget=0.5", "--generations=1")
    assert column(status(), "status") == ["evaluated", "pending"]
    regraft("resume", "run", "--budget=5")
    assert column(status(), "status") == ["evaluated", "evaluated"]
    assert sum(charge.reply_tokens > 4000 and not charge.cut for charge in server.charges) == 30
    assert status()["cost_usd"] == pytest.approx(server.bill)


def dear_at(level):
    """A model that thinks at great length when it is told to work at this level."""

    def script(conversation):
        turn = PaidModel(ANSWERS, turns=3, edits_on_turn=0)(conversation)
        turn.thinking = 2000 if f"level {level}" in conversation.system else 10
        return turn

    return script


def test_a_child_too_dear_to_test_does_not_end_the_search(provider, paid_run):
    server = provider("anthropic", dear_at(8))
    output = paid_run("--model", SONNET, "--budget=0.8", "--generations=2")
    state = status()
    assert column(state, "status") == ["evaluated", "over_budget", "evaluated"]
    assert "at $0.02 a task, validating and testing it would take about $0.8" in output
    assert sum(charge.reply_tokens > 2000 for charge in server.charges) == 10
    assert (state["best"], state["test"]["n"]) == (2, 30) and server.bill <= 0.8
    regraft("replay", "run")


def test_the_last_child_if_it_is_too_dear_waits_for_a_higher_budget(provider, paid_run):
    provider("anthropic", dear_at(9))
    output = paid_run("--model", SONNET, "--budget=0.8", "--generations=1", "--no-race")
    assert "Generation 1 cannot be finished" in output and "No child was scored" in output
    assert "Export it" not in output
    assert (column(status(), "status"), status()["test"]["n"]) == (["evaluated", "pending"], 30)
    regraft("resume", "run", "--budget=2")
    assert status()["best"] == 1


@pytest.mark.slow
def test_children_at_once_do_not_starve_each_other(provider, paid_run):
    provider("anthropic", PaidModel(ANSWERS, turns=10, edits_on_turn=8, meta_thinking=3000))
    paid_run("--budget=1", "--generations=4", "--parallel-children=4")
    assert column(status(), "status")[:3] == ["evaluated"] * 3


def test_a_dry_run_says_how_many_children_the_budget_buys(provider, paid_run):
    provider("anthropic", PaidModel(ANSWERS))
    assert "pays for 0 of the 10" in paid_run("--dry-run", "--budget=0.1")
    assert "pays for 10 of the 10" in paid_run("--dry-run", "--budget=50")


def test_an_edit_that_the_time_budget_cuts_short_is_evaluated(evolve):
    state = evolve([set_level(9), bash("sleep 100")], flags=["--time-budget", "40s"])
    assert column(state, "val") == [0.2, 0.9] and "time budget" in column(state, "reason")[1]


def test_a_budget_that_cannot_buy_a_child_is_refused_before_any_call(provider, paid_run):
    server = provider("anthropic", PaidModel(ANSWERS))
    output = paid_run("--budget=0.01", code=3)
    assert "cannot pay for generation 0, one child and the test" in output
    assert "--budget MORE" in output and server.requests == []
    regraft("resume", "run", "--budget=1", "--generations=1")
    assert status()["best"] == 1


def test_a_doubtful_budget_is_warned_of_and_the_first_tasks_decide(provider, paid_run):
    server = provider("anthropic", PaidModel(ANSWERS, task_thinking=2000))
    output = paid_run("--model", SONNET, "--budget=0.5", code=3)
    assert output.index("may be too small") < output.index("cannot pay for generation 0")
    assert len(server.charges) == 3


def test_the_judge_has_its_own_share_of_the_spend(evolve):
    def script(request):
        return '{"feedback": "", "score": 1}' if "response_format" in request else sums()(request)

    spend = evolve(script=script, flags=["--scorer=judge"])["spend"]
    calls = {purpose: each["calls"] for purpose, each in spend.items() if each["calls"]}
    assert calls == {"training": 3, "validation": 20, "test": 30, "judge": 53}


def test_a_reply_that_the_budget_cut_is_billed_and_never_given_to_an_agent(provider):
    server = provider("anthropic", lambda _: Turn("Done.", thinking=8000))
    client = Client(SONNET, budget=0.05)
    with pytest.raises(OutOfBudget):
        client.ask()
    assert 0.04 < server.bill <= 0.05 and client.record.spent().cost == pytest.approx(server.bill)
    client.settings = client.settings.model_copy(update={"budget": 1})
    assert client.ask()["message"]["content"] == "Done."


def test_a_long_prompt_is_reserved_for_at_its_dearer_tier(provider):
    server = provider("anthropic", lambda _: Turn("Done."))
    long = [{"role": "user", "content": "word" * 110_000}]  # This costs $0.055, and not $0.011.
    with pytest.raises(OutOfBudget):
        Client("anthropic/claude-haiku-5-5", budget=0.1).ask(messages=long)
    assert server.requests == []


USAGE = {"prompt_tokens": 149_000, "completion_tokens": 1000}
BROKEN_CALL = {"role": "assistant", "tool_calls": [{"id": None, "function": 7}]}


@pytest.mark.parametrize(
    "body",
    [
        {"choices": [], "usage": USAGE},
        {"choices": None, "usage": USAGE},
        {
            "choices": [{"index": 0, "message": BROKEN_CALL, "finish_reason": "stop"}],
            "usage": USAGE,
        },
        {"choices": [{"index": 0, "message": {"role": "assistant", "content": 7}}], "usage": USAGE},
    ],
)
def test_a_reply_that_cannot_be_read_counts_all_the_same(endpoint, body):
    in_turn(endpoint, Raw(200, body), "fine")
    client = Client(prices={"openai/x": {"input": 1, "output": 2}})
    assert client.ask()["message"]["content"] == "fine"
    spent = client.record.spent()
    assert spent.tokens == 150_000 + client.step.usage.tokens and spent.calls == 2
    assert spent.cost == pytest.approx(0.151 + client.step.usage.cost)
    in_turn(endpoint, Raw(200, body))
    with pytest.raises(OutOfBudget):
        Client(token_budget=400_000).ask()
    assert len(endpoint.requests) == 2 + 2


@pytest.mark.parametrize(
    ("model", "body"),
    [
        (
            SONNET,
            {
                "content": 7,
                "usage": {
                    "input_tokens": 9000,
                    "cache_read_input_tokens": 140_000,
                    "output_tokens": 1000,
                },
            },
        ),
        (
            "gemini/gemini-4-neon",
            {
                "candidates": [{"content": {"parts": 7}}],
                "usageMetadata": {"promptTokenCount": 149_000, "thoughtsTokenCount": 1000},
            },
        ),
        (
            "openai/responses/gpt-6.2-sol",
            {
                "id": "r",
                "created_at": 1,
                "output": [],
                "usage": {"input_tokens": 149_000, "output_tokens": 1000},
            },
        ),
    ],
)
def test_so_does_one_in_another_providers_form(provider, model, body):
    replies = iter([Raw(200, body), Turn("fine")])
    provider(model.partition("/")[0], lambda _: next(replies))
    client = Client(model)
    client.ask()
    assert client.record.spent().tokens == 150_000 + client.step.usage.tokens


def test_a_reply_that_does_not_say_what_it_used_counts_at_its_worst(endpoint):
    in_turn(endpoint, Raw(200, "<html>"), Raw(200, {"choices": []}), "fine")
    client = Client()
    client.ask()
    assert client.record.unconfirmed().token_budget > 2 * 4096


@pytest.mark.parametrize("model", [SONNET, SOL, "gemini/gemini-4-neon"])
def test_nonsense_may_have_been_billed_and_an_error_status_has_not(provider, model):
    replies = iter([Raw(500, "<html>"), Raw(503, {"error": {"message": "x"}}), Turn("fine")])
    provider(model.partition("/")[0], lambda _: next(replies))
    client = Client(model)
    client.ask()
    assert client.record.unconfirmed() == (0, 0)
    replies = iter([Raw(200, {"candidates": 7, "content": 7, "choices": 7}), Turn("fine")])
    client.ask(seed=1, max_tokens=500)
    assert client.record.unconfirmed().token_budget > 500


def test_thinking_that_is_only_in_the_total_is_counted(endpoint):
    body = completion({"model": "x", "messages": []}, "fine")
    body["usage"] = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 915}
    in_turn(endpoint, Raw(200, body))
    client = Client(prices={"openai/x": {"input": 1, "output": 2}})
    client.ask()
    assert client.record.spent() == (1, 915, pytest.approx((10 + 905 * 2) / 1e6))


@pytest.mark.parametrize(
    ("model", "price"),
    [
        ("anthropic/claude-sonnet-5-6", {"input": 2, "output": 10, "cached": 0.1}),
        ("openai/gpt-7-sol", {"input": 2, "output": 10, "cached": 0.1, "cache_write": 2.5}),
    ],
)
def test_a_model_newer_than_the_list_is_billed_by_the_users_prices(
    provider, paid_run, model, price, few_rows
):
    server = provider(model.partition("/")[0], PaidModel(ANSWERS, turns=7))
    assert "prices:" in paid_run("--model", model, "--budget=5", code=2)
    paid_run("--model", model, "--budget=5", "--generations=1", *config(prices={model: price}))
    assert any(charge.cached_tokens for charge in server.charges)
    assert status()["cost_usd"] == pytest.approx(server.bill) and status()["best"] == 1


def test_an_azure_deployment_is_priced_by_its_base_model(provider, paid_run, few_rows):
    server = provider("azure", PaidModel(ANSWERS, turns=7))
    flags = ["--model=azure/prod-editor", "--budget=5", "--generations=1"]
    assert "base_models:" in paid_run(*flags, code=2)
    paid_run(*flags, *config(base_models={"azure/prod-editor": "gpt-6.2-sol"}))
    assert status()["cost_usd"] == pytest.approx(server.bill) and status()["best"] == 1
    assert (server.rejections, server.reasoning_lost) == ([], 0)
