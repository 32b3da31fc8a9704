import itertools
import json
import re
import shutil
from pathlib import Path

import pytest

from regraft.experiments.findings import Estimate
from regraft.stats.intervals import Difference
from tests.conftest import make_repo, python_file, regraft, status, task_agent
from tests.scripted import bash, is_meta, set_level, sums, write_sums
from tests.skilled import PROJECT, set_skill, skilled, work

pytestmark = pytest.mark.any_sandbox


def audit(*flags, run="run"):
    return json.loads(regraft("audit", run, "--json", *flags).stdout)


def files_of_the_run():
    paths = [p for p in Path("run").rglob("*") if p.is_file() and "audit" not in p.parts]
    return {path: path.read_bytes() for path in paths if not path.name.endswith(("-shm", "-wal"))}


def learner():
    """The first improver's first edit makes one that always gains. Its other edits lose."""
    count = itertools.count()

    def edit(turn):
        if not (number := next(count)):
            return set_skill(1)
        return work((5 if number == 2 else 1) if turn.skill else -1, number)

    return edit


def test_an_audit_answers_all_three_questions_and_leaves_the_run_alone(search, endpoint):
    state = search(learner(), 4)
    before, calls = files_of_the_run(), len(endpoint.requests)
    assert "Price: 12 edits" in regraft("audit", "run", "--edits=4", "--dry-run").stdout
    assert len(endpoint.requests) == calls and not Path("run/audit").exists()

    stopped = regraft("audit", "run", "--edits=4", "--token-budget=40000", code=3).stderr
    assert stopped.startswith("Price:") and "--token-budget" in stopped
    found = audit("--edits=4")
    edits = [r for r in endpoint.requests[calls:] if is_meta(r) and len(r["messages"]) == 1]
    assert len(edits) == 12  # None was cut short, or paid for twice.

    improver, controls = found["improver"], found["controls"]
    assert (improver["last"], improver["verdict"], improver["held_out"]) == (1, "improved", False)
    assert improver["delta"] == 1 and 0 < improver["ci95"][0] < 1 < improver["detectable"] * 2
    assert [improver["problems"][0][side]["kept"] for side in ("first", "last")] == [0, 4]
    assert controls["winner"]["delta"] == 7 and controls["voting"] is None
    assert (controls["best_of_n"]["count"], controls["best_of_n"]["gain"]["delta"]) == (4, 0)
    assert controls["best_of_n"]["winner_leads"]["verdict"] == "better"
    assert [(each["generation"], each["delta"]) for each in found["ancestors"]] == [
        (2, 1),
        (3, 5),
        (4, 1),
    ]

    calls, words = len(endpoint.requests), regraft("audit", "run", "--edits=4").stdout
    assert len(endpoint.requests) == calls
    assert "no held-out test" in words and "generation 3's is the largest" in words
    assert files_of_the_run() == before and status() == state


def test_problems_that_played_no_part_are_the_unit(search):
    search(learner(), 2)
    for name, start in (("a", 10), ("b", 1000)):
        measure = PROJECT["measure.py"].replace("100", str(start))
        make_repo(name, PROJECT | {"measure.py": measure, "work.txt": f"0 {name}\n"})
    improver = audit("--repo=a", "--repo=./b", "--repo=b", "--edits=2")["improver"]
    assert improver["held_out"] and [each["name"] for each in improver["problems"]] == ["a", "b"]
    assert improver["delta"] == pytest.approx((1 / 10 + 1 / 1000) / 2)
    assert improver["verdict"] == "no demonstrated difference"
    Path("plain").mkdir()
    for flag, message in [
        ("--repo=plain", "needs a regraft.yaml"),
        ("--repo=absent", "no folder absent"),
        ("--domain=absent.csv", "absent.csv"),
        ("--edits=1", "edits"),
    ]:
        assert message in regraft("audit", "run", flag, code=2).stderr
    shutil.copytree("repo", "copy")
    assert not audit("--repo=copy", "--edits=2")["improver"]["held_out"]


def test_a_self_edit_that_changes_nothing_is_not_called_improved(evolve, endpoint):
    def edit(turn):
        return set_skill(1) if turn.left else set_level(6)[1]["command"]

    evolve([], [], script=skilled(edit))
    other = write_sums(Path("other.jsonl"), 4, 10, 10)
    other.write_text(other.read_text().replace("1000", "2000").replace(": 10", ": 20"))
    words = regraft("audit", "run", "--edits=2", "--domain=other.jsonl").stdout
    assert "edit: 0 points (95% interval -90 to +90)" in words
    assert "improved" not in words and "no held-out" not in words
    assert words.count("2 of 2 edits kept") == 2  # The second of each repeats the first.
    assert "The best of 2 independent edits gains +40 points" in words


@pytest.mark.parametrize(
    ("found", "words"),
    [
        ((8.347e-07, -0.11, 0.11), "0.00 in loss (95% interval -0.11 to +0.11)"),
        ((12345.6, 9000.4, 15690.8), "+12,000 in loss (95% interval +9,000 to +16,000)"),
        ((5.2, 0.04, 10.36), "+5.20 in loss (95% interval +0.04 to +10.36)"),
        ((0.25, 0.25, 0.25), "+0.25 in loss (the same each time)"),
    ],
)
def test_an_estimate_has_the_digits_that_its_interval_supports(found, words):
    assert Estimate(Difference(*found), "loss").in_words() == words


def test_a_winner_that_only_spends_more_does_not_beat_voting(evolve, endpoint, few_rows):
    """A task's first answer is wrong, and any that is sampled again is mostly right."""
    sampled = {}
    thrice = task_agent(
        "system = 'Solve the task that you are given. Reply with the answer only.'\n"
        "ask = [{'role': 'system', 'content': system}, {'role': 'user', 'content': text}]\n"
        "return [complete(ask, self.model, temperature=1)[0]['content'] for _ in 'abc'][-1], []"
    )
    editor = sums([python_file("task_agent.py", thrice)])

    def script(request):
        task = re.search(r"(\d+) plus (\d+)", str(request["messages"][-1]["content"]))
        if is_meta(request) or not task:
            return editor(request)
        times = sampled[task[0]] = sampled.get(task[0], 0) + bool(request.get("temperature"))
        is_right = request.get("temperature") and times % 3 != 1
        return str(int(task[1]) + int(task[2])) if is_right else "0"

    assert evolve([], script=script)["test"]["best"] == 1
    found = audit()
    assert found["improver"]["verdict"] == "unchanged"
    voting = found["controls"]["voting"]
    assert (voting["count"], voting["gain"]["delta"], voting["winner_leads"]["delta"]) == (3, 1, 0)


def test_a_run_that_has_not_finished_is_not_audited(endpoint, data, few_rows):
    regraft("run", "--manual", f"--domain={data}", "--model=openai/x", "--out=run")
    assert "has not finished" in regraft("audit", "run", code=2).stderr
    regraft("finish", "run")
    found = audit()
    assert found["ancestors"] == [] and found["controls"]["best_of_n"] is None


def test_a_saving_is_not_called_better(evolve):
    shorter = bash("sed -i '1s/.*/system_prompt: Go./' agent/config.yaml")
    assert evolve([shorter], flags=["--objective=cost"])["best"] == 1
    winner = audit()["controls"]["winner"]
    assert (winner["verdict"], winner["unit"]) == ("cheaper", "share of the cost saved")
