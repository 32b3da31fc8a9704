"""Reading a number from a command's output, and deciding whether it is better."""

import json
import math

import pytest

from benchmarks.noise import REGIMES, compare, false_claims
from regraft.guest.printed_numbers import numbers_in
from regraft.records.metric import Bound, Metric
from regraft.search.repeats import deviation_of, leads, noise_near


def loss_in(output, name="loss"):
    printed = numbers_in(output.splitlines(), [name]).get(name)
    return printed and printed.value


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("loss: 0.25", 0.25),
        ("loss=0.25", 0.25),
        ("METRIC loss=0.25", 0.25),
        ("loss:          0.997900\npeak_vram_mb:     45060.2", 0.9979),
        ('{"loss": 0.25, "step": 3}', 0.25),
        ('{"eval": {"loss": "0.25"}}', 0.25),
        ('{"loss": 0.25, "train": {"loss": 9}}', 0.25),
        ("{'loss': 0.25, 'learning_rate': 5e-05, 'epoch': 1.0}", 0.25),
        ("10/10 - 0s - loss: 0.25 - val_loss: 0.5", 0.25),
        ("Epoch 3: 100%|██| 5/5 [00:01<00:00, 4.1it/s, loss=0.25, v_num=0]", 0.25),
        ("loss: 4\nloss: 0.25\ndone", 0.25),
        ("loss: 4\rloss: 0.25", 0.25),
        ("\x1b[32mloss\x1b[0m: \x1b[1m0.25\x1b[0m", 0.25),
        ("loss = -2.5e-3", -0.0025),
        ("loss: \u22120.5", -0.5),
        ("loss: tensor(0.25, grad_fn=<MeanBackward0>)", 0.25),
        ("loss: np.float64(0.25)", 0.25),
        ("loss: 1,234.5", 1234.5),
        ("loss: 25%", 25),
        ("loss: 12ms", 12),
        ("The final loss: .25.", 0.25),
        ("loss=1,accuracy=2", 1),
        ("val_loss: 1\ntrain/loss: 2\nloss_sum: 3", None),
        ("the loss is low", None),
        ("loss: 1_000", 1000),
        ("loss: 0.25\nval loss: 0.9", 0.25),
        ("Test loss: 0.25", 0.25),
    ],
)
def test_a_number_is_read_as_programs_print_it(output, value):
    assert loss_in(output) == value


@pytest.mark.parametrize("last", ["nan", "-inf", "0,25", "1.2.3", "01:30", "None", "1m30s", "0x1F"])
def test_a_last_value_that_is_no_number_does_not_give_way_to_an_earlier_one(last):
    assert not math.isfinite(loss_in(f"loss: 1\nloss: {last}"))


@pytest.mark.parametrize("name", ["val/loss", "pass@1", "Test accuracy", "time (ms)", "损失"])
def test_any_name_can_be_asked_for(name):
    assert loss_in(f"step 3 {name}: 0.5", name) == 0.5


def test_indented_json_keeps_its_nested_names():
    output = json.dumps({"eval": {"loss": 0.2}, "train": {"loss": 0.1}}, indent=2)
    assert loss_in(f"Results:\n{output}\nDone.", "eval.loss") == 0.2


def test_a_flood_of_other_names_does_not_crowd_out_the_metric():
    numbers = numbers_in([*(f"item_{n}: 1" for n in range(500)), "loss: 2"], ["loss"])
    assert numbers["loss"].value == 2 and len(numbers) < 60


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
