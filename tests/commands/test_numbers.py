"""Deciding whether a number is better."""

import pytest

from benchmarks.noise import REGIMES, compare, false_claims
from regraft.records.metric import Bound, Metric
from regraft.stats.sequential import deviation_of, leads, noise_near


def test_bounds():
    assert Bound.parse(" peak mb<=1e3 ").holds_for(1000)
    assert not Bound.parse("accuracy > .9").holds_for(0.9)
    for rule in ("accuracy", "accuracy = 1", ">= 3", "a >= b"):
        with pytest.raises(ValueError, match="a name, a comparison and a number"):
            Bound.parse(rule)


def test_attempts_take_turns_when_the_name_is_about_time():
    names = ["seconds", "latency_ms", "tokens_per_sec", "fps", "val_loss", "accuracy", "steps"]
    assert [Metric(name, True).is_about_time for name in names] == [True] * 4 + [False] * 3


def test_a_child_is_repeated_only_while_it_is_unclear():
    leader = [-1, 0, 1]
    assert leads([-0.5], leader, noise=1, most=5) is False
    assert leads([1.5], leader, noise=1, most=5) is None
    assert leads([9, 9], leader, noise=1, most=5) is None
    assert leads([9, 9, 9], leader, noise=1, most=5) is True
    assert leads([0.5] * 5, leader, noise=1, most=5) is False


def test_noise_is_taken_from_generations_on_the_leaders_level():
    assert noise_near([0.1, 0.2, 0.3], [[40, 41, 42]]) == pytest.approx(0.1)
    assert deviation_of([0.1 + 0.2, 0.3]) == 0


def test_noise_is_seldom_kept_or_reported_as_a_gain():
    null = compare(REGIMES["No edit matters"], range(100), attempts=45)
    assert false_claims(null.regraft) <= 0.05 < 0.9 < false_claims(null.plain)
    assert sum(run.kept for run in null.regraft) < sum(run.kept for run in null.plain) / 4
    real = compare(REGIMES["Gains of 3"], range(20), attempts=60)
    assert sum(run.claimed_gain and run.true_gain > 0 for run in real.regraft) >= 15
