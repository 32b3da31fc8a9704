"""Claude Code and Codex themselves, with a scripted model behind them."""

import json
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from tests import coding_tools
from tests.conftest import column, make_repo, regraft, spawn, status
from tests.editors.conftest import FAIR, METRIC, PROJECT
from tests.scripted import Raw, serving

LIMIT = {
    "type": "error",
    "error": {"type": "usage_limit_reached", "message": "Usage limit reached"},
}
NO_LOGIN = {"type": "error", "error": {"type": "authentication_error", "message": "Invalid key"}}
EDIT = "sed -i 's/A = 10/A = 5/' knobs.py; .briefing/try; cat {repo}/bench.py; env"


def model(prompt, results):
    if '"verdict"' in prompt:
        return FAIR
    return "Halve A\n\nIt was too high." if results else [EDIT.format(repo=model.repository)]


@pytest.fixture(params=["claude", "codex"])
def tool(request, own_home, monkeypatch):
    coding_tools.require(request.param)
    make_repo("repo", PROJECT)
    model.repository = Path("repo").resolve()
    monkeypatch.setattr("regraft.editors.tool.FIRST_WAIT", 0.1)
    with serving(coding_tools.answering(model)) as server:
        for name, value in coding_tools.variables_for(own_home, server.url).items():
            monkeypatch.setenv(name, value)
        server.run = "run", "--repo=repo", *METRIC, f"--editor={request.param}", "--out=run"
        yield server


def processes_in(marker):
    listed = subprocess.run(["ps", "-eo", "stat,args", "-ww"], capture_output=True, text=True)
    return [line for line in listed.stdout.splitlines() if marker in line and line[0] != "Z"]


def test_it_edits_tries_and_reviews_through_a_rate_limit(tool):
    limits = [Raw(429, LIMIT)] * 2
    tool.script = coding_tools.answering(lambda *asked: limits.pop() if limits else model(*asked))
    said = regraft(*tool.run, "--generations=1").output
    state, chat = status(), Path("run/gen_1/chat_history.md").read_text()
    assert "Waiting" in said and "the network" in said
    assert column(state, "val") == [100, 95] and state["test"]["gain"]
    assert column(state, "edited_outside") == [False, False]
    assert state["generations"][1]["hypothesis"].startswith("Halve A")
    assert state["generations"][1]["review"]["is_fair"]
    assert state["editor"]["tokens"] == 330 and state["tokens"] == 0
    assert "It measured 95" in chat and "No such file" in chat and "REGRAFT_JOB=edit" in chat
    stored = b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
    assert coding_tools.LOGIN.encode() not in stored
    regraft("replay", "run")


def test_a_kill_ends_the_tool_too_and_loses_no_generation(tool):
    reached, release = threading.Event(), threading.Event()

    def holding(prompt, results):
        if not results:
            return model(prompt, results)
        reached.set()
        release.wait(60)
        return Raw(0)

    tool.script = coding_tools.answering(holding)
    runner = spawn(*tool.run, "--generations=1")
    assert reached.wait(90)
    marker = str(Path.home())
    assert processes_in(marker)
    runner.send_signal(signal.SIGKILL)
    runner.communicate()
    deadline = time.monotonic() + 30
    while processes_in(marker):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    release.set()
    tool.script = coding_tools.answering(model)
    regraft("resume", "run")
    assert column(status(), "val") == [100, 95]


def test_logged_out_it_stops_the_run_and_uses_no_generation(tool):
    tool.script = coding_tools.answering(lambda *_: Raw(401, NO_LOGIN))
    said = regraft(*tool.run, "--generations=1", code=3).output
    assert "401" in said and "logged out" in said and "Traceback" not in said
    assert column(status(), "status") == ["evaluated", "pending"]


def test_the_plugin_installs_in_claude_code(own_home, monkeypatch):
    coding_tools.require("claude")
    with serving(lambda _: Raw(404)) as server:
        for name, value in coding_tools.variables_for(own_home, server.url).items():
            monkeypatch.setenv(name, value)
        steps = regraft("skill", "--plugin", "my plugin").stdout.splitlines()[1:]
        for line in ["claude plugin validate 'my plugin'", *steps, "claude plugin list --json"]:
            done = subprocess.run(line, shell=True, capture_output=True, text=True, check=False)
            assert not done.returncode, done
    (installed,) = [each for each in json.loads(done.stdout) if each["id"] == "regraft@regraft"]
    assert (
        "regraft improve" in Path(installed["installPath"], "skills/regraft/SKILL.md").read_text()
    )
