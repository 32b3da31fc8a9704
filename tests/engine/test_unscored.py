"""No single row strands a run, and a mended scorer or another judge picks one up again."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from regraft import api
from tests.conftest import column, config, regraft, run_on, status, write
from tests.engine.test_verdict import README, agent_repository, number_in
from tests.scripted import Raw, bash, completion, error, is_meta, set_level, sums, write_sums

pytestmark = pytest.mark.any_sandbox

WORDY = bash("sed -i '1s/$/" + " Really." * 80 + "/' agent/config.yaml")
JUDGED = ["--scorer", "judge", "--judge-model", "openai/judge"]


def stopped_by_a_filter(request):
    body = completion(request, "")
    body["choices"][0]["finish_reason"] = "content_filter"
    return Raw(200, body)


FAULTS = {
    "filter": lambda _: error(400, "Blocked by the content filter.", "content_filter"),
    "filtered reply": stopped_by_a_filter,
    "moderation": lambda _: error(403, "Your input was flagged by moderation."),
    "firewall": lambda _: Raw(403, "<html>Access denied</html>"),
    "500": lambda _: error(500, "Internal error."),
    "dropped": lambda _: Raw(0),
}


def judging(edits, verdict):
    """`verdict` gets the judge's model, the task's number and whether the answer is right."""

    def script(request):
        if not request["model"].startswith("judge"):
            return sums(*edits)(request)
        if request["messages"][0]["content"] == "Say OK.":
            return "OK"
        case = json.loads(request["messages"][1]["content"])
        number = int(re.search(r"\d+", case["task"])[0])
        return verdict(request["model"], number, case["answer"] == case["reference"])

    return script


def fair(right):
    return json.dumps({"feedback": "Compared.", "score": int(right)})


@pytest.mark.parametrize("fault", FAULTS)
def test_a_row_that_the_provider_never_serves_is_left_out_of_both_sides_and_named(
    evolve, data, fault
):
    def script(request):
        if not is_meta(request) and re.search(r"is [12]?0 plus", str(request["messages"])):
            return FAULTS[fault](request)
        return sums([set_level(9)])(request)

    write_sums(data, 10, 10, 10)
    state = evolve([], script=script, flags=config(retries=1))
    assert (state["state"], column(state, "val_n"), column(state, "unscored")) == (
        "finished",
        [9, 9],
        [1, 1],
    )
    assert column(state, "errors") == [0, 0]
    test = state["test"]
    assert (test["n"], test["gain"], [task["id"] for task in test["left_out"]]) == (9, True, ["21"])
    assert test["baseline"] == pytest.approx(1 / 9) and "row 21: " in evolve.output
    regraft("replay", "run", "--rerun")


def test_a_child_gains_nothing_by_tripping_a_filter_where_it_would_fail(evolve):
    def script(request):
        if "level" in str(request["messages"][0]["content"]) and number_in(request) % 10 == 5:
            return FAULTS["filter"](request)
        return sums([set_level(2), WORDY])(request)

    state = evolve([], script=script)
    assert column(state, "val")[1] > column(state, "val")[0] and state["best"] == 0
    assert "not once the tasks that could not be scored are allowed for" in evolve.output


def test_a_child_with_too_many_unscored_tasks_cannot_win(evolve):
    def script(request):
        is_filtered = (
            "level" in str(request["messages"][0]["content"]) and number_in(request) % 10 > 5
        )
        return (
            FAULTS["filter"](request)
            if is_filtered and number_in(request) >= 0
            else sums([set_level(9)])(request)
        )

    state = evolve([], script=script)
    assert (column(state, "status"), state["best"]) == (["evaluated", "unscored"], 0)
    regraft("replay", "run")


def test_with_too_many_left_out_there_is_no_verdict_until_a_resume_scores_them(
    evolve, endpoint, data
):
    def script(request):
        return (
            FAULTS["filter"](request) if number_in(request) >= 50 else sums([set_level(9)])(request)
        )

    state = evolve([], script=script)
    assert (state["state"], state["best"], state["test"]) == ("finished", 1, None)
    assert "10 of 30 test tasks could not be scored" in state["no_verdict"]
    assert (
        "There is no verdict" in evolve.output
        and "There is no verdict" in regraft("status", "run").stdout
    )
    regraft("replay", "run")
    with pytest.raises(api.Stopped, match="no verdict"):
        api.run(api.Settings(domain=[str(data)], model="openai/x", generations=0, out="other"))

    endpoint.script, endpoint.answered = sums([set_level(9)]), 0
    regraft("resume", "run")
    state = status()
    assert (state["test"]["n"], state["test"]["looks"], state["no_verdict"], endpoint.answered) == (
        30,
        1,
        None,
        20,
    )
    regraft("replay", "run")


def test_one_reply_of_the_judge_that_cannot_be_read_costs_one_task(evolve):
    script = judging(
        [[set_level(9)]], lambda _, number, right: "Hmm." if number == 40 else fair(right)
    )
    test = evolve([], script=script, flags=JUDGED)["test"]
    assert (test["n"], test["gain"]) == (29, True) and "Hmm." in test["left_out"][0]["reason"]
    regraft("replay", "run")


def test_a_judge_that_comes_right_is_asked_afresh_on_resume(evolve, endpoint, few_rows):
    assert (
        evolve(script=judging([], lambda *_: "Hmm."), flags=JUDGED, code=3)["stop_reason"]
        == "unscored"
    )
    endpoint.script = judging([], lambda _, __, right: fair(right))
    regraft("resume", "run")
    assert column(status(), "val") == [0.2]
    regraft("replay", "run")


def test_another_judge_scores_the_stored_answers_again_and_is_recorded(evolve, endpoint):
    def verdict(model, number, right):
        if model == "judge-broken" or (model == "judge" and number >= 30):
            return error(400, "Blocked by the content filter.", "content_filter")
        return fair(right)

    assert evolve([], script=judging([[set_level(9)]], verdict), flags=JUDGED)["test"] is None
    assert (
        "scores stay as they were"
        in regraft("resume", "run", "--judge-model", "openai/judge-broken", code=2).stderr
    )
    regraft("replay", "run")
    endpoint.requests.clear()
    output = regraft("resume", "run", "--judge-model", "openai/judge-two").stdout
    assert {request["model"] for request in endpoint.requests} == {"judge-two"}
    assert "the judge changed from openai/judge to openai/judge-two" in output
    assert (status()["test"]["n"], status()["test"]["gain"], status()["test"]["looks"]) == (
        30,
        True,
        1,
    )
    assert "taken as recorded" in regraft("replay", "run", "--rerun").stdout


@pytest.mark.parametrize("at_once", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_a_mended_scorer_races_the_generations_again_and_can_change_the_winner(evolve, at_once):
    write(".", {"s.py": "def score(prediction, target): return prediction != target"})
    edits = [set_level(10)], [set_level(1)], [bash("echo 'def (' >> task_agent.py")], [set_level(6)]
    state = evolve(*edits, flags=["--scorer", "s.py", "--parallel-children", at_once])
    assert (state["best"], column(state, "status")[1]) == (2, "raced_out")

    write(".", {"mended.py": "def score(prediction, target): return prediction == target"})
    regraft("resume", "run", "--scorer", "mended.py")
    state = status()
    assert (state["best"], column(state, "val")[:2], column(state, "status")[3]) == (
        1,
        [0.2, 1],
        "invalid",
    )
    assert (state["test"]["baseline"], state["test"]["best"], state["test"]["comparison"]) == (
        0.2,
        1,
        2,
    )
    assert "from s.py:score to mended.py:score" in state["rescorings"][0]
    regraft("replay", "run", "--rerun")
    write(".", {"mended.py": "def score(prediction, target): return 0"})
    assert "resume with --scorer mended.py" in regraft("resume", "run").stderr
    write(".", {"mended.py": "def score(prediction, target): return prediction == target"})
    assert "nothing is scored again" in regraft("resume", "run", "--scorer", "mended.py").stderr
    assert "Unknown scorer" in regraft("resume", "run", "--scorer", "exactly", code=2).stderr


def test_a_scorer_that_raises_is_counted_and_shown(evolve):
    scorer = "def score(prediction, target):\n    assert target != '1040'\n    return int(prediction) == int(target)"
    write(".", {"s.py": scorer})
    state = evolve([set_level(10)], flags=["--scorer", "s.py"])
    assert column(state, "flagged") == [{"scorer_raised": 16}, {}]
    assert [task["id"] for task in state["test"]["left_out"]] == ["41"]
    for part in ("16 made the scorer raise", "ValueError", "On 24, the scorer raised an error"):
        assert part in evolve.output


def test_a_judge_sees_a_long_answer_whole_or_says_that_it_could_not(evolve, data):
    def script(request):
        if request["model"] != "judge":
            return "Step. " * (5000 if number_in(request) % 2 else 20_000) + "END"
        if request["messages"][0]["content"] == "Say OK.":
            return "OK"
        answer = json.loads(request["messages"][1]["content"])["answer"]
        if len(answer) > 40_000:
            return error(400, "This model's maximum context length is 10000 tokens.")
        return fair(answer.endswith("END"))

    write_sums(data, 1, 4, 1)
    state = evolve(script=script, flags=JUDGED)
    assert (column(state, "val"), column(state, "flagged")) == ([1], [{"answer_shortened": 2}])
    assert "too long for the judge" in evolve.output
    regraft("replay", "run")


def test_a_judge_that_takes_no_schema_is_asked_without_one(evolve, data):
    def script(request):
        if request["model"] != "judge":
            return "1"
        return error(400, "Unsupported request.") if "response_format" in request else "Score: 1"

    write_sums(data, 1, 1, 1)
    assert column(evolve(script=script, flags=JUDGED), "val") == [1]


def test_every_command_names_the_same_leader_and_says_why_a_higher_score_lost(
    evolve, endpoint, few_rows
):
    wordy = [set_level(9), WORDY]

    def down_at_the_second_edit(request):
        is_second = "left after this one: 0" in str(request)
        return error(429, "Busy.") if is_second else sums(wordy, [])(request)

    flags = ["--max-cost-ratio", 2, *config(retries=0)]
    evolve(wordy, [], script=down_at_the_second_edit, flags=flags, out="early", code=3)
    assert (column(status("early"), "val")[:2], status("early")["best"]) == ([0.2, 0.9], 0)
    assert "# Generation 0" in regraft("export", "early", "best", "exported").stdout

    assert evolve(wordy, flags=flags)["best"] == 0
    assert "No child beat it" not in evolve.output
    assert re.search(r"Generation 1 scored higher .* over --max-cost-ratio 2", evolve.output)


def test_a_call_that_its_agent_gave_up_on_may_settle_late(evolve, data):
    def script(request):
        if (number := number_in(request)) < 0:
            return sums([README])(request)
        return Raw(200, completion(request, str(number + 1000)), delay=2.5)

    body = """
import threading
said = ["gave up"]
asking = threading.Thread(target=lambda: said.append(get_response_from_llm(text, self.model)[0]), daemon=True)
asking.start(), asking.join(0.5)
return said[-1], []
"""
    write_sums(data, 1, 1, 1)
    assert evolve(script=script, flags=agent_repository(body))["calls"] == 3
    regraft("replay", "run", "--rerun")


def test_resume_rebuilds_what_was_deleted_from_the_generations_folders(evolve, few_rows):
    evolve([set_level(9)])
    shutil.rmtree("run/gen_1")
    Path("run/gen_0/metadata.json").unlink()
    regraft("resume", "run")
    regraft("replay", "run")


def test_the_hint_to_resume_is_quoted_and_only_given_for_a_run_that_is_kept(
    evolve, endpoint, data, monkeypatch
):
    def down_later(request):
        return error(429, "Busy.") if number_in(request) >= 30 else "OK"

    evolve(script=down_later, flags=config(retries=0), out="my run", code=3)
    assert "resume 'my run'" in evolve.output
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    said = regraft(*run_on(data, 0), code=2).stderr
    assert "Cannot reach" in said and "resume" not in said and not Path("run").exists()


def test_a_read_only_run_is_read_whole_and_is_not_called_damaged(evolve, few_rows):
    if os.geteuid():
        pytest.skip("mounting a small disk takes root")
    evolve()
    leave_a_log = "import os, sqlite3; db = sqlite3.connect('run/run.db'); db.execute(\"UPDATE notes SET value = '77' WHERE name = 'seconds'\"); db.commit(); os._exit(0)"
    subprocess.run([sys.executable, "-c", leave_a_log], check=True)
    Path("run/run.db-shm").unlink()
    command = f"{sys.executable} -m regraft"
    script = f"mount --bind -o ro run run && {command} status run && {command} replay run && {command} resume run"
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script], capture_output=True, text=True
    )
    assert "77 s" in done.stdout and "All agree" in done.stdout
    assert done.returncode == 2 and "read-only" in done.stderr and "Restore" not in done.stderr
