import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from regraft.cli import main
from tests.docker_engine import docker_engine, engine_for_session  # noqa: F401
from tests.providers import serving_provider
from tests.scripted import serving, sums, write_sums
from tests.skips import pytest_make_collect_report, pytest_runtest_makereport  # noqa: F401
from tests.warm_sandbox import pytest_addoption, warm_sandbox  # noqa: F401

ROOT = Path(__file__).parent.parent
KEY = "sk-test-KEYMARKER-0123456789abcdef"

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

# A shell ignores SIGINT in what it starts in the background, and every child would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def clean_slate(tmp_path, monkeypatch):
    """No test sees a real key, a real provider or the checkout as its folder."""
    for name in list(os.environ):
        if re.search(r"API_KEY|AUTH_TOKEN|BASE_URL|API_BASE|^DOCKER_", name):
            monkeypatch.delenv(name)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine.sock")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)


@contextlib.contextmanager
def as_openai(script):
    with serving(script) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        patch.setenv("OPENAI_API_KEY", KEY)
        yield server


@pytest.fixture
def endpoint(clean_slate):
    with as_openai(sums([])) as server:
        yield server


@pytest.fixture
def provider(clean_slate, monkeypatch):
    """Start a strict provider, set its key and base URL, and return its server."""
    with contextlib.ExitStack() as servers:

        def start(name, script):
            server = servers.enter_context(serving_provider(name, script))
            for variable, value in server.environment.items():
                monkeypatch.setenv(variable, value)
            return server

        yield start


@pytest.fixture
def data(tmp_path):
    return write_sums(tmp_path / "sums.jsonl")


@pytest.fixture
def few_rows(data):
    """Shrink `data`. A level scores the same on these rows, but a small gain does not show."""
    write_sums(data, train=5, val=10, test=10)


def regraft(*args, code=0, command=main, input=None):
    """Run a command in this process, which saves importing litellm again."""
    result = CliRunner().invoke(command, list(map(str, args)), input=input, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def run_on(data, generations, out="run"):
    """The arguments of a run against the scripted endpoint."""
    return [
        "run",
        f"--domain={data}",
        "--model=openai/x",
        f"--generations={generations}",
        f"--out={out}",
    ]


def spawn(*args, **options):
    command = [sys.executable, "-m", "regraft", *map(str, args)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def status(run="run"):
    return json.loads(regraft("status", run, "--json").stdout)


def column(state, name):
    return [generation[name] for generation in state["generations"]]


def fingerprint(run="run"):
    """All that two runs with the same seed must agree on."""
    state = status(run)
    trees = [
        json.loads(Path(run, f"gen_{n}", "metadata.json").read_text())["tree"]
        for n in column(state, "id")
    ]
    test = {name: value for name, value in state["test"].items() if name != "looks"}
    return (
        [column(state, name) for name in ("parent", "status", "val", "val_n")],
        trees,
        state["best"],
        test,
    )


def config(**values):
    Path("config.yaml").write_text(json.dumps(values))
    return "--config", "config.yaml"


@pytest.fixture
def evolve(endpoint, data, monkeypatch):
    """Run one generation for each list of tool calls, and return the run's status."""
    # Drawing takes longer than these runs do. test_viewer.py covers it.
    monkeypatch.setattr("regraft.viewer.page.write_report", lambda *_, **__: None)

    def run(*edits, flags=(), out="run", code=0, script=None):
        endpoint.script = script or sums(*edits)
        run.output = regraft(*run_on(data, len(edits), out), *flags, code=code).output
        return status(out) if Path(out, "run.yaml").exists() else None

    return run


def git(folder, *args, **options):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    done = subprocess.run(
        ["git", "-C", folder, *identity, *args], check=True, capture_output=True, **options
    )
    return done.stdout.decode(errors="replace").strip()


def write(folder, files):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content if isinstance(content, bytes) else content.encode())


def make_repo(folder, files):
    write(folder, files)
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "base")
    return git(folder, "rev-parse", "HEAD")


def python_file(path, source):
    """A tool call that writes a file."""
    return "editor", {"command": "create", "path": path, "file_text": source}


def task_agent(body):
    """A task_agent.py whose forward() has this body, with the task's text in `text`."""
    lines = "".join(f"        {line}\n" for line in body.strip("\n").splitlines())
    return (
        "import os, sys, json, subprocess\nfrom agent.llm import *\n"
        "class TaskAgent:\n    def __init__(self, model, chat_history_file): self.model = model\n"
        f"    def forward(self, inputs):\n        text = inputs['input']\n{lines}"
    )


def tool_results(endpoint):
    """What the tools returned in the meta agent's last conversation."""
    last = [r for r in endpoint.requests if str(r["messages"][0]["content"]).startswith("Modify")][
        -1
    ]
    return [message["content"] for message in last["messages"] if message["role"] == "tool"]
