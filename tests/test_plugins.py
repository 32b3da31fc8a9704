"""Parts from another package, which is really installed, into a folder of the test's own."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from regraft.api import Domain, Grade, InputError, Task
from regraft.domains.plugin_checks import tasks_of, with_checked_grades
from tests.conftest import ROOT, column, spawn, status, write
from tests.scripted import is_meta, set_level, sums

OTHERS = """
from regraft.api import Domain, Grade, Task
from regraft.sandbox.unconfined import Unconfined

class Lengths(Domain):
    "Reply with as many letters as you are told."
    @classmethod
    def tasks(cls, request):
        return [Task(str(n), f"Write {n} letters.", str(n)) for n in range(1, 13)]
    async def grade(self, row, prediction, context):
        return Grade(float(len(prediction or "") >= int(row.target)))

class Announced(Unconfined):
    name = "announced"
    def prepare(self, say):
        say("A sandbox from another package.")
        super().prepare(say)

def len_(history): return [1]
def exact(prediction, target): return 1.0
def wordy(prediction, target): return "yes"
"""
ENTRY_POINTS = """
[regraft.domains]
lengths = others:Lengths
[regraft.sandboxes]
announced = others:Announced
[regraft.policies]
short = others:len_
[regraft.scorers]
exact = others:exact
wordy = others:wordy
broken = others:absent
"""


def with_plugins(*args, code=0):
    process = spawn(*args, env=os.environ | {"PYTHONPATH": str(Path("site").resolve())})
    output, _ = process.communicate()
    assert process.returncode == code, output
    return output


def test_the_example_adds_a_scorer_a_domain_and_a_policy(endpoint):
    install = [find_uv_bin(), "pip", "install", "--python", sys.executable, "--target=site"]
    subprocess.run([*install, ROOT / "examples/plugin"], check=True, capture_output=True)
    edits = sums([set_level(9)], [set_level(8)])

    def script(request):
        word = request["messages"][-1]["content"][-6:]
        is_able = "level 9" in request["messages"][0]["content"]
        return edits(request) if is_meta(request) else word[::-1] if is_able else word

    endpoint.script = script
    assert "Rearrange the letters" in with_plugins("domains")
    flags = ["--domain=anagrams", "--select=youngest-half", "--model=openai/x"]
    with_plugins("run", *flags, "--generations=2", "--out=run")
    state = status()  # This process has no such plugin, and the run still opens.
    assert (column(state, "parent"), column(state, "val")) == ([None, 0, 1], [0, 1, 0])
    assert state["test"]["gain"]
    assert "must have the target's letters" in json.dumps(next(filter(is_meta, endpoint.requests)))


@pytest.mark.parametrize(
    ("tasks", "words"),
    [
        (lambda _: [], "no tasks"),
        (lambda _: 1 / 0, "ZeroDivisionError"),
        (lambda _: [Task(1, "Is 1 odd?", True)], "as text"),
        (lambda _: [{"id": "a"}], "as text"),
        (lambda _: [Task("a", "1", "1"), Task("a", "2", "2")], "2 tasks the id 'a'"),
    ],
)
def test_a_mistake_in_a_domains_tasks_is_named(tasks, words):
    with pytest.raises(InputError, match=f"Mine.tasks.*{words}"):
        tasks_of(type("Mine", (Domain,), {"tasks": tasks}), None)


@pytest.mark.parametrize(
    ("given", "score"),
    [(lambda: 1, 1), (lambda: Grade(7.0), None), (lambda: None, None), (lambda: 1 / 0, 0)],
)
def test_a_domains_grade_is_a_score_from_0_to_1_or_none(given, score):
    class Mine(Domain):
        async def grade(self, row, prediction, context):
            return given()

    grade = asyncio.run(with_checked_grades(Mine(None)).grade(None, "answer", None))
    assert grade.score == score and bool(grade.feedback) == (score != 1)


def test_a_domain_may_grade_by_itself_in_a_sandbox_of_another_package(endpoint, data):
    record = {"METADATA": "Name: others\nVersion: 1\n", "entry_points.txt": ENTRY_POINTS}
    write("site", {"others.py": OTHERS} | {f"others-1.dist-info/{k}": v for k, v in record.items()})
    flags = ["--manual", "--model=openai/x", "--no-holdout", "--sandbox=announced"]
    said = with_plugins("run", "--domain=lengths", *flags, "--out=run")
    assert "A sandbox from another package" in said and column(status(), "val") == [2 / 12]

    check = ["domains", "check", data]
    assert "Doing nothing passes" not in with_plugins(*check, "--scorer=exact")
    assert "not a score from 0 to 1" in with_plugins(*check, "--scorer=wordy", code=1)
    assert "others:absent, which is 'broken'" in with_plugins(*check, "--scorer=broken", code=2)
    refused = with_plugins("run", f"--domain={data}", "--model=openai/x", "--select=short", code=2)
    assert "no function of (history, rng)" in refused
