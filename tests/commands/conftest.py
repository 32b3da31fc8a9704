import shutil
from pathlib import Path

import pytest

from tests.conftest import ROOT, make_repo, regraft, status
from tests.scripted import bash, sums


def copy_of_example(name):
    shutil.copytree(ROOT / "examples" / name, "repo", ignore=shutil.ignore_patterns("__pycache__"))
    make_repo("repo", {})


def prompts_of(endpoint):
    """The first message of each conversation that a meta agent began."""
    firsts = [r["messages"][0]["content"] for r in endpoint.requests if len(r["messages"]) == 1]
    return [text for text in firsts if text.startswith("Modify")]


@pytest.fixture
def improve(endpoint, monkeypatch):
    """Run in `repo`, with one generation for each shell command, and return the run's status."""
    monkeypatch.setattr("regraft.viewer.page.write_report", lambda *_, **__: None)

    def run(*commands, flags=(), out="run", code=0):
        endpoint.script = sums(*([bash(command)] for command in commands))
        usual = ["--repo=repo", "--meta-model=openai/x", f"--generations={len(commands)}"]
        run.output = regraft("run", *usual, "--seed=0", f"--out={out}", *flags, code=code).output
        return status(out) if Path(out, "run.yaml").exists() else None

    return run
