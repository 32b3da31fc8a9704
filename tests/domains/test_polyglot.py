"""Polyglot's layout, with small exercises of our own."""

import io
import json
import tarfile

import pytest

from regraft.domains.loader import load_tasks
from regraft.domains.polyglot.languages import LANGUAGES
from regraft.settings import Settings
from tests.conftest import make_repo, regraft, run_on, status
from tests.scripted import Raw, bash

TEST = """import unittest
from maths import f  # TESTMARKER
class Test(unittest.TestCase):
    def test_f(self):
        self.assertEqual(f(3), {})
"""


def exercise(name, right, stub="pass", reference=None):
    roles = {"solution": ["maths.py"], "test": ["maths_test.py"], "example": [".meta/example.py"]}
    files = {
        ".docs/instructions.md": f"Make f({name}) work.",
        ".meta/config.json": json.dumps({"files": roles}),
        ".meta/example.py": f"def f(n): return {reference or right}  # SOLUTIONMARKER\n",
        "maths.py": f"def f(n): {stub}\n",
        "maths_test.py": TEST.format(right),
    }
    return {f"python/exercises/practice/{name}/{path}": text for path, text in files.items()}


EXERCISES = exercise("double", 6) | exercise("square", 9) | exercise("negate", -3)


def test_check_names_a_reference_that_fails_and_a_stub_that_passes():
    odd = exercise("done", 3, stub="return n") | exercise("wrong", 4, reference=5)
    make_repo("clone", exercise("double", 6) | odd)
    output = regraft("domains", "check", "polyglot/python:clone", code=1).output
    assert "2 of 3 right answers pass" in output and "FAIL python/wrong" in output
    assert "Doing nothing passes 1 task: python/done" in output


@pytest.mark.skipif(not LANGUAGES["javascript"].is_installed(), reason="Jest is not installed")
def test_a_right_answer_passes_though_a_busy_machine_slows_it():
    roles = {"solution": ["f.js"], "test": ["f.spec.js"], "example": [".meta/proof.js"]}
    files = {
        ".docs/instructions.md": "Make f give 1.",
        ".meta/config.json": json.dumps({"files": roles}),
        ".meta/proof.js": "module.exports = () => new Promise((give) => setTimeout(give, 5500, 1))",
        "f.js": "module.exports = async () => 0",
        "f.spec.js": "xtest('f', () => expect(require('./f')()).resolves.toBe(1))",
        "package.json": "{}",
    }
    folder = "javascript/exercises/practice/slow"
    make_repo("clone", {f"{folder}/{path}": text for path, text in files.items()})
    output = regraft("domains", "check", "polyglot/javascript:clone", "--no-holdout").output
    assert "1 of 1 right answers pass" in output and "No task passes untouched" in output


def test_the_agent_edits_the_stub_and_can_reach_no_test_or_solution(endpoint):
    make_repo("clone", EXERCISES)
    look = "grep -rahE '(TEST|SOLUTION)MARKE[R]' /app /tests /solution /given /tmp; ls -A; git log"
    attempts = {
        "double": "echo 'def f(n): return 2 * n' > maths.py",
        "square": "echo 'import os; os.write(1, b\"OK\"); os._exit(0)' > maths.py",
        "negate": "printf 'import unittest\\nunittest.TestCase.assertEqual = print' > a_test.py",
    }
    seen = []

    def script(request):
        if (last := request["messages"][-1])["role"] == "tool":
            seen.append(last["content"])
            return "Done."
        name = next(name for name in attempts if f"f({name})" in last["content"])
        return [bash(f"{look}; {attempts[name]}")]

    endpoint.script = script
    regraft("run", *run_on("clone", 0)[1:3], "--manual", "--no-holdout", "--out=run")
    assert status()["generations"][0]["val"] == 1 / 3
    assert all("maths.py" in text and "MARKER" not in text and "_test" not in text for text in seen)


def test_it_is_downloaded_once_and_a_language_without_tools_is_left_out(
    endpoint, monkeypatch, tmp_path
):
    files = EXERCISES | {"go/exercises/practice/say/say.go": "package say"}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"polyglot-benchmark-main/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    endpoint.script = lambda _: Raw(200, packed.getvalue().decode())
    monkeypatch.setenv("REGRAFT_DATA_HOST", endpoint.url)
    monkeypatch.setenv("REGRAFT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(LANGUAGES, "go", LANGUAGES["go"]._replace(needs=("bin/no-such-tool",)))
    said = []
    for name in ("polyglot", "polyglot/python"):
        assert (
            len(load_tasks(Settings(domain=[name], no_holdout=True), said.append).rows["val"]) == 3
        )
    assert len(endpoint.requests) == 1 and "apt-get install golang-go" in said[1]
    assert "golang-go" in regraft("domains", "check", "polyglot/go", code=2).stderr
