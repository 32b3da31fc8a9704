"""Which rows are the same task, and that each such task is in one split, once."""

import csv
import re
from collections import Counter

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from regraft.datasets import helpdesk
from regraft.datasets.copies import groups_of_copies
from regraft.datasets.task import Task
from regraft.domains.loader import load_tasks
from regraft.errors import InputError
from regraft.settings import Settings

TEXT = "Where's my café order 1.5?"


def are_copies(one, other, targets=("a", "a")):
    return bool(groups_of_copies([Task("1", one, targets[0]), Task("2", other, targets[1])]))


def write_rows(name, header, rows):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return name


@pytest.mark.parametrize(
    "copy",
    [
        f"Re: {TEXT}",
        f"RE: Fwd: re[2]: {TEXT}",
        f"AW:{TEXT}",
        f"[EXTERNAL] {TEXT}",
        f"> {TEXT}",
        f"Hi, {TEXT} Thanks!",
        f"{TEXT}\n\nSent from my iPhone",
        f'"{TEXT}"',
        f"Dear support team, {TEXT} Thank you very much. Kind regards",
        f"回复：{TEXT}",
        "Where's my café — order #1.5 ?",
        "where’s my cafe order 1.5.",
        "Wheres my cafe\u0301\xa0order １.5 ?!",
        "WHERE'S MY CAFÈ, ORDER 1.5…",
        "Where's my ca\u200bfé order 1.5",
    ],
)
def test_what_mail_and_typing_add_makes_a_near_copy(copy):
    assert are_copies(TEXT, copy)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Is 12 even?", "Is 14 even?"),
        ("Is 1.5 small?", "Is 15 small?"),
        ("Is .5 small?", "Is 5 small?"),
        ("Is -3 odd?", "Is 3 odd?"),
        ("Is 2+2 even?", "Is 2*2 even?"),
        ("Is a-b zero?", "Is a b zero?"),
        ("x != 1", "x = 1"),
        ("( [ ] )", "[ ( ) ]"),
        ("My kettle broke", "My toaster broke"),
        ("dog bites man", "man bites dog"),
        ("Return it", "turn it"),
        ("Hello", "Thanks"),
        ("Hi!", "Hello!"),
        ("What does this mean? 🙂", "What does this mean? 🎉"),
        ("Hi there!", "Hello there!"),
        ("Is 4! even?", "Is 4 even?"),
        ("Is 2² even?", "Is 22 even?"),
        ("Is there a path?\n.#.\n..#", "Is there a path?\n..#\n.#."),
        ("Who wins? X.O. ....", "Who wins? X..O ...."),
        ("Decode ... ---", "Decode .. ---"),
        ("दिल", "दल"),
        ("かき", "がき"),
    ],
)
def test_rows_that_only_look_alike_are_not_copies(one, other):
    assert not are_copies(one, other)


def test_a_small_difference_that_changes_the_answer_makes_another_task():
    assert not are_copies("résumé", "resume", ("noun", "verb"))
    assert are_copies("Resume  it", "resume it", ("noun", "verb"))


@given(st.lists(st.text(min_size=1, max_size=12), min_size=1, max_size=8))
def test_any_text_is_a_copy_of_itself_and_in_one_group(texts):
    groups = groups_of_copies([Task(str(n), text, "a") for n, text in enumerate(texts * 2)])
    assert sorted(place for group in groups for place in group) == list(range(2 * len(texts)))
    assert all(
        place + len(texts) in group for group in groups for place in group if place < len(texts)
    )


def test_one_question_on_other_passages_is_many_tasks_with_ids_of_their_own():
    rows = [("Is it good?", "yes", f"Review {n % 30}") for n in range(40)]
    settings = Settings(
        domain=[write_rows("t.csv", ["input", "target", "passage"], rows)], extra_column=["passage"]
    )
    loaded = load_tasks(settings, print).rows
    assert len({row.key for split in loaded.values() for row in split}) == 30


def test_a_copy_stays_where_it_is_most_held_out_in_any_domain():
    header, said = ["input", "target", "split"], []
    one = [(f"q{n}", "a", split) for n, split in enumerate(["train", "train", "val", "test"])]
    two = [("Re: q0", "a", "test"), ("q3.", "a", "train"), ("r1", "a", "train"), ("r2", "a", "val")]
    files = [write_rows("one.csv", header, one), write_rows("two.csv", header, two)]
    rows = load_tasks(Settings(domain=files), said.append).rows
    assert {split: sorted(row.input for row in own) for split, own in rows.items()} == {
        "train": ["q1", "r1"],
        "val": ["q2", "r2"],
        "test": ["Re: q0", "q3"],
    }
    assert (
        "Left out 2 rows" in said[0] and "one row 1 ('q0') repeats two row 1 ('Re: q0')" in said[0]
    )


def test_two_domains_on_the_same_texts_share_them_out():
    files = [
        write_rows(f"{name}.csv", ["input", "target"], [(f"text {n}", name) for n in range(40)])
        for name in "ab"
    ]
    rows = [row for own in load_tasks(Settings(domain=files), print).rows.values() for row in own]
    assert Counter(row.domain for row in rows) == {"a": 20, "b": 20}
    assert len({row.input for row in rows}) == 40


def test_near_copies_can_be_kept():
    rows = [(f"bán {n}{end}", "a") for n in range(9) for end in ("", ".", " ")]
    said, file = [], write_rows("t.csv", ["input", "target"], rows)
    for keep, count in ((False, 9), (True, 18)):
        loaded = load_tasks(Settings(domain=[file], keep_near_copies=keep), said.append)
        assert sum(map(len, loaded.rows.values())) == count
    assert "--keep-near-copies" in said[0] and "--extra-column" in said[1]


def test_too_few_different_rows_are_refused_with_the_cause():
    with pytest.raises(InputError, match="different inputs"):
        load_tasks(
            Settings(
                domain=[write_rows("t.csv", ["input", "target"], [("q", "a"), ("q.", "a")] * 9)]
            ),
            print,
        )


@pytest.mark.parametrize("sizes", [{}, {"train_size": 900, "test_size": 500}])
def test_no_two_splits_of_helpdesk_share_a_template(sizes):
    with open(helpdesk.__file__.replace(".py", ".yaml")) as file:
        templates = [text for team in yaml.safe_load(file).values() for text in team]
    patterns = [
        re.compile(re.sub(r"\\\{\w+\\\}", "[\\\\w ]+", re.escape(text)), re.I) for text in templates
    ]
    said = []
    rows = load_tasks(Settings(**sizes), said.append).rows
    used = {
        split: [
            max((p for p in patterns if p.search(row.input)), key=lambda p: len(p.pattern))
            for row in own
        ]
        for split, own in rows.items()
    }
    assert not set(used["train"]) & set(used["val"] + used["test"]) and not set(used["val"]) & set(
        used["test"]
    )
    assert (
        len(set(used["test"])) >= 100
        and len(rows["test"]) == sizes.get("test_size", 100)
        and not said
    )
