"""Bad input gets its cause and its fix, exit code 2, and leaves nothing behind."""

import json
import os
import shutil
import socket
from pathlib import Path

import pytest

from tests.conftest import KEY, config, regraft, task_agent, write
from tests.scripted import error, sums


def refused(*flags):
    message = regraft("run", "--out", "run", *flags, code=2).stderr
    assert not Path("run").exists()
    return message


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--model", "anthropic/claude-sonnet-4-5"], "set ANTHROPIC_API_KEY"),
        (["--model", "nonsense"], "Unknown model 'nonsense'"),
        (["--model", "local/missing.gguf"], "no model file"),
        (["--domain", "missing.csv"], "no domain 'missing.csv'"),
        (["--select", "worst"], "score_child_prop"),
        (["--generations", "-1"], "generations should be greater"),
        (["--budget", "nan"], "budget should be a finite"),
        (["--time-budget", "soon"], "such as 90s"),
        (["--parallel-tasks", "0"], "parallel_tasks should be greater"),
        (["--config", "missing.yaml"], "Cannot read missing.yaml"),
        (["--repo", "missing"], "regraft init"),
        (["--scorer", "vibes"], "Unknown scorer"),
        (["--model", "openai/x", "--budget", "1"], "--token-budget"),
        (["--sandbox", "docker"], "DOCKER_HOST"),
    ],
)
def test_a_bad_flag(endpoint, flags, words):
    assert words in refused(*flags)
    assert endpoint.requests == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("generation: 3", "did you mean generations?"),
        ("a: [", "not valid YAML"),
        ("- 1", "name: value"),
        ("budget: yes", "must be a number"),
    ],
)
def test_a_bad_config_file(content, words):
    write(".", {"c.yaml": content})
    assert words in refused("--config", "c.yaml")


def test_a_file_that_is_no_model(data):
    write(".", {"bad.gguf": "not a model"})
    assert "could not load" in refused("--model", "local/bad.gguf", "--domain", data)


def test_a_wrong_key_is_named_and_never_printed(endpoint):
    endpoint.script = lambda _: error(401, f"Incorrect API key provided: {KEY}")
    message = refused("--model", "openai/x")
    assert "Check OPENAI_API_KEY" in message and "KEYMARKER" not in message


def test_an_unknown_meta_model_is_found_before_generation_zero_is_paid_for(endpoint):
    endpoint.script = lambda r: (
        error(404, "The model does not exist") if r["model"] == "typo" else sums()(r)
    )
    assert "openai/typo does not know" in refused(
        "--model", "openai/x", "--meta-model", "openai/typo"
    )
    assert [request["model"] for request in endpoint.requests].count("x") == 3


def test_a_server_that_is_not_there(endpoint, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
        assert "Cannot reach" in refused("--model", "openai/x")


def test_a_missing_sandbox_comes_with_the_fix(endpoint, monkeypatch):
    os.mkdir("bin")
    for name in ("git", "env"):
        os.symlink(shutil.which(name), f"bin/{name}")
    monkeypatch.setenv("PATH", os.path.abspath("bin"))
    assert "apt-get install bubblewrap" in refused()
    assert "FAIL  sandbox" in regraft("doctor", code=1).stdout


def test_an_agent_that_crashes_on_every_row_stops_the_run_with_the_cause(endpoint):
    regraft("init", "mine")
    write("mine", {"task_agent.py": task_agent("raise KeyError('oops')")})
    assert "KeyError: 'oops'" in refused("--repo", "mine")


def test_an_occupied_folder_is_left_alone(evolve):
    before = evolve()
    assert evolve(code=2) == before and "regraft resume run" in evolve.output
    write("papers", {"thesis.txt": "x"})
    assert "not empty" in regraft("run", "--out", "papers", code=2).stderr
    assert "not empty" in regraft("run", "--out", ".", code=2).stderr
    assert "not a run" in regraft("status", "papers", code=2).stderr


def test_the_model_follows_the_first_key_that_is_set(monkeypatch):
    for key, model in (
        ("", "local/"),
        ("GEMINI", "gemini/"),
        ("OPENAI", "openai/"),
        ("ANTHROPIC", "anthropic/"),
    ):
        monkeypatch.setenv(f"{key}_API_KEY", "x")
        assert model in regraft("doctor").stdout


def test_a_dry_run_estimates_and_spends_nothing(endpoint):
    flags = ["run", "--dry-run", "--model", "openai/gpt-4o", "--out", "run", *config(generations=2)]
    assert "can detect a gain of about 13 points" in regraft(*flags).stdout
    small, large = (
        json.loads(regraft(*flags, "--json", "--generations", n).stdout) for n in (2, 20)
    )
    assert 0 < 5 * small["total"]["cost"] < large["total"]["cost"]
    assert small["meta"]["calls"] == 40
    assert endpoint.requests == [] and not Path("run").exists()
    assert "too small to show any gain" in regraft(*flags, "--test-size=3").stdout


def test_a_terminal_task_is_estimated_at_ten_calls(endpoint):
    flags = ["run", "--dry-run", "--json", "--train-size=3", "--val-size=3", "--test-size=3"]
    text, terminal = (
        json.loads(regraft(*flags, "--domain", name).stdout)["task"]["calls"]
        for name in ("helpdesk", "terminal")
    )
    assert terminal == 10 * text > 0
