"""Whose fault a failed call is, replies that only look finished, and long calls."""

import asyncio
import socket
from pathlib import Path

import httpx
import pytest

from regraft.errors import InputError, Outage
from regraft.gateway import streams
from regraft.gateway.request import Refusal
from regraft.gateway.step import Step
from tests.conftest import column, regraft, status
from tests.gateway.client import TOOLS, Client, in_turn
from tests.providers import Turn
from tests.providers.streams import events_of, on_the_wire
from tests.scripted import Raw, bash, completion, error, set_level, sums

CLAUDE, GEMINI, SOL = "anthropic/claude-sonnet-5-5", "gemini/gemini-4-neon", "openai/gpt-6.2-sol"
ROUTED = "openrouter/anthropic/claude-sonnet-5.5"
LONG = {"task": {"max_tokens": 32_768}}


def is_probe(request):
    return "Say OK." in str(request.get("messages") or request.get("contents"))


def serve(provider, model, *turns):
    """The last of the turns is repeated."""
    left = list(turns)
    return provider(model.partition("/")[0], lambda _: left.pop(0) if left[1:] else left[0])


@pytest.mark.parametrize(
    ("model", "wording"),
    [
        (GEMINI, "User location is not supported for the API use."),
        (CLAUDE, "This organization has been disabled."),
        (SOL, "Konto gesperrt."),
        (SOL, "Your account was flagged, and is under review."),
        (SOL, "This workspace has used too many tokens."),
    ],
)
def test_a_400_for_every_request_is_never_the_agents(provider, model, wording):
    server = serve(provider, model, Turn("fine"))
    server.closed_because, client = wording, Client(model)
    with pytest.raises(InputError, match=f"even the plainest request.*{wording}"):
        client.ask()
    server.closed_because = None
    assert client.ask()["message"]["content"] == "fine", "the refusal was not recorded"


def test_a_failure_to_sign_in_is_not_the_agents_either(monkeypatch):
    async def no_login(**_):
        raise RuntimeError("Reauthentication is needed.")

    monkeypatch.setattr(streams.load_litellm(), "acompletion", no_login)
    with pytest.raises(InputError, match="Reauthentication"):
        Client().ask()


def test_an_account_that_closes_in_a_run_stops_it_and_leaves_no_zeros(evolve, endpoint, few_rows):
    healthy = sums([set_level(10)])

    def script(request):
        script.is_closed |= "level 10" in request["messages"][0]["content"]
        return error(400, "No.") if script.is_closed else healthy(request)

    script.is_closed = False
    assert evolve([], script=script, code=3)["state"] == "stopped"
    endpoint.script = healthy
    regraft("resume", "run")
    assert (column(status(), "val"), column(status(), "errors")) == ([0.2, 1], [0, 0])
    assert "No." not in Path("run/gen_1/eval/val/predictions.csv").read_text()
    regraft("replay", "run")


def test_requests_refused_together_share_their_probes_which_are_paid_for_once(endpoint):
    endpoint.script = lambda r: Raw(200, completion(r, "OK"), delay=0.3) if is_probe(r) else bad
    bad, client = error(400, "Bad field."), Client()

    async def work():
        steps = [Step(client.gateway, "task", 0, str(n), 5) for n in range(20)]
        calls = [client.complete(step=step) for step in steps]
        return await asyncio.gather(*calls, return_exceptions=True)

    assert {refusal.code for refusal in client.run(work)} == {"invalid_request"}
    probes, sent = sum(map(is_probe, endpoint.requests)), len(endpoint.requests)
    assert 1 <= probes == client.record.spent().calls < 10
    assert client.gateway.budget.spent.token_budget == endpoint.tokens
    assert {refusal.code for refusal in client.run(work)} == {"invalid_request"}
    assert len(endpoint.requests) == sent, "the record answers the second time"


def test_a_400_that_has_passed_or_a_busy_probe_blames_nobody(endpoint):
    in_turn(endpoint, error(400, "No."), error(429, "Busy."), error(400, "No."), "OK", "fine")
    assert Client().ask()["message"]["content"] == "fine"


@pytest.mark.parametrize("model", ["anthropic/claude-haiku-4-5", SOL, GEMINI])
def test_the_probe_is_a_good_request_for_a_model_that_is_set_to_think(provider, model):
    def script(conversation):
        return Turn("OK", thinking=500) if is_probe(conversation.request) else error(400, "Bad.")

    provider(model.partition("/")[0], script)
    with pytest.raises(Refusal, match="Bad"):
        Client(model, task={"reasoning_effort": "high"}).ask()


def test_a_server_that_refuses_all_embeddings_costs_a_task_its_score_and_stops_no_run(endpoint):
    in_turn(endpoint, error(400, "Chat only."))
    client = Client(embedding_model="openai/text-embedding-3-small")
    _, reply = client.post("/v1/embeddings", model="text-embedding-3-small", input="x")
    assert reply["error"]["code"] == "unserved" and "--embedding-model" in reply["error"]["message"]


@pytest.mark.parametrize(
    ("model", "fault", "passes"),
    [
        (ROUTED, error(402, "Your credit is held by other calls.", Retry_After="0"), True),
        (ROUTED, error(402, "This request requires more credits."), False),
        (GEMINI, error(429, "Your prepayment credits are depleted."), False),
        (GEMINI, error(429, "Your project has exceeded its monthly spending cap."), False),
        (GEMINI, error(429, "Resource has been exhausted."), True),
    ],
)
def test_which_402_and_429_pass(provider, model, fault, passes):
    serve(provider, model, fault, Turn("fine"))
    if passes:
        assert Client(model).ask()["message"]["content"] == "fine"
    else:
        with pytest.raises(Outage, match="out of credit"):
            Client(model).ask()


@pytest.mark.parametrize("max_tokens", [1000, 32_768])
@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (CLAUDE, "schema_enforcement_failed"),
        (GEMINI, "CONTINUATION"),
        ("openai/gpt-4o-mini", "abort"),
        ("openai/gpt-4o-mini", "insufficient_system_resource"),
        ("openai/gpt-4o-mini", "a_reason_of_next_year"),
        (ROUTED, "error"),
        (SOL, "failed"),
    ],
)
def test_an_aborted_reply_is_paid_for_and_never_used(provider, model, reason, max_tokens):
    server = serve(provider, model, Turn("Half", [bash("rm -r /")], ending=reason), Turn("whole"))
    client = Client(model, task={"max_tokens": max_tokens})
    message = client.ask(tools=TOOLS)["message"]
    assert (message["content"], message.get("tool_calls")) == ("whole", None)
    billed = sum(charge.prompt_tokens + charge.reply_tokens for charge in server.charges)
    assert client.record.spent()[:2] == (2, billed)


@pytest.mark.parametrize("reason", ["eos", "eos_token", "END_TURN", "stop_sequence", "finished"])
def test_other_servers_words_for_a_finished_reply(provider, reason):
    serve(provider, "openai/", Turn("whole", ending=reason))
    assert Client("openai/gpt-4o-mini").ask()["message"]["content"] == "whole"


@pytest.mark.parametrize("model", [CLAUDE, GEMINI, SOL, "openai/gpt-5.5", ROUTED])
def test_a_long_call_is_streamed_and_gives_what_a_short_one_does(provider, model):
    text, calls = "Ünï\u2028code,\n\ndata: and more.", [bash("echo 'a b c d'"), bash("pwd")]
    server, seen = serve(provider, model, Turn(text, calls, thinking=200)), []
    for settings in ({"task": {"max_tokens": 1000}}, LONG):
        client = Client(model, **settings)
        reply = client.tool_round_trip()
        functions = [call["function"] for call in reply["tool_calls"]]
        seen.append((reply["content"], functions, reply.keys(), client.record.spent()))
        assert server.is_streamed(server.requests[-1]) == (settings is LONG)
    assert seen[0] == seen[1] and seen[0][0] == text and server.reasoning_lost == 0


@pytest.mark.parametrize("model", [CLAUDE, GEMINI, SOL, ROUTED])
def test_a_stream_that_breaks_off_is_asked_for_again_and_counts_as_billed(provider, model):
    server = serve(provider, model, Turn("Half of a reply", is_dropped=True), Turn("whole"))
    client = Client(model, **LONG)
    assert client.ask(tools=TOOLS)["message"]["content"] == "whole"
    assert len(server.charges) == 2 and client.record.unconfirmed().token_budget > 32_768


def test_an_error_at_the_start_of_a_stream_is_that_error_and_is_free(provider):
    start = {"type": "message_start", "message": {}}
    busy = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    long = {
        "type": "error",
        "error": {"type": "invalid_request_error", "message": "prompt is too long"},
    }
    serve(provider, CLAUDE, on_the_wire([start, busy]), on_the_wire([long]), Turn("OK"))
    client = Client(CLAUDE, **LONG)
    with pytest.raises(Refusal) as refusal:
        client.ask()
    assert (refusal.value.code, client.record.unconfirmed()) == ("context_length_exceeded", (0, 0))


def test_a_server_may_ignore_the_wish_for_a_stream_or_refuse_it(endpoint):
    assert Client(**LONG).ask()["message"]["content"] == "OK"
    assert [request["stream"] for request in endpoint.requests] == [True]
    endpoint.script = lambda r: error(400, "Verify to stream.") if r.get("stream") else "fine"
    assert Client(**LONG).ask()["message"]["content"] == "fine"


def test_only_a_part_of_the_reply_gives_a_stream_more_time():
    events = events_of({}, completion({"model": "x", "messages": []}, "whole"))
    parts = [on_the_wire(some).body.encode() for some in ([], [{"type": "ping"}], events)]

    async def send(_):
        async def body():
            for part in parts:
                yield part

        return httpx.Response(200, content=body())

    request, extended = httpx.Request("POST", "http://127.0.0.1/chat/completions", json={}), []
    form = streams._format_of(request)
    asyncio.run(streams._through_a_stream(send, request, form, lambda: extended.append(1)))
    assert extended == [1]


@pytest.mark.parametrize("model", [CLAUDE, GEMINI, SOL])
def test_connections_are_kept_alive(provider, monkeypatch, model):
    server, kept_alive, connect = serve(provider, model, Turn("OK")), [], socket.socket.connect

    def noting(self, address):
        if server.url.endswith(f":{address[1]}"):
            kept_alive.append(self.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", noting)
    Client(model).ask()
    assert kept_alive and all(kept_alive)


@pytest.mark.parametrize("model", [SOL, "openai/gpt-7-sol", "azure/prod-editor"])
def test_tools_reach_openai_behind_a_proxy_by_the_route_that_takes_them(provider, model):
    server, client = serve(provider, model, Turn("", [bash("ls")], 100)), Client(model)
    client.tool_round_trip()
    assert sum("/v1/responses" in rejection for rejection in server.rejections) == 1
    assert "/responses" in server.requests[-1]["path"] and len(server.charges) == 2
    assert (server.reasoning_lost, server.strict_tools) == (0, set())
    assert not any("effort" in line for line in client.said)
