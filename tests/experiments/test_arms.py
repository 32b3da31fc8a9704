import json
import random
from pathlib import Path

import pytest

from regraft.experiments.arms import Entry, experiment, in_words
from regraft.stats.groups import Member, difference_between, over_problems
from regraft.stats.intervals import Difference, paired_difference
from tests.conftest import git, regraft
from tests.skilled import work

pytestmark = pytest.mark.any_sandbox


def fixing(fixed, tasks=10):
    return Member(
        {f"0/{n}": 0.0 for n in range(tasks)}, {f"0/{n}": float(n < fixed) for n in range(tasks)}
    )


def entry(name, member, label="x", data="a", in_sample=False):
    return Entry(name, label, name, data, in_sample, True, 0.5, member)


def test_an_arm_mixes_no_data_and_counts_no_run_twice():
    one = fixing(1)
    entries = [entry(name, one) for name in "112"]
    found = experiment([*entries, entry("3", one, data="b"), entry("4", one, in_sample=True)])
    assert [(arm["label"], arm["runs"]) for arm in found["arms"]] == [
        ("x, test data 1", [0, 2]),
        ("x, test data 2", [3]),
        ("x, test data 1, in-sample", [4]),
    ]
    assert "counts once" in found["notes"][1] and found["differences"] == []


def test_arms_are_put_into_words():
    entries = [entry("1", fixing(3), "a"), entry("2", fixing(3), "a"), entry("3", fixing(5), "b")]
    assert list(in_words(experiment(entries)))[:3] == [
        "a gains +0.30 (95% interval -0.06 to +0.60): no demonstrated gain.",
        "b gains +0.5. An interval needs two runs of an arm.",
        "b leads a by +0.2. An interval needs two runs of an arm.",
    ]


def test_more_runs_on_the_same_tasks_do_not_lessen_their_luck():
    (arm,) = experiment([entry(name, fixing(3)) for name in "abcdefgh"])["arms"]
    alone = paired_difference([0.0] * 10, [1.0] * 3 + [0.0] * 7)
    assert arm["ci95"] == pytest.approx([alone.low, alone.high]) and alone.low < 0


def test_arms_differ_by_their_runs_and_their_tasks():
    def verdict(firsts, seconds, tasks):
        entries = [entry(f"a{n}", fixing(f, tasks), "a") for n, f in enumerate(firsts)]
        entries += [entry(f"b{n}", fixing(f, tasks), "b") for n, f in enumerate(seconds)]
        return experiment(entries)["differences"][0]["verdict"]

    assert verdict([0, 5, 10], [40, 45, 50], 100) == "better"
    assert verdict([40, 45, 50], [0, 5, 10], 100) == "worse"
    assert verdict([0, 0, 0], [3, 3, 3], 10) == "no demonstrated gain"
    assert verdict([0, 5, 10], [0, 45, 90], 100) == "no demonstrated gain"
    assert verdict([0], [90, 90], 100) is None


@pytest.mark.parametrize(("edits", "chance"), [(2, 0.5), (3, 0.5), (5, 0.5), (8, 0.4), (8, 0.05)])
def test_equal_improvers_are_seldom_told_apart(edits, chance):
    rng, claims = random.Random(0), 0
    for _ in range(400):
        first, last = (
            [Member({"0/0": 0}, {"0/0": rng.random() < chance}) for _ in range(edits)] for _ in "ab"
        )
        claims += difference_between(first, last, are_scores=False, are_edits=True).low > 0
    assert claims <= 0.05 * 400


def test_one_problems_gain_does_not_speak_for_the_others():
    clear, none = Difference(0.5, 0.45, 0.55), Difference(0, -0.01, 0.01)
    assert over_problems([clear, none, none]).low < 0 < over_problems([clear] * 3).low < 0.5


def test_a_lower_loss_is_a_gain_and_other_data_is_another_arm(search):
    for seed in (0, 1):
        search(lambda _: work(-50), 1, "--minimize", f"--seed={seed}", "--label=x", out=f"x{seed}")
    Path("repo/work.txt").write_text("900\n")
    git("repo", "commit", "-qam", "Other data")
    search(lambda _: work(-500), 1, "--minimize", "--label=x", out="other")
    found = json.loads(regraft("report", "x0", "x1", "other", "--json").stdout)
    assert [(arm["runs"], arm["gain"]) for arm in found["arms"]] == [([0, 1], 50), ([2], 500)]
    assert found["differences"] == [] and not Path("report.html").exists()
