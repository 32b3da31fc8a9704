"""The gateway through real litellm, against local servers in each provider's format."""

import asyncio
import json
import time

import pytest

from regraft.errors import InputError, Outage, OutOfBudget
from regraft.gateway.request import Refusal
from regraft.gateway.routes import serve
from regraft.gateway.step import Step
from regraft.gateway.throttle import Throttle
from tests.gateway.client import HELLO, TOOLS, Client, in_turn
from tests.scripted import Raw, bash, completion, error

CLAUDE = "anthropic/claude-sonnet-4-5-20250929"


def test_only_allowed_fields_are_sent_and_the_reply_length_is_clamped(endpoint):
    extras = {
        "extra_headers": {"x-evil": "1"},
        "api_key": "mine",
        "mock_response": "free",
    }
    Client(task={"max_tokens": 50, "temperature": 0.3}).ask(
        max_completion_tokens=10**6, temperature=1, top_p=0.5, **extras
    )
    (sent,) = endpoint.requests
    assert {k: v for k, v in sent.items() if k not in ("path", "headers")} == {
        "model": "x",
        "messages": HELLO,
        "max_tokens": 50,
        "temperature": 0.3,
        "top_p": 0.5,
    }
    assert "x-evil" not in sent["headers"] and "KEYMARKER" in sent["headers"]["authorization"]


@pytest.mark.parametrize(
    "options",
    [
        {"tools": [{"type": "mcp", "server_url": "x"}]},
        {"web_search_options": {}},
        {"messages": []},
        {"temperature": 9},
        {"max_tokens": -1},
        {"messages": [{"role": "user", "content": [{"type": "file"}]}]},
    ],
)
def test_a_request_outside_the_allow_list_is_refused(endpoint, options):
    with pytest.raises(Refusal):
        Client().ask(**options)
    assert endpoint.requests == []


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/v1/files", b"{}", 404),
        ("/v1/chat/completions", b"[" * 10**5, 400),
        ("/v1/chat/completions", b"\xff", 400),
    ],
    ids=["route", "deep", "bytes"],
)
def test_nonsense_gets_an_error_and_no_crash(endpoint, path, body, status):
    client = Client()
    assert client.run(lambda: serve(client.step, path, body))[0] == status


@pytest.mark.parametrize(
    "fault",
    [
        *(error(s, "x") for s in (408, 409, 429, 500, 502, 503, 529)),
        Raw(0),
        Raw(200, "<html>"),
        Raw(200, {"choices": []}),
        Raw(0, delay=3),
    ],
    ids=lambda f: str(f.status),
)
def test_a_passing_fault_is_retried_and_takes_none_of_the_steps_time(endpoint, fault):
    in_turn(endpoint, fault, "fine")
    client = Client(call_timeout=2)
    assert client.ask()["message"]["content"] == "fine"
    assert len(endpoint.requests) == 2 and client.step.usage.calls == 1


def test_retry_after_is_honoured_with_the_clock_stopped(endpoint):
    in_turn(endpoint, error(429, "slow down", Retry_After="2"), "fine")
    client = Client()

    async def work():
        began = time.monotonic()
        await client.complete()
        return time.monotonic() - began - client.step.clock.elapsed

    assert client.run(work) > 1.9


@pytest.mark.parametrize(
    ("fault", "raised", "attempts"),
    [
        (error(429, "You exceeded your current quota", "insufficient_quota"), Outage, 1),
        (error(400, "Your credit balance is too low"), Outage, 1),
        (error(401, "no"), InputError, 2),  # The last asks whether any request is served.
        (error(500, "no"), Outage, 3),
        (error(400, "no"), InputError, 2),
    ],
)
def test_a_lasting_fault_of_every_request_stops_the_run(endpoint, fault, raised, attempts):
    in_turn(endpoint, fault)
    client = Client(retries=1)
    with pytest.raises(raised):
        client.ask()
    assert len(endpoint.requests) == attempts and client.record.unconfirmed() == (0, 0)


def test_an_overflow_in_a_plain_bad_request_is_recognised(endpoint):
    in_turn(endpoint, error(400, "the request exceeds the available context size"), "OK")
    with pytest.raises(Refusal) as refusal:
        Client().ask()
    assert refusal.value.code == "context_length_exceeded"


def test_cost_is_litellms_or_the_users_or_unknown(endpoint):
    def cost(model, **settings):
        client = Client(model, **settings)
        client.ask()
        return client.record.spent().cost

    prompt = len(json.dumps(HELLO)) // 4
    assert cost("openai/gpt-4o") == pytest.approx((prompt * 2.5 + 10 * 10) / 1e6)
    assert cost("openai/x", prices={"openai/x": {"input": 1, "output": 2}}) == pytest.approx(
        (prompt + 20) / 1e6
    )
    assert cost("openai/x") is None


@pytest.mark.parametrize("cap", [{"token_budget": 100_000}, {"budget": 0.1}])
def test_a_budget_holds_with_64_calls_in_flight(endpoint, cap):
    def longest(request):
        body = completion(request, "x")
        body["usage"] = {"prompt_tokens": 100, "completion_tokens": 700, "total_tokens": 800}
        return Raw(200, body, delay=1)

    endpoint.script = longest
    client = Client(**cap, prices={"openai/x": {"input": 1, "output": 1}})

    async def work():
        calls = [
            client.complete(step=Step(client.gateway, "task", 0, str(n), 5), max_tokens=700)
            for n in range(200)
        ]
        return await asyncio.gather(*calls, return_exceptions=True)

    assert any(isinstance(outcome, OutOfBudget) for outcome in client.run(work))
    assert 98_000 < endpoint.tokens <= 100_000 and endpoint.most_in_flight >= 64


def test_a_call_that_may_have_been_billed_counts_against_the_budget(endpoint):
    in_turn(endpoint, Raw(0))
    client = Client(token_budget=10_000)
    for _ in range(2):  # The second time, as after a resume.
        with pytest.raises(OutOfBudget):
            client.ask()
        assert len(endpoint.requests) == 2


def test_a_resumed_step_reuses_replies_up_to_its_first_new_request(endpoint):
    in_turn(endpoint, "a", "b", "c")
    client = Client()

    async def work(*temperatures):
        return [(await client.complete(temperature=t))["message"]["content"] for t in temperatures]

    assert client.run(lambda: work(0, 0)) == ["a", "b"]
    assert client.run(lambda: work(0, 0, 1)) == ["a", "b", "c"]
    assert len(endpoint.requests) == 3


def test_a_conversation_is_stored_once(endpoint):
    client = Client()

    async def work():
        messages = []
        for turn in range(20):
            messages += [{"role": "user", "content": f"{turn}" + "x" * 1000}]
            messages += [(await client.complete(messages))["message"]]

    client.run(work)
    assert client.record.db.execute("SELECT sum(length(body)) FROM messages").fetchone()[0] < 23_000


def test_tool_calls_past_the_limit_are_withheld(endpoint):
    in_turn(endpoint, [bash("x")] * 4)
    client = Client()

    async def work():
        counts = [
            len((await client.complete(tools=TOOLS))["message"]["tool_calls"]) for _ in range(2)
        ]
        with pytest.raises(Refusal, match="tool calls"):
            await client.complete(tools=TOOLS)
        return counts

    assert client.run(work) == [4, 1]


def test_the_throttle_halves_once_for_each_burst_and_recovers():
    async def work():
        throttle, began = Throttle(100), time.monotonic()
        async with throttle.slot(), throttle.slot(), throttle.slot(), throttle.slot():
            throttle.slow_down(began)
            throttle.slow_down(began)
        slowed = throttle.allowed
        for _ in range(3):
            throttle.speed_up()
        return slowed, int(throttle.allowed)

    assert asyncio.run(work()) == (2, 3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"tool": "bash", "arguments": {"command": "ls"}}', '{"command": "ls"}'),
        ('{"tool": "bash", "arguments": {"comm', ' {"comm'),
        ('{"tool": "final_answer", "arguments": {"text": "42"}}', None),
    ],
)
def test_constrained_replies_come_back_as_ordinary_ones(endpoint, text, expected):
    in_turn(endpoint, text)
    message = Client(task={"constrain_tools": True}).ask(tools=TOOLS)["message"]
    assert (
        (message["tool_calls"][0]["function"]["arguments"] == expected)
        if expected
        else message == {"role": "assistant", "content": "42"}
    )
    assert (
        "tools" not in endpoint.requests[0]
        and "anyOf" in endpoint.requests[0]["response_format"]["json_schema"]["schema"]
    )


def test_openai_gets_its_ids_back_and_a_reasoning_effort(endpoint):
    in_turn(endpoint, [bash("ls")])
    Client("openai/o3", task={"reasoning_effort": "low"}).tool_round_trip()
    sent = endpoint.requests[1]
    assert (
        sent["messages"][2]["tool_calls"][0]["id"]
        == sent["messages"][3]["tool_call_id"]
        == "call_2_0"
    )
    assert (
        sent["reasoning_effort"] == "low"
        and "temperature" not in sent
        and sent["max_completion_tokens"] == 16384
    )


def test_anthropic_gets_its_thinking_back_and_caches_the_prompt(endpoint, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_BASE", endpoint.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "anthropic-key")
    blocks = [
        {"type": "thinking", "thinking": "Hmm.", "signature": "c2lnbmVk"},
        {"type": "tool_use", "id": "toolu_01", "name": "bash", "input": {"command": "ls"}},
    ]
    usage = {
        "input_tokens": 100,
        "output_tokens": 10,
        "cache_read_input_tokens": 1000,
        "cache_creation_input_tokens": 0,
    }
    body = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": CLAUDE.split("/")[1],
        "content": blocks,
        "stop_reason": "tool_use",
        "usage": usage,
    }
    in_turn(endpoint, error(529, "Overloaded", "overloaded_error"), Raw(200, body))
    client = Client(CLAUDE, task={"reasoning_effort": "low"})
    client.tool_round_trip()
    sent = endpoint.requests[-1]
    assert (sent["path"], sent["headers"]["x-api-key"]) == ("/v1/messages", "anthropic-key")
    assert sent["messages"][1]["content"] == blocks
    assert sent["thinking"]["budget_tokens"] < sent["max_tokens"] and "temperature" not in sent
    assert (
        sent["system"][0]["cache_control"]
        == sent["messages"][2]["content"][0]["cache_control"]
        == {"type": "ephemeral"}
    )
    assert client.record.spent().cost == pytest.approx(2 * (100 * 3 + 1000 * 0.3 + 10 * 15) / 1e6)


def test_gemini_gets_its_thought_signature_back(endpoint, monkeypatch):
    monkeypatch.setenv("GEMINI_API_BASE", endpoint.url)
    monkeypatch.setenv("GEMINI_API_KEY", "gemini-key")
    part = {
        "functionCall": {"name": "bash", "args": {"command": "ls"}},
        "thoughtSignature": "c2lnbmVk",
    }
    usage = {
        "promptTokenCount": 100,
        "candidatesTokenCount": 10,
        "thoughtsTokenCount": 5,
        "totalTokenCount": 115,
    }
    in_turn(
        endpoint,
        Raw(
            200,
            {
                "candidates": [
                    {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
                ],
                "usageMetadata": usage,
            },
        ),
    )
    client = Client("gemini/gemini-2.5-flash")
    client.tool_round_trip()
    sent = endpoint.requests[-1]
    assert "gemini-2.5-flash:streamGenerateContent" in sent["path"]
    assert sent["contents"][1]["parts"][-1]["thoughtSignature"] == "c2lnbmVk"
    assert "files" in json.dumps(sent["contents"][2]) and client.record.spent().tokens == 230

    in_turn(
        endpoint,
        Raw(
            400,
            {
                "error": {
                    "code": 400,
                    "message": "API key not valid. Please pass a valid API key.",
                    "status": "INVALID_ARGUMENT",
                }
            },
        ),
    )
    with pytest.raises(InputError, match="GEMINI_API_KEY"):
        Client("gemini/gemini-2.5-flash").ask()


def test_ollama_is_told_its_context_and_never_left_to_cut_a_prompt(endpoint, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_BASE", endpoint.url)
    message = {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"function": {"name": "bash", "arguments": {"command": "ls"}}}],
    }
    body = {
        "model": "qwen3",
        "message": message,
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": 20,
        "eval_count": 5,
    }
    endpoint.script = lambda r: Raw(
        200, body if r["path"] == "/api/chat" else {"template": "tools", "model_info": {}}
    )
    client = Client("ollama_chat/qwen3", task={"context": 4000})
    assert json.loads(client.tool_round_trip()["tool_calls"][0]["function"]["arguments"]) == {
        "command": "ls"
    }
    chats = [r for r in endpoint.requests if r["path"] == "/api/chat"]
    assert [r["options"]["num_ctx"] for r in chats] == [4000, 4000] and chats[0]["tools"] == TOOLS
    with pytest.raises(Refusal, match="4000 tokens"):
        client.ask(messages=[{"role": "user", "content": "word " * 4000}])
