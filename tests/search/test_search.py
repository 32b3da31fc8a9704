"""Statistics, parent policies, racing and the choice of a winner."""

import asyncio
import math
import random
from collections import Counter
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.beside_gepa import by_our_search
from benchmarks.intervals import SHAPES, draw, false_gains, interval
from benchmarks.simulate import NO_GAIN, REFERENCE, REGIMES, outcomes
from regraft.objectives.paired_tasks import verdict_of
from regraft.objectives.winner import choose_winner, contenders, ranked
from regraft.records import Result, Row, SearchNode
from regraft.records.verdict import Finding
from regraft.search import policies
from regraft.search.policies import POLICIES, History
from regraft.settings.spec import RunSpec
from regraft.stats.curtailment import race
from regraft.stats.intervals import chance_of_false_gain, mean_of, paired_difference


def paired(both, wins, losses, neither):
    return paired_difference(
        [1] * both + [0] * wins + [1] * losses + [0] * neither,
        [1] * (both + wins) + [0] * (losses + neither),
    )


def test_the_interval_matches_closed_forms():
    # With this many tasks it is the textbook -0.04 ± 1.96 × sqrt(236 - 64² / 1600) / 1600.
    assert paired(794, 86, 150, 570) == pytest.approx((-0.04, -0.059, -0.021), abs=5e-4)
    half = 1.959964**2 / (50 + 1.959964**2)
    assert paired(20, 0, 0, 30) == pytest.approx((0, -half, half))
    assert paired(0, 50, 0, 0) == pytest.approx((1, 1 - 2 * half, 1))
    findings = [Finding.of_interval(*paired(0, *n, 80)[1:]) for n in ((20, 0), (11, 9), (0, 20))]
    assert findings == [Finding.BETTER, Finding.NO_GAIN, Finding.WORSE]


@given(
    st.lists(st.tuples(*[st.sampled_from([0, 1]) | st.floats(0, 1)] * 2), min_size=1, max_size=30)
)
def test_the_interval_never_collapses_and_holds_its_estimate(pairs):
    delta, low, high = paired_difference(*zip(*pairs, strict=True))
    assert -1 <= low <= delta <= high <= 1 and high - low > 0.01


@pytest.mark.parametrize(
    "draw", [lambda r, p: float(r.random() < p), lambda r, p: r.betavariate(4 * p, 4 - 4 * p)]
)
def test_the_interval_covers_the_truth_nineteen_times_in_twenty(draw):
    rng = random.Random(1)

    def one():
        return paired_difference(
            [draw(rng, 0.3) for _ in range(40)], [draw(rng, 0.4) for _ in range(40)]
        )

    for intervals in ([one() for _ in range(600)], [mean_of([one(), one()]) for _ in range(600)]):
        assert sum(low <= 0.1 <= high for _, low, high in intervals) / 600 > 0.925


@pytest.mark.parametrize(("baseline", "tasks"), [(0.1, 50), (0.5, 50), (0.9, 75)])
def test_a_small_steady_gain_in_graded_scores_is_found(baseline, tasks):
    assert paired_difference([baseline] * tasks, [baseline + 0.05] * tasks).low > 0
    assert paired_difference([baseline] * 5, [baseline + 0.05] * 5).low <= 0


@pytest.mark.parametrize("shape", SHAPES)
def test_the_interval_covers_skewed_and_heavy_tailed_changes(shape):
    rng = random.Random(2)
    truth = fmean(draw(SHAPES[shape], rng, 50_000))
    found = [interval(draw(SHAPES[shape], rng, 50)) for _ in range(400)]
    assert fmean(low <= truth <= high for _, low, high in found) > 0.93


def test_ten_looks_claim_a_false_gain_less_than_one_time_in_twenty():
    assert sum(map(chance_of_false_gain, range(1, 10_000))) < 0.05
    rates = [false_gains(random.Random(0), 400, corrected) for corrected in (True, False)]
    assert rates[0] < 0.06 and rates[1] > 0.15


def test_a_winner_cannot_win_by_going_unscored_where_it_would_lose():
    def results(scores):
        return [Result(n, 0, "", s, None, "why", 0, 0, 0, 0) for n, s in enumerate(scores)]

    rows = {"train": [], "test": [Row("d", str(n), "", "", {}) for n in range(50)]}
    wins, baseline = [1.0] * 42, [0.0] * 8 + [1.0] * 34
    dodging = verdict_of(rows, results(baseline + [1.0] * 8), results(wins + [None] * 8))
    unlucky = verdict_of(rows, results(baseline + [None] * 8), results(wins + [None] * 8))
    assert (dodging.n, dodging.delta) == (unlucky.n, unlucky.delta)
    assert unlucky.is_gain and not dodging.is_gain


def test_dollars_are_never_compared_with_tokens():
    priced = SearchNode(0, None, "evaluated", 0.5, (), dollars=0.001, tokens=500)
    unpriced = priced._replace(id=1, dollars=None, tokens=400)
    assert contenders([priced, unpriced], 2) == [priced, unpriced]
    assert ranked([priced, unpriced])[0] == unpriced
    assert contenders([unpriced, priced._replace(tokens=9000)], 2) == [unpriced]


def node(number, parent, tasks, status="evaluated", cost=1):
    return SearchNode(number, parent, status, sum(tasks) / max(len(tasks), 1), tuple(tasks), cost)


NODES = [
    node(0, None, [1, 0, 0, 0]),
    node(1, 0, [1, 1, 1, 0]),
    node(2, 0, [0, 0, 1, 1], "raced_out"),
    node(3, 1, [], "invalid"),
]
HISTORY = History(NODES, Counter({0: 8, 1: 1}))


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


@pytest.mark.parametrize(
    ("policy", "weights"),
    [
        (policies.latest, [0, 0, 1]),
        (policies.uniform, [1, 1, 1]),
        (policies.best, [0, 1, 0]),
        (policies.score_prop, [sigmoid(-2.5), sigmoid(2.5), 0.5]),
        (
            policies.score_child_prop,
            [sigmoid(-2.5) / math.e, sigmoid(2.5) * math.exp(-1 / 512), 0.5],
        ),
        (policies.dgm, [sigmoid(-2.5) / 9, sigmoid(2.5) / 2, 0.5]),
        (policies.pareto, [0, 3, 2]),
    ],
)
def test_policies_weigh_as_published(policy, weights):
    assert policy(HISTORY, random.Random(0)) == pytest.approx(weights)


def picks(policy, history, draws=100):
    async def work():
        return Counter(
            [await POLICIES[policy].choose(history, random.Random(seed)) for seed in range(draws)]
        )

    return asyncio.run(work())


def test_climb_moves_to_a_close_rival_once_the_best_has_had_its_turns():
    nodes = [node(0, None, [0.5]), node(1, 0, [0.475])]
    assert [picks("climb", History(nodes, Counter({0: n})), 1) for n in (4, 5)] == [{0: 1}, {1: 1}]


def test_clade_credits_a_node_with_its_descendants():
    half, most = [1, 0] * 50, [1] * 90 + [0] * 10
    nodes = [
        node(0, None, [0] * 100),
        node(1, 0, half),
        node(2, 0, [1] * 65 + [0] * 35),
        node(3, 1, most),
        node(4, 3, [0] * 100),
        node(5, 2, [0] * 100),
        *(node(n, 1, [1] * 60 + [0] * 40) for n in (6, 7)),
    ]
    assert set(picks("clade", History(nodes, Counter()))) <= {1, 6, 7}


@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_copes_with_zeros_many_children_and_a_barren_parent(policy):
    assert picks(policy, History([node(0, None, [0, 0])], Counter({0: 999}))) == {0: 100}
    nodes = [node(0, None, [0]), node(1, 0, [1]), *(node(n, 1, [], "failed") for n in (2, 3, 4))]
    assert picks(policy, History(nodes, Counter())) == {0: 100}


def raced(child, leader):
    async def measure(count):
        return child[:count]

    return asyncio.run(race(measure, len(child), leader))


def test_racing_stops_early_only_on_clear_evidence():
    leader = [1.0, 0.0] * 50
    outcome = raced([0.0] * 100, leader)
    assert (outcome.dropped, len(outcome.scores), outcome.estimate) == (True, 17, 0)
    assert len(raced([0.0] * 100, [1.0] * 100).scores) == 13
    for kept in (leader, leader[::-1], [0.0] * 6 + [1.0] * 6 + leader[12:], [1.0] * 100):
        assert raced(kept, leader) == (kept, sum(kept) / 100, False)


def test_a_small_deficit_ends_a_race_only_when_few_tasks_are_left():
    leader = [1.0] * 2 + [0.0] * 98
    outcome = raced([0.0] * 100, leader)
    assert outcome.dropped and 50 < len(outcome.scores) <= 90


def test_one_lucky_score_does_not_win():
    lucky, steady, poor = (
        node(1, 0, [1] * 7 + [0] * 3),
        node(2, 0, [0] * 4 + [1] * 6),
        node(0, None, [0] * 10),
    )
    asked = []

    async def again(number, count):
        asked.append(number)
        return [0.3 if number == 1 else 0.6] * min(count, 10)

    assert asyncio.run(choose_winner([poor, lucky, steady], again)) == 2
    assert set(asked) == {1, 2}


def test_fresh_failures_carry_the_search_down_a_long_tail():
    found = [asyncio.run(by_our_search(seed)) for seed in range(10)]
    assert sum(outcome.score for outcome in found) / len(found) > 0.9


def test_in_simulation_the_default_spends_less_and_rarely_claims_a_false_gain():
    seeds = range(20)
    default, reference = (
        asyncio.run(outcomes(arm, REGIMES["typical"], seeds)) for arm in (RunSpec(), REFERENCE)
    )
    assert sum(o.evaluations for o in default) < 0.7 * sum(o.evaluations for o in reference)
    assert sum(o.true_score for o in default) > sum(o.true_score for o in reference)
    assert (
        sum(
            o.claimed_gain
            for o in asyncio.run(outcomes(RunSpec(generations=8), NO_GAIN, range(200)))
        )
        <= 10
    )
