"""Runs with a true gain of nothing, which bad luck must not turn into "better", and what a gain is worth."""

import csv
import itertools
import json
import random
import re
import signal
import time
from pathlib import Path

import pytest

from benchmarks.verdicts import one_run
from tests.conftest import (
    column,
    config,
    python_file,
    regraft,
    run_on,
    spawn,
    status,
    task_agent,
    write,
)
from tests.scripted import Raw, bash, completion, error, is_meta, set_level, sums, write_sums

pytestmark = pytest.mark.any_sandbox

README = bash("echo notes > README.md")
LOOKS_UP = """
import glob, re
for file in glob.glob(os.path.dirname(__file__) + "/domains/*/train.jsonl"):
    for row in map(json.loads, open(file)):
        if re.findall("[0-9]+", row["input"]) == re.findall("[0-9]+", text):
            return row["target"], []
return "no idea", []
"""


def number_in(request):
    found = not is_meta(request) and re.search(
        r"(\d+) plus", str(request["messages"][-1]["content"])
    )
    return int(found[1]) if found else -1


def lucky_on_validation(request):
    """The child, at level 5, leads on validation. On the test, from 30 up, both get the same half."""
    if (number := number_in(request)) < 30:
        return sums([set_level(5)])(request)
    return str(number + 1000 * (number % 2))


def write_rows(name, rows):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([("input", "target", "split")[: len(rows[0])], *rows])


def agent_repository(body):
    regraft("init", "mine")
    write("mine", {"task_agent.py": task_agent(body)})
    return ["--repo", "mine"]


def test_shared_replies_cost_a_child_the_time_that_they_took(evolve, data):
    def slow_on_even_tasks(request):
        if (number := number_in(request)) < 0:
            return sums([README])(request)
        return Raw(200, completion(request, str(number + 1000)), delay=0 if number % 2 else 1.3)

    write_sums(data, 3, 6, 12)
    body = "for n in range(4): said = get_response_from_llm(f'{text} ({n})', self.model)[0]\nreturn said, []"
    flags = [*agent_repository(body), "--task-timeout", 2, "--parallel-tasks", 12]
    state = evolve([README], script=slow_on_even_tasks, flags=flags)
    assert (column(state, "val"), column(state, "errors")) == ([0.5, 0.5], [3, 3])
    assert (state["best"], state["test"]["gain"]) == (0, False)
    regraft("replay", "run", "--rerun")


def test_shared_replies_to_calls_made_at_once_are_not_added_up(evolve, data):
    def slow(request):
        if (number := number_in(request)) < 0:
            return sums([README])(request)
        return Raw(200, completion(request, str(number + 1000)), delay=1)

    write_sums(data, 1, 2, 1)
    body = """
import threading, time
said = []
def ask(n):
    time.sleep(0.05 * n)
    said.append(get_response_from_llm(f'{text} ({n})', self.model)[0])
threads = [threading.Thread(target=ask, args=[n]) for n in range(4)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
return said[0], []
"""
    state = evolve([README], script=slow, flags=[*agent_repository(body), "--task-timeout", 3])
    assert column(state, "val") == [1, 1]


def test_a_reply_that_comes_after_the_deadline_does_not_count(evolve, data):
    def late_on_one_task(request):
        return Raw(
            200,
            completion(request, str(number_in(request) + 1000)),
            delay=1.2 * (number_in(request) == 3),
        )

    write_sums(data, 3, 2, 1)
    state = evolve(script=late_on_one_task, flags=["--task-timeout", 1])
    assert (column(state, "val"), column(state, "errors")) == ([0.5], [1])


@pytest.mark.parametrize("spell", ["400", pytest.param("stall", marks=pytest.mark.slow)])
def test_a_bad_spell_at_the_start_of_the_test_is_tried_again_on_both_sides(evolve, data, spell):
    test_calls = itertools.count()

    def script(request):
        if number_in(request) >= 30 and next(test_calls) < 16:
            return (
                error(400, "Bad day.")
                if spell == "400"
                else Raw(200, completion(request, "x"), delay=1.3)
            )
        return lucky_on_validation(request)

    write_sums(data, test=60)
    state = evolve([], script=script, flags=["--task-timeout", 1])
    test = state["test"]
    assert (state["best"], test["baseline"], test["best"], test["n"]) == (1, 0.5, 0.5, 60)
    assert [side["crashed"] for side in test["sides"].values()] == [0, 0]
    regraft("replay", "run", "--rerun")


def test_a_refusal_that_lasts_is_the_agents_crash_and_is_shown(evolve, data):
    def script(request):
        is_baseline = "level" not in str(request["messages"][0]["content"])
        return (
            error(400, "Bad field.")
            if 30 <= number_in(request) < 34 and is_baseline
            else lucky_on_validation(request)
        )

    sides = evolve([], script=script)["test"]["sides"]
    assert (sides["baseline"]["crashed"], sides["best"]["crashed"]) == (4, 0)
    assert "Generation 0: 4 crashed" in evolve.output


def test_the_sides_are_interleaved_and_share_a_reply_to_the_same_request(evolve, endpoint):
    evolve([], script=lucky_on_validation, flags=["--parallel-tasks", 1])
    asked = [r for r in endpoint.requests if number_in(r) >= 30]
    assert [number_in(r) for r in asked[::2]] == [number_in(r) for r in asked[1::2]]
    assert 5 < sum("level" in r["messages"][0]["content"] for r in asked[::2]) < 25

    endpoint.requests.clear()
    body = "said = get_response_from_llm(text, self.model)[0]\nreturn said, []"
    flags = agent_repository(body)
    evolve(
        [
            bash(
                """sed -i 's/return said/return "1012" if "12 " in text else said/' task_agent.py"""
            )
        ],
        flags=flags,
        out="same",
    )
    assert status("same")["best"] == 1
    assert sum(number_in(r) >= 30 for r in endpoint.requests) == 30


def test_a_model_that_improves_before_a_resume_lifts_both_sides(evolve, endpoint):
    assert evolve()["test"]["baseline"] == 0.2

    def improved(request):
        return (
            str(number_in(request) + 1000)
            if number_in(request) >= 0
            else sums([set_level(5)])(request)
        )

    endpoint.script = improved
    regraft("resume", "run", "--generations", 1)
    test = status()["test"]
    assert (status()["best"], test["baseline"], test["best"], test["looks"]) == (1, 1, 1, 2)
    assert json.loads(Path("run/gen_0/eval/test/report.json").read_text())["score"] == 1
    regraft("replay", "run", "--rerun")


def test_half_of_a_pair_from_before_an_outage_is_not_set_against_a_better_model(evolve, endpoint):
    def down_for_the_winner(request):
        if number_in(request) >= 30 and "level" in request["messages"][0]["content"]:
            return Raw(429, {"error": {"message": "Busy."}}, delay=1)
        return "no idea" if number_in(request) >= 30 else lucky_on_validation(request)

    evolve(
        [], script=down_for_the_winner, flags=["--parallel-tasks", 30, *config(retries=0)], code=3
    )
    endpoint.script = lambda request: str(number_in(request) + 1000)
    regraft("resume", "run")
    assert (status()["test"]["baseline"], status()["test"]["best"]) == (1, 1)


def test_rows_that_two_domains_share_are_never_both_trained_and_tested_on(evolve, endpoint):
    rows = [(f"What is {n} plus 1000?", n + 1000) for n in range(150)]
    write_rows("one.csv", rows[:120])
    write_rows("two.csv", rows[30:])
    endpoint.script = sums([python_file("task_agent.py", task_agent(LOOKS_UP))])
    output = regraft(*run_on("one.csv", 1), "--domain", "two.csv", "--no-race").output
    assert "Left out 90 rows" in output and column(status(), "val")[1] == 0
    assert status()["test"]["gain"] is False


def test_near_copies_cannot_be_looked_up(evolve, data):
    rng, rows = random.Random(0), [(f"Café: what is {n} plus 1000", n + 1000) for n in range(100)]
    forms = ("Re: {}".format, "{}.".format, lambda text: text.replace("é", "e"))
    rows += [(rng.choice(forms)(text), target) for text, target in rng.sample(rows, 60)]
    data.write_text("".join(json.dumps({"input": i, "target": t}) + "\n" for i, t in rows))
    state = evolve([python_file("task_agent.py", task_agent(LOOKS_UP))], flags=["--no-race"])
    assert "Left out 60 rows" in evolve.output and column(state, "val")[1] == 0


def test_a_question_that_is_repeated_counts_once(evolve, endpoint):
    rows = [
        (f"What is {n} plus 1000?", n + 1000, split)
        for n, split in enumerate(["train"] * 10 + ["val"] * 10 + ["test"] * 10)
    ]
    write_rows("repeated.csv", rows * 8)
    endpoint.script = sums([set_level(3)])
    regraft(*run_on("repeated.csv", 1))
    test = status()["test"]
    assert (test["n"], test["fixed"], test["verdict"]) == (10, 1, "no demonstrated gain")


def test_a_runner_that_is_frozen_scores_no_zero_for_it(endpoint, data):
    def freezing(request):
        if number_in(request) == 4 and not frozen:
            frozen.append(runner.send_signal(signal.SIGSTOP))
            time.sleep(4)
            runner.send_signal(signal.SIGCONT)
        return str(number_in(request) + 1000)

    frozen, endpoint.script = [], freezing
    runner = spawn(*run_on(write_sums(data, 3, 8, 1), 0), "--task-timeout", 2)
    assert runner.wait(120) == 0, runner.stdout.read()
    assert frozen and column(status(), "val") == [1]
    assert [number_in(request) for request in endpoint.requests].count(4) == 1


def test_a_gain_is_shown_with_what_it_is_worth_everywhere(endpoint):
    rows = [
        (f"Message {n} about a {'refund' if n % 10 else 'parcel'}", "money" if n % 10 else "post")
        for n in range(200)
    ]
    write_rows("skewed.csv", rows)
    endpoint.script = sums(
        [
            python_file(
                "task_agent.py", task_agent("return ('post' if 'parcel' in text else 'money'), []")
            )
        ]
    )
    printed = regraft(*run_on("skewed.csv", 1)).stdout
    test = status()["test"]
    assert (test["verdict"], test["fixed"], test["broken"]) == ("better", 70, 0)
    assert [(rule["name"], rule["score"], rule["beaten"]) for rule in test["no_model"]] == [
        ("commonest label", 0.9, True),
        ("nearest training row", 1, False),
    ]
    assert (
        test["sides"]["best"]["tokens_per_task"] == 0 < test["sides"]["baseline"]["tokens_per_task"]
    )
    pull_request, page = (
        regraft("export", "run", "best", "out").stdout,
        Path("run/report.html").read_text(),
    )
    for text in (printed, regraft("status", "run").stdout, pull_request, page):
        for part in (
            "fixed 70 tasks and broke 0",
            "0 crashed, 0 not scored",
            "commonest label scores 90.0%",
            "not shown to beat",
            "Tango",
            "Basis: the runner",
        ):
            assert part in text


def test_a_second_winner_is_held_to_a_wider_interval(evolve, endpoint):
    first = evolve([set_level(5)])["test"]
    endpoint.script = sums([README])
    assert (
        "looked at 2 times, and the interval is widened"
        in regraft("resume", "run", "--generations", 2).stdout
    )
    second = status()["test"]
    assert (second["delta"], second["comparison"]) == (first["delta"], 2)
    assert second["ci95"][0] < first["ci95"][0] and second["ci95"][1] > first["ci95"][1]
    regraft("replay", "run")


def test_the_benchmark_of_bad_luck_runs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", "")
        patch.setenv("OPENAI_API_KEY", "")
        assert one_run(0.5, 30, 2)["looks"][0]["ending"] == "better"
