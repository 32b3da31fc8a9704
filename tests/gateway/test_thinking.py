"""Models that think, and cut replies, against servers that enforce each provider's rules."""

import re
from pathlib import Path

import pytest

from agent.llm_withtools import chat_with_agent
from regraft.gateway.request import Refusal
from tests.conftest import column, config, regraft, run_on, status
from tests.gateway.client import HELLO, TOOLS, Client, in_turn
from tests.providers import Turn
from tests.scripted import Raw, bash, completion, error, is_meta, set_level, sums, write_sums

pytestmark = pytest.mark.any_sandbox

AZURE = {"base_models": {"azure/prod-editor": "gpt-6.2-sol"}}
TEACHES = re.compile("temperature|use /v1/responses")  # refusals that the gateway learns from
THINKERS = [
    ("anthropic/claude-sonnet-5-5", {}),
    ("anthropic/claude-haiku-4-5", {"task": {"reasoning_effort": "low"}}),
    ("openai/gpt-6.2-sol", {}),
    ("openai/gpt-6.2-sol", {"task": {"reasoning_effort": "low"}}),
    ("azure/prod-editor", AZURE),
    ("gemini/gemini-4-neon", {}),
    ("openrouter/anthropic/claude-sonnet-5.5", {}),
    ("openrouter/google/gemini-3.8-flash", {}),
]


def served(provider, model, script):
    return provider(model.partition("/")[0], script)


def only_the_basics(message):
    """As a client does that knows nothing of reasoning."""
    calls = [{k: call[k] for k in ("id", "type", "function")} for call in message["tool_calls"]]
    return {"role": "assistant", "content": message["content"], "tool_calls": calls}


async def tool_turns(client, count, keep=dict, messages=None):
    messages, client.step.tool_calls_left = messages or list(HELLO), 100
    for _ in range(count):
        reply = (await client.complete(messages, tools=TOOLS, temperature=0))["message"]
        messages.append(keep(reply))
        for call in reply["tool_calls"]:
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": "x " * 1500})
    return messages


@pytest.mark.parametrize("keep", [dict, only_the_basics])
@pytest.mark.parametrize(("model", "settings"), THINKERS)
def test_reasoning_goes_back_with_each_tool_result(provider, model, settings, keep):
    server = served(provider, model, lambda _: Turn("Looking.", [bash("ls"), bash("pwd")], 200))
    client = Client(model, **settings)
    client.run(lambda: tool_turns(client, 4, keep))
    assert (len(server.charges), server.reasoning_lost, server.strict_tools) == (4, 0, set())
    assert all(map(TEACHES.search, server.rejections))
    assert len(server.rejections) == len(set(server.rejections)) <= 2
    if not model.startswith("openrouter"):  # litellm lists no price for those.
        assert client.record.spent().cost == pytest.approx(server.bill)
    if settings and not model.startswith("anthropic"):
        assert "/responses" in server.requests[-1]["path"]


@pytest.mark.parametrize("calls", [1, 25])
def test_every_turn_of_claude_reads_the_earlier_ones_from_the_cache(provider, calls):
    server = provider("anthropic", lambda _: Turn("Looking.", [bash("ls")] * calls, 200))
    client = Client("anthropic/claude-sonnet-5-5")
    client.run(
        lambda: tool_turns(client, 4, messages=[{"role": "user", "content": "word " * 1000}])
    )
    prompts = [charge.prompt_tokens for charge in server.charges]
    assert [charge.cached_tokens for charge in server.charges] == [0, *prompts[:-1]]


def test_after_an_earlier_turn_is_edited_claude_is_asked_once_more_and_thinks_on(provider):
    server = provider("anthropic", lambda _: Turn("Looking.", [bash("ls")], 200))
    client = Client("anthropic/claude-sonnet-5-5")

    async def work():
        messages = await tool_turns(client, 2)
        messages[3]["content"] = "[cut to fit]"
        await tool_turns(client, 3, messages=messages)

    client.run(work)
    assert len(server.rejections) == 1 and "different conversation" in server.rejections[0]
    turns = [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "assistant"]
    assert [turn[0]["type"] for turn in turns] == ["text", "text", "thinking", "thinking"]
    assert sum("changed earlier turns" in line for line in client.said) == 1


def rewrite(new_text):
    arguments = {"command": "str_replace", "path": "program.txt", "old_str": "precious"}
    return "editor", arguments | {"new_str": new_text}


def cut_and_then_whole(conversation):
    if not conversation.tools:
        return Turn("OK")
    calls = [
        [bash("echo 'my precious text' > program.txt")],
        [bash("touch whole"), rewrite("long " * 5000)],
        [rewrite("long " * 5000)],
        [rewrite("short")],
    ]
    turn = sum(role == "assistant" for role, _ in conversation.turns)
    return Turn("Editing.", calls[turn] if turn < len(calls) else [], thinking=50)


@pytest.mark.parametrize(("model", "settings"), [THINKERS[n] for n in (0, 2, 3, 5)])
def test_a_cut_tool_call_never_runs_and_the_edit_goes_on(provider, model, settings):
    server = served(provider, model, cut_and_then_whole)
    data = write_sums(Path("sums.jsonl"), 1, 1, 1)
    meta = config(meta=settings.get("task", {}) | {"max_tokens": 2000})
    output = regraft(*run_on(data, 1), "--model", model, *meta).stdout
    assert "+my short text" in Path("run/gen_1/model_patch.diff").read_text()
    assert column(status(), "changed_files")[1] == ["program.txt", "whole"]
    assert "2 replies were cut" in output and "`meta: {max_tokens: 4000}`" in output
    assert "2 replies were cut" in regraft("status", "run").stdout
    assert all(map(TEACHES.search, server.rejections))
    assert status()["cost_usd"] == pytest.approx(server.bill)


@pytest.mark.filterwarnings("ignore:The agent's tools are unsandboxed")
@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-5-5", "gemini/gemini-4-neon"])
def test_a_cut_tool_call_never_runs_outside_a_run_either(provider, model):
    served(provider, model, cut_and_then_whole)
    chat_with_agent("Edit.", model, logging=str, tools_available="all", max_tokens=2000)
    assert Path("program.txt").read_text() == "my short text\n"


def replying(content, finish_reason="stop", **fields):
    body = completion({"model": "x", "messages": []}, "")
    message = {"role": "assistant", "content": content, **fields}
    body["choices"] = [{"index": 0, "message": message, "finish_reason": finish_reason}]
    return Raw(200, body)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>Ten? No.</think>12", "12"),
        ("\n <think>Ten? No.</think>\n12", "12"),
        ("Ten? No.\n</think>\n\n12", "12"),
        ("Ten? No.</think>12", "12"),
        ("<think>Ten?</think>\n<think>No.</think>12", "12"),
        ("\n<thinking>Ten? No.</thinking> 12", "12"),
        ("<think>It could be 12, but", ""),
        ('{"tag": "a </think> b"}', None),
        ("End it with `</think>`, always.", None),
        ("Write <think>this</think> first.", None),
    ],
)
def test_thinking_is_never_the_answer(endpoint, text, answer):
    in_turn(endpoint, replying(text))
    assert Client().ask()["message"]["content"].strip() == (text if answer is None else answer)


def test_a_model_whose_template_opens_the_thinking_can_be_cut_inside_it(endpoint):
    in_turn(endpoint, replying("Ten? No.</think>12"), replying("It could be 12, but", "length"))
    client = Client()

    async def work():
        return [(await client.complete())["message"]["content"] for _ in range(2)]

    assert client.run(work) == ["12", ""]


@pytest.mark.parametrize(
    "reply",
    [
        replying("<think>It could be 1010, but", "length"),
        replying(None, "length", reasoning_content="1010"),
    ],
)
def test_a_task_that_is_all_thinking_earns_nothing_and_says_why(evolve, endpoint, reply):
    state = evolve(script=lambda _: reply, flags=["--scorer", "contains"])
    assert (column(state, "val"), column(state, "errors")) == ([0], [20])
    assert len(endpoint.requests) == 53, "a cut task is not asked again"
    assert "53 replies were cut" in evolve.output and "`task: {max_tokens: 8192}`" in evolve.output
    assert "its last reply was cut" in Path("run/gen_0/eval/val/predictions.csv").read_text()
    regraft("replay", "run", "--rerun")


def test_a_model_that_stops_inside_its_thinking_does_not_score_0_unseen(evolve):
    state = evolve(script=lambda _: replying("<think>It could be 1010, but"))
    assert column(state, "errors") == [20] and "stopped inside its thinking" in evolve.output


def test_a_meta_agent_that_is_cut_is_asked_to_go_on_and_else_the_reason_says_so(evolve, few_rows):
    def script(request):
        if not is_meta(request):
            return sums()(request)
        last = request["messages"][-1]
        if "left after this one: 0" in request["messages"][0]["content"] or last["role"] == "user":
            if "Go on" in last["content"] and "one: 1" in request["messages"][0]["content"]:
                return [set_level(9)]
            return replying("<think>First I should", "length")
        return "Done."

    state = evolve([], [], script=script)
    assert column(state, "val") == [0.2, 0.9, None]
    assert "max_tokens" in column(state, "reason")[2]


@pytest.mark.parametrize(
    ("model", "dropped"),
    [
        ("anthropic/claude-sonnet-5-6", ["temperature", "top_p"]),
        ("anthropic/claude-sonnet-5-5", ["temperature", "top_p"]),
        ("openai/gpt-7-sol", ["max_tokens", "stop", "temperature", "top_p"]),
        ("azure/prod-editor", ["max_tokens", "stop", "temperature", "top_p"]),
    ],
)
def test_a_parameter_that_a_model_refuses_is_dropped_and_reported_once(provider, model, dropped):
    server = served(provider, model, lambda _: Turn("fine"))
    client = Client(model)

    async def work():
        options = {"temperature": 0, "top_p": 0.5, "stop": ["END"]}
        return [(await client.complete(**options))["message"]["content"] for _ in range(3)]

    assert client.run(work) == ["fine"] * 3
    assert len(client.said) == len(dropped) >= len(server.rejections)
    assert all(any(name in line for line in client.said) for name in dropped)
    assert server.requests[-1].keys() & {"max_tokens", "max_completion_tokens"}


@pytest.mark.parametrize(
    ("complaint", "options", "gone"),
    [
        ("Unsupported parameter: 'reasoning.effort'", {"reasoning_effort": "low"}, "effort"),
        ("Penalty is not enabled for this model", {"presence_penalty": 1}, "penalty"),
        ('Unknown name "seed": Cannot find field.', {"seed": 1}, "seed"),
        ("response_format is unavailable", {"response_format": {"type": "json_object"}}, "json"),
        (
            "tools.0.strict: Extra inputs are not permitted",
            {"tools": [{"type": "function", "function": {"name": "f", "strict": True}}]},
            "strict",
        ),
        ("max_tokens is too large: 4096. This model supports at most 2048 tokens", {}, "4096"),
        ("max_tokens: 4096 > 2048, which is the maximum allowed", {}, "4096"),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 2048]", {}, "4096"),
    ],
)
def test_other_wordings_of_such_a_refusal(endpoint, complaint, options, gone):
    def script(request):
        sent = {name: value for name, value in request.items() if name not in ("path", "headers")}
        return error(400, complaint) if gone in str(sent) else "fine"

    endpoint.script, client = script, Client()
    assert client.ask(**options)["message"]["content"] == "fine"
    assert len(endpoint.requests) == 2 and len(client.said) == 1


def test_an_error_that_only_mentions_a_parameter_teaches_nothing(endpoint):
    def script(request):
        return error(400, "Bad tool: temperature is twice in it") if "tools" in request else "fine"

    endpoint.script, client = script, Client()

    async def work():
        with pytest.raises(Refusal, match="Bad tool"):
            await client.complete(tools=TOOLS, temperature=0)
        await client.complete(temperature=0)

    client.run(work)
    assert endpoint.requests[-1]["temperature"] == 0 and client.said == []


def test_one_agents_bad_value_does_not_cost_the_others_their_parameter(endpoint):
    def script(request):
        return error(400, "temperature: range: 0..1") if request.get("temperature", 0) > 1 else "ok"

    endpoint.script, client = script, Client()

    async def work():
        for temperature in (1.5, 0.5):
            await client.complete(temperature=temperature)

    client.run(work)
    assert [request.get("temperature") for request in endpoint.requests] == [1.5, None, 0.5]
