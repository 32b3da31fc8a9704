"""The search, its budgets and its verdict."""

from random import Random

import pytest

from tests.conftest import column
from tests.engine.in_process import FIRST_CHANCE, World

pytestmark = pytest.mark.usefixtures("endpoint")


def test_luck_is_rarely_called_a_gain_and_a_real_gain_is_found():
    def verdicts(chance, runs):
        worlds = [World([chance] * 3, is_lucky=True, seed=seed) for seed in range(runs)]
        return [world.start(f"{chance}-{world.seed}", test=60)["test"] for world in worlds]

    equals = verdicts(FIRST_CHANCE, 40)
    assert sum(test["delta"] > 0 for test in equals) >= 8  # These would pass for gains elsewhere.
    assert sum(test["gain"] for test in equals) <= 2
    assert all(test["gain"] for test in verdicts(0.75, 3))


def test_the_order_in_which_work_ends_changes_nothing():
    def made(tasks_at_once):
        world = World([0.5, 0.5, 0.0, 0.8, 0.3, 0.9], is_lucky=True, pace=Random(tasks_at_once))
        flags = {"select": "score_child_prop", "parallel_children": 3}
        state = world.start(str(tasks_at_once), parallel_tasks=tasks_at_once, **flags)
        return [column(state, name) for name in ("parent", "status", "val", "val_n")], state["test"]

    assert made(1) == made(4) == made(16)


def test_patience_ends_a_search_that_has_stopped_rising_and_can_be_raised():
    world = World([0.1, 0.5, 0.3, 0.4, 0.9])
    state = world.start(patience=2)
    assert (state["stop_reason"], column(state, "id")[-1], state["best"]) == ("patience", 4, 2)
    state = world.resume(patience=3)
    assert (state["stop_reason"], state["best"]) == ("generations", 5)


@pytest.mark.parametrize(("at_once", "last"), [(1, 2), (2, 3)])
def test_a_target_ends_the_search_with_the_children_that_are_under_way(at_once, last):
    state = World([0.5, 0.8, 0.3, 0.9, 1]).start(target=0.8, parallel_children=at_once)
    assert (state["stop_reason"], state["best"], column(state, "id")[-1]) == ("target", 2, last)


def test_an_edit_is_allowed_what_its_evaluation_and_the_test_leave_of_the_time():
    world = World([0.5, 0.9], seconds_for_an_edit=1000)
    state = world.start(time_budget=3600)
    first, second = world.time_allowed
    assert 3550 < first < 3600 - (20 + 2 * 30) / 8 and 1000 < first - second < 1020
    assert state["test"]["gain"] and 2000 < state["seconds"] < 2030


def test_a_time_budget_ends_an_endless_edit_and_still_tests_and_a_higher_one_goes_on():
    world = World([0.9, None])
    state = world.start(time_budget=600)
    assert state["stop_reason"] == "time_budget" and state["test"]["n"] == 30
    assert column(state, "status") == ["evaluated", "evaluated", "pending"]
    world.chances[1] = 1
    assert world.resume(time_budget=1200)["best"] == 2
    assert world.time_allowed[-1] < 600  # The time that it took before still counts.
