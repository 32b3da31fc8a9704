"""The manual's recipes for coding tools, with their real programs and a scripted model."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.conftest import ROOT, column, regraft, status
from tests.providers import Turn
from tests.scripted import bash, set_level, sums, write_sums

EDIT = set_level(9)[1]["command"]
TRIAL = "PYTHONPATH=/workspace python -m agent.trial --rows 5"


def recipe(title):
    manual = (ROOT / "docs/your-agent.md").read_text()
    command = re.search(rf"### {title}\n\n```sh\n(.*?)```", manual, re.S)[1]
    return shlex.split(command)[1:]


def three_turns(provider, name, calls):
    """A provider whose model makes these two calls when it has tools, and then finishes."""
    edits = []

    def script(conversation):
        if not conversation.tools:
            turns = [{"content": conversation.system}, {"content": conversation.turns[-1][1]}]
            return Turn(sums()({"messages": turns}))
        edits.append(conversation)
        turn = sum(role == "assistant" for role, _ in conversation.turns)
        return Turn(f"This is turn {turn}.", calls[turn : turn + 1], thinking=50)

    return provider(name, script), edits


def run_tool(title, *flags):
    data = write_sums(Path("sums.jsonl"), 5, 10, 5)
    output = regraft(
        *recipe(title), "--domain", data, "--generations=1", "--out=run", *flags
    ).output
    state = status()
    assert (column(state, "val"), column(state, "reason")) == ([0.2, 0.9], [None, None]), output
    assert state["blocked_hosts"] == []
    assert [notice for notice in state["notices"] if notice["kind"] != "left_out"] == []
    return state


def assert_history_is_intact(server, edits, state):
    assert len(edits) == 3
    assert (server.mistakes, server.reasoning_lost) == ([], 0)
    said = [text for role, text in edits[-1].turns if role == "assistant"]
    results = [text for role, text in edits[-1].turns if role == "tool"]
    assert said == ["This is turn 0.", "This is turn 1."]
    assert len(results) == 2 and "Mean score: 1.00 on 5 rows" in results[1]
    assert any(TRIAL.removesuffix("5") in text for role, text in edits[0].turns if role == "user")
    assert state["cost_usd"] == pytest.approx(server.bill)
    chat = Path("run/gen_1/chat_history.md").read_text()
    assert [chat.count(f"This is turn {turn}.") for turn in range(3)] == [1, 1, 1]
    assert "This is turn 2." in Path("run/gen_1/meta_output.log").read_text()
    regraft("replay", "run")


@pytest.mark.parametrize("name", ["anthropic", "gemini"])
def test_claude_code(provider, name):
    server, edits = three_turns(provider, name, [("Bash", {"command": c}) for c in (EDIT, TRIAL)])
    state = run_tool("Claude Code", "--budget=5")
    assert_history_is_intact(server, edits, state)
    assert "Claude" in edits[0].system and "billing-header" not in edits[0].system
    if name == "anthropic":
        first, second, third = (c for c in server.charges if c.prompt_tokens > 2000)
        assert second.cached_tokens == first.prompt_tokens
        assert third.cached_tokens == second.prompt_tokens


def in_javascript(command):
    source = f"text((await tools.exec_command({{cmd: {json.dumps(command)}}})).output)"
    return "exec", {"input": source}


PATCH = """*** Begin Patch
*** Update File: agent/config.yaml
@@
-system_prompt: Solve the task that you are given. Reply with the answer only.
+system_prompt: Work at level 9.
*** End Patch
"""


# Codex offers other kinds of tool for each of these: plain functions and a namespace, a custom
# tool among additional_tools, and a custom tool beside tool_search.
@pytest.mark.parametrize(
    ("model", "calls"),
    [
        ("openai/gpt-6.2-sol", [("exec_command", {"cmd": c}) for c in (EDIT, TRIAL)]),
        ("openai/gpt-6.1-sol", [in_javascript(EDIT), in_javascript(TRIAL)]),
        ("openai/gpt-5.5", [("apply_patch", {"input": PATCH}), ("exec_command", {"cmd": TRIAL})]),
        ("anthropic/claude-sonnet-5-5", [("exec_command", {"cmd": c}) for c in (EDIT, TRIAL)]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_codex(provider, model, calls):
    server, edits = three_turns(provider, model.partition("/")[0], calls)
    state = run_tool("Codex", "--meta-model", model, "--budget=5")
    assert_history_is_intact(server, edits, state)
    assert "Codex" in edits[0].system and server.strict_tools == set()


@pytest.mark.slow
def test_mini_swe_agent(provider):
    calls = [set_level(9), bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")]
    three_turns(provider, "openai", calls)
    run_tool("mini-swe-agent")
    chat = Path("run/gen_1/chat_history.md").read_text()
    assert "Modify any part of the codebase at `/workspace`." in chat


def test_a_tool_that_reaches_the_limit_on_tool_calls_keeps_its_edit(provider):
    three_turns(provider, "anthropic", [("Bash", {"command": EDIT})] * 9)
    data = write_sums(Path("sums.jsonl"), 5, 10, 5)
    flags = ["--domain", data, "--generations=1", "--out=run", "--max-tool-calls=2"]
    regraft(*recipe("Claude Code"), *flags)
    assert column(status(), "val") == [0.2, 0.9]
    assert "limit of 2 tool calls (--max-tool-calls)" in column(status(), "reason")[1]


def test_a_command_that_fails_says_why_and_its_output_is_kept(evolve, few_rows):
    command = "seq 5000; echo 'error: no such option: --fast' >&2; exit 7"
    state = evolve([], flags=["--meta-command", command])
    child = state["generations"][1]
    assert child["status"] == "failed" and "CalledProcessError" not in child["reason"]
    assert "exit status 7" in child["reason"] and "no such option: --fast" in child["reason"]
    assert "no such option: --fast" in evolve.output
    assert Path("run/gen_1/meta_output.log").read_text().startswith("1\n2\n3\n")
    assert Path("run/gen_1/meta_output.log").read_text().endswith("--fast\n")
    regraft("replay", "run")
