"""Whole runs, with scripted replies. They test the machinery, and show no self-improvement."""

import csv
import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.conftest import (
    column,
    config,
    fingerprint,
    git,
    python_file,
    regraft,
    run_on,
    spawn,
    status,
    task_agent,
    tool_results,
    write,
)
from tests.scripted import bash, is_meta, set_level, sums, write_sums

pytestmark = pytest.mark.any_sandbox

SHOUT = """
def tool_info():
    return {"name": "shout", "description": "Shout.", "input_schema": {"type": "object", "properties": {}}}
def tool_function():
    open("shouted.txt", "w").write("loud")
    return "shouted"
"""


@pytest.mark.real_sandbox
def test_a_child_makes_the_next_generation_with_its_own_meta_agent_and_tools(
    evolve, endpoint, few_rows
):
    mark = bash("""sed -i 's/{repo_path}`\\."/{repo_path}`. I am evolved."/' meta_agent.py""")
    edits = [python_file("agent/tools/shout.py", SHOUT), mark], [("shout", {})], [set_level(9)]
    state = evolve(*edits, flags=["--select", "latest"])
    assert column(state, "parent") == [None, 0, 1, 2]
    openings = [r for r in endpoint.requests if is_meta(r) and len(r["messages"]) == 1]
    assert ["I am evolved." in r["messages"][0]["content"] for r in openings] == [False, True, True]
    assert ["shout" in [t["function"]["name"] for t in r["tools"]] for r in openings] == [
        False,
        True,
        True,
    ]
    assert column(state, "changed_files")[2] == ["shouted.txt"]
    assert "shouted" in Path("run/gen_2/chat_history.md").read_text()

    git(".", "clone", "-q", "run/archive.git", "clone")
    for number in (1, 2, 3):
        git("clone", "checkout", "-q", "-f", f"gen_{number - 1}")
        git("clone", "apply", "--index", f"../run/gen_{number}/model_patch.diff")
        assert git("clone", "write-tree") == git("clone", "rev-parse", f"gen_{number}^{{tree}}")
    assert git("clone", "ls-tree", "--name-only", "gen_0").split() == [
        "agent",
        "domains",
        "meta_agent.py",
        "program.md",
        "task_agent.py",
    ]


def test_the_result_is_reported_shown_and_exported(evolve, endpoint):
    state = evolve([set_level(9)], [set_level(5)], flags=["--no-race"])
    assert (state["state"], state["stop_reason"], state["best"]) == ("finished", "generations", 1)
    assert column(state, "val") == [0.2, 0.9, 0.5] and column(state, "parent") == [None, 0, 1]
    test = state["test"]
    assert (test["baseline"], test["best"], test["n"], test["gain"], test["looks"]) == (
        0.2,
        0.9,
        30,
        True,
        1,
    )
    assert 0.5 < test["ci95"][0] < test["delta"] < test["ci95"][1] < 0.9
    assert (state["tokens"], state["cost_usd"]) == (endpoint.tokens, None)
    for part in ("90.0%", "20.0%", "better", "export run best", "regraft diff run 0 best"):
        assert part in evolve.output
    assert "Changed: agent/config.yaml (+1 -1)" in evolve.output
    assert "+system_prompt" not in evolve.output
    assert [Path(f"run/gen_{n}/eval/test").exists() for n in range(3)] == [True, True, False]
    assert json.loads(Path("run/gen_1/eval/val/report.json").read_text())["score"] == 0.9
    assert "└─ gen 1 ★" in regraft("status", "run").stdout
    assert "+system_prompt: Work at level 9." in regraft("show", "run", "best").stdout

    regraft("export", "run", "best", "winner")
    code = "from task_agent import TaskAgent; print(TaskAgent('openai/x').forward({'input': '8 plus 1'})[0])"
    assert subprocess.check_output([sys.executable, "-c", code], cwd="winner", text=True) == "9\n"
    assert "not an empty folder" in regraft("export", "run", "best", "winner", code=2).stderr
    assert "no generation '7'" in regraft("show", "run", 7, code=2).stderr


@pytest.mark.real_sandbox
def test_bad_children_are_archived_with_their_reason_and_the_run_goes_on(evolve):
    state = evolve(
        [bash("echo 'def (' >> task_agent.py")],
        [],
        [set_level(1)],
        [set_level(1)],
        [bash("echo x > domains/sums/train.jsonl; echo x > program.md; touch run_eval.py")],
        [bash("ln -s /etc/hostname leak")],
        [bash("kill -9 $PPID")],
        [bash("echo 'import nothing' > agent/tools/broken.py")],
        [set_level(6), bash("git add -A && git commit -qm mine && rm -rf .git && kill -9 $PPID")],
    )
    expected = [
        ("invalid", "SyntaxError"),
        ("unchanged", "empty"),
        ("raced_out", "unlikely to catch up with generation 0"),
        ("unchanged", "generation 3"),
        ("unchanged", "empty"),
        ("invalid", "leads out"),
        ("failed", "signal 9"),
        ("invalid", "nothing"),
        ("evaluated", "stopped early"),
    ]
    for generation, (outcome, reason) in zip(state["generations"][1:], expected, strict=True):
        assert generation["status"] == outcome and reason in (generation["reason"] or ""), (
            generation
        )
        assert Path(f"run/gen_{generation['id']}/model_patch.diff").exists()
    assert state["best"] == 9


def test_the_patch_so_far_survives_the_tool_call_limit_and_the_time_limit(evolve, few_rows):
    counting = [bash(f"touch {n}.txt") for n in range(9)]
    state = evolve(
        counting,
        [bash("touch early"), bash("sleep 60"), bash("touch late")],
        flags=["--max-tool-calls", 3, "--meta-timeout", 4],
    )
    assert column(state, "changed_files")[1:] == [["0.txt", "1.txt", "2.txt"], ["early"]]
    assert "timed out" in state["generations"][2]["reason"]


@pytest.mark.real_sandbox
def test_the_meta_agent_is_told_results_and_earlier_attempts(evolve, endpoint):
    evolve(
        [set_level(1)],
        [bash("cat /given/eval/train/*.md"), set_level(10), ("try_agent", {"rows": 4})],
        flags=["--goal", "Add up."],
    )
    prompt = [r for r in endpoint.requests if is_meta(r)][-1]["messages"][0]["content"]
    for part in (
        "Complexity has a cost",
        "Add up.",
        "agent/llm.py",
        "validation score 0.2",
        "tokens per task",
        "Changed: agent/config.yaml",
        "its child",
        "answered: no idea",
    ):
        assert part in prompt
    traces, _, trial = tool_results(endpoint)
    assert traces.count("## Assistant") == 10
    assert "Mean score: 1.00 on 4 rows" in trial


@pytest.mark.real_sandbox
def test_a_bare_prompt_is_one_sentence(evolve, endpoint, few_rows):
    evolve([], flags=["--bare-prompt"])
    (request,) = filter(is_meta, endpoint.requests)
    assert request["messages"] == [
        {"role": "user", "content": "Modify any part of the codebase at `/workspace`."}
    ]


def test_a_small_model_gets_a_short_prompt_and_a_schema_for_its_tools(evolve, endpoint, few_rows):
    def script(request):
        if "response_format" not in request:
            return sums()(request)
        return '{"tool": "configure", "arguments": {"system_prompt": "level 7"}}'

    state = evolve([], script=script, flags=config(meta={"context": 8192, "constrain_tools": True}))
    (request,) = [r for r in endpoint.requests if "response_format" in r]
    assert "tools" not in request and len(json.dumps(request["messages"])) < 4000
    assert column(state, "val") == [0.2, 0.7]


def test_an_edit_that_leaves_the_requests_alone_costs_nothing_and_cannot_win(evolve, endpoint):
    state = evolve([bash("echo notes > README.md")])
    assert column(state, "val") == [0.2, 0.2] and state["best"] == 0
    assert len([r for r in endpoint.requests if not is_meta(r)]) == 10 + 20 + 30
    assert state["test"]["ci95"][0] < 0 == state["test"]["delta"] < state["test"]["ci95"][1]


@pytest.mark.real_sandbox
def test_a_failure_on_a_task_scores_zero_and_says_why(evolve):
    body = """
n = int(text.split()[2])
if n == 10: raise ValueError("boom")
if n == 11: sys.exit(0)
if n == 12: return None, []
if n == 13:
    while True: pass
return ("=1+1\\x1b[2J" if n == 14 else n + 1000), []
"""
    state = evolve(
        [python_file("task_agent.py", task_agent(body))], flags=["--task-timeout", 3, "--no-race"]
    )
    assert (state["generations"][1]["val"], state["generations"][1]["errors"]) == (0.75, 4)
    with open("run/gen_1/eval/val/predictions.csv") as file:
        rows = {row["id"]: row for row in csv.DictReader(file)}
    for row, why in (
        ("11", "boom"),
        ("12", "SystemExit"),
        ("13", "must be text"),
        ("14", "timed out"),
    ):
        assert why in rows[row]["error"] and rows[row]["score"] == "0.0"
    assert rows["15"]["prediction"].startswith("'=")


def test_a_run_starts_from_the_repository_and_leaves_it_alone(evolve, few_rows):
    regraft("init", "mine")
    assert git("mine", "status", "--porcelain") == "" and Path("mine/run_eval.py").exists()
    write(
        "mine", {"agent/config.yaml": "system_prompt: level 4", ".env": "KEY=1", "private.txt": "x"}
    )
    before = git("mine", "status", "--porcelain")
    state = evolve([set_level(8)], flags=["--repo", "mine"], out="mine/here")
    assert column(state, "val") == [0.4, 0.8]
    assert "uncommitted changes to: agent/config.yaml" in evolve.output
    assert git("mine", "status", "--porcelain") == before
    files = git("mine/here/archive.git", "ls-tree", "--name-only", "gen_0")
    assert ".env" not in files and "private.txt" not in files


def test_flags_can_stand_in_the_config_file(evolve):
    state = evolve(
        [set_level(0)], flags=config(**{"no-race": True, "label": "arm", "time_budget": "1h30m"})
    )
    assert state["label"] == "arm" and column(state, "val_n") == [20, 20]


def test_freezing_the_meta_agent_keeps_generation_zeros(evolve, few_rows):
    sabotage = bash("echo 'MetaAgent.forward = lambda *a, **k: 1 / 0' >> meta_agent.py")
    for out, flags, outcome in (("own", [], "failed"), ("frozen", ["--freeze-meta"], "evaluated")):
        state = evolve([sabotage], [set_level(5)], flags=["--select", "latest", *flags], out=out)
        assert state["generations"][2]["status"] == outcome


def test_going_back_to_generation_0s_config_is_refused_as_tried_before(evolve, endpoint, few_rows):
    def script(request):
        if "tools" not in request:
            return sums()(request)
        is_first = "Iterations left: 1" in request["messages"][0]["content"]
        return [("configure", {"temperature": 0.3 if is_first else 0.0})]

    state = evolve(
        [], [], script=script, flags=["--select", "latest", *config(meta={"context": 8192})]
    )
    assert "tried before" in tool_results(endpoint)[0]
    assert column(state, "reason")[1:] == [None, "the patch is empty"]


def test_a_large_model_is_offered_only_the_tools_for_editing(evolve, endpoint, few_rows):
    evolve([])
    (request,) = [request for request in endpoint.requests if is_meta(request)]
    assert [tool["function"]["name"] for tool in request["tools"]] == [
        "bash",
        "editor",
        "try_agent",
    ]


def test_approval_shows_each_patch_and_waits(endpoint, data, few_rows):

    endpoint.script = sums([set_level(9)], [set_level(5)], [set_level(6)])
    process = spawn(*run_on(data, 3), "--approve", stdin=subprocess.PIPE)
    output = process.communicate("n\nwhat?\ny\n")[0]
    assert process.returncode == 3 and "+system_prompt: Work at level 9." in output
    assert column(status(), "status") == ["evaluated", "rejected", "evaluated", "pending"]
    assert not any("level 9" in str(r["messages"][0]) for r in endpoint.requests if not is_meta(r))


def test_racing_drops_a_clearly_worse_child_but_not_one_that_ties(evolve):
    state = evolve(
        [set_level(9)],
        [set_level(0)],
        [bash("sed -i 's/Work/Toil/' agent/config.yaml")],
        flags=["--select", "best"],
    )
    assert column(state, "status")[2:] == ["raced_out", "evaluated"]
    assert column(state, "val_n")[2] < column(state, "val_n")[3] == 20


@pytest.mark.slow
def test_the_cheaper_of_two_that_tie_wins_and_a_cost_ratio_holds(evolve):
    wordy = [set_level(9), bash("sed -i '1s/$/" + " Really." * 80 + "/' agent/config.yaml")]
    assert evolve(wordy, [set_level(9)], out="tie")["best"] == 2
    assert (
        evolve(wordy, [set_level(5)], flags=["--max-cost-ratio", 2, "--no-race"], out="capped")[
            "best"
        ]
        == 2
    )


def test_repeats_average_a_noisy_agent_within_each_task(evolve):
    seen = set()

    def right_the_second_time(request):
        text = request["messages"][-1]["content"]
        second = text in seen
        seen.add(text)
        return str(int(text.split()[2]) + 1000) if second else "no"

    state = evolve(script=right_the_second_time, flags=["--repeats", 2, "--parallel-tasks", 1])
    assert (column(state, "val"), column(state, "val_n"), state["test"]["n"]) == ([0.5], [20], 30)


def test_the_lineage_can_choose_its_own_parents(evolve, few_rows):
    lowest = (
        "def select_next_parent(candidates): return min(candidates, key=lambda c: c['score'])['id']"
    )
    choose = "agent/select_next_parent.py"
    broken = [set_level(10), python_file(choose, "def select_next_parent(candidates): return True")]
    state = evolve(
        [set_level(7), python_file(choose, lowest)], broken, [], flags=["--select", "agent"]
    )
    assert column(state, "parent") == [None, 0, 0, 2]
    assert "select_next_parent.py failed" in evolve.output
    regraft("replay", "run")


def test_timing_changes_nothing(evolve, data):
    write_sums(data, train=5, test=10)
    edits = [[set_level(level)] for level in (5, 5, 0, 8, 3, 9)]

    def jittery(request):
        time.sleep(random.random() * (0.4 if is_meta(request) else 0.03))
        return sums(*edits)(request)

    flags = ["--select", "score_child_prop", "--parallel-children", 3, "--seed", 4]
    state = evolve(*edits, flags=[*flags, "--parallel-tasks", 1], out="calm")
    evolve(*edits, flags=[*flags, "--parallel-tasks", 16], out="busy", script=jittery)
    assert fingerprint("calm") == fingerprint("busy")
    assert all(g["parent"] <= max(g["id"] - 3, 0) for g in state["generations"][1:])
    regraft("replay", "busy")


@pytest.mark.real_sandbox
def test_a_whole_run_works_in_docker_and_leaves_no_container(evolve, docker_engine, few_rows):
    edits = [set_level(7), bash("git diff --stat")], [bash("echo 'def (' >> task_agent.py")]
    evolve(*edits, flags=["--sandbox", "docker"], out="docker")
    evolve(*edits, flags=["--sandbox", "bubblewrap"], out="bubblewrap")
    assert fingerprint("docker") == fingerprint("bubblewrap")
    assert "1 file changed" in Path("docker/gen_1/chat_history.md").read_text()
    assert docker_engine.containers.list(all=True) == []


def test_without_a_sandbox_it_runs_only_when_asked_and_says_so(evolve, few_rows):
    assert column(evolve([set_level(7)], flags=["--sandbox", "none"]), "val") == [0.2, 0.7]
    assert "No sandbox" in evolve.output
    shutil.move("run", "moved")
    assert "No sandbox" not in regraft("resume", "moved").output
