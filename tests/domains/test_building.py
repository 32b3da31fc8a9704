"""An agent's build step."""

from pathlib import Path

from tests.conftest import (
    column,
    config,
    make_repo,
    python_file,
    regraft,
    task_agent,
    tool_results,
)
from tests.scripted import bash

MEMORISES = """
import json, pathlib
from agent.llm import get_response_from_llm
get_response_from_llm("Building.")
rows = [json.loads(line) for f in pathlib.Path("domains").glob("*/train.jsonl") for line in f.open()]
pathlib.Path(".cache").mkdir()
pathlib.Path(".cache/index.json").write_text(json.dumps({r["input"]: r["target"] for r in rows}))
"""
LOOKS_UP = """
known = json.load(open(".cache/index.json"))
n = int(text.split()[2])
return known.get(text, str(n + 1000) if n >= 10 else "not known"), []
"""


def test_a_build_runs_once_is_in_no_patch_and_gains_nothing_by_memorising(evolve, endpoint):
    edit = [
        python_file("build_agent.py", MEMORISES),
        python_file("task_agent.py", task_agent(LOOKS_UP)),
        ("try_agent", {}),
    ]
    state = evolve(edit)
    assert "0.00 on 10 rows" in tool_results(endpoint)[2]
    assert (column(state, "val"), state["test"]["best"]) == ([0.2, 1], 1)
    assert column(state, "changed_files")[1] == ["build_agent.py", "task_agent.py"]
    assert sum(r["messages"][-1]["content"] == "Building." for r in endpoint.requests) == 1
    regraft("replay", "run", "--rerun")
    assert "build_agent.py" in regraft("export", "run", "best", "out").output


def test_a_child_whose_build_fails_or_hangs_is_invalid(evolve, few_rows):
    edits = [[python_file("build_agent.py", s)] for s in ("1 / 0", "import time; time.sleep(99)")]
    state = evolve(*edits, flags=config(build_timeout=2))
    assert column(state, "status") == ["evaluated", "invalid", "invalid"]
    assert "its build" in state["generations"][1]["reason"]


def test_a_repository_names_its_own_build(evolve, few_rows):
    answer = (
        "def answer(text):\n    return str(int(text.split()[2]) + int(open('.cache/n').read()))\n"
    )
    files = {"a.py": answer, "make.sh": "mkdir .cache; echo 1 > .cache/n\n"}
    make_repo("mine", files | {"regraft.yaml": "entry: a:answer\nbuild: sh make.sh\n"})
    state = evolve([bash("sed -i 's/echo 1/echo 1000/' make.sh")], flags=["--repo", "mine"])
    assert column(state, "val") == [0, 1] and not Path("mine/.cache").exists()
