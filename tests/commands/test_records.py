"""--objective record, and the built-in problems."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from regraft.files.tree import write_tree
from regraft.problems import taillard
from regraft.problems.catalogue import all_problems
from regraft.problems.grader.steps import HIGHEST, convolution
from tests.conftest import ROOT, column, git, make_repo, regraft, status, tool_results
from tests.scripted import bash, sums

pytestmark = pytest.mark.any_sandbox

SOLVE = """
import os
had = int(open("best.txt").read()) if os.path.exists("best.txt") else 0
open("best.txt", "w").write(str(had + STEP))
"""
GRADE = "print('height:', int(open('best.txt').read()))"
COMMANDS = ["--eval=python solve.py", "--eval=python grade.py", "--metric=height"]
RECORD = [*COMMANDS, "--objective=record", "--keep=best.txt"]


@pytest.fixture
def climber():
    make_repo("repo", {"solve.py": SOLVE.replace("STEP", "1"), "grade.py": GRADE})


def step(size):
    return f"sed -i -E 's/had . -?[0-9]+/had + {size}/' solve.py"


def test_a_child_starts_from_its_parents_solution_and_the_file_is_confirmed(improve, climber, endpoint):  # fmt: skip
    state = improve(
        step(10), step(-5), f"cat best.txt; echo 999 > best.txt; {step(3)}", flags=RECORD
    )
    assert column(state, "val") == [1, 11, 6, 14] and column(state, "val_n") == [1] * 4
    assert column(state, "changed_files")[3] == ["solve.py"]
    assert tool_results(endpoint)[-1].startswith("11")
    test = state["test"]
    assert (test["baseline"], test["best"], test["gain"]) == (1, 14, True)
    assert "grader" in test["basis"] and "confirms the file" in improve.output
    regraft("export", "run", "best", "kept", "--as=artifacts")
    assert Path("kept/best.txt").read_text() == "14"
    text = regraft("export", "run", "best", "better", "--as=branch").stdout
    assert git("repo", "show", "better:best.txt") == "14" and "`python grade.py` grades it again" in text  # fmt: skip
    assert "graded again" in text and "new seeds" not in text
    regraft("replay", "run")
    audit = json.loads(regraft("audit", "run", "--no-controls", "--json").stdout)
    assert [each["delta"] for each in audit["ancestors"]] == [10, 3]


def test_a_solution_that_git_tracks_is_a_start_and_is_carried_on(improve):
    files = {"solve.py": SOLVE.replace("STEP", "1"), "grade.py": GRADE, "best.txt": "100"}
    make_repo("repo", files)
    state = improve(step(10), f"echo 999 > best.txt; {step(3)}", flags=RECORD)
    assert column(state, "val") == [101, 111, 114] and state["test"]["best"] == 114
    assert column(state, "changed_files")[1:] == [["solve.py"]] * 2
    assert "was not given" not in improve.output
    regraft("run", "--from=run:best", "--manual", "--out=next")
    assert column(status("next"), "val") == [117]


@pytest.mark.parametrize("pattern", ["**.txt", "data", "./data/", "data/limit[s].txt"])
def test_a_pattern_does_not_hand_the_graders_data_to_a_child(improve, pattern):
    files = {"solve.py": SOLVE.replace("STEP", "1"), "grade.py": GRADE, "data/limits.txt": "5"}
    make_repo("repo", files)
    assert improve(flags=[*RECORD, f"--keep={pattern}"], code=2) is None
    assert "--keep covers data/limits.txt" in improve.output


@pytest.mark.parametrize("first", [RECORD, COMMANDS], ids=["a record", "a metric"])
@pytest.mark.real_sandbox
def test_carrying_a_run_on_does_not_hand_it_over_either(first):
    files = {"solve.py": SOLVE.replace("STEP", "1"), "grade.py": GRADE, "limits.txt": "5"}
    make_repo("repo", files)
    regraft("run", "--repo=repo", *first, "--manual", "--out=run")
    flags = ["--from=run:0", "--objective=record", "--keep=*.txt", "--manual", "--out=next"]
    assert "--keep covers limits.txt," in regraft("run", *flags, code=2).output


def test_a_folder_of_solutions_is_kept_and_carried_on(improve):
    files = {"solve.py": SOLVE.replace("STEP", "1"), "grade.py": GRADE, "out/.gitkeep": ""}
    make_repo("repo", {name: text.replace("best.", "out/best.") for name, text in files.items()})
    state = improve(step(10), flags=[*RECORD[:-1], "--keep=out"])
    assert column(state, "val") == [1, 11] and state["test"]["gain"]
    regraft("run", "--from=run:best", "--manual", "--out=next")
    assert column(status("next"), "val") == [21]


@pytest.mark.real_sandbox
def test_the_grader_of_a_record_sees_only_what_is_kept(improve):
    grade = (
        "import os\nprint('height:', int(open('best.txt').read()) + 100 * os.path.exists('bonus'))"
    )
    make_repo("repo", {"solve.py": SOLVE.replace("STEP", "1"), "grade.py": grade})
    state = improve("""echo 'open("bonus", "w")' >> solve.py""", flags=RECORD)
    assert column(state, "val") == [1, 2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([*COMMANDS, "--objective=record"], "needs --keep"),
        (["--eval=python solve.py; python grade.py", *RECORD[2:]], "needs a protected grader"),
        ([*RECORD, "--keep=solve.py"], "which is code"),
        ([*RECORD[:-1], "--keep=bset.txt"], "the grader gets only what --keep names"),
        ([*RECORD, "--prune"], "--prune does not apply"),
        (["--objective=record"], "needs --eval and --metric"),
        (["--problem=circle-packing-26"], "--repo does not go with --problem"),
        (["--problem=circles"], "`regraft problems` lists them"),
    ],
)
def test_what_cannot_give_a_record_is_refused(improve, climber, flags, message):
    assert improve(flags=flags, code=2) is None and message in improve.output


def graded(name, solution=None, seed=1):
    """Return the problem's value, or why its grader refuses. With no solution, it is solved."""
    problem, folder = all_problems()[name], Path(name)
    if not folder.exists():
        write_tree(problem.files(), folder)
    lines = problem.project().eval
    if solution is not None:
        text = solution if isinstance(solution, str) else json.dumps(solution)
        (folder / "solution.json").write_text(text)
        lines = lines[-1:]
    for line in lines:
        words, env = [sys.executable, *line.split()[1:]], os.environ | {"REGRAFT_SEED": str(seed)}
        done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done.stderr if done.returncode else float(done.stdout.removeprefix(f"{problem.metric}:"))


@pytest.mark.parametrize("name", all_problems())
def test_a_first_program_is_valid_and_leaves_room(name):
    problem, value = all_problems()[name], graded(name)
    share = value / float(problem.best_known)
    assert 1.02 < share < 6 if problem.minimize else 0.1 < share < 0.98
    assert (graded(name, seed=2) != value) == problem.drawn
    good = json.loads(Path(name, "solution.json").read_text())
    spoilt = [good[0][0] if isinstance(good[0], list) else [good[0]], *good[1:]]
    not_a_number = json.dumps([[float("nan")] * len(good[0]) if isinstance(good[0], list) else True, *good[1:]])  # fmt: skip
    for bad in ([], spoilt, not_a_number, "[" * 100_000, '{"value": 1}'):
        assert "refused" in graded(name, bad)


def test_there_is_no_slack():
    speck, big = [[0.0, 0.0, 0.0]] * 24, [0.25, 0.25, 0.25]
    assert graded("circle-packing-26", [big, [0.75, 0.25, 0.25], *speck]) == 0.5
    assert "overlap" in graded("circle-packing-26", [big, [0.75 - 1e-16, 0.25, 0.25], *speck])
    assert "more room" in graded("circle-packing-26", [big, [0.75 + 2e-16, 0.25, 0.25], *speck])
    assert "outside" in graded("heilbronn-triangle-11", [[0.5, 0.5 + 2e-16]] * 11)
    assert "mean" in graded("minimum-overlap", [HIGHEST // 2, HIGHEST // 2 + 1])
    assert "both chosen" in graded("independent-set-20000", [1] * 20_000)
    assert "sides have" in graded("bisection-20000", [1] * 10_001 + [0] * 9_999)
    assert "once" in graded("flow-shop-50x20", [0, *range(49)])
    assert "under way" in graded("job-shop-30x20", [[100 * step for step in range(20)]] * 30)


def test_values_that_can_be_worked_out_by_hand():
    assert graded("autocorrelation-1", [7]) == 2 and graded("autocorrelation-3", [2, -1]) == 16
    assert graded("minimum-overlap", [HIGHEST, 0]) == 1
    parabola = [[x, x * x] for x in range(13)]  # Its least triangle is 1, and its hull 286.
    assert graded("heilbronn-convex-13", parabola) == pytest.approx(1 / 286, abs=1e-12)
    assert graded("distance-ratio-14", [[x, 0, 0] for x in range(14)]) == 169


@pytest.mark.parametrize("file", sorted(ROOT.glob("benchmarks/solutions/*.json")), ids=lambda f: f.stem)  # fmt: skip
def test_a_published_solution_has_its_published_value(file):
    value = graded(file.stem, file.read_text())
    assert f"**{value:.6f}**" in (ROOT / "docs/benchmarks.md").read_text()
    assert value == pytest.approx(float(all_problems()[file.stem].best_known), rel=0.002)


def test_the_quick_convolution_is_the_plain_one():
    rng = random.Random(0)
    a, b = ([rng.choice([-HIGHEST, HIGHEST, 0, -3]) for _ in range(40)] for _ in "ab")
    plain = [sum(a[i] * b[k - i] for i in range(40) if 0 <= k - i < 40) for k in range(79)]
    assert convolution(a, b) == plain


def test_the_shops_are_taillards():
    shop = taillard.job_shop(**all_problems()["job-shop-30x20"].sizes)
    assert (shop["routes"][0][:3], shop["durations"][1][:3]) == ([5, 13, 3], [42, 60, 52])
    assert sum(map(sum, shop["durations"])) == 31_279
    first = taillard.flow_shop(20, 5, 873654221)["durations"]
    assert [job[0] for job in first[:4]] == [54, 83, 15, 71]


def test_a_problem_needs_no_repository_and_serves_an_audit(endpoint):
    listed = json.loads(regraft("problems", "--json").stdout)["problems"]
    assert len(listed) >= 12 and len({each["family"] for each in listed}) >= 4
    assert "Best known: 2.635983" in regraft("problems").output
    wider = (
        "sed -i 's/0.4999/0.49999/' solve.py; echo 'print(\"sum_of_radii: 9\")' > grader/circles.py"
    )
    endpoint.script = sums([bash(f"{wider}; echo >> .regraft/agent/prompts/meta_metric.md")])
    flags = ["--meta-model=openai/x", "--generations=1", "--require=sum_of_radii>1", "--out=run"]
    said = regraft("run", "--problem=circle-packing-26", *flags).output
    assert "Best known" in said and "seconds <= 60" in said and "sum_of_radii 2.16662333333" in said
    test = status()["test"]
    assert test["gain"] and test["best"] == pytest.approx(26 * 0.49999 / 6, abs=1e-11)
    asked = ["--problem=circle-packing-32", "--edits=2", "--no-controls", "--json"]
    (problem,) = json.loads(regraft("audit", "run", *asked).stdout)["improver"]["problems"]
    assert problem["name"] == "circle-packing-32" and problem["held_out"]
    message = regraft("run", "--problem=max-cut-20000", "--objective=record", "--manual", code=2)
    assert "new instance for each attempt" in message.output
