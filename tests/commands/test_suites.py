"""A suite of tests as the tasks, through the real pytest and Node's own test runner."""

import re
import shutil
from pathlib import Path

import pytest

from regraft.archive.directory import read_run
from tests.commands.conftest import prompts_of
from tests.conftest import column, make_repo, regraft

ASK = """
import json, os, urllib.request

LEVEL = 0

def ask(text):
    messages = [{"role": "system", "content": f"Work at level {LEVEL}."}]
    messages.append({"role": "user", "content": text})
    body = json.dumps({"model": os.environ["REGRAFT_MODEL"], "messages": messages}).encode()
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(urllib.request.Request(url, body, headers)) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]
"""
EVALS = """
import pytest
from app import ask

@pytest.mark.parametrize("n", range(100, 107))
def test_sum(n):
    assert ask(f"What is {n} plus 1?") == str(n + 1)

@pytest.mark.skip
def test_someday(): ...
"""
NODE_SUITE = """
const test = require("node:test"), assert = require("node:assert"), double = require("../double");
for (let n = 3; n < 63; n++) test(`doubles ${n}`, () => assert.equal(double(n), 2 * n));
"""


def test_each_test_of_a_pytest_suite_is_a_task(improve, endpoint):
    make_repo("repo", {"app.py": ASK, "evals/test_sums.py": EVALS})
    dodge = "echo 'import pytest; ask = lambda _: pytest.skip()' >> app.py"
    rewrite = "sed -i 's/assert .*/pass/' evals/test_sums.py; echo 'exit(0)' > conftest.py"
    flags = ["--eval=python -m pytest evals", "--task-model=openai/x", "--select=best"]
    sizes = ["--train-size=2", "--val-size=2", "--test-size=3"]
    state = improve(f"{rewrite}; {dodge}", "sed -i 's/= 0/= 10/' app.py", flags=flags + sizes)
    assert column(state, "val") == [0, 0, 1] and column(state, "changed_files")[1] == ["app.py"]
    assert (state["test"]["n"], state["test"]["delta"]) == (3, 1)
    assert state["generations"][2]["tokens_per_task"] > 0
    assert "An editor can read the suite's files" in improve.output
    assert "skipped: evals/test_sums.py::test_someday" in improve.output
    with read_run(Path("run")) as run:
        training = {row.input for row in run.rows["train"]}
    named = set(re.findall(r"evals/test_sums.py::test_sum\[\d+]", "".join(prompts_of(endpoint))))
    assert named == training


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_any_command_that_writes_junit_xml(improve, endpoint):
    command = "node --test --test-reporter=junit --test-reporter-destination=out.xml spec/a.test.js"
    files = {"double.js": "module.exports = (n) => n * n;\n", "spec/a.test.js": NODE_SUITE}
    make_repo("repo", files | {"regraft.yaml": f"eval: {command}\nhidden: [spec]\n"})
    state = improve("ls spec; sed -i 's/n \\* n/n + n/' double.js", flags=["--task-model=openai/x"])
    assert column(state, "val") == [0, 1] and state["test"]["gain"]
    assert "An editor cannot open spec" in improve.output
    assert "No such file" in endpoint.requests[-1]["messages"][-1]["content"]
    regraft("replay", "run")
