import json
from pathlib import Path

import pytest

from regraft.files.atomic import cache_dir
from tests.conftest import regraft, status, write

FAIR = json.dumps({"verdict": "fair", "reason": "It does the same job."})
PROJECT = {
    "knobs.py": "A = 10\nB = 10\nC = 10\n",
    "bench.py": "import knobs\nprint(f'cost: {knobs.A + 3 * knobs.B + 60} ms')\n",
}
METRIC = ("--eval=python bench.py", "--metric=cost", "--minimize", "--editable=knobs.py")


@pytest.fixture(autouse=True)
def own_home(clean_slate, tmp_path, monkeypatch):
    """A tool finds no login of this machine's. Sandboxes keep the packages that they have."""
    monkeypatch.setenv("REGRAFT_CACHE", str(cache_dir("")))
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "CLAUDE_CODE_OAUTH_TOKEN", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("regraft.viewer.page.write_report", lambda *_, **__: None)
    return home


def editor(*edits, **jobs):
    """Return the flag for a tool that makes these edits in turn, and does these other jobs."""
    jobs = {"review": f"echo '{FAIR}'", "describe": "true"} | jobs
    cases = "".join(f"{job})\n{command}\n;;\n" for job, command in jobs.items())
    turns = "".join(f"{n})\n{command}\n;;\n" for n, command in enumerate(edits))
    script = (
        f"#!/bin/bash\nprompt=$(cat)\ncase $REGRAFT_JOB in\n{cases}edit)\ncount=~/.tool/edits\n"
        f"n=$(wc -l <$count); echo >>$count\ncase $n in\n{turns}esac\n;;\nesac\n"
    )
    write(Path.home(), {"bin/tool": script, ".tool/edits": ""})
    (Path.home() / "bin/tool").chmod(0o755)
    return f"--editor-command={Path.home()}/bin/tool"


def search(*edits, flags=METRIC, code=0, **jobs):
    usual = "--repo=repo", f"--generations={len(edits)}", "--out=run"
    search.output = regraft("run", *usual, editor(*edits, **jobs), *flags, code=code).output
    return status() if Path("run/run.yaml").exists() else None
