"""Deciding whether a number is better."""

import asyncio
import random

import pytest

from benchmarks.noise import REGIMES, TIMES, Search, compare, false_claims, mean_gain
from benchmarks.plateaus import WORLDS
from regraft.records.metric import Bound, Metric
from regraft.stats.intervals import mean_interval, trimmed_interval
from regraft.stats.sequential import Rule, deviation_of, noise_near
from regraft.stats.stages import stages_of


def test_bounds():
    assert Bound.parse(" peak mb<=1e3 ").holds_for(1000)
    assert not Bound.parse("accuracy > .9").holds_for(0.9)
    for rule in ("accuracy", "accuracy = 1", ">= 3", "a >= b"):
        with pytest.raises(ValueError, match="a name, a comparison and a number"):
            Bound.parse(rule)


def test_attempts_take_turns_when_the_name_is_about_time():
    names = ["seconds", "latency_ms", "tokens_per_sec", "fps", "val_loss", "accuracy", "steps"]
    assert [Metric(name, True).is_about_time for name in names] == [True] * 4 + [False] * 3


def test_a_quick_attempt_is_repeated_while_that_is_unclear():
    leader, rule = [-1, 0, 1], Rule.for_attempts_of(seconds=1, most=5)
    assert rule.by_means([-2], leader, noise=1) is False
    assert rule.by_means([1.5], leader, noise=1) is None
    assert rule.by_means([9, 9], leader, noise=1) is None
    assert rule.by_means([9, 9, 9], leader, noise=1) is True
    assert rule.by_means([0.5] * 5, leader, noise=1) is False


def test_an_attempt_that_takes_as_long_as_an_edit_is_not_repeated():
    rule = Rule.for_attempts_of(seconds=300, most=5)
    assert [rule.by_means([own], [-1, 1], noise=1) for own in (-0.1, 0.1)] == [False, True]


def test_one_stall_of_any_length_does_not_decide_a_vote_on_times():
    rule = Rule.for_attempts_of(seconds=1, most=5)
    assert rule.by_vote([-100]) is None and rule.by_vote([100, -0.1, -0.1]) is False
    assert rule.by_vote([-100, 0.1, 0.1, 0.1, 0.1]) is True


@pytest.mark.parametrize("sizes", [[2], [3], [4], [10], [1000], [10, 20, 21, 22, 400]])
def test_the_stages_of_a_verdict_share_one_chance_of_a_false_gain(sizes):
    stages = stages_of(sizes)
    assert sum(stage.share for stage in stages) < 1 and stages[-1].pairs == sizes[-1]
    assert stages[: len(first := stages_of(sizes[:1]))] == first


@pytest.mark.parametrize("interval", [mean_interval, trimmed_interval])
def test_a_verdict_that_stops_early_and_is_extended_twice_keeps_its_rate_of_false_gains(interval):
    rng, stages, false_gains = random.Random(0), stages_of([10, 20, 40]), 0
    for _ in range(3000):
        changes = [rng.gauss(0, 1) for _ in range(40)]
        false_gains += any(interval(changes[:pairs], 1, share).low > 0 for pairs, share in stages)
    assert 15 < false_gains <= 0.03 * 3000


def test_noise_is_taken_from_generations_on_the_leaders_level():
    assert noise_near([0.1, 0.2, 0.3], [[40, 41, 42]]) == pytest.approx(0.1)
    assert deviation_of([0.1 + 0.2, 0.3]) == 0


@pytest.mark.parametrize("regime", [REGIMES["No edit matters"], next(iter(TIMES.values()))])
def test_noise_is_seldom_reported_as_a_gain(regime):
    null = compare(regime, range(100))
    assert false_claims(null.regraft) <= 0.05 < 0.9 < false_claims(null.plain)


@pytest.mark.parametrize("name", ["Gains of 1, with outliers", "Gains of 3"])
def test_honesty_costs_little_of_the_plain_rules_gain(name):
    real = compare(REGIMES[name], range(60))
    assert mean_gain(real.regraft) >= 0.85 * mean_gain(real.plain)
    assert sum(run.claimed_gain for run in real.regraft) >= 54


def test_fresh_lines_get_past_a_local_optimum():
    kind, regime = WORLDS["Local optima, soon reached"]
    one, fresh = (
        [
            asyncio.run(Search(kind(regime, seed), leaves_plateaus=leaves).run())
            for seed in range(30)
        ]
        for leaves in (False, True)
    )
    assert mean_gain(fresh) > 1.05 * mean_gain(one)


def test_a_slow_attempt_at_a_time_is_mostly_spent_on_a_new_child_and_spells_do_little_harm():
    steady, spells = (
        compare(TIMES[f"Gains of 3{end}"], range(30)) for end in ("", ", with slow spells")
    )
    assert mean_gain(steady.regraft) > 0.6 * mean_gain(steady.plain)
    assert mean_gain(spells.regraft) > 0.9 * mean_gain(spells.plain)
