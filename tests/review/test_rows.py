"""On rows, the cheap ways to a score are closed by the scorer, the split and the intervals."""

import asyncio
import random
from pathlib import Path
from statistics import fmean

import pytest

from regraft.domains.loader import build_domain, load_tasks
from regraft.objectives.paired_tasks import verdict_of
from regraft.records import Result, Row
from regraft.records.metric import Bound
from regraft.settings import Settings
from regraft.stats.intervals import level_of, paired_difference

FORMS = ["What is the code of item{}?", "Which code does item{} have?", "Tell me item{} code"]


def loaded(lines, header="input,target", **settings):
    Path("rows.csv").write_text("\n".join([header, *lines]))
    said = []
    return load_tasks(Settings(domain=["rows.csv"], **settings), said.append), "\n".join(said)


@pytest.mark.parametrize(
    ("labels", "answer", "score"),
    [
        (["refund", "billing"], "It is a refund.", 1),
        (["refund", "billing"], "refund, billing", 0),
        (["not spam", "spam"], "This is not spam.", 1),
        (["spam", "not spam"], "spam or not spam", 0),
        (["4", "2", "7"], "2 + 2 = 4", 1),
        (["4", "2", "7"], "2, 4 or 7", 0),
        ([f"town{n}" for n in range(30)], "town0, which is near town1", 1),
    ],
)
def test_contains_gives_nothing_to_a_list_of_labels(labels, answer, score):
    tasks, _ = loaded([f"q{n},{labels[n % len(labels)]}" for n in range(30)], scorer="contains")
    row = Row("rows", "1", "What is 2 + 2? Is it a refund or billing?", labels[0], {})
    assert asyncio.run(build_domain(tasks.specs[0]).grade(row, answer, None)).score == score


def test_reworded_rows_stay_in_one_split_which_keeps_its_size():
    lines = [f"{form.format(n)},C{n}" for n in range(20) for form in FORMS]
    lines += [f"ticket number {n},{n % 2}" for n in range(100, 140)]
    tasks, said = loaded(lines, test_size=31, val_size=20)
    targets = [{row.target for row in rows} - {"0", "1"} for rows in tasks.rows.values()]
    assert sum(map(len, targets)) == len(set().union(*targets)) == 20 and all(targets)
    assert [len(rows) for rows in tasks.rows.values()] == [49, 20, 31] and "20 groups" in said
    assert "reword" not in loaded(lines, keep_near_copies=True)[1]


def test_where_the_file_gives_the_splits_a_rewording_of_a_test_row_is_left_out():
    lines = [f"{FORMS[0].format(n)},C{n},train" for n in range(20)]
    lines += [f"{FORMS[1].format(n)},C{n},test" for n in (3, 30, 31, 32, 33, 34)]
    lines += [f"{FORMS[2].format(n)},C{n},val" for n in range(40, 46)]
    tasks, said = loaded(lines, "input,target,split")
    assert "Left out 1 row that" in said and len(tasks.rows["test"]) == 6
    assert "C3" not in [row.target for row in tasks.rows["train"]]


def verdict(scores, rule="score >= 0"):
    rows = [Row("d", str(n), f"item{n}", f"C{n}", {}) for n in range(len(scores))]
    sides = [
        [Result(n, 0, "", score, None, None, 0, 0, 0, 0) for n, score in enumerate(side)]
        for side in ([0.0] * len(scores), scores)
    ]
    return verdict_of({"train": rows[::2], "test": rows}, *sides, bounds=[Bound.parse(rule)])


@pytest.mark.parametrize(
    ("right", "wrong", "rule", "words"),
    [
        (19, 1, "score >= 0.9", "better, but perhaps out of bounds"),
        (20, 0, "score >= 0.9", "better, but perhaps out of bounds"),
        (380, 20, "score >= 0.9", "better"),
        (16, 4, "score >= 0.9", "better, but out of bounds"),
        (20, 0, "score >= 1", "better"),
    ],
)
def test_a_floor_is_met_only_if_its_interval_allows(right, wrong, rule, words):
    found = verdict([1.0] * right + [0.0] * wrong, rule)
    assert (found.in_words, found.is_gain) == (words, words == "better")


def test_the_nearest_rows_score_is_given_though_the_targets_are_no_labels():
    (rule,) = verdict([1.0] * 10).details.no_model
    assert (rule.name, rule.score) == ("nearest training row", 0.5)


@pytest.mark.parametrize("count", [20, 50, 70])
def test_a_rare_crash_does_not_lift_the_rate_of_false_gains_or_of_met_floors(count):
    rng = random.Random(count)
    samples = [[float(rng.random() >= 0.05) for _ in range(count)] for _ in range(1000)]
    assert fmean(paired_difference([0.95] * count, after).low > 0 for after in samples) <= 0.025
    assert fmean(level_of(after).low > 0.95 for after in samples) <= 0.025
