"""`regraft check`, and the same checks at the start of a run."""

import json
import re
from pathlib import Path

import pytest

from tests.conftest import regraft, write

ASKS = """
import json, os, urllib.request as web
def answer(text):
    body = json.dumps({"model": "x", "messages": [{"role": "user", "content": text}]}).encode()
    key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    reply = web.urlopen(web.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, key))
    return json.load(reply)["choices"][0]["message"]["content"]
"""


def agent(source, **project):
    write("repo", {"a.py": source, "regraft.yaml": json.dumps({"entry": "a:answer", **project})})


def test_a_sound_agent_passes_for_three_calls_and_leaves_nothing(endpoint, data):
    agent(ASKS)
    said = regraft("check", "repo", "--domain", data, "--model=openai/x").stdout
    assert said.count("answered: ") == len(endpoint.requests) == 3 and "Nothing stops" in said
    assert sorted(path.name for path in Path().iterdir()) == ["repo", "sums.jsonl"]


@pytest.mark.parametrize("command", [["check", "repo"], ["run", "--repo=repo"]])
def test_all_that_is_wrong_with_the_inputs_is_listed_at_once(endpoint, command):
    host = {"host": endpoint.url, "headers": {"X": "$REGRAFT_SECRET_CRM"}}
    agent(
        ASKS,
        models=["anthropic/claude-haiku-4-5"],
        allow_hosts={"task": [host]},
        include=["gone"],
        requirements=["./local"],
    )
    said = regraft(*command, "--domain=missing.csv", "--model=openai/x", code=2).stderr
    for words in (
        "5 things stop",
        "gone",
        "./local",
        "missing.csv",
        "ANTHROPIC_API_KEY",
        "$REGRAFT_SECRET_CRM",
    ):
        assert words in said
    assert not endpoint.requests


@pytest.mark.parametrize(
    ("source", "key"),
    [
        ("import os; os.environ['SHOP_REGION']", "`env`"),
        ("import absent", "`requirements`"),
        ("def answer(text): open('index/store.json')", "`include`"),
        ("def answer(text): open('log.txt', 'w')", "`writable`"),
    ],
)
def test_a_crash_comes_once_with_its_fix_and_beside_a_failed_check(endpoint, data, source, key):
    agent(source, check="echo The tests fail.; false")
    said = regraft("check", "repo", "--domain", data, "--model=openai/x", code=2).stderr
    assert "2 things stop" in said and f"under {key}" in said and "The tests fail." in said
    assert "At a.py, line 1." in said and "Traceback" not in said


def test_what_the_first_error_hides_is_read_from_the_code(endpoint, data):
    source = "import first, os, yaml\nfrom tools.shop import *\n"
    shop = """
import second.part
from . import helper
REGION, SET = os.environ["REGION"], os.environ["SET"]
MODELS, NOTES = ["gpt-6-luna", "gpt-6.2-sol"], open("index/notes")
"""
    agent(source, env={"SET": 1}, models=["openai/gpt-6-luna"])
    write(
        "repo", {"tools/shop.py": shop, "tools/helper.py": "import third", "unused.py": "import x"}
    )
    write("repo", {".gitignore": "index\n", "index/notes": ""})
    said = regraft("check", "repo", "--domain", data, "--model=openai/x", code=2).stderr
    assert "No module named 'first'" in said
    assert re.findall(r"Probably next: its code \w+ (.*), which `(\w+)`", said) == [
        ("second, third", "requirements"),
        ("REGION", "env"),
        ("openai/gpt-6.2-sol", "models"),
        ("index", "include"),
    ]


def test_init_says_what_it_could_not_guess():
    write("repo", {"main.go": "package main\n"})
    said = regraft("init", "repo").stdout
    assert "Could not guess how the agent is called" in said and "which models" in said


@pytest.mark.parametrize(
    ("project", "fix"),
    [
        ({"entry": "module:function"}, "is a placeholder"),
        ({"check": "test 1 = 2"}, "or change or drop `check`"),
    ],
)
def test_a_wrong_line_of_the_draft_is_named_with_its_fix(endpoint, data, project, fix):
    agent(ASKS, **project)
    assert fix in regraft("check", "repo", "--domain", data, "--model=openai/x", code=2).stderr
