"""A person or their own coding agent as the editor."""

import json
import re
import shlex
import subprocess
import threading
from pathlib import Path

import pytest

from tests.conftest import column, git, regraft, spawn, status, write
from tests.released.test_stored import unpack
from tests.scripted import is_meta, set_level, sums, write_sums

pytestmark = pytest.mark.any_sandbox


def edit(folder, level):
    subprocess.run(set_level(level)[1]["command"], shell=True, cwd=folder, check=True)


def add_child(run, folder, level, *flags):
    regraft("checkout", run, folder, *flags)
    edit(folder, level)
    return regraft("submit", run, folder, "-m", f"Level {level} is best.")


@pytest.fixture
def manual(endpoint, data):
    return regraft("run", "--manual", f"--domain={data}", "--task-model=openai/x", "--out=run")


def test_the_skills_own_commands_make_a_run_that_replays(endpoint, data):
    write_sums(data, train=40)
    regraft("skill", "skills")
    text = Path("skills/SKILL.md").read_text().replace("DATA_FILE", str(data))
    start = re.search(r"^regraft (run .*)", text, re.M)[1]
    steps = re.findall(r"^\d\. `regraft (.*?)`", text.partition("# Editing a run")[2], re.M)
    assert "checkout RUN" in regraft(*shlex.split(start), "--task-model=openai/x").stdout
    assert status("RUN")["stop_reason"] == "waiting_for_editor"
    for level in (5, 9):
        checkout, trial, submit = (shlex.split(step.replace("DIR", f"c{level}")) for step in steps)
        regraft(*checkout)
        edit(f"c{level}", level)
        assert re.search(r"It fixed [1-9]\d* and broke 0: \+", regraft(*trial).stdout)
        assert "It leads" in regraft(*submit).stdout
    assert "(this agent): Hypothesis: ..." in Path("c9/.briefing/README.md").read_text()
    said = regraft("finish", "RUN").stdout
    state = status("RUN")
    assert (state["state"], state["test"]["verdict"]) == ("finished", "better")
    assert column(state, "parent") == [None, 0, 1]
    assert column(state, "edited_outside") == [False, True, True]
    for account in (
        said,
        Path("RUN/report.html").read_text(),
        regraft("export", "RUN", 2, "out").stdout,
    ):
        assert "were edited outside the sandbox" in account
    assert not any(map(is_meta, endpoint.requests))
    regraft("replay", "RUN", "--rerun")


def test_a_checkout_holds_no_held_out_row_and_its_protected_files_are_reset(manual):
    regraft("checkout", "run", "c")
    files = [path for path in Path("c").rglob("*") if path.is_file()]
    seen = {int(n) for f in files for n in re.findall(rb"What is (\d+) plus", f.read_bytes())}
    assert seen == set(range(10)) and git("c", "status", "--short") == ""
    edit("c", 6)
    write("c", {"domains/sums/train.jsonl": "", ".briefing/notes.md": "", ".env": "KEY=secret"})
    write("c", dict.fromkeys(["a.py~", "agent/.llm.py.swp", ".claude/settings.local.json"], "x"))
    regraft("skill", "c/.claude/skills/regraft")
    said = regraft("submit", "run", "c", "-m", "Six.").output
    assert said.count(" a task, edited outside") == 1
    assert "The edit changes: agent/config.yaml\n" in said
    assert "count as they were: domains/sums/train.jsonl" in said and "ignored" in said
    assert column(status(), "changed_files")[1] == ["agent/config.yaml"]


def test_mistakes_are_named_and_lose_nothing(few_rows, manual, data):
    regraft("checkout", "run", "c")
    assert "not an empty folder" in regraft("checkout", "run", "c", code=2).output
    assert "not a checkout" in regraft("try", "run", ".", code=2).output
    assert "inside the checkout" in regraft("try", "run", "c/agent", code=2).output
    assert "Name the run first" in regraft("try", "c", "run", code=2).output
    assert "inside the run" in regraft("checkout", "run", "run/c", code=2).output
    assert "same as generation 0" in regraft("submit", "run", "c", "-m", "Same.", code=2).output
    assert "hypothesis" in regraft("submit", "run", "c", "-m", " ", code=2).output
    working = Path("c/task_agent.py").read_text()
    Path("c/task_agent.py").write_text("def (")
    assert "SyntaxError" in regraft("try", "run", "c", code=1).output
    assert "SyntaxError" in regraft("submit", "run", "c", "-m", "Broken.", code=1).output
    assert "cannot be a parent" in regraft("checkout", "run", "d", "--parent", 1, code=2).output
    Path("c/task_agent.py").write_text(working)
    edit("c", 0)
    regraft("submit", "run", "c", "-m", "Mended.")
    assert column(status(), "status")[:2] == ["evaluated", "invalid"]
    write_sums(data, train=12)
    regraft("run", "--manual", f"--domain={data}", "--task-model=openai/x", "--out=other")
    assert "another run" in regraft("submit", "other", "c", "-m", "Mixed up.", code=2).output


def test_a_person_adds_a_child_to_a_finished_run_and_the_meta_agent_goes_on(
    evolve, endpoint, few_rows
):
    evolve([set_level(4)])
    add_child("run", "c", 8, "--parent", 0)
    endpoint.script = sums([set_level(10)])
    regraft("resume", "run", "--generations", 3)
    state = status()
    assert (column(state, "parent"), state["best"]) == ([None, 0, 0, 2], 3)
    assert column(state, "edited_outside") == [False, False, True, False]
    regraft("replay", "run")


@pytest.mark.parametrize(("stored", "run"), [("format-1", "run"), ("format-1-killed", "killed")])
def test_a_child_can_be_added_to_a_run_of_format_1(endpoint, stored, run):
    unpack(stored)
    add_child(run, "c", 10)
    assert json.loads(regraft("finish", run, "--json").stdout)["best"] == 2
    regraft("replay", run)


def test_a_submit_that_is_killed_can_be_repeated(few_rows, manual, endpoint):
    regraft("checkout", "run", "c")
    edit("c", 7)
    asked, killed, plain = threading.Event(), threading.Event(), endpoint.script

    def script(request):
        if "level 7" in str(request["messages"]):
            asked.set()
            killed.wait(60)
        return plain(request)

    endpoint.script = script
    with spawn("submit", "run", "c", "-m", "Seven.") as process:
        assert asked.wait(60)
        process.kill()
    killed.set()
    regraft("submit", "run", "c", "-m", "Seven.")
    assert column(status(), "val") == [0.2, 0.7]


def test_the_skill_overwrites_no_other_text():
    Path("SKILL.md").write_text("Mine.")
    assert "has other text" in regraft("skill", code=2).output
    assert Path("SKILL.md").read_text() == "Mine."
