"""Budgets, outages, kills and a full disk: nothing is lost, and nothing changes the result."""

import os
import random
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.conftest import column, config, fingerprint, regraft, run_on, spawn, status
from tests.scripted import Raw, bash, completion, error, set_level, sums

pytestmark = pytest.mark.any_sandbox

EDITS = [set_level(5), bash("ls")], [set_level(0)], [set_level(8)]
FLAGS = ["--select", "score_child_prop", "--seed", 2]
UNBROKEN = []


@pytest.fixture
def unbroken(evolve, endpoint):
    """Its fingerprint, and the calls that it takes. One run serves all these tests."""
    if not UNBROKEN:
        evolve(*EDITS, flags=FLAGS, out="unbroken")
        UNBROKEN.extend([fingerprint("unbroken"), endpoint.answered])
    endpoint.answered, endpoint.script = 0, sums(*EDITS)
    return tuple(UNBROKEN)


def start(data, *flags):
    return [*run_on(data, 3), *FLAGS, *flags]


def assert_same_but_for_a_second_look(expected):
    *search, test = fingerprint()
    assert search == list(expected[:3])
    assert test["delta"] == expected[3]["delta"] and test["ci95"][0] < expected[3]["ci95"][0]


@pytest.mark.slow
def test_thirty_percent_of_calls_failing_changes_no_score(evolve, unbroken):
    rng, faults = (
        random.Random(0),
        [error(429, "x"), error(500, "x"), error(529, "x"), Raw(0), Raw(0, delay=9)],
    )

    def flaky(request):
        return rng.choice(faults) if rng.random() < 0.3 else sums(*EDITS)(request)

    evolve(
        *EDITS,
        flags=[*FLAGS, "--parallel-tasks", 30, "--task-timeout", 2.9, *config(call_timeout=3)],
        script=flaky,
    )
    assert fingerprint() == unbroken[0]


def test_an_outage_stops_the_run_and_never_becomes_a_score(evolve, endpoint, unbroken):
    def failing(request):
        return error(503, "down") if endpoint.answered > 38 else sums(*EDITS)(request)

    state = evolve(*EDITS, flags=[*FLAGS, *config(retries=1)], script=failing, code=3)
    assert (state["state"], state["stop_reason"], column(state, "status")[-1]) == (
        "stopped",
        "outage",
        "pending",
    )
    assert "regraft resume run" in evolve.output
    regraft("replay", "run")
    endpoint.script = sums(*EDITS)
    regraft("resume", "run")
    assert (fingerprint(), endpoint.answered) == unbroken


@pytest.mark.real_sandbox
def test_kills_and_interrupts_lose_nothing_and_a_second_runner_is_refused(endpoint, data, unbroken):
    reached, command = threading.Event(), start(data, "--parallel-tasks", 2)
    for stop_at, how in (
        (15, signal.SIGKILL),
        (32, signal.SIGINT),
        (50, signal.SIGKILL),
        (unbroken[1] - 9, signal.SIGTERM),
    ):
        release = threading.Event()

        def holding(request, stop_at=stop_at, release=release):
            if endpoint.answered < stop_at:
                return sums(*EDITS)(request)
            reached.set()
            release.wait(60)
            return Raw(0)

        endpoint.script = holding
        reached.clear()
        runner = spawn(*command)
        assert reached.wait(60)
        assert status()["state"] == "running"
        assert "already running" in regraft("resume", "run", code=2).stderr
        runner.send_signal(how)
        output = runner.communicate()[0]
        release.set()
        assert (
            runner.returncode == (-9 if how == signal.SIGKILL else 130)
            and "Traceback" not in output
        )
        assert status()["state"] == "stopped"
        command = ["resume", "run"]
    endpoint.script = sums(*EDITS)
    regraft("resume", "run")
    assert fingerprint() == unbroken[0] and endpoint.answered <= unbroken[1] + 4
    regraft("replay", "run")


@pytest.mark.real_sandbox
def test_a_full_disk_stops_the_run_resumably(endpoint, data, unbroken):
    if os.geteuid():
        pytest.skip("mounting a small disk takes root")
    os.mkdir("small")
    run = " ".join(map(str, [sys.executable, "-m", "regraft", *start(data), "--out", "small/run"]))
    script = f"mount -t tmpfs -o size=1500k none small && {run}; code=$?; cp -r small/run run; exit $code"
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script], capture_output=True, text=True
    )
    assert (
        done.returncode == 3 and "disk is full" in done.stderr and "Traceback" not in done.stderr
    ), done.stderr
    regraft("resume", "run")
    assert fingerprint() == unbroken[0]
    regraft("replay", "run")


def test_a_finished_run_can_be_moved_and_extended_and_the_looks_are_counted(
    evolve, endpoint, data, unbroken
):
    evolve(EDITS[0], flags=FLAGS, out="short")
    shutil.move("short", "run")
    data.unlink()
    endpoint.script = sums(*EDITS)
    assert "looked at 2 times" in regraft("resume", "run", "--generations", 3).stdout
    assert_same_but_for_a_second_look(unbroken[0])
    paid = endpoint.answered
    regraft("resume", "run")
    assert (endpoint.answered, status()["test"]["looks"]) == (paid, 2)
    assert "has 3 already" in regraft("resume", "run", "--generations", 1, code=2).stderr
    regraft("replay", "run")


def test_a_budget_ends_the_search_tests_a_winner_and_can_be_raised(evolve, endpoint, unbroken):
    def priced(request):
        body = completion(request, sums(*EDITS)(request))
        body["usage"] = {"prompt_tokens": 500, "completion_tokens": 0, "total_tokens": 500}
        return Raw(200, body)

    prices = config(
        prices={"openai/x": {"input": 1, "output": 1}},
        task={"max_tokens": 10},
        meta={"max_tokens": 10},
    )
    endpoint.tokens = 0
    state = evolve(*EDITS, flags=[*FLAGS, "--budget", 0.08, *prices], script=priced)
    assert (state["state"], state["stop_reason"], state["best"]) == ("finished", "budget", 1)
    assert state["test"]["n"] == 30 and state["cost_usd"] == pytest.approx(endpoint.tokens / 1e6)
    assert state["cost_usd"] <= 0.08
    regraft("replay", "run")
    regraft("resume", "run", "--budget", 1)
    assert_same_but_for_a_second_look(unbroken[0])
    assert endpoint.answered == unbroken[1] + 60  # one more test, of both sides


def test_a_budget_too_small_for_a_test_score_exits_resumably(evolve, endpoint):
    state = evolve(*EDITS, flags=["--token-budget", 5500], code=3)
    assert (state["stop_reason"], state["test"]) == (
        "token_budget",
        None,
    ) and endpoint.tokens <= 5500
    assert "--token-budget MORE" in evolve.output
    regraft("resume", "run", "--token-budget", 10**6)
    assert status()["best"] == 3


def test_a_time_budget_cuts_an_edit_short_and_still_tests(evolve):
    state = evolve([bash("sleep 100")], flags=["--time-budget", "15s"])
    assert (state["stop_reason"], column(state, "status"), state["test"]["n"]) == (
        "time_budget",
        ["evaluated", "pending"],
        30,
    )


def test_a_newer_format_is_named_and_a_damaged_run_is_reported(evolve, few_rows):
    evolve()
    header = Path("run/run.yaml")
    original = header.read_text()
    header.write_text(original.replace("format: 3", "format: 9") + "novelty: 1\n")
    for command in ("status", "resume", "replay"):
        assert "format 9" in regraft(command, "run", code=2).stderr
    header.write_text(original)
    Path("run/run.db").write_bytes(b"garbage" * 999)
    for command in ("status", "resume", "replay"):
        assert "Restore a copy" in regraft(command, "run", code=2).stderr
