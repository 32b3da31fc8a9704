"""A suite that passes whole scores 1."""

from pathlib import Path

import pytest

from tests.conftest import make_repo, regraft, status

IN_A_FIXTURE = """
import pytest
@pytest.fixture(scope="session")
def marks():
    return []
@pytest.mark.parametrize("n", [1, 2])
def test_collect(marks, n):
    marks.append(n)
def test_total(marks):
    assert sum(marks) == 3
"""
IN_A_MODULE = """
SEEN = {}
def test_first():
    SEEN["a"] = 1
def test_second():
    assert SEEN
"""
# As Mocha does, it reports a hook that fails in place of the tests that come after it.
WITH_A_HOOK = """
import json, os, urllib.request
asked = {"model": os.environ["REGRAFT_MODEL"], "messages": [{"role": "user", "content": "Hello"}]}
key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
try:
    urllib.request.urlopen(urllib.request.Request(url, json.dumps(asked).encode(), key))
    cases = '<testcase name="is polite"/><testcase name="is short"/>'
except OSError:
    cases = '<testcase name="before all hook"><failure/></testcase>'
open("report.xml", "w").write(f'<testsuite>{cases}<testcase name="tidies"/></testsuite>')
"""


def scored(command, *flags, code=0):
    usual = ["--manual", "--repo=repo", "--no-holdout", "--out=run"]
    return regraft("run", *usual, f"--eval={command}", *flags, code=code).output


@pytest.mark.parametrize("tests", [IN_A_FIXTURE, IN_A_MODULE])
def test_tests_that_share_state_are_run_together_and_need_no_model(tests):
    make_repo("repo", {"evals/test_all.py": tests, "lib.py": ""})
    assert "is run whole" in scored("pytest evals")
    assert status()["generations"][0]["val"] == 1
    assert "task_model: none" in Path("run/run.yaml").read_text()


def test_tests_behind_a_hook_that_calls_the_model_are_found(endpoint):
    make_repo("repo", {"evals/suite.py": WITH_A_HOOK, "lib.py": ""})
    scored("python evals/suite.py", "--task-model=openai/x")
    state = status()
    assert (state["generations"][0]["val"], state["generations"][0]["val_n"]) == (1, 3)
    assert state["tokens"] == endpoint.tokens


def test_ids_that_change_are_named_as_the_cause():
    tests = (
        "import pytest, uuid\n@pytest.mark.parametrize('n', [uuid.uuid4().hex])\ndef test_a(n): ..."
    )
    make_repo("repo", {"evals/test_all.py": tests, "lib.py": ""})
    assert "ids change from one collection to the next" in scored("pytest evals", code=2)
