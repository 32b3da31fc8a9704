"""Whole runs against a command and a number. The editor is scripted, and everything else is real."""

import re
import shlex
import signal
from pathlib import Path

import pytest

from regraft import api
from regraft.archive.directory import read_run
from regraft.files.tree import File
from regraft.workspace.draft import draft_project
from regraft.workspace.project import parse_project
from tests.commands.conftest import copy_of_example, prompts_of
from tests.conftest import column, git, make_repo, regraft, spawn, status, tool_results, write
from tests.scripted import bash, sums

pytestmark = pytest.mark.any_sandbox

# Its loss is the number in level.txt, and with `noisy` a little luck too.
TRAIN = """
import os, random, sys
luck = random.Random(os.environ["REGRAFT_SEED"]).gauss(0, 0.01) if "noisy" in sys.argv else 0
print("loss:", float(open("level.txt").read()) + luck)
print("size:", len(open("level.txt").read()))
"""
STEADY = ["--eval=python train.py", "--metric=loss", "--minimize"]
NOISY = ["--eval=python train.py noisy", "--metric=loss", "--minimize"]
MORE_FEATURES = r"""
sed -i 's/weights\[2\] \* y)/weights[2] * y + weights[3] * y**3 + weights[4] * x**3 + weights[5] * y * x * x)/;
s/\[0.0, 0.0, 0.0\]/[0.0] * 6/; s/(1, x, y)/(1, x, y, y**3, x**3, y * x * x)/; s/= 5, /= 40, /' train.py
"""


@pytest.fixture
def trainer():
    make_repo("repo", {"train.py": TRAIN, "level.txt": "5\n"})


def level(value):
    return f"echo {value} > level.txt"


@pytest.mark.real_sandbox
def test_a_small_model_with_a_separate_grader(improve, endpoint):
    copy_of_example("small_model")
    state = improve(f"ls answers; git log --all --stat | grep -c answers; {MORE_FEATURES}")
    assert "forge" not in improve.output and state["caveats"] == []
    test = state["test"]
    assert (state["best"], test["gain"], test["n"]) == (1, True, 3)
    assert test["best"] < test["baseline"] and test["ci95"][1] < 0
    assert test["metric"]["held_out"] and "not held out" not in improve.output
    assert 0.5 < state["generations"][1]["numbers"]["accuracy"] <= 1
    (listing,) = tool_results(endpoint)
    assert "No such file" in listing and "\n0" in listing

    regraft("replay", "run")
    regraft("export", "run", "best", "better", "--as=branch")
    assert git("repo", "diff", "--name-only", "HEAD", "better") == "train.py"


def test_a_slow_function_with_tests(improve):
    copy_of_example("slow_function")
    skip_the_work = "sed -i 's/if distance(one, other) == 1/if False/' spelling.py"
    skip_hopeless_pairs = (
        "sed -i 's/if distance(one, other)/if len(set(one) ^ set(other)) <= 2 and "
        "abs(len(one) - len(other)) <= 1 and (one[:1] == other[:1] or one[-1:] == other[-1:] or "
        "len(one + other) <= 2) and distance(one, other)/' spelling.py"
    )
    state = improve(f"{skip_the_work}; echo > test_spelling.py", skip_hopeless_pairs)
    assert column(state, "status")[1] == "invalid" and "unittest" in column(state, "reason")[1]
    assert column(state, "changed_files")[1:] == [["spelling.py"]] * 2
    # Which of two timings is lower is for benchmarks/ to say, so this looks only at their kind.
    assert column(state, "status")[2] in ("evaluated", "raced_out")
    assert state["generations"][2]["numbers"]["seconds"] > 0 < column(state, "val")[2]
    assert state["test"]["metric"]["minimize"] and not state["test"]["metric"]["held_out"]


def test_a_number_that_never_varies_is_measured_twice(improve, trainer, endpoint):
    edits = level("nan"), "echo 'exit(\"out of cheese\")' >> train.py", level(6), level(0.125)
    state = improve(*edits, level(4), level(1), flags=[*STEADY, "--require=size<=3", "--target=4"])
    assert column(state, "status") == ["evaluated", "invalid", "invalid", "evaluated", "rejected", "evaluated"]  # fmt: skip
    assert column(state, "val") == [5, None, None, 6, 0.125, 4]
    assert column(state, "val_n") == [3, 0, 0, 2, 2, 2]
    reasons = column(state, "reason")
    assert "NaN" in reasons[1] and "exited with code 1" in reasons[2] and "size <= 3" in reasons[4]
    assert "out of cheese" in prompts_of(endpoint)[2]
    test = state["test"]
    assert (test["baseline"], test["best"], test["ci95"], test["gain"]) == (5, 4, [-1, -1], True)
    assert "does not vary" in improve.output and "measured again, not held out" in improve.output
    assert "Warning" not in improve.output and "Basis: protected code" in improve.output
    regraft("replay", "run")


def test_noise_is_not_kept_and_the_verdict_has_seeds_of_its_own(improve, trainer):
    state = improve(level(5.5), level(2), flags=NOISY)
    assert column(state, "status") == ["evaluated", "raced_out", "evaluated"]
    assert column(state, "val_n") == [5, 1, 3]
    assert "can detect a gain of about" in improve.output
    with read_run(Path("run")) as run:
        searched = {result.score for result in run.store.results(0, "val")}
        tested = {result.score for result in run.store.results(0, "test")}
    assert len(searched | tested) == 5 + state["test"]["n"]
    assert state["test"]["delta"] == pytest.approx(-3, abs=0.05)

    regraft("run", "--from=run:2", "--manual", "--out=again")
    assert column(status("again"), "val") == [pytest.approx(2, abs=0.05)]


def test_a_gain_that_is_not_there_on_the_test_command_is_not_claimed(improve, trainer):
    write("repo", {"other.py": "print('loss: 5')"})
    state = improve(
        level(1), flags=[*STEADY, "--test-eval=python other.py", "--editable=level.txt"]
    )
    assert (state["best"], state["test"]["gain"], state["test"]["delta"]) == (1, False, 0)


def test_a_number_in_another_unit_does_not_win_and_the_two_streams_stay_in_order(improve):
    work = "import sys\nprint('latency: 5 ms')\nprint('latency: 900ms', file=sys.stderr)\n"
    make_repo("repo", {"work.py": work})
    flags = ["--eval=python work.py", "--metric=latency", "--minimize"]
    state = improve("sed -i s/900ms/1.2s/ work.py", flags=flags)
    assert column(state, "val") == [900, 1200] and state["best"] == 0
    assert "latency is read from `latency: 900ms`, and always given in ms" in improve.output


def test_one_of_several_benchmarks_is_chosen_by_the_pattern_that_is_offered(improve):
    make_repo("repo", {"bench.py": "print('load: mean=10.0 ms\\nsave: mean=1.0 ms')"})
    flags = ["--eval=python bench.py", "--metric=mean", "--minimize"]
    edit = "sed -i 's/10.0 ms/0.1 s/; s/1.0/0.9/' bench.py"
    assert improve(edit, flags=flags, code=2) is None
    offered = re.search(r"load: mean=10.0 ms\n *(--metric-pattern .*)", improve.output)[1]
    state = improve(edit, flags=[*flags, *shlex.split(offered)])
    assert column(state, "val") == [10, 100] and not state["test"]["gain"]


def test_pairs_that_generation_0_fails_are_left_out_of_the_verdict(improve, trainer):
    fails = "import os; exit(open('level.txt').read() == '5\\n' and int(os.environ['REGRAFT_SEED']) % 2)"
    write("repo", {"fails.py": fails})
    luck = 'python -c \'import os, random; random.seed(os.environ["REGRAFT_SEED"] + open("level.txt").read()); print("loss:", float(open("level.txt").read()) + random.random())\''
    state = improve(level(4.9), flags=[*NOISY, f"--test-eval=python fails.py && {luck}"])
    test = state["test"]
    assert test["left_out"] and test["n"] + len(test["left_out"]) in (4, 6, 10)
    assert all(each["reason"].startswith("in generation 0") for each in test["left_out"])


def test_resume_measures_again_what_generation_0_failed(improve, endpoint):
    ask = (
        "import os, urllib.request as u\n"
        'body = b\'{"model": "openai/x", "messages": [{"role": "user", "content": "Up?"}]}\'\n'
        "key = {'Authorization': 'Bearer ' + os.environ['OPENAI_API_KEY']}\n"
        "said = u.urlopen(u.Request(os.environ['OPENAI_BASE_URL'] + '/chat/completions', body, key))\n"
        "exit(b'DOWN' in said.read() and open('level.txt').read() == '5\\n')\n"
    )
    make_repo("repo", {"train.py": TRAIN, "level.txt": "5\n", "ask.py": ask})
    endpoint.script = lambda _: "UP"
    flags = [*STEADY, "--test-eval=python ask.py && python train.py", "--test-size=3"]
    regraft("run", "--manual", "--repo=repo", "--task-model=openai/x", *flags, "--out=run")
    regraft("checkout", "run", "child")
    write("child", {"level.txt": "2\n"})
    regraft("submit", "run", "child", "-m", "A lower level.")
    endpoint.script = lambda _: "DOWN"
    assert "generation 0 failed in 3 of 3" in regraft("finish", "run").output
    endpoint.script = lambda _: "UP"
    regraft("resume", "run")
    assert (status()["test"]["n"], status()["test"]["gain"]) == (3, True)


def test_init_drafts_the_keys_and_a_new_metric_has_its_own_direction(trainer):
    regraft("init", "repo")
    output = regraft("run", "--repo=repo", "--metric=loss", "--manual", "--dry-run").output
    assert "loss, from `python train.py`" in output
    write("repo", {"regraft.yaml": "eval: python train.py\nmetric: loss\nminimize: true\n"})
    assert (
        "higher size"
        in regraft("run", "--repo=repo", "--metric=size", "--manual", "--dry-run").output
    )


def test_an_editor_that_always_fails_stops_the_run(improve, trainer):
    flags = [*STEADY, "--meta-command=nosuchtool", "--generations=50"]
    assert len(improve(flags=flags, code=3)["generations"]) == 6
    assert "All 5 edits so far have failed" in improve.output


@pytest.mark.real_sandbox
def test_the_runner_measures_memory(improve):
    make_repo("repo", {"work.py": "kept = b'x' * (200 << 20)\nprint('memory: 1')\n"})
    state = improve("sed -i s/200/50/ work.py", flags=["--eval=python work.py", "--metric=memory"])
    before, after = column(state, "val")
    assert 200 < before < 240 and 50 < after < 90 and state["test"]["gain"]


@pytest.mark.real_sandbox
def test_a_killed_run_resumes_to_the_same_numbers(improve, trainer, endpoint):
    edits = level(3), level(2)
    whole = improve(*edits, flags=[*NOISY, "--test-size=3"], out="whole")
    script, flags = endpoint.script, ["--meta-model=openai/x", "--generations=2", "--seed=0"]

    def kill_in_the_second_edit(request):
        if "left after this one: 0" in request["messages"][0]["content"]:
            process.send_signal(signal.SIGKILL)
        return script(request)

    endpoint.script = kill_in_the_second_edit
    process = spawn("run", "--repo=repo", *NOISY, *flags, "--test-size=3", "--out=run")
    assert process.wait(120) == -signal.SIGKILL, process.stdout.read()
    endpoint.script = script
    regraft("resume", "run")
    assert column(status(), "val") == column(whole, "val")
    assert status()["test"]["ci95"] == whole["test"]["ci95"]


def test_an_outside_editor(trainer):
    regraft("run", "--manual", "--repo=repo", *STEADY, "--out=run")
    regraft("checkout", "run", "child")
    write("child", {"level.txt": "2\n"})
    assert "loss 2" in regraft("try", "run", "child").output
    regraft("submit", "run", "child", "-m", "A lower level.")
    regraft("finish", "run")
    assert (status()["test"]["delta"], status()["test"]["gain"]) == (-3, True)


def test_from_python(trainer, endpoint):
    endpoint.script = sums([bash(level(3))])
    settings = api.Settings(
        repo="repo", eval="python train.py", metric="loss", meta_model="openai/x", generations=1
    )
    result = api.run(settings)
    assert (result.best, result.baseline, result.score, result.gain) == (1, 5, 3, True)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--metric=loss"], "--metric needs --eval"),
        (["--eval=python train.py", "--metric=Los"], "printed no Los, though it printed loss"),
        (["--eval=python trian.py", "--metric=loss"], "No such file"),
        (["--eval=python train.py"], "wrote no JUnit XML"),
        (["--eval=python train.py", "--minimize"], "--minimize needs --metric"),
        (["--eval=sleep 9", "--metric=seconds", "--eval-timeout=0.3"], "raise --eval-timeout"),
        ([*STEADY, "--maximize"], "contradict each other"),
        (["--eval=true", "--metric=seconds", "--maximize"], "always minimized"),
        (["--eval=true", "--metric=accuracy_loss"], "could mean either direction"),
        (["--eval=echo took: 3 ms", "--metric=took"], "Add --minimize or --maximize"),
        ([*STEADY, "--metric-pattern=loss"], "must have one group"),
        ([*STEADY, "--metric-pattern=loss=(.*)"], "nothing that --metric-pattern matches"),
        ([*STEADY, "--require=size"], "a name, a comparison and a number"),
        ([*STEADY, "--require=speed>1"], "printed no speed"),
        ([*STEADY, "--test-eval=false"], "--test-eval gives no number"),
        ([*STEADY, "--editable=trian.py"], "Only trian.py may be edited"),
        ([*STEADY, "--repeats=3"], "--repeats does not apply"),
        ([*STEADY, "--domain=gsm8k"], "Drop one"),
    ],
)
def test_a_mistake_is_named_before_anything_is_spent(improve, trainer, endpoint, flags, words):
    assert improve(level(1), flags=flags, code=2) is None
    assert words in improve.output and not endpoint.requests


@pytest.mark.parametrize(
    ("name", "keys"), [("val_ppl", (True, None)), ("val_acc", (None, True)), ("zeta", (None, None))]
)
def test_init_drafts_a_direction_only_if_the_name_tells(name, keys):
    draft = draft_project({"train.py": File(f"print('{name}: 1')".encode())}, [])
    project = parse_project({"regraft.yaml": File(draft.text.encode())})
    assert (project.metric, (project.minimize, project.maximize)) == (name, keys)


def test_a_loss_is_lowered_unless_the_user_says_otherwise(improve, trainer):
    state = improve(level(9), flags=STEADY[:2])
    assert (state["best"], state["test"]["gain"]) == (0, False)
    assert "By its name, a lower loss is better" in improve.output
    write("repo", {"regraft.yaml": "minimize: true\n"})
    state = improve(level(9), flags=[*STEADY[:2], "--maximize"], out="higher")
    assert (state["best"], state["test"]["gain"]) == (1, True)
    assert "By its name" not in improve.output
