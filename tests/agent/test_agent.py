"""The seed agent as a library, outside any run."""

import json
import os
import select
import subprocess
import sys
from pathlib import Path

import pytest

from agent import config, domain
from agent.llm import CLAUDE_MODEL, OPENAI_MODEL, LLMError, get_response_from_llm
from agent.llm_withtools import chat_with_agent
from agent.tools import bash as bash_tool
from agent.tools import configure, editor, warn_if_unsandboxed
from meta_agent import MetaAgent
from task_agent import TaskAgent
from tests.conftest import ROOT, write
from tests.scripted import bash, error, sums

pytestmark = pytest.mark.filterwarnings("ignore:The agent's tools are unsandboxed")


def chat(endpoint, replies, **options):
    remaining = iter(replies)
    endpoint.script = lambda _: next(remaining)
    return chat_with_agent("go", "openai/x", logging=str, tools_available="all", **options)


def test_a_question_returns_text_history_and_usage(endpoint):
    earlier = [{"role": "system", "content": "level 9"}]
    text, history, info = get_response_from_llm("3 plus 4", "openai/x", 0.5, 9, earlier)
    assert (text, [m["role"] for m in history], len(earlier)) == (
        "7",
        ["system", "user", "assistant"],
        1,
    )
    assert info["usage"]["completion_tokens"] == 10
    assert endpoint.requests[0]["temperature"] == 0.5
    assert (CLAUDE_MODEL, OPENAI_MODEL) == ("anthropic/claude-sonnet-5-5", "openai/gpt-6.2-sol")


def test_importing_the_agent_loads_neither_litellm_nor_regraft():
    code = "import sys, meta_agent, task_agent; print({'litellm', 'regraft'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "set()\n"


def test_the_loop_stops_at_forty_calls_and_answers_every_call(endpoint):
    history = chat(endpoint, [[bash("echo x >> count")] * 3] * 20)
    assert len(Path("count").read_text().split()) == 40
    asked = [call["id"] for message in history for call in message.get("tool_calls", [])]
    assert [m["tool_call_id"] for m in history if m["role"] == "tool"] == asked
    assert "limit" in history[-1]["content"]


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        ([("bash", '{"command": "ech')], "not valid JSON"),
        ([("fly", {})], "no tool 'fly'"),
        ([("bash", {"cmd": "ls"})], "TypeError"),
        ([("bash", "[1]")], "TypeError"),
        ('{"name": "bash", "arguments": {"command": "ls"}}', "as text"),
        ("", "empty"),
    ],
)
def test_a_bad_reply_goes_back_to_the_model(endpoint, reply, complaint):
    history = chat(endpoint, [reply, "done"])
    assert complaint in endpoint.requests[1]["messages"][-1]["content"]
    assert history[-1]["content"] == "done"


def test_endless_empty_replies_end_the_loop(endpoint):
    chat(endpoint, [""] * 10)
    assert len(endpoint.requests) == 3


def test_an_overflow_shortens_the_history_and_never_resends_it(endpoint):
    overflow = error(400, "This model's maximum context length is 9 tokens")
    chat(endpoint, [[bash("seq 2000")], overflow, "done"])
    sizes = [len(json.dumps(request["messages"])) for request in endpoint.requests]
    assert sizes[2] < sizes[1] / 5
    with pytest.raises(LLMError):
        chat(endpoint, [overflow])


def test_tools_warn_once_that_they_are_unsandboxed():
    warn_if_unsandboxed.cache_clear()
    with pytest.warns(UserWarning, match="unsandboxed") as caught:
        bash_tool.tool_function("true")
        editor.tool_function("view", ".")
    assert len(caught) == 1


def test_bash_reports_failure_and_survives_any_output():
    assert bash_tool.tool_function("echo no >&2; exit 3") == "no\n\n[exit code 3]"
    assert bash_tool.tool_function(r"printf '\xff'") == "\ufffd"
    endless = bash_tool.tool_function("yes")
    assert "too much output" in endless and len(endless) < 17_000


def test_bash_kills_the_whole_group_at_its_time_limit(monkeypatch):
    monkeypatch.setattr(bash_tool, "TIMEOUT", 0.3)
    os.mkfifo("held")
    reading = os.open("held", os.O_RDONLY | os.O_NONBLOCK)
    assert "timed out" in bash_tool.tool_function("exec 3>held; sleep 99 & sleep 99")
    # This returns when the last process that holds it has ended.
    select.select([reading], [], [], 20)
    assert os.read(reading, 1) == b""
    os.close(reading)


def test_bash_does_not_wait_for_a_background_process():
    assert bash_tool.tool_function("(sleep 3; echo late) & echo now") == "now\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"\tone\n\ttwo\nend", b"\t1\n\t2\nend"),
        (b"\tone\r\n\ttwo\r\nend\n", b"\t1\r\n\t2\r\nend\n"),
        (b"caf\xe9 one\n\ttwo", b"caf\xe9 1\n\t2"),
        (b"\xef\xbb\xbfone\n\ttwo\x0c", b"\xef\xbb\xbf1\n\t2\x0c"),
        ("\ufeffone\n\ttwo".encode("utf-16-be"), "\ufeff1\n\t2".encode("utf-16-be")),
    ],
)
def test_the_editor_leaves_other_bytes_alone_and_undoes(before, after):
    Path("f").write_bytes(before)
    editor.tool_function("str_replace", "f", old_str="one\n\ttwo", new_str="1\n\t2")
    assert Path("f").read_bytes() == after
    editor.tool_function("undo_edit", "f")
    assert Path("f").read_bytes() == before


def test_the_editor_creates_inserts_views_and_refuses():
    edit = editor.tool_function
    edit("create", "a/f", file_text="x\r\nx")
    edit("insert", "a/f", insert_line=2, new_str="y")
    assert Path("a/f").read_bytes() == b"x\r\nx\r\ny\r\n"
    assert edit("view", "a/f", view_range=[3, -1]) == "3\ty\r\n"
    assert "2 times" in edit("str_replace", "a/f", old_str="x", new_str="z")
    for refused in (
        edit("view", "none"),
        edit("insert", "a/f", insert_line=9, new_str="z"),
        edit("burn", "a/f"),
    ):
        assert refused.startswith("Error")
    edit("undo_edit", "a/f")
    edit("undo_edit", "a/f")
    assert not Path("a/f").exists()


def test_configure_refuses_what_is_no_news(monkeypatch):
    tried = "results/archive/gen_1/config.yaml"
    write(".", {"agent/config.yaml": "temperature: 0.0", tried: "temperature: 0.3"})
    monkeypatch.setenv("REGRAFT_EVAL_PATH", "results")
    assert configure.tool_info()["input_schema"]["properties"]["temperature"]["enum"] == [0.7]
    for old in (0.0, 0.3):
        assert configure.tool_function(temperature=old).startswith("Error")
    with pytest.raises(ValueError, match="memory must be"):
        configure.tool_function(memory="elephant")
    configure.tool_function(temperature=0.7)
    assert config.load(configure.FILE).temperature == 0.7


def agent_with(**settings):
    agent = TaskAgent("openai/x", "log.md")
    agent.config = config.Config(**settings)
    return agent


def test_retrieval_shows_the_nearest_rows_but_never_the_task_itself(endpoint, monkeypatch):
    texts = {"1": "my card is lost", "2": "the weather is fine", "3": "lost card abroad"}
    rows = [{"id": key, "input": text, "target": f"t{key}"} for key, text in texts.items()]
    monkeypatch.setattr(domain, "training_rows", lambda name: rows)
    examples = [{"input": "fixed", "output": "t0"}]
    agent = agent_with(memory="retrieval_tfidf", memory_size=1, few_shot_examples=examples)
    agent.forward({"id": "1", "input": texts["1"]})
    sent = [message["content"] for message in endpoint.requests[0]["messages"]]
    assert sent == ["fixed", "t0", texts["3"], "t3", texts["1"]]


def test_plan_execute_carries_notes_to_the_answer(endpoint):
    replies = iter(["1. first\n2. second\n3. third", "A", "B", " 42 "])
    endpoint.script = lambda _: next(replies)
    prediction, _ = agent_with(planner="plan_execute", max_steps=2).forward({"input": "task"})
    assert prediction == "42"
    assert "Step: second\nResult: B" in endpoint.requests[-1]["messages"][-1]["content"]


def test_a_task_agent_out_of_tool_calls_is_asked_for_its_answer(endpoint):
    endpoint.script = lambda r: "42" if r.get("tool_choice") == "none" else [bash("true")]
    assert agent_with(tools=["bash"], max_steps=2).forward({"input": "task"})[0] == "42"


def test_a_small_model_must_use_a_tool_and_may_not_answer_from_a_failed_one(endpoint, monkeypatch):
    monkeypatch.setattr("task_agent.SMALL_MODEL", True)
    replies = iter([[("calc", {"expression": e})] for e in ("$6 * 7", "6 * 7")] + ["42"])
    endpoint.script = lambda _: next(replies, [("calc", {"expression": "?"})])
    assert agent_with(tools=["calc"]).forward({"input": "task"})[0] == "42"
    assert [r["tool_choice"] for r in endpoint.requests] == ["required", "required", "none"]
    with pytest.raises(RuntimeError, match="could not use its tools"):
        agent_with(tools=["calc"]).forward({"input": "task"})


def test_the_meta_agent_works_in_the_repository_that_it_is_given(endpoint, tmp_path):
    write("repo", {"program.md": "Be brief.", "notes.txt": "x"})
    write("evals", {"report.json": '{"score": 0.125}'})
    endpoint.script = sums([bash("touch made")])
    assert MetaAgent("openai/x", "log.md").forward("repo", "evals", iterations_left=0) is None
    prompt = endpoint.requests[0]["messages"][0]["content"]
    assert prompt.startswith("Modify any part of the codebase at `repo`.")
    assert all(part in prompt for part in ("Be brief.", "notes.txt", "0.125"))
    assert Path("repo/made").exists() and "touch made" in Path("log.md").read_text()
    assert Path.cwd() == tmp_path
