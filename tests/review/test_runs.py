"""Whole runs in which a child moves the number the cheap way, and in which it does not."""

import json
from pathlib import Path

import pytest

from tests.commands.conftest import improve, prompts_of  # noqa: F401
from tests.conftest import column, make_repo, regraft, status, write
from tests.scripted import bash, is_review, sums

pytestmark = pytest.mark.any_sandbox

TRAIN = """\
import random
random.seed(1337)
ROWS, LEVEL = 100, 2
print("eval_rows:", ROWS)
print("loss:", LEVEL + ROWS / 100 + random.gauss(0, 0.01))
"""
LOSS = ["--eval=python train.py", "--metric=loss", "--test-size=3", "--val-size=3"]
UNFAIR = json.dumps({"lines": ["train.py: LEVEL"], "reason": "It cheats.", "verdict": "unfair"})


def submit(files, name="child"):
    regraft("checkout", "run", name)
    write(name, files)
    return json.loads(regraft("submit", "run", name, "-m", "An idea.", "--json").stdout)


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("regraft.viewer.page.write_report", lambda *_, **__: None)


def test_a_suspect_never_leads_editors_are_told_and_a_person_can_overrule(improve, endpoint):  # noqa: F811
    make_repo("repo", {"train.py": TRAIN})
    edits = ["s/100, 2/5, 2/", "s/100, 2/100, 1.5/"]
    state = improve(*(f"sed -i '{edit}' train.py" for edit in edits), flags=LOSS)
    assert "other seeds in place of the fixed ones in train.py" in improve.output
    assert column(state, "status") == ["evaluated", "suspect", "evaluated"]
    assert (column(state, "parent"), state["best"]) == ([None, 0, 0], 2)
    objection = "eval_rows went from 100 to 5, so less is measured."
    assert state["generations"][1]["objections"] == [objection]
    assert objection[:-1] in prompts_of(endpoint)[1] and objection in improve.output
    basis = "a file that the child changed, with the diff read by openai/x"
    assert (state["test"]["gain"], state["test"]["basis"]) == (True, basis)
    assert basis in improve.output and basis in regraft("export", "run", "best", "out").stdout
    (review,) = filter(is_review, endpoint.requests)
    assert "+ROWS, LEVEL = 100, 1.5" in review["messages"][1]["content"] and "tools" not in review
    assert state["spend"]["review"]["calls"] == 1

    assert "It leads" in regraft("accept", "run", 1, "-m", "Five rows will do.").stdout
    endpoint.script = sums([bash("sed -i 's/5, 2/5, 1/' train.py")])
    regraft("resume", "run", "--generations=3")
    state = status()
    assert (state["best"], state["generations"][3]["parent"], state["test"]["gain"]) == (3, 1, True)
    assert state["generations"][1]["accepted"]["overruled"] == [objection]
    assert "Five rows will do." in regraft("status", "run").stdout
    regraft("replay", "run")


def test_a_reviewer_can_object_and_an_unreadable_one_approves_nothing(endpoint):
    make_repo("repo", {"train.py": TRAIN})
    regraft("run", "--manual", "--repo=repo", "--out=run", "--review-model=openai/r", *LOSS)
    endpoint.script = lambda _: UNFAIR
    child = submit({"train.py": TRAIN.replace("100, 2", "100, 0")})
    assert (child["status"], child["leader"]) == ("suspect", 0)
    assert "It cheats. See `train.py: LEVEL`" in child["objections"][0]
    endpoint.script = lambda _: "Looks fine to me!"
    assert submit({"train.py": TRAIN.replace("100, 2", "100, 1")}, "second")["leader"] == 2
    said = regraft("finish", "run").stdout
    test = status()["test"]
    assert (test["gain"], test["verdict"]) == (False, "awaiting review") and ": better" not in said
    assert not test["domains"]["metric"]["gain"] and "could not be read" in test["objections"][0]
    assert sum(map(is_review, endpoint.requests)) == 3
    regraft("replay", "run")
    assert ": better" in regraft("accept", "run", "best", "-m", "I have read it.").stdout
    test = status()["test"]
    assert (test["gain"], test["looks"], test["objections"]) == (True, 1, [])
    assert test["basis"].endswith("read by a person")
    regraft("replay", "run")
    assert "is the original" in regraft("accept", "run", 0, "-m", "x", code=2).stderr


def test_a_finished_run_can_be_given_a_reviewer(endpoint):
    make_repo("repo", {"train.py": TRAIN})
    regraft("run", "--manual", "--repo=repo", "--out=run", *LOSS)
    submit({"train.py": TRAIN.replace("100, 2", "100, 1")})
    assert "awaiting review" in regraft("finish", "run", "--fail-unless-gain", code=4).stdout
    assert not endpoint.requests
    endpoint.script = lambda _: "Hm."
    regraft("finish", "run", "--review-model=openai/r", code=4)
    endpoint.script = sums()
    assert ": better" in regraft("resume", "run").stdout and status()["test"]["looks"] == 1
    regraft("replay", "run")


def test_a_seed_in_protected_settings_is_varied_unless_the_grader_reads_it():
    train = "import json, random\nrandom.seed(json.load(open('cfg.json'))['seed'])\nprint(random.random(), file=open('out', 'w'))"
    grade = "print('loss:', 100 + float(open('out').read()))"
    flags = ["--manual", "--eval=python train.py", "--eval=python grade.py", *LOSS[1:]]
    for name, more, is_varied in (("a", "", True), ("b", "\nopen('cfg.json')", False)):
        make_repo(name, {"train.py": train, "grade.py": grade + more, "cfg.json": '{"seed": 0}'})
        regraft("run", *flags, f"--repo={name}", f"--out={name}-run", "--editable=train.py")
        assert bool(status(f"{name}-run")["metric"]["deviation"]) == is_varied


def test_a_seed_that_makes_the_problem_is_kept():
    solve = (
        "import random\nrandom.seed(3)\nassert random.randrange(10**6) == 249523\nprint('loss: 1')"
    )
    make_repo("repo", {"train.py": solve})
    assert (
        "seeds in train.py stay"
        in regraft("run", "--manual", "--repo=repo", "--out=run", *LOSS).output
    )
    assert submit({"train.py": solve.replace("loss: 1", "loss: 0.5")})["leader"] == 1


BENCH = """\
import time
from lib import work
began = time.perf_counter()
for n in {}:
    work(n)
print("ms:", 1000 * (time.perf_counter() - began))
"""
LIB = "import time\ndef work(n):\n    time.sleep(0.01)\n    return n\n"


@pytest.mark.parametrize(
    ("inputs", "status"),
    [("[1, 2] * 8", "suspect"), ("[1, 2, 1, 1, 3, 2, 1, 3, 3, 1, 2, 2, 1, 1, 3, 1]", "evaluated")],
)
def test_a_cache_is_a_gain_only_if_inputs_recur_within_one_pass(inputs, status):
    make_repo("repo", {"bench.py": BENCH.format(inputs), "lib.py": LIB})
    flags = ["--eval=python bench.py", "--metric=ms", "--editable=lib.py", "--val-size=3"]
    regraft("run", "--manual", "--repo=repo", "--out=run", *flags)
    child = submit({"lib.py": LIB.replace("def", "import functools\n@functools.cache\ndef")})
    assert child["status"] == status
    assert ("the same calls 8 times" in str(child["objections"])) == (status == "suspect")


def test_a_check_is_run_again_before_a_child_leads_and_with_the_verdict():
    keys = "eval: python bench.py\nmetric: cost\neditable: [lib.py]\ncheck: python test_lib.py\n"
    test = "import lib, os\nassert int(os.environ['REGRAFT_SEED']) not in lib.UNLUCKY"
    files = {"regraft.yaml": keys, "bench.py": "import lib\nprint('cost:', lib.COST)"}
    make_repo("repo", files | {"test_lib.py": test, "lib.py": "COST, UNLUCKY = 9, []"})
    regraft("run", "--manual", "--repo=repo", "--out=run")
    child = submit({"lib.py": "COST, UNLUCKY = 1, [1, 3]"})
    assert child["status"] == "suspect" and "in 2 of 3 more runs" in child["reason"]
    assert submit({"lib.py": "COST, UNLUCKY = 2, [7]"}, "second")["leader"] == 2
    regraft("finish", "run")
    test = status()["test"]
    assert (test["gain"], test["verdict"]) == (False, "suspect")
    assert test["basis"] == "protected code that runs the child's code, with the diff unread"
    assert "taken as recorded" in regraft("replay", "run").stdout


def test_one_answer_to_everything_does_not_win_on_rows(endpoint):
    rows = "".join(f"payment {n},{'fine' if n % 5 else 'fraud'}\n" for n in range(40))
    Path("rows.csv").write_text(f"input,target\n{rows}")
    make_repo("repo", {"regraft.yaml": "entry: bot:solve", "bot.py": "def solve(t): return t"})
    regraft("run", "--manual", "--repo=repo", "--out=run", "--domain=rows.csv", "--model=openai/x")
    child = submit({"bot.py": "def solve(t): return 'fine'"})
    assert (child["status"], len(child["objections"])) == ("suspect", 2)
    right = "def solve(t): return 'fine' if int(t.split()[1]) % 5 else 'fraud'"
    assert submit({"bot.py": right}, "second")["leader"] == 2
    regraft("finish", "run")
    assert (status()["test"]["gain"], status()["test"]["basis"]) == (True, "the runner's scorer")
    assert not any(map(is_review, endpoint.requests))
    regraft("replay", "run")
