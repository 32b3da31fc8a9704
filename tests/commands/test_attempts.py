"""Where a run against a metric spends its attempts, and what its editors are given."""

import json
from pathlib import Path

import pytest

from regraft.archive.directory import read_run
from regraft.engine.profiler import summary_of
from regraft.objectives.metric import MetricObjective
from regraft.objectives.paired_attempts import Method
from regraft.records import Result, Row
from regraft.records.metric import Metric
from tests.commands.conftest import prompts_of
from tests.commands.test_metric import NOISY, STEADY, TRAIN, level
from tests.conftest import column, make_repo, regraft, status, write
from tests.scripted import bash, is_meta, sums

pytestmark = pytest.mark.any_sandbox

# It prints a time instead of taking it. The mounted file stands for the machine's state.
BENCH = """
import os, random
noise = 1 + random.Random(os.environ["REGRAFT_SEED"] + open("level.txt").read()).gauss(0, 0.01)
slowness = float(open(os.path.expanduser("~/machine/slowness")).read())
print("latency:", float(open("level.txt").read()) * slowness * noise, "ms")
"""


@pytest.fixture
def trainer():
    make_repo("repo", {"train.py": TRAIN, "level.txt": "5\n"})


def submit(files, *flags):
    folder = f"edit-{len(status()['generations'])}"
    regraft("checkout", "run", folder, *flags)
    write(folder, files)
    regraft("submit", "run", folder, "-m", "A change.")
    return status()["generations"][-1]


def test_a_faster_child_wins_on_a_machine_that_has_slowed_down():
    make_repo("repo", {"bench.py": BENCH, "level.txt": "10"})
    write("machine", {"slowness": "1"})
    flags = ["--eval=python bench.py", "--metric=latency", "--mount=machine:~/machine"]
    regraft("run", "--manual", "--repo=repo", *flags, "--profile=none", "--out=run")
    write("machine", {"slowness": "2"})
    faster = submit({"level.txt": "7"})
    assert faster["status"] == "evaluated" and faster["val"] == pytest.approx(7, rel=0.05)
    assert faster["numbers"]["latency"] == pytest.approx(14, rel=0.05)
    write("machine", {"slowness": "0.5"})
    assert submit({"level.txt": "9"})["status"] == "raced_out"
    regraft("finish", "run")
    test = status()["test"]
    assert test["gain"] and test["n"] < 10
    assert test["metric"]["relative"][0] == pytest.approx(-0.3, abs=0.03)
    regraft("replay", "run")


def test_a_stall_does_not_sway_a_verdict_on_times_and_is_shown():
    def results(times):
        return [Result(n, 0, "", time, None, None, 1, 0, 0, 0) for n, time in enumerate(times)]

    before = [10, 10.2, 9.9, 18, 18.3, 10.1, 9.8, 10, 10.1, 10]
    after = [7, 7.1, 70, 12.7, 12.7, 7.1, 6.9, 7.1, 7, 7]
    objective, rows = MetricObjective([], Metric("seconds", True)), {"test": [Row("m", "", "", "", {})] * 10}  # fmt: skip
    sides = results(before), results(after)
    assert not objective.verdict(rows, *sides, 1).is_gain
    verdict = objective.verdict(rows, *sides, 1, Method(0.5, by_ratios=True))
    assert verdict.is_gain and verdict.best / verdict.baseline == pytest.approx(0.7, abs=0.01)
    assert "worst pair it had 7.07 times" in " ".join(objective.what_it_is_worth(verdict, 1))


def test_a_noisy_child_is_repeated_though_generation_0_does_not_vary(improve, trainer):
    noisy = "sed -i 's/\"noisy\" in sys.argv/True/' train.py"
    state = improve(f"{noisy}; {level(4)}", level(3.9), flags=STEADY)
    assert state["best"] == 2 and min(column(state, "val_n")) >= 3
    assert state["test"]["metric"]["varied"] and state["test"]["n"] >= 3


def test_a_child_that_hangs_is_stopped_by_its_parents_time(improve, trainer, monkeypatch):
    monkeypatch.setattr("regraft.evaluation.heritage.SPARE_SECONDS", 2)
    state = improve("echo 'while True: pass' >> train.py", level(1), flags=STEADY)
    assert column(state, "status")[1:] == ["invalid", "evaluated"] and state["test"]["gain"]
    assert "far longer than its parent took. --eval-timeout" in column(state, "reason")[1]


@pytest.mark.parametrize("limit", ["--eval-timeout=600", "--require=seconds<60"])
def test_a_limit_of_the_users_own_holds_instead(improve, trainer, monkeypatch, limit):
    monkeypatch.setattr("regraft.evaluation.heritage.SPARE_SECONDS", 0.6)
    monkeypatch.setattr("regraft.evaluation.heritage.TIMES_THE_PARENT", 0)
    state = improve("echo 'import time; time.sleep(1.2)' >> train.py", flags=[*STEADY, limit])
    assert column(state, "val") == [5, 5]


def test_resume_adds_pairs_to_an_unclear_verdict_alone(improve, trainer):
    held_out = "import os, random\nl = open('level.txt').read()\nprint('loss:', float(l) + random.Random(os.environ['REGRAFT_SEED'] + l).gauss(0, 1))"
    write("repo", {"held_out.py": held_out})
    flags = [*NOISY, "--test-eval=python held_out.py", "--test-size=2"]
    assert not improve(level(2), flags=flags)["test"]["gain"]
    assert "resume RUN --test-size 10" in improve.output
    with read_run(Path("run")) as run:
        earlier = run.store.results(1, "test")
    regraft("resume", "run")
    assert "is a total" in regraft("resume", "run", "--test-size=2").output
    assert status()["test"]["n"] == 2
    regraft("resume", "run", "--test-size=14")
    test = status()["test"]
    assert (test["n"], test["gain"], test["looks"]) == (14, True, 1)
    with read_run(Path("run")) as run:
        assert run.store.results(1, "test")[:2] == earlier
    assert "would not change" in regraft("resume", "run", "--test-size=30").output
    assert status()["test"] == test
    regraft("replay", "run")


def test_test_rows_cannot_be_added(evolve):
    evolve()
    assert "fixed when it starts" in regraft("resume", "run", "--test-size=40", code=2).output
    regraft("replay", "run")


# These are slow under the profiler alone, so that the other attempts cost the test nothing.
WORK = """import os, time
def dawdle():
    time.sleep(1.5 * os.path.exists(".cache/py-spy"))
def loiter():
    time.sleep(1.5 * os.path.exists(".cache/py-spy"))
"""
BUILD = "test ! -e .cache/py-spy || sleep 3"


@pytest.mark.real_sandbox
def test_an_editor_gets_a_whole_profile_the_grader_and_a_tool_for_a_metric(improve, endpoint):
    bench = "import sys, work\ngetattr(work, sys.argv[1])()  # protected\n"
    make_repo("repo", {"work.py": WORK, "bench.py": bench})
    line = f"{BUILD}; python bench.py dawdle; python bench.py loiter"
    improve("true", flags=[f"--eval={line}", "--metric=seconds", "--editable=work.py"])
    (prompt,) = prompts_of(endpoint)
    assert "dawdle (work.py:3)" in prompt and "loiter (work.py:5)" in prompt
    assert "idler" not in prompt and bench.strip() in prompt
    tools = next(request["tools"] for request in endpoint.requests if is_meta(request))
    (trying,) = [each for each in tools if each["function"]["name"] == "try_agent"]
    assert "row" not in json.dumps(trying)


@pytest.mark.real_sandbox
def test_a_profile_with_too_few_samples_is_not_left_out_unseen(improve, endpoint):
    make_repo("repo", {"work.py": ""})
    improve("true", flags=["--eval=cat work.py", "--metric=seconds", "--editable=work.py"])
    assert "py-spy gave no profile (it took under 10 samples" in improve.output
    assert "py-spy" not in prompts_of(endpoint)[0]


@pytest.mark.real_sandbox
def test_a_profiler_of_ones_own_runs_once_and_has_no_hidden_file(improve, endpoint):
    files = {"a.py": "open('out', 'w').write('1')", "grade.py": "print('score: 1')  # secretly"}
    make_repo("repo", files | {"regraft.yaml": "hidden: [grade.py]"})
    flags = ["--eval=python a.py", "--eval=python grade.py", "--metric=score"]
    improve("true", "true", flags=[*flags, "--profile=echo took $RANDOM; cat grade.py; seq 9999"])
    first, second = (p.partition("\ntook ")[2][:30] for p in prompts_of(endpoint))
    assert first == second and "cat: grade.py" in first and "\n9999" in prompts_of(endpoint)[0]
    assert "secretly" not in "".join(prompts_of(endpoint))


def test_a_profile_counts_a_recursive_function_once_for_each_sample():
    text = summary_of("main (a.py:1);f (a.py:5);f (a.py:6) 30\nmain (a.py:2) 10\nrubbish\n")
    assert "100%  main (a.py)" in text and " 75%  f (a.py)" in text and " 75%  f (a.py:6)" in text


@pytest.mark.real_sandbox
def test_an_editor_that_is_out_of_ideas_gets_a_fresh_line_then_both_and_ends_the_search(
    trainer, endpoint
):
    edits = [level(2), None, level(4), level(3), None, "cat /given/eval/other_line/level.txt > level.txt", None, None, None, level(0)]  # fmt: skip
    scripted = sums(*([bash(edit)] if edit else [] for edit in edits))

    def script(request):
        is_first_turn = is_meta(request) and len(request["messages"]) == 1
        reply = scripted(request)
        return "Out of ideas: all is tried." if is_first_turn and reply == "Done." else reply

    endpoint.script = script
    flags = ["--repo=repo", "--meta-model=openai/x", "--generations=10", "--freeze-meta"]
    assert "out of ideas. The search ends" in regraft("run", *flags, *STEADY, "--out=run").output
    state, prompts = status(), prompts_of(endpoint)
    assert column(state, "parent") == [None, 0, 1, 0, 3, 4, 1, 0, 0, 0]
    assert column(state, "partner")[6] == 4 and column(state, "starts_a_line")[3]
    assert "take another approach" in prompts[2] and "Combine their" in prompts[5]
    assert column(state, "changed_files")[6] == ["level.txt"]
    assert (state["best"], state["stop_reason"]) == (1, "ideas")
    assert state["improvers"][0]["gains"] == 2  # The fresh start's is none.
    endpoint.script = sums([bash(level(0))], [bash(level(0))])
    assert "ask it again" in regraft("resume", "run").output
    regraft("resume", "run", "--generations=11")
    assert (status()["best"], column(status(), "parent")[10]) == (10, 1)
    regraft("replay", "run")


def test_an_editor_that_uses_its_last_tool_call_still_gives_its_account(trainer, endpoint):
    def script(request):
        if request.get("tool_choice") == "none":
            return "Hypothesis: lower is better."
        return sums([bash(level(4))])(request)

    endpoint.script = script
    flags = ["--repo=repo", "--meta-model=openai/x", "--generations=1", "--max-tool-calls=1"]
    regraft("run", *flags, *STEADY, "--out=run")
    assert column(status(), "hypothesis")[1] == "Hypothesis: lower is better."
