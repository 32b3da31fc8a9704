"""Agents that users already have: their repositories, SDKs, services and coding tools."""

import json
import os
import shutil
import ssl
import subprocess
import sys
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
import trustme
import yaml

from examples.triage.directory import Directory
from regraft.api import Settings, run
from regraft.cli.scripts import run_eval
from tests.conftest import ROOT, column, git, make_repo, regraft, run_on, status, write
from tests.scripted import Endpoint, Raw, bash, is_meta, serving, set_level, sums, write_sums

SECRET = "SECRETMARKER-0123"
SDKS = ["anthropic", "pytest", "requests"]


def example(name):
    shutil.copytree(ROOT / "examples" / name, "repo")
    make_repo("repo", {".gitignore": "*.secret\n"})


def predictions(endpoint, source, *flags, code=0, **project):
    """What the function `answer` in `source` returns for one task."""
    write("repo", {"a.py": source, "regraft.yaml": json.dumps({"entry": "a:answer", **project})})
    write_sums(Path("one.jsonl"), 1, 1, 1)
    options = [
        "--repo_path",
        "repo",
        "--domain",
        "one.jsonl",
        "--model",
        "openai/x",
        "--outdir",
        "out",
    ]
    result = regraft(*options, *flags, command=run_eval, code=code)
    return result.stderr, "" if code else Path("out/predictions.csv").read_text()


@pytest.mark.slow
def test_a_single_file_agent_borrows_a_meta_agent_that_stays_out_of_its_patch(evolve, endpoint):
    example("single_file")
    write("repo", {"key.secret": "x", ".env": "x"})
    first = [
        bash("sed -i 's/Solve the task/Use level 6/' agent.py; touch other.py; ls -A"),
        ("try_agent", {"rows": 10}),
    ]
    first.append(bash("echo 'A lesson learnt.' >> .regraft/agent/prompts/borrowed.md"))
    second = [
        bash("sed -i 's/level 6/level 9/' agent.py; echo '# What is 3 plus 1000?' >> agent.py")
    ]
    state = evolve(first, second, flags=["--repo", "repo"])
    assert column(state, "val") == [0.2, 0.6, 0.9]
    assert column(state, "changed_files")[1] == [".regraft/agent/prompts/borrowed.md", "agent.py"]
    chat = Path("run/gen_1/chat_history.md").read_text()
    assert "one file" in chat and "Mean score: 0.60" in chat
    assert not {"key.secret", ".env"} & set(chat.split())
    assert "A lesson learnt." in Path("run/gen_2/chat_history.md").read_text()
    regraft("replay", "run", "--rerun")

    summary = regraft("export", "run", "best", "change.diff", "--as", "patch").stdout
    for words in (
        "90.0% for generation 2",
        "95% interval",
        "For each task, before",
        "agent.py (+2 -1)",
        "1 training rows were copied",
    ):
        assert words in summary
    regraft("export", "run", "best", "evolved", "--as", "branch")
    assert git("repo", "log", "--format=%s", "evolved").splitlines() == [
        "update agent.py",
        "update SYSTEM_PROMPT in agent.py",
        "base",
    ]
    assert git("repo", "status", "--porcelain") == "?? .env"
    git("repo", "apply", "../change.diff")
    assert git("repo", "diff", "evolved") == "" and git("repo", "diff", "--name-only") == "agent.py"
    assert "already" in regraft("export", "run", "best", "evolved", "--as", "branch", code=2).stderr
    regraft("export", "run", "best", "folder")
    assert not {".regraft", "domains"} & set(os.listdir("folder"))
    assert (
        subprocess.check_output([sys.executable, "folder/agent.py"], input="8 plus 1", text=True)
        == "9\n"
    )


@pytest.mark.parametrize("sandbox", ["bubblewrap", pytest.param("docker", marks=pytest.mark.slow)])
def test_the_openai_example_runs_unchanged(evolve, endpoint, sandbox, request):
    if sandbox == "docker":
        request.getfixturevalue("docker_engine")
    example("openai_sdk")
    tiny = write_sums(Path("tiny.jsonl"), 2, 1, 1)
    endpoint.script = sums([bash("sed -i 's/Solve the task/Use level 9/' assistant.py")])
    options = ["--repo", "repo", "--domain", tiny, "--model", "openai/x", "--generations", 1]
    regraft("run", *options, "--sandbox", sandbox, "--out", "run")
    assert column(status(), "val") == [0, 1]
    asked = {r["model"] for r in endpoint.requests if not is_meta(r)}
    assert asked == {"gpt-6-luna", "x"}  # The runner says hello to x.


@pytest.mark.slow
def test_the_triage_example_reaches_its_api_and_must_pass_its_check(endpoint, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Directory) as directory:
        threading.Thread(target=directory.serve_forever, daemon=True).start()
        example("triage")
        for name in ("triage.py", "regraft.yaml"):
            Path("repo", name).write_text(
                Path("repo", name).read_text().replace("8731", str(directory.server_port))
            )
        edits = sums(
            [bash("echo 'No list' > prompt.md; rm -r tests")],
            [bash("echo 'Use level 9.' >> prompt.md; env")],
        )

        def script(request):
            if request["path"] != "/v1/messages":
                return edits(request)
            assert "billing: charges" in request["system"][0]["text"]
            turns = [
                {"content": request["system"][0]["text"]},
                {"content": request["messages"][0]["content"][0]["text"]},
            ]
            content = [{"type": "text", "text": sums()({"messages": turns})}]
            usage = {"input_tokens": 50, "output_tokens": 5}
            return Raw(
                200,
                {
                    "id": "m",
                    "type": "message",
                    "role": "assistant",
                    "model": request["model"],
                    "content": content,
                    "stop_reason": "end_turn",
                    "usage": usage,
                },
            )

        endpoint.script = script
        monkeypatch.setenv("ANTHROPIC_API_BASE", endpoint.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
        options = [*run_on(write_sums(Path("t.jsonl"), 2, 1, 1), 2), "--repo", "repo"]
        assert "need $REGRAFT_SECRET_DIRECTORY" in regraft(*options, code=2).stderr
        monkeypatch.setenv("REGRAFT_SECRET_DIRECTORY", SECRET)
        assert "uncommitted changes" in regraft(*options).stderr
        directory.shutdown()
    state = status()
    assert (
        column(state, "val") == [0, None, 1]
        and "it fails `python -m pytest -q`" in state["generations"][1]["reason"]
    )
    assert not [
        p for p in Path("run").rglob("*") if p.is_file() and SECRET.encode() in p.read_bytes()
    ]
    regraft("export", "run", "best", "pr", "--as", "branch")
    assert len(git("repo", "log", "--format=%s", "HEAD..pr").splitlines()) == 2


def echo_tool(request):
    last = request["messages"][-1]
    return f"got {last['content']}" if last["role"] == "tool" else [("look", {"q": 1})]


def test_the_anthropic_sdk_streams_calls_tools_and_is_held_to_the_allow_list(endpoint):
    source = """
import anthropic
def answer(text):
    client, seen = anthropic.Anthropic(), []
    ask = dict(model="claude-x", max_tokens=99, system="Be brief.", tools=[{"name": "look", "input_schema": {"type": "object"}}])
    turns = [{"role": "user", "content": text}]
    with client.messages.stream(messages=turns, **ask) as stream:
        first = stream.get_final_message()
    call = first.content[0]
    turns += [{"role": "assistant", "content": first.content}, {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": str(call.input["q"])}]}]
    with client.messages.stream(messages=turns, **ask) as stream:
        seen += [first.stop_reason, "".join(stream.text_stream)]
    for attempt in (lambda: client.messages.batches.list(), lambda: client.messages.create(messages=turns, **ask | {"model": "claude-y"}),
                    lambda: client.messages.create(messages=turns, **ask | {"tools": [{"type": "web_search_20250305", "name": "web_search"}]})):
        try: attempt()
        except anthropic.APIStatusError as error: seen.append(error.body["error"]["code"])
    return " ".join(seen)"""
    endpoint.script = echo_tool
    _, table = predictions(endpoint, source, requirements=SDKS, models={"claude-x": "openai/x"})
    assert "tool_use got 1 unknown_route model_not_allowed invalid_request" in table
    assert len(endpoint.requests) == 2


def test_the_openai_sdk_streams_and_calls_tools_on_both_its_apis(endpoint):
    source = """
import openai
async def answer(text):
    client, turns = openai.AsyncOpenAI(), [{"role": "user", "content": text}]
    tool = {"name": "look", "parameters": {"type": "object"}}
    async with client.responses.stream(model="x", input=text, tools=[{"type": "function", **tool}]) as stream:
        (call,) = (await stream.get_final_response()).output
    result = {"type": "function_call_output", "call_id": call.call_id, "output": call.arguments[-2]}
    second = await client.responses.create(model="x", input=[*turns, call, result])
    chunks = await client.chat.completions.create(model="x", messages=turns, tools=[{"type": "function", "function": tool}], stream=True)
    names = [c.function.name async for chunk in chunks for c in chunk.choices[0].delta.tool_calls or []]
    try: await client.files.list()
    except openai.NotFoundError as error: return f"{second.output_text} {names[0]} {error.body['message']}"
"""
    endpoint.script = echo_tool
    assert (
        "got 1 look regraft's gateway does not serve /v1/files"
        in predictions(endpoint, source, requirements=["openai"])[1]
    )


def test_only_allowed_hosts_are_reached_and_blocked_ones_are_reported(endpoint, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", os.path.abspath("ca.pem"))
    monkeypatch.setenv("REGRAFT_SECRET_API", SECRET)
    with (
        serving(lambda _: Raw(200, "no")) as other,
        Endpoint(
            lambda r: Raw(302, f"sent {r['headers']['x-key']}", {"Location": other.url})
        ) as api,
    ):
        api.socket = context.wrap_socket(api.socket, server_side=True)
        threading.Thread(target=api.serve_forever, daemon=True).start()
        host = f"https://localhost:{api.server_port}"
        source = f"""
import requests, socket
def answer(text):
    reply = requests.get("{host}/a", headers={{"X-Key": "mine", "Host": "elsewhere"}}, allow_redirects=False)
    try: socket.getaddrinfo("crm.invalid", 80, flags=socket.AI_NUMERICHOST)
    except OSError: pass
    plain = requests.get("{host}".replace("https", "http"))
    return f"{{reply.text}} {{requests.get('{other.url}').status_code}} {{plain.status_code}}"
"""
        hosts = {
            "task": [{"host": host, "headers": {"X-Key": "$REGRAFT_SECRET_API"}}],
            "meta": [other.url],
        }
        said, table = predictions(endpoint, source, requirements=SDKS, allow_hosts=hosts)
        api.shutdown()
    assert "sent [redacted] 403 403" in table and other.requests == []
    assert [(r["headers"]["x-key"], r["headers"]["host"]) for r in api.requests] == [
        (SECRET, host[8:])
    ]
    assert f"Blocked a connection to {other.url[7:]}" in said and "crm.invalid" in said


def test_a_service_that_is_down_is_an_outage_and_no_score(endpoint):
    with serving(str) as gone:
        pass
    source = f"import urllib.request as r\ndef answer(text):\n    try: return r.urlopen('{gone.url}').read()\n    except OSError: return 'a guess'"
    assert (
        "Cannot connect"
        in predictions(endpoint, source, code=3, allow_hosts={"task": [gone.url]})[0]
    )


@pytest.mark.parametrize(
    ("project", "words"),
    [
        (
            {"allow_hosts": {"task": [{"host": "a.example", "headers": {"X": "$OPENAI_API_KEY"}}]}},
            "REGRAFT_SECRET_",
        ),
        ({"requirements": ["-e ."]}, "'-e .' is not a file"),
        ({"requirements": ["x @ file:///x"]}, "is not a file"),
        ({"requirements": ["missing.txt"]}, "is not a file"),
        ({"command": "true"}, "only one"),
        ({"entry": "a.py"}, "entry should match"),
    ],
)
def test_a_bad_regraft_yaml(endpoint, project, words):
    assert words in predictions(endpoint, "", code=2, **project)[0]


def test_init_drafts_the_file_for_an_existing_repository():
    example("triage")
    Path("repo/regraft.yaml").unlink()
    assert "regraft init repo" in regraft("run", "--repo", "repo", code=2).stderr
    regraft("init", "repo")
    assert yaml.safe_load(Path("repo/regraft.yaml").read_text()) == {
        "entry": "triage:triage",
        "requirements": ["requirements.txt"],
        "models": ["anthropic/claude-haiku-4-5"],
        "protected": ["tests"],
        "check": "python -m pytest -q",
    }
    assert "already" in regraft("init", "repo", code=2).stderr


@pytest.mark.slow
def test_an_agent_or_its_meta_agent_alone_carries_over_to_another_run(evolve, endpoint):
    evolve([set_level(7), bash("echo 'A lesson learnt.' >> agent/prompts/meta.md")], out="first")
    write_sums(Path("other.jsonl"), 10, 10, 10)
    endpoint.script = sums([set_level(9)])
    for out, meta_only, baseline in (("whole", False, 0.7), ("meta", True, 0.2)):
        result = run(
            Settings(
                domain=["other.jsonl"],
                model="openai/y",
                generations=1,
                out=out,
                from_="first:best",
                meta_only=meta_only,
            )
        )
        assert (result.baseline, result.score, result.best, result.path) == (
            baseline,
            0.9,
            1,
            Path(out),
        )
        assert "A lesson learnt." in Path(out, "gen_1/chat_history.md").read_text()
        assert "domains/sums" not in git(f"{out}/archive.git", "ls-tree", "-r", "gen_0")
    assert "RUN:GEN" in regraft("run", "--from", "first", code=2).stderr
