"""What the gateway serves beside a plain chat, and how it says what it does not."""

import base64
import io
import json
import math
import time
from pathlib import Path

import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from agent.llm import embed
from regraft.gateway.request import Refusal
from tests.conftest import column, regraft, status, task_agent, write
from tests.gateway.client import HELLO, TOOLS, Client, in_turn
from tests.providers import Turn
from tests.scripted import Raw, error, write_sums

SONNET, SOL = "anthropic/claude-sonnet-5-5", "openai/gpt-6.2-sol"
CHAT, MESSAGES, RESPONSES = "/v1/chat/completions", "/v1/messages", "/v1/responses"
USER = HELLO[1:]
MARK = {"cache_control": {"type": "ephemeral"}}


def pdf(pages):
    with PdfPages(file := io.BytesIO()) as document:
        for number in range(pages):
            (figure := Figure()).text(0.5, 0.5, f"Page {number}")
            document.savefig(figure)
    return base64.b64encode(file.getvalue()).decode()


def asking_about(route, data):
    url = f"data:application/pdf;base64,{data}"
    source = {"type": "base64", "media_type": "application/pdf", "data": data}
    part = {
        CHAT: {"type": "file", "file": {"file_data": url, "filename": "a.pdf"}},
        MESSAGES: {"type": "document", "source": source},
        RESPONSES: {"type": "input_file", "file_data": url, "filename": "a.pdf"},
    }[route]
    return {"input" if route == RESPONSES else "messages": [{"role": "user", "content": [part]}]}


@pytest.mark.parametrize("route", [CHAT, MESSAGES, RESPONSES])
@pytest.mark.parametrize("model", [SONNET, SOL, "gemini/gemini-4-neon"])
def test_an_inline_pdf_reaches_each_provider_from_each_api(provider, model, route):
    server, data = provider(model.partition("/")[0], lambda _: Turn("Two pages.")), pdf(2)
    code, reply = Client(model, budget=0.1).post(route, **asking_about(route, data))
    assert code == 200 and "Two pages." in json.dumps(reply)
    assert data in json.dumps(server.requests[0])


def test_a_pdf_is_reserved_for_by_its_pages_and_not_by_its_size(provider):
    server = provider("anthropic", lambda _: Turn("Read."))
    with pytest.raises(Exception, match="budget"):
        Client(SONNET, budget=0.1).post(CHAT, **asking_about(CHAT, pdf(30)))
    assert server.requests == []


def test_a_large_image_reserves_cents(provider):
    provider("anthropic", lambda _: Turn("A cat."))
    url = f"data:image/png;base64,{base64.b64encode(bytes(1 << 20)).decode()}"
    content = [{"type": "image_url", "image_url": {"url": url}}]
    reply = Client(SONNET, budget=0.03).ask(messages=[{"role": "user", "content": content}])
    assert reply["message"]["content"] == "A cat."


def test_n_and_logprobs_are_forwarded_and_all_choices_are_paid_for(provider):
    answers = iter(["one", "two", "three"])
    server = provider("openai", lambda _: Turn(next(answers)))
    client = Client("openai/gpt-4o-mini")
    _, reply = client.post(CHAT, messages=HELLO, n=3, logprobs=True, top_logprobs=2)
    assert [choice["message"]["content"] for choice in reply["choices"]] == ["one", "two", "three"]
    assert all(choice["logprobs"]["content"][0]["logprob"] <= 0 for choice in reply["choices"])
    assert server.requests[0]["top_logprobs"] == 2
    assert client.record.spent().cost == pytest.approx(server.bill)


def test_the_reservation_covers_every_choice(provider):
    server = provider("openai", lambda _: Turn("word " * 5000))
    with pytest.raises(Exception, match="budget"):
        Client("openai/gpt-4o-mini", budget=0.01).ask(n=10)
    assert 0 < server.bill <= 0.01


@pytest.mark.parametrize(
    ("route", "body", "named"),
    [
        (CHAT, {"messages": USER, "n": 2}, "support n"),
        (CHAT, {"messages": USER, "logprobs": True}, "support logprobs"),
        (CHAT, {"messages": USER, "functions": [{"name": "f"}]}, "functions"),
        (CHAT, {"messages": USER, "audio": {"voice": "a"}}, "audio"),
        (
            CHAT,
            {"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]},
            "input_audio",
        ),
        (
            CHAT,
            {
                "messages": [
                    {"role": "user", "content": [{"type": "file", "file": {"file_id": "1"}}]}
                ]
            },
            "inline",
        ),
        (MESSAGES, {"messages": USER, "mcp_servers": [{"url": "x"}]}, "mcp_servers"),
        (RESPONSES, {"input": "Hello", "tools": [{"type": "web_search"}]}, "web_search"),
        (RESPONSES, {"input": "Hello", "reasoning": {"mode": "pro"}}, "reasoning.mode"),
        (RESPONSES, {"input": "Hello", "previous_response_id": "r"}, "previous_response_id"),
    ],
)
def test_what_cannot_be_forwarded_is_refused_by_name(provider, route, body, named):
    server, client = provider("anthropic", lambda _: Turn("Hello.")), Client(SONNET)
    code, reply = client.post(route, **body)
    assert code == 400 and named in reply["error"]["message"] and server.requests == []
    assert client.said == [f"1 request was refused: {reply['error']['message']}"]


def test_an_unknown_field_is_left_out_in_the_open(endpoint):
    client = Client()
    assert client.post(CHAT, messages=HELLO, min_p=0.1, user="me", n=1)[0] == 200
    assert client.said == ["The field min_p is not served: left out."]


def test_anthropics_own_settings_reach_it_as_they_were_written(provider):
    server = provider("anthropic", lambda _: Turn("Hello.", thinking=9))
    schema = {"type": "object", "properties": {}, "additionalProperties": False}
    asked = {
        "system": [{"type": "text", "text": "One."}, {"type": "text", "text": "Two.", **MARK}],
        "messages": [{"role": "user", "content": [{"type": "text", "text": "Hello", **MARK}]}],
        "tools": [{"name": "f", "input_schema": schema, "strict": True, "type": "custom", **MARK}],
        "thinking": {"type": "adaptive", "display": "omitted"},
        "output_config": {"effort": "high"},
        "max_tokens": 9000,
    }
    _, reply = Client(SONNET).post(MESSAGES, **asked)
    assert {name: server.requests[0][name] for name in asked} == asked
    assert [block["type"] for block in reply["content"]] == ["thinking", "text"]


def test_a_model_that_is_asked_to_think_gets_room_for_it(provider):
    server = provider("anthropic", lambda _: Turn("Hello.", thinking=9000))
    asked = {"thinking": {"type": "enabled", "budget_tokens": 20_000}, "max_tokens": 32_000}
    _, reply = Client("anthropic/claude-haiku-4-5").post(MESSAGES, messages=USER, **asked)
    assert reply["content"][-1]["text"] == "Hello." and server.rejections == []


@pytest.mark.parametrize(
    ("route", "body"),
    [
        (CHAT, {"messages": USER, "reasoning_effort": "high"}),
        (MESSAGES, {"messages": USER, "output_config": {"effort": "high"}}),
        (RESPONSES, {"input": "Hello", "reasoning": {"effort": "high"}}),
    ],
)
def test_a_requests_effort_is_forwarded_unless_the_user_set_one(provider, route, body):
    server = provider("openai", lambda _: Turn("Hello."))
    Client(SOL).post(route, **body)
    Client(SOL, task={"reasoning_effort": "low"}).post(route, **body)
    assert [request["reasoning_effort"] for request in server.requests] == ["high", "low"]


def test_cache_marks_never_start_a_gemini_cache(provider):
    server, client = provider("gemini", lambda _: Turn("Hello.")), Client("gemini/gemini-3.8-flash")
    system = [{"type": "text", "text": "word " * 9000, **MARK}]
    assert client.post(MESSAGES, system=system, messages=USER)[0] == 200
    assert server.rejections == [] and "cache_control" in client.said[0]


@pytest.mark.parametrize("options", [{}, {"tools": TOOLS, "reasoning_effort": "low"}])
def test_a_models_refusal_reaches_the_agent(provider, options):
    provider("openai", lambda _: Turn(refusal="I cannot."))
    _, reply = Client(SOL).post(CHAT, messages=USER, **options)
    assert reply["choices"][0]["message"]["refusal"] == "I cannot."
    _, reply = Client(SOL).post(RESPONSES, input="Hello")
    assert reply["output"][0]["content"] == [{"type": "refusal", "refusal": "I cannot."}]
    _, reply = Client(SOL).post(MESSAGES, messages=USER)
    assert (reply["stop_reason"], reply["content"][0]["text"]) == ("refusal", "I cannot.")


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (
            error(403, 'This model requires moderation. Your input was flagged for "x"'),
            "content_filter",
        ),
        (
            error(429, "Request too large for x on tokens per min (TPM): Limit 30000"),
            "context_length_exceeded",
        ),
    ],
)
def test_one_requests_trouble_is_not_taken_for_the_keys_or_the_services(endpoint, fault, code):
    in_turn(endpoint, fault, "OK")
    with pytest.raises(Refusal) as refusal:
        Client().ask()
    asked = [request["messages"][-1]["content"] for request in endpoint.requests]
    assert (refusal.value.code, asked) == (code, ["Hello", "Say OK."])


def test_geminis_malformed_call_is_a_paid_empty_reply_and_its_wait_is_honoured(provider):
    usage = {"promptTokenCount": 1000, "thoughtsTokenCount": 100, "totalTokenCount": 1100}
    malformed = {
        "candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}],
        "usageMetadata": usage,
    }
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "2s"}]
    busy = {
        "error": {
            "code": 429,
            "message": "Slow",
            "status": "RESOURCE_EXHAUSTED",
            "details": details,
        }
    }
    replies, times = iter([Raw(429, busy), Raw(200, malformed)]), []
    provider("gemini", lambda _: times.append(time.monotonic()) or next(replies))
    client = Client("gemini/gemini-4-neon")
    assert client.ask(tools=TOOLS)["message"] == {"role": "assistant", "content": ""}
    assert client.record.spent() == (1, 1100, pytest.approx((1000 * 3 + 100 * 15) / 1e6))
    assert times[1] - times[0] >= 2


@pytest.mark.parametrize("model", ["openai/text-embedding-3-small", "gemini/gemini-embedding-2"])
def test_embeddings_are_paid_for_once_and_held_to_the_budget(provider, model):
    server = provider(model.partition("/")[0], lambda _: Turn())
    client = Client(SOL, embedding_model=model, budget=0.001)
    asked = {"model": model.partition("/")[2], "input": ["one " * 50, "two"], "dimensions": 128}
    _, plain = client.post("/v1/embeddings", **asked)
    _, packed = client.post("/v1/embeddings", **asked, encoding_format="base64")
    assert [len(item["embedding"]) for item in plain["data"]] == [128, 128]
    assert math.hypot(*plain["data"][0]["embedding"]) == pytest.approx(1)
    assert len(base64.b64decode(packed["data"][0]["embedding"])) == 4 * 128
    assert len(server.charges) == 1
    assert client.record.spent().cost == pytest.approx(server.bill, rel=0.1)
    with pytest.raises(Exception, match="budget"):
        client.post("/v1/embeddings", **asked | {"input": ["word " * 1000] * 50})


@pytest.mark.parametrize("text", ["files/abc", "gs://bucket/a.png", "data:image/png;base64,AAAA"])
def test_an_agent_cannot_have_the_users_files_embedded(provider, text):
    server, model = provider("gemini", lambda _: Turn()), "gemini/gemini-embedding-2"
    code, _ = Client(SOL, embedding_model=model).post("/v1/embeddings", model=model, input=[text])
    assert code == 400 and server.requests == []


def test_a_server_with_no_embeddings_refuses_them_and_stops_no_run(endpoint):
    in_turn(endpoint, error(404, "Not found"))
    client = Client(embedding_model="openai/text-embedding-3-small")
    code, reply = client.post("/v1/embeddings", model="text-embedding-3-small", input="x")
    assert code == 400 and "--embedding-model" in reply["error"]["message"]


SDK_AGENT = """
import os, anthropic, openai
def answer(text):
    client, claude = openai.OpenAI(), anthropic.Anthropic()
    index = client.embeddings.create(model="text-embedding-3-small", input=["a cat", "a kitten", "tax law"])
    cat, kitten, tax = (item.embedding for item in index.data)
    closer = sum(a * b for a, b in zip(cat, kitten)) > sum(a * b for a, b in zip(cat, tax)) + 0.3
    ask = dict(model="gpt-6-luna", messages=[{"role": "user", "content": "word " * 300}])
    counts = claude.messages.count_tokens(**ask), client.responses.input_tokens.count(model="gpt-6-luna", input="word")
    names = [model.id for model in client.models.list()]
    assert names == [model.id for model in claude.models.list()]
    assert client.models.retrieve("gpt-6-luna").id == "openai/gpt-6-luna"
    assert 300 <= counts[0].input_tokens <= 600 and 0 < counts[1].input_tokens < 50
    try: client.chat.completions.create(**ask | {"model": "gpt-5"})
    except openai.PermissionDeniedError: return f"{len(cat)} {closer} {' '.join(sorted(names))}"
"""


def run_sdk_agent(embedding):
    models = {"text-embedding-3-small": embedding, "openai/gpt-6-luna": "openai/gpt-6-luna"}
    project = {"entry": "a:answer", "requirements": ["anthropic", "openai"], "models": models}
    write("repo", {"a.py": SDK_AGENT, "regraft.yaml": json.dumps(project)})
    data = write_sums(Path("sums.jsonl"), 1, 2, 1)
    output = regraft("run", "--repo=repo", "--domain", data, "--generations=0", "--out=run").stdout
    assert column(status(), "errors") == [0]
    return output, Path("run/gen_0/eval/val/predictions.csv").read_text()


@pytest.mark.slow
def test_both_sdks_embed_count_and_list_and_refusals_are_shown_with_their_count(provider):
    server = provider("openai", lambda _: Turn("OK"))
    output, table = run_sdk_agent("openai/text-embedding-3-small")
    assert "1536 False openai/gpt-6-luna openai/text-embedding-3-small" in table
    refused = "4 requests were refused: The task agent asked for the model 'gpt-5'"
    assert refused in output and refused in regraft("status", "run").stdout
    assert "4 requests were refused" in Path("run/report.html").read_text()
    state = status()
    assert state["spend"]["embedding"]["calls"] == len(server.charges) == 3, "one for each split"
    assert state["cost_usd"] == pytest.approx(server.bill)
    regraft("replay", "run", "--rerun")


@pytest.mark.local_model
def test_a_local_model_can_stand_in_for_an_agents_embedding_model(provider):
    provider("openai", lambda _: Turn("OK"))
    assert "384 True" in run_sdk_agent("local/sentence-transformers/all-MiniLM-L6-v2")[1]


@pytest.mark.local_model
def test_a_provider_with_no_embeddings_leaves_them_to_the_local_model(provider, data, few_rows):
    provider("anthropic", lambda _: Turn("OK"))
    source = """
import json, os, urllib.error, urllib.request as web
def embed(text):
    body = json.dumps({"model": os.environ["REGRAFT_EMBEDDING_MODEL"], "input": text}).encode()
    key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    try: return len(json.load(web.urlopen(web.Request(os.environ["OPENAI_BASE_URL"] + "/embeddings", body, key)))["data"][0]["embedding"])
    except urllib.error.HTTPError as error: return json.load(error)["error"]["code"]
def answer(text): return f"{embed(text)} {embed('word ' * 600)}"
"""
    write("repo", {"a.py": source, "regraft.yaml": "entry: a:answer"})
    regraft("run", "--repo=repo", "--domain", data, "--generations=0", "--out=run")
    assert "384 context_length_exceeded" in Path("run/gen_0/eval/val/predictions.csv").read_text()


def test_the_seed_agent_embeds_any_number_of_texts_in_a_run_and_outside(provider, data):
    provider("openai", lambda _: Turn())
    vectors = embed([f"text {n % 200}" for n in range(201)])
    assert len(vectors) == 201 and vectors[0] == vectors[200] != vectors[1]
    regraft("init", "mine")
    write_sums(data, 1, 1, 1)
    body = "from agent.llm import embed\nreturn f'{len(embed([text] * 101)[100])} numbers', []"
    Path("mine/task_agent.py").write_text(task_agent(body))
    regraft("run", "--repo=mine", "--domain", data, "--manual", "--out=run")
    assert Path("run/gen_0/eval/val/predictions.csv").read_text().count("1536 numbers") == 1
    regraft("checkout", "run", "edit")
    assert "`agent.llm.embed(texts)`" in Path("edit/.briefing/README.md").read_text()
