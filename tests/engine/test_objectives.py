"""Ties that training rows settle, and the search for a cheaper agent."""

import json
from pathlib import Path

import pytest

from tests.conftest import column, make_repo, python_file, regraft, task_agent
from tests.scripted import bash, is_meta, set_level, write_sums

pytestmark = pytest.mark.any_sandbox


def test_gains_that_validation_does_not_hold_add_up(evolve, data):
    kinds = {"train": "abcd" * 5, "val": "a" * 12, "test": "abcd" * 5}
    rows = [(split, kind) for split, each in kinds.items() for kind in each]
    lines = [
        json.dumps({"input": f"Row {n} is {kind}", "target": kind, "split": split})
        for n, (split, kind) in enumerate(rows)
    ]
    data.write_text("\n".join(lines))
    answer = "KNOWN = 'a'\ndef answer(text):\n    return text[-1] if text[-1] in KNOWN else '?'\n"
    make_repo("mine", {"a.py": answer, "regraft.yaml": "entry: a:answer\n"})
    learn_b, learn_c = (bash(f"sed -i \"1s/'$/{kind}'/\" a.py") for kind in "bc")
    state = evolve([learn_b], [bash("touch idle")], [learn_c], flags=["--repo", "mine"])
    assert column(state, "val") == [1] * 4
    assert column(state, "training_gain")[1:] == [pytest.approx(5, abs=2), 0, 5]
    assert column(state, "parent") == [None, 0, 1, 1]
    assert (state["best"], state["test"]["baseline"], state["test"]["best"]) == (3, 0.25, 0.75)
    regraft("replay", "run")


def asks_only_when(condition, otherwise):
    body = f"n = int(text.split()[2])\nif not ({condition}): return {otherwise}, []\n"
    ask = "return get_response_from_llm(text, self.model)[0], []"
    return [python_file("task_agent.py", task_agent(body + ask))]


def test_the_cheapest_agent_that_is_not_worse_wins(evolve, endpoint, data):
    write_sums(data, test=100)
    state = evolve(
        asks_only_when("n % 10 < 2", "'no idea'"),
        asks_only_when("False", "'no idea'"),
        [set_level(10), bash("echo 'from agent.llm import *' > unused.py")],
        flags=["--objective", "cost", "--fail-unless-gain"],
    )
    assert (state["best"], state["test"]["verdict"]) == (1, "cheaper, and not worse")
    saving = state["test"]["saving"]
    assert 0.7 < saving["low"] < 1 - saving["best"] / saving["baseline"] < saving["high"]
    assert "margin of -5 points" in evolve.output
    prompt = next(filter(is_meta, endpoint.requests))["messages"][0]["content"]
    assert "objective of this run is cost" in prompt and "at least 0.175" in prompt
    assert "cheaper, and not worse" in regraft("export", "run", "best", "out").stdout
    assert "objective" not in Path("out/program.md").read_text()
    regraft("replay", "run")


def test_too_small_a_test_cannot_show_that_a_cheaper_agent_is_not_worse(evolve):
    flags = ["--objective", "cost", "--fail-unless-gain"]
    state = evolve(asks_only_when("n % 10 < 2", "'no idea'"), flags=flags, code=4)
    assert (state["test"]["verdict"], state["test"]["gain"]) == (
        "cheaper, but perhaps worse",
        False,
    )
