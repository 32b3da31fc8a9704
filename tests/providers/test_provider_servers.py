"""The provider servers refuse what the real ones refuse, and their bills agree with litellm's."""

import contextlib
import json
import os
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.providers import Raw, Turn, serving_provider

SYSTEM = "Follow the rules of the house. " * 700
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}, "text": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "write", "parameters": SCHEMA}}]
ARGUMENTS = {"path": "a.txt", "text": "word " * 200}
HELLO = [{"role": "user", "content": "Hello"}]
MARK = {"cache_control": {"type": "ephemeral"}}
REASONING = {"reasoning_effort": "low"}  # With tools, this makes litellm use the Responses API.
SHORT = {"max_tokens": 8000}  # litellm would ask Claude for more than can come unstreamed.
PATHS = {
    "anthropic": "/v1/messages",
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "gemini": "/v1beta/models/gemini-3.8-flash:generateContent",
}
BODIES = {
    "anthropic": {"model": "claude-sonnet-5-5", "max_tokens": 2000, "messages": HELLO},
    "chat": {"model": "gpt-6.2-sol", "messages": HELLO},
    "responses": {"model": "gpt-6.2-sol", "input": HELLO},
    "gemini": {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]},
}


def three_calls(conversation):
    if sum(role == "tool" for role, _ in conversation.turns) < 3:
        return Turn("Writing.", [("write", ARGUMENTS)], thinking=100)
    return Turn("Done.", thinking=50)


@pytest.fixture(scope="module")
def litellm():
    offline = {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        "LITELLM_MODE": "PRODUCTION",
    }
    os.environ.update(offline)
    import litellm

    litellm.telemetry = False
    return litellm


@pytest.fixture
def serve(monkeypatch):
    with contextlib.ExitStack() as stack:

        def start(name, script=three_calls):
            provider = "openai" if name in ("chat", "responses") else name.split("/")[0]
            server = stack.enter_context(serving_provider(provider, script))
            for variable, value in server.environment.items():
                monkeypatch.setenv(variable, value)
            return server

        yield start


def post(server, api, path=None, **changes):
    """Send a body exactly as written, which litellm would repair first."""
    headers = {"authorization": f"Bearer {server.key}", "anthropic-version": "2023-06-01"}
    headers |= {"x-api-key": server.key, "x-goog-api-key": server.key}
    url = server.url + (path or PATHS[api])
    return httpx.post(url, json=BODIES[api] | changes, headers=headers, trust_env=False)


def whole(message):
    """Return a reply as it must go back, with OpenRouter's reasoning at the top level."""
    sent = message.model_dump(exclude_none=True)
    if details := sent.get("provider_specific_fields", {}).get("reasoning_details"):
        sent["reasoning_details"] = details
    return sent


def bare(message):
    """Return a reply with only the fields that every provider has."""
    calls = [
        {"id": call.id.split("__thought__")[0], "type": "function", "function": dict(call.function)}
        for call in message.tool_calls
    ]
    return {"role": "assistant", "content": message.content, "tool_calls": calls}


def converse(litellm, model, send_back=whole, **options):
    """Run a tool conversation to its end, and return what litellm says that it cost."""
    messages, cost = [{"role": "system", "content": SYSTEM}, *HELLO], 0
    while True:
        last = messages[-1] | MARK if "claude" in model else messages[-1]
        response = litellm.completion(
            model, [*messages[:-1], last], tools=TOOLS, max_retries=0, **SHORT, **options
        )
        cost += response._hidden_params["response_cost"] or 0
        message = response.choices[0].message
        if not message.tool_calls:
            return cost
        messages.append(send_back(message))
        for call in messages[-1]["tool_calls"]:
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": "Written."})


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("anthropic/claude-sonnet-5-5", {}),
        ("anthropic/claude-opus-5-5", {}),
        ("anthropic/claude-haiku-5-5", {}),
        ("anthropic/claude-haiku-4-5", REASONING),
        ("openai/responses/gpt-6.2-sol", {}),
        ("openai/gpt-6.1-sol", REASONING),
        ("openai/gpt-6-luna", REASONING),
        ("openai/gpt-5.5", REASONING),
        ("openai/gpt-4o-mini", {}),
        ("openai/gpt-5.5", {}),
        ("azure/responses/prod-editor", REASONING | {"base_model": "azure/gpt-6.2-sol"}),
        ("gemini/gemini-4-hydrogen", {}),
        ("gemini/gemini-4-carbon", {}),
        ("gemini/gemini-3.8-flash", REASONING),
        ("gemini/gemini-3.5-flash-lite", {}),
        ("openrouter/anthropic/claude-sonnet-5.5", {}),
        ("openrouter/google/gemini-3.8-flash", {}),
    ],
)
def test_the_bill_equals_litellms_cost(litellm, serve, model, options):
    seen = []
    server = serve(
        model, lambda conversation: seen.append(conversation) or three_calls(conversation)
    )
    assert converse(litellm, model, **options) == pytest.approx(server.bill)
    assert [charge.cached_tokens > 4096 for charge in server.charges] == [False, True, True, True]
    assert (server.rejections, server.reasoning_lost) == ([], 0)
    assert (seen[-1].system, seen[-1].tools) == (SYSTEM, ["write"])
    assert (
        seen[-1].turns
        == [("user", "Hello")] + [("assistant", "Writing."), ("tool", "Written.")] * 3
    )


@pytest.mark.parametrize(
    ("model", "tokens"), [("anthropic/claude-haiku-5-5", 101_000), ("openai/gpt-6.2-sol", 273_000)]
)
def test_long_prompts_are_billed_at_the_higher_tier(litellm, serve, model, tokens):
    server = serve(model)
    content = [
        {
            "type": "text",
            "text": "word" * tokens,
            "cache_control": {"type": "ephemeral", "ttl": "1h"},
        }
    ]
    response = litellm.completion(model, [{"role": "user", "content": content}], **SHORT)
    assert response._hidden_params["response_cost"] == pytest.approx(server.bill)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("anthropic/claude-sonnet-5-5", {}),
        ("openai/gpt-6.2-sol", REASONING),
        ("gemini/gemini-3.8-flash", {}),
        ("openrouter/anthropic/claude-sonnet-5.5", {}),
    ],
)
def test_dropped_reasoning_is_counted(litellm, serve, model, options):
    server = serve(model)
    converse(litellm, model, bare, **options)
    assert server.reasoning_lost == 3


def test_gemini_behind_openrouter_needs_its_signature(litellm, serve):
    serve("openrouter")
    with pytest.raises(litellm.BadRequestError, match="thought_signature"):
        converse(litellm, "openrouter/google/gemini-3.8-flash", bare)


@pytest.mark.parametrize(
    ("model", "options", "arguments"),
    [
        ("anthropic/claude-sonnet-5-5", {}, {"path": "a.txt"}),
        ("gemini/gemini-3.8-flash", {}, {"path": "a.txt"}),
        ("openai/gpt-5.5", {}, None),
        ("openai/gpt-6.2-sol", REASONING, None),
    ],
)
def test_replies_are_cut_at_the_limit(litellm, serve, model, options, arguments):
    server = serve(model)
    thinking, text, call = (
        litellm.completion(model, HELLO, tools=TOOLS, max_tokens=limit, **options).choices[0]
        for limit in (50, 101, 150)
    )
    assert (thinking.message.content or "", thinking.finish_reason) == ("", "length")
    assert text.message.content == "Writ"
    sent = call.message.tool_calls[0].function.arguments
    assert sent == (json.dumps(arguments) if arguments else json.dumps(ARGUMENTS)[:192])
    assert [(c.reply_tokens, c.cut) for c in server.charges] == [
        (50, True),
        (101, True),
        (150, True),
    ]


@pytest.mark.parametrize(
    "model",
    [
        "anthropic/claude-opus-5-5",
        "openai/gpt-5.5",
        "azure/prod-editor",
        "gemini/gemini-4-carbon",
        "openrouter/google/gemini-3.8-flash",
    ],
)
def test_a_wrong_key_is_refused(litellm, serve, model):
    server = serve(model)
    with pytest.raises(litellm.AuthenticationError):
        litellm.completion(model, HELLO, api_key="wrong", max_retries=0)
    assert server.rejections and not server.charges


@pytest.mark.parametrize(
    "model",
    [
        "anthropic/claude-sonnet-4-5-20250929",
        "openai/gpt-5",
        "azure/gpt-6.2-sol",
        "gemini/gemini-2.5-flash",
    ],
)
def test_retired_and_unknown_models_are_not_found(litellm, serve, model):
    serve(model)
    with pytest.raises(litellm.NotFoundError):
        litellm.completion(model, HELLO, max_retries=0)


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


TOOL_USE = {"type": "tool_use", "id": "a", "name": "write", "input": {}}
FORGED = {"type": "thinking", "thinking": "", "signature": "forged"}
FUNCTION = {"name": "write", "arguments": "{}"}
REASONING_ITEM = {"type": "reasoning", "id": "rs_1", "summary": []}
UNSIGNED = [
    {"role": "model", "parts": [{"function_call": {"name": "write", "args": {}}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "write", "response": {}}}]},
]


@pytest.mark.parametrize(
    ("api", "changes", "message"),
    [
        ("anthropic", {"temperature": 0}, "deprecated"),
        ("anthropic", {"seed": 1}, "Extra inputs"),
        ("anthropic", {"max_tokens": 128_001}, "maximum allowed"),
        ("anthropic", {"tool_choice": {"type": "any"}}, "tool_choice"),
        ("anthropic", {"thinking": {"type": "disabled"}}, "not supported"),
        (
            "anthropic",
            {"model": "claude-haiku-4-5", "thinking": {"type": "enabled", "budget_tokens": 2000}},
            "greater than",
        ),
        ("anthropic", {"system": [{"type": "text", "text": ""}]}, "non-empty"),
        ("anthropic", {"system": [{"type": "text", "text": "a"} | MARK] * 5}, "maximum of 4"),
        ("anthropic", {"messages": [*HELLO, assistant("Well")]}, "prefill"),
        (
            "anthropic",
            {"messages": [*HELLO, assistant([TOOL_USE]), *HELLO]},
            "without `tool_result`",
        ),
        ("anthropic", {"messages": [*HELLO, assistant([FORGED]), *HELLO]}, "Invalid `signature`"),
        ("chat", {"max_tokens": 10}, "max_completion_tokens"),
        ("chat", {"max_completion_tokens": 128_001}, "too large"),
        ("chat", {"temperature": 0}, "default (1)"),
        ("chat", {"stop": ["a"]}, "'stop'"),
        ("chat", {"top_k": 1}, "Unknown parameter"),
        ("chat", {"tools": TOOLS} | REASONING, "use /v1/responses"),
        ("chat", {"tools": TOOLS}, "use /v1/responses"),
        ("anthropic", {"max_tokens": 21_334}, "Streaming is required"),
        (
            "chat",
            {"messages": [assistant(None, tool_calls=[{"id": "a", "function": FUNCTION}])]},
            "must be followed",
        ),
        (
            "responses",
            {"input": [{"type": "function_call", "call_id": "a"} | FUNCTION]},
            "No tool output",
        ),
        ("responses", {"input": [REASONING_ITEM, assistant("a")], "store": False}, "not found"),
        (
            "responses",
            {"input": [REASONING_ITEM | {"encrypted_content": "a"}, assistant("a")]},
            "not be verified",
        ),
        ("gemini", {"contents": UNSIGNED}, "thought_signature"),
        ("gemini", {"contents": UNSIGNED[:1]}, "number of function response"),
        ("gemini", {"generation_config": {"max_output_tokens": 65_537}}, "supported range"),
        ("gemini", {"path": "/v1beta/cachedContents"}, "cachedContents"),
    ],
)
def test_broken_rules_are_refused_and_not_billed(serve, api, changes, message):
    server = serve(api)
    response = post(server, api, **changes)
    assert response.is_client_error
    assert message in response.json()["error"]["message"]
    assert (len(server.rejections), server.bill) == (1, 0)


def test_thinking_is_bound_to_what_came_before_it(serve):
    server = serve("anthropic", lambda _: Turn("Hi", thinking=10))
    messages = [*HELLO, assistant(post(server, "anthropic").json()["content"]), *HELLO]
    unseen = "x-anthropic-billing-header: 1\nBe brief."
    assert post(server, "anthropic", messages=messages, system=unseen, **MARK).is_success
    edited = post(server, "anthropic", messages=messages, system="Be brief.")
    assert "bound to a different conversation" in edited.text


def test_a_cache_mark_looks_back_only_twenty_blocks(serve):
    server = serve("anthropic")
    for extra in (0, 25, 5):
        content = [{"type": "text", "text": text} for text in [SYSTEM] + ["more"] * extra]
        post(server, "anthropic", messages=[{"role": "user", "content": content}], **MARK)
    assert [charge.cached_tokens > 0 for charge in server.charges] == [False, False, True]


def test_responses_tools_are_strict_unless_told_otherwise(serve):
    server = serve("responses")
    tools = [{"type": "function", "name": "a"}, {"type": "function", "name": "b", "strict": False}]
    post(server, "responses", tools=tools)
    assert server.strict_tools == {"a"}


@pytest.mark.parametrize(
    "model",
    [
        "anthropic/claude-sonnet-5-5",
        "openai/gpt-4o-mini",
        "openai/responses/gpt-5.5",
        "gemini/gemini-3.8-flash",
    ],
)
def test_images_and_pages_have_a_fixed_size(litellm, serve, model):
    server = serve(model, lambda _: Turn(refusal="I cannot help with that."))
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 400_000}}
    pdf = {"type": "file", "file": {"file_data": "data:application/pdf;base64," + "A" * 400_000}}
    litellm.completion(model, [{"role": "user", "content": [image, pdf]}], **SHORT)
    assert 1500 < server.charges[0].prompt_tokens < 4000


@pytest.mark.parametrize("model", ["openai/text-embedding-3-small", "gemini/gemini-embedding-2"])
def test_embeddings_are_deterministic_and_billed(litellm, serve, model):
    server = serve(model)
    response = litellm.embedding(model, ["one", "two", "one"], dimensions=8)
    one, two, again = (item["embedding"] for item in response.data)
    assert one == again != two and len(one) == 8
    assert response._hidden_params["response_cost"] == pytest.approx(server.bill)


def test_a_raw_reply_is_not_billed(serve):
    server = serve("chat", lambda _: Raw(429))
    assert post(server, "chat").status_code == 429
    assert (server.charges, server.rejections) == ([], [])


def test_concurrent_requests_are_all_billed(serve):
    server = serve("chat", lambda _: Turn("four"))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: post(server, "chat", model="gpt-4o-mini", n=2), range(24)))
    assert [charge.reply_tokens for charge in server.charges] == [2] * 24
