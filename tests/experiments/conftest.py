from pathlib import Path

import pytest

from tests.conftest import make_repo, regraft, status
from tests.skilled import PROJECT, skilled


@pytest.fixture
def search(endpoint, monkeypatch):
    """Run against a metric with the `skilled` model, whose turns are kept in `search.turns`."""
    monkeypatch.setattr("regraft.viewer.page.write_report", lambda *_, **__: None)
    make_repo("repo", PROJECT)

    def run(edit, generations, *flags, out="run", code=0):
        run.turns = []
        endpoint.script = skilled(lambda turn: run.turns.append(turn) or edit(turn))
        usual = ["--repo=repo", "--meta-model=openai/x", f"--generations={generations}"]
        run.output = regraft("run", *usual, f"--out={out}", *flags, code=code).output
        return status(out) if Path(out, "run.yaml").exists() else None

    return run
