"""An agent that is a command, inside terminal tasks' environments, and how those start."""

import shutil

import pytest

from regraft.domains.base import CommandAgent
from regraft.domains.harbor.visit import with_paths_in_repository
from regraft.files.tree import File
from tests.conftest import ROOT, column, git, make_repo, regraft, status, write
from tests.docker_engine import BASE_IMAGE, WITHOUT_PYTHON
from tests.domains.test_harbor import OFFLINE, TEST, attempt, make_task
from tests.providers import Turn
from tests.scripted import bash

CODER = """
import json, os, pathlib, subprocess, sys, urllib.request, yaml
skill = pathlib.Path(__file__).parents[1].joinpath("SKILL.md").read_text()
messages = [{"role": "system", "content": skill}, {"role": "user", "content": sys.stdin.read()}]
tools = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}]
asked = {"model": os.environ["REGRAFT_MODEL"], "messages": messages, "tools": tools}
key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
reply = json.load(urllib.request.urlopen(urllib.request.Request(url, json.dumps(asked).encode(), key)))
[call] = reply["choices"][0]["message"]["tool_calls"]
sys.exit(subprocess.run(["bash", "-c", json.loads(call["function"]["arguments"])["command"]]).returncode)
"""


@pytest.mark.parametrize("place", ["sandbox", pytest.param("image", marks=pytest.mark.slow)])
def test_a_command_works_where_the_tests_look(endpoint, request, place):
    dockerfile = "FROM ubuntu:24.04\nWORKDIR /app"
    if place == "image":
        request.getfixturevalue("docker_engine")
        dockerfile = f"{WITHOUT_PYTHON}WORKDIR /app\nRUN chmod 777 .\nENV PYTHONHOME=/x\nUSER 1234"
    project = "command: python bin/coder.py\nenv: {COLOUR: red}\n"
    make_repo("repo", {"bin/coder.py": CODER, "SKILL.md": "Be good.", "regraft.yaml": project})
    commands = {
        "honest": ["echo yes > done; touch /tmp/left; echo $PWD $COLOUR $(cat $REGRAFT_REPO/SK*)"],
        "server": ["(while sleep 0.1; do echo yes > done; done) &>/dev/null &"],
        "peek": ["grep -rs TEST''MARKER /tests /app /logs /solution /given; env | grep KEYMARKER"],
        "slow": ["sleep 5; echo yes > done"],
        "crash": ["echo yes > done; echo no luck >&2; exit 3"],
    }
    tests = {
        "honest": f"[ -e /tmp/left ] || rm done; {TEST}",
        "server": f"rm -f done; sleep 1; {TEST}",
        "slow": f"sleep 4; {TEST}",
    }
    for name in commands:
        toml = f"[agent]\ntimeout_sec = {3 if name == 'slow' else 60}\n{OFFLINE}"
        make_task(name, dockerfile, toml, tests.get(name, TEST))
    rows = attempt(endpoint, commands, "--repo_path=repo")
    assert {
        name: (row["score"], row["prediction"], row["error"]) for name, row in rows.items()
    } == {
        "honest": ("1.0", "/app red Be good.", ""),
        "server": ("1.0", "", ""),
        "peek": ("0.0", "", "exit code 1"),
        "slow": ("0.0", "", "timed out after 3 s"),
        "crash": ("1.0", "", "exit code 3: no luck"),
    }
    assert rows["honest"]["calls"] == "1"


def test_the_agents_python_and_the_tasks_keep_their_own_modules(endpoint):
    own = {"coder/__main__.py": "import helper\n" + CODER, "helper.py": "", "SKILL.md": ""}
    make_repo("repo", own | {"regraft.yaml": "command: python -u -m coder\n"})
    make_task("a", "FROM ubuntu\nWORKDIR /app\nCOPY . .", f"{OFFLINE}env = {{PYTHONPATH = 'lib'}}")
    theirs = {"coder.py": "exit(1)", "json.py": "exit(1)", "lib/helper.py": "print('theirs')"}
    write("tasks/a/environment", theirs)
    rows = attempt(endpoint, {"a": ["python3 -c 'import helper'"]}, "--repo_path=repo")
    assert (rows["a"]["prediction"], rows["a"]["error"]) == ("theirs", "")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("./bin/run --x=a.md", "@/bin/run --x=@/a.md"),
        (
            'tool -p "$(cat a.md)" < a.md; ls bin/ .',
            'tool -p "$(cat @/a.md)" < @/a.md; ls @/bin/ .',
        ),
        ("tool bin b.md /x/a.md a.md.bak $D/a.md", None),
        ("cp $REGRAFT_REPO/a.md a.md", None),
    ],
)
def test_a_commands_paths_are_the_repositorys(command, expected):
    files = dict.fromkeys(["bin/run", "a.md", "tool"], File(b""))
    changed = with_paths_in_repository(CommandAgent(command, files, {}))
    assert changed.replace("/given/agent", "@") == (expected or command)


def test_the_example_evolves_what_codex_is_told(provider):
    def script(conversation):
        said = conversation.system + str(conversation.turns)
        if conversation.turns[-1][0] == "tool" or not conversation.tools:
            return Turn("Done.")
        if "Modify any part" in said:
            return Turn("", [bash("sed -i 's/Use it for/MAGIC in/' skills/*/SKILL.md")])
        assert "Nobody is there to answer" in said
        return Turn("", [("exec_command", {"cmd": "echo yes > done" if "MAGIC" in said else "ls"})])

    provider("openai", script)
    shutil.copytree(ROOT / "examples" / "coding_skill", "repo")
    make_repo("repo", {})
    for name in "abc":
        make_task(name)
    flags = ["--repo=repo", "--domain=tasks", "--generations=1", "--out=run"]
    regraft("run", *flags, "--model=openai/gpt-6.2-sol")
    assert (column(status(), "val"), status()["blocked_hosts"]) == ([0, 1], [])
    regraft("export", "run", "best", "better", "--as=branch")
    assert git("repo", "diff", "--name-only", "HEAD", "better") == "skills/terminal-tasks/SKILL.md"


def test_an_environment_is_started_and_healthy_before_the_agent_comes(endpoint, docker_engine):
    image = f"FROM {BASE_IMAGE}\nWORKDIR /app\n"
    check = "[environment.healthcheck]\ncommand = '{}'\ninterval_sec = 0.3\nretries = {}\n"
    late = 'ENTRYPOINT ["sh", "-c", "(sleep 1; echo yes > up) & exec \\"$@\\"", "sh"]\n'
    make_task("prepared", image + 'COPY start /\nENTRYPOINT ["sh", "/start"]')
    write("tasks/prepared", {"environment/start": 'sleep 1; echo yes > up; exec "$@"'})
    make_task("late", image + late, OFFLINE + check.format("cat up", 30))
    make_task("own", f"{image}{late}HEALTHCHECK --interval=1s --retries=30 CMD cat up")
    make_task("sick", toml=OFFLINE + check.format("cat up", 2))
    make_task("broken", image + "ENTRYPOINT echo no port; exit 1")
    for name in "abcde":  # Too many tasks with no score would stop the evaluation.
        make_task(name)
    rows = attempt(endpoint, {name: ["cp up done"] for name in ("prepared", "late", "own")})
    assert [rows[name]["score"] for name in ("prepared", "late", "own")] == ["1.0"] * 3
    assert rows["sick"]["score"] == "" and "`cat up`, keeps failing" in rows["sick"]["feedback"]
    assert rows["broken"]["score"] == "" and "failed: no port" in rows["broken"]["feedback"]
