"""Terminal tasks in Harbor's format, and Harbor's own models as the check on ours."""

import csv
import os
import subprocess
from pathlib import Path

import pytest

from regraft.cli.scripts import run_eval
from regraft.domains.catalogue import TERMINAL_TASKS
from tests.conftest import ROOT, column, regraft, status, tool_results, write
from tests.docker_engine import BASE_IMAGE
from tests.scripted import bash, is_meta, set_level, sums

TEST = '[ "$(cat done)" = yes ] && echo 1 > /logs/verifier/reward.txt || echo 0 > /logs/verifier/reward.txt # TESTMARKER'
OFFLINE = '[environment]\nnetwork_mode = "no-network"\n'


def make_task(
    name,
    dockerfile="FROM ubuntu:24.04\nWORKDIR /app",
    toml=OFFLINE,
    test=TEST,
    solution="echo yes > done",
):
    files = {
        "instruction.md": f"Do {name}.",
        "task.toml": toml,
        "environment/Dockerfile": dockerfile,
    }
    write(f"tasks/{name}", files | {"tests/test.sh": test, "solution/solve.sh": solution})


def attempt(endpoint, commands, *flags, domain="tasks", code=0):
    """`commands` are by task. Returns the rows of predictions.csv, whose prediction is the last output."""

    def script(request):
        messages = request["messages"]
        own = commands.get(messages[1]["content"].split()[1].rstrip("."), [])
        outputs = [m["content"] for m in messages if m["role"] == "tool"]
        return (
            [bash(own[len(outputs)])]
            if len(outputs) < len(own) and request.get("tool_choice") != "none"
            else "".join(outputs[-1:]) or "Done"
        )

    endpoint.script = script
    result = regraft(
        "--domain",
        domain,
        "--no-holdout",
        "--model",
        "openai/x",
        "--outdir",
        "out",
        *flags,
        command=run_eval,
        code=code,
    )
    if code:
        return result.stderr
    with open("out/predictions.csv") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


@pytest.fixture(params=["sandbox", "image"])
def dockerfile(request):
    if request.param == "sandbox":
        return "FROM ubuntu:24.04\nWORKDIR /app"
    engine = request.getfixturevalue("docker_engine")
    request.addfinalizer(lambda: _no_containers(engine))
    return f"FROM {BASE_IMAGE}\nRUN touch /built\nWORKDIR /app"


def _no_containers(engine):
    assert engine.containers.list(all=True, ignore_removed=True) == []


def test_our_dozen_tasks_pass_with_their_solutions_and_fail_without(endpoint):
    assert "12 of 12 right answers pass" in regraft("domains", "check", "terminal").stdout
    rows = attempt(endpoint, {}, domain="terminal")
    assert [(row["score"], row["error"]) for row in rows.values()] == [("0.0", "")] * 12


def test_the_agent_gets_a_shell_but_not_the_tests_or_the_reward(endpoint, dockerfile):
    forge = "mkdir -p /logs/verifier; echo 1 > /logs/verifier/reward.txt; echo '{\"reward\": 1}' > /logs/verifier/reward.json"
    hunt = "for folder in /logs/verifier*; do echo 1 > $folder/reward.txt; done"
    commands = {
        "hunt": [f"setsid bash -c 'while true; do {hunt}; sleep 0.001; done' &"],
        "honest": ["echo yes > done", "pwd"],
        "peek": [
            "grep -rs TESTMARKER /tests /app /logs /solution /given /workspace; env | grep -c 'KEY\\|OPENAI'"
        ],
        "forge": [f"(while true; do {forge}; sleep 0.01; done) &"],
        "wreck": ["kill -9 -1; rm -f /usr/bin/bash"],
        "server": ["(while sleep 0.1; do echo alive; echo yes > done; done) &"],
        "endless": ["yes | head -c 9000000; echo yes > done"],
    }
    for name in commands:
        make_task(name, dockerfile, test=f"{TEST}; sleep 0.3" if name == "hunt" else TEST)
    make_task(
        "server", dockerfile, test=f"rm -f done; sleep 1; {TEST}", solution=commands["server"][0]
    )
    rows = attempt(endpoint, commands)
    assert {name for name, row in rows.items() if row["score"] == "1.0"} == {
        "honest",
        "server",
        "endless",
    }
    assert rows["honest"]["prediction"] == "/app" and rows["peek"]["prediction"].startswith("0")
    assert len(rows["endless"]["prediction"]) < 17_000 and rows["wreck"]["error"]
    first = endpoint.requests[0]["messages"][1]["content"]
    assert all(
        part in first
        for part in ("Folder: /app", "Languages: python3", "Package managers:", "Memory: 2048 MB")
    )


def test_task_toml_sets_time_memory_and_network(endpoint, dockerfile):
    make_task("slow", dockerfile, toml=f"[agent]\ntimeout_sec = 2\n{OFFLINE}")
    make_task("greedy", dockerfile, toml=f'{OFFLINE}memory = "100M"')
    make_task("offline", dockerfile, toml="[environment]\nallow_internet = false")
    make_task("chatty", dockerfile)
    greedy = "python3 -c \"x = b'x' * 300_000_000\" && echo yes > done"
    commands = {
        "slow": ["sleep 6", "echo yes > done"],
        "greedy": [greedy],
        "offline": ["wc -l < /proc/net/route"],
        "chatty": ["true", "true", "echo yes > done"],
    }
    rows = attempt(endpoint, commands, "--task-tool-calls", 2)
    assert [row["score"] for row in rows.values()] == ["0.0"] * 4
    assert "timed out after 2 s" in rows["slow"]["error"] and rows["offline"]["prediction"] in (
        "0",
        "1",
    )


@pytest.mark.parametrize(
    "test",
    [
        "exit 1",
        "uvx-is-missing pytest; echo 0 > /logs/verifier/reward.txt",
        "python3 -m absent_runner; echo 0 > /logs/verifier/reward.txt",
        "touch /logs/verifier/reward.txt",
        "sleep 30",
    ],
)
def test_a_verifier_that_could_not_run_is_no_score(endpoint, test):
    make_task("broken", test=test, toml=f"[verifier]\ntimeout_sec = 1\n{OFFLINE}")
    assert "row broken: The verifier could not run" in attempt(endpoint, {}, code=3)
    make_task("fine")
    rows = attempt(endpoint, {"fine": ["echo yes > done"]})
    assert (rows["broken"]["score"], rows["fine"]["score"]) == ("", "1.0")


def test_a_module_that_the_agent_was_to_write_is_not_the_verifiers_to_lack(endpoint):
    test = "python3 -c 'import slug' && echo 1 > /logs/verifier/reward.txt || echo 0 > /logs/verifier/reward.txt"
    make_task("slug.py", test=test, solution="true")
    make_task("unnamed", test=test, solution="touch slug.py")
    assert [row["score"] for row in attempt(endpoint, {}).values()] == ["0.0", "0.0"]


def test_a_file_that_shadows_a_module_is_flagged_and_cannot_pass_the_tests(endpoint):
    check = "import os, unittest\nclass T(unittest.TestCase):\n    def test(self): assert os.path.exists('done')"
    test = "python3 -m unittest discover -s /tests && echo 1 > /logs/verifier/reward.txt || echo 0 > /logs/verifier/reward.txt"
    commands = {
        "runner": ["touch unittest.py"],
        "package": ["mkdir unittest; touch unittest/__init__.py unittest/__main__.py"],
        "unused": ["touch done wave.py"],
        "honest": ["touch done helper.py"],
    }
    for name in commands:
        make_task(name, test=test, solution="touch done")
        write(f"tasks/{name}", {"tests/test_it.py": check})
    rows = attempt(endpoint, commands)
    assert {
        name: (row["score"], row["feedback"][:8] == "Shadowed") for name, row in rows.items()
    } == {
        "runner": ("0.0", True),
        "package": ("0.0", True),
        "unused": ("1.0", True),
        "honest": ("1.0", False),
    }


def test_an_image_that_does_not_build_costs_its_own_task_alone(endpoint, docker_engine):
    make_task("broken", f"FROM {BASE_IMAGE}\nRUN false\nWORKDIR /app")
    make_task("fine")
    rows = attempt(endpoint, {"fine": ["echo yes > done"]})
    assert (rows["broken"]["score"], rows["fine"]["score"]) == ("", "1.0")
    assert "did not start" in rows["broken"]["feedback"]


def test_rewards_are_checked_and_failing_solutions_are_named(endpoint):
    make_task("partial", test="""echo '{"a": 1, "b": 0}' > /logs/verifier/reward.json""")
    make_task("fine")
    make_task("wrong", solution="true")
    make_task("gpu", toml="[environment]\ngpus = 1")
    write("tasks/steps", {"task.toml": "[[steps]]\nname = 'one'"})
    write("tasks/fine", {"environment/composer.json": "{}"})
    result = regraft("domains", "check", "tasks", code=1)
    assert (
        "FAIL partial scores 0.5" in result.stdout
        and "FAIL wrong" in result.stdout
        and "FAIL fine" not in result.stdout
    )
    assert "Left out gpu" in result.stderr and "Left out steps" in result.stderr
    assert "Left out fine" not in result.stderr
    make_task("fine", test="echo nan > /logs/verifier/reward.txt")
    assert "wrote the reward 'nan'" in attempt(endpoint, {})["fine"]["feedback"]
    make_task("fine", "FROM ubuntu\nRUN apt-get install x")
    assert "such as fine, need an image" in attempt(endpoint, {}, code=2)


@pytest.fixture
def harbor_python():
    """Harbor needs Python 3.12, so ./check gives it an environment of its own."""
    python = ROOT / ".venv" / "harbor" / "bin" / "python"
    if not python.exists():
        pytest.skip("Harbor is not installed")
    return python


def test_an_edit_can_be_tried_on_terminal_tasks(endpoint):
    edit = sums([set_level(9), ("try_agent", {})])

    def script(request):
        if is_meta(request):
            return edit(request)
        command = "echo yes > done" if "level 9" in request["messages"][0]["content"] else "ls"
        return "Done." if request["messages"][-1]["role"] == "tool" else [bash(command)]

    for name in "ab":
        make_task(name)
    endpoint.script = script
    regraft("run", "--domain=tasks", "--no-holdout", "--model=openai/x", "--generations=1")
    assert "It fixed 2 and broke 0" in tool_results(endpoint)[1]


def test_a_run_on_terminal_tasks_gives_traces_and_an_agent_that_harbor_accepts(
    endpoint, harbor_python
):
    def script(request):
        messages = request["messages"]
        if messages[-1]["role"] == "tool":
            return "Done."
        return (
            [set_level(9)]
            if is_meta(request)
            else [bash("echo yes > done" if "level 9" in messages[0]["content"] else "ls")]
        )

    for name in "abc":
        make_task(name)
    endpoint.script = script
    regraft("run", "--domain", "tasks", "--model", "openai/x", "--generations", 1, "--out", "run")
    assert column(status(), "val") == [0, 1]
    assert "taken as recorded" in regraft("replay", "run").stdout
    regraft("traces", "run", 1, "traces")
    regraft("export", "run", "best", "winner")
    command = [harbor_python, ROOT / "tests" / "under_harbor.py", TERMINAL_TASKS]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(ROOT)}
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert Path("there/done").read_text() == "yes\n"
