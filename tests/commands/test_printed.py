"""Reading a number from a command's output."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regraft.domains.commands.readings import NoNumber, take_number
from regraft.guest.printed_forms import Output
from regraft.guest.printed_numbers import other_numbers, read_name, read_pattern
from regraft.records.direction import directions_in
from regraft.stats.units import factor_between


def number_in(printed, name="loss", first=None):
    """Return the number as a run would take it, where generation 0 printed `first`."""
    form = first and take_number(name, read_name(Output(first), name), None, None, [])[1]
    return take_number(name, read_name(Output(printed), name), form, None, [])[0]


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
        ("step 5 loss: 3\nFinal loss: tensor([0.25])", 0.25),
        ("loss: 0.25\nbaseline loss: 0.7", 0.25),
        ("iter 9: loss 3, time 12ms\niter 10: loss 0.25, time 12ms", 0.25),
        ("step 5 loss 0.25 lr 0.1", 0.25),
        ("The final loss is 0.25", 0.25),
        ("50%|█ | 1/2 [00:01, loss=0.9]\n│ loss │ 0.25 │", 0.25),
        ("epoch,loss,acc\n1,0.9,0.1\n2,0.25,0.3", 0.25),
        ("| model | loss |\n|---|---|\n| ours | 0.25 |", 0.25),
        ("Class   Images   loss): 100%|██| 3/3\n  all   90   0.25\n  cat   10   0.7", 0.25),
        ('{"step": 1, "loss": 3}\n{"step": 2, "loss": 0.25}', 0.25),
        ('[{"epoch": 1, "loss": 3}, {"epoch": 2, "loss": 0.25}]', 0.25),
        ("12:00:01,123 INFO loss: 3\n12:00:02,456 INFO loss: 0.25", 0.25),
        ("loss: 0.25\nEpoch 2: loss improved from 0.5 to 0.3", 0.25),
        ("loss: 2min 5s", 125),
        ("loss: 1 min 59 sec", 119),
        ("loss: 1 minute, 3 seconds", 63),
        ("loss: 2 hours and 30 minutes", 150),
        ("loss: 1 day, 2:00:00", 93600),
        ("loss: 5 min 7 min", 5),
        ("epoch 1 loss: 3 (best)\nepoch 2 loss: 0.25 (saved)", 0.25),
        ('loss: 0.25\nTraceback:\n  File "a.py", line 1, in <module>\n    print("loss: 1")', 0.25),
        ("loss\t0m1.5s", 1.5),
        ("loss: 0:01:02.5", 62.5),
        ("loss:   [1.1 ms 1.5 ms 1.9 ms]", 1.5),
        ("loss: 1_000", 1000),
        ("loss: 0.25\nval loss: 0.9", 0.25),
        ("Test loss: 0.25", 0.25),
    ],
)
def test_a_number_is_read_as_programs_print_it(output, value):
    assert number_in(output) == value


@pytest.mark.parametrize(
    "last",
    ["nan", "-inf", "0,25", "1.2.3", "01:30", "None", "0x1F", "N/A", "", "0.5 -> 0.4", "12 345"],
)
def test_a_last_value_that_is_no_number_does_not_give_way_to_an_earlier_one(last):
    with pytest.raises(NoNumber, match="a last loss"):
        number_in(f"loss: 1\nloss: {last}")


@pytest.mark.parametrize("printed", ["val_loss: 1\ntrain/loss: 2\nloss_sum: 3", "the loss is low"])
def test_another_name_is_not_taken_for_it(printed):
    with pytest.raises(NoNumber, match="printed no loss"):
        number_in(printed)


@pytest.mark.parametrize("name", ["val/loss", "pass@1", "Test accuracy", "time (ms)", "损失"])
def test_any_name_can_be_asked_for(name):
    assert number_in(f"step 3 {name}: 0.5", name) == 0.5


def test_json_keeps_its_nested_names():
    runs = [{"name": "load", "main": {"loss": 7}}, {"name": "save", "main": {"loss": 8}}]
    printed = json.dumps({"eval": {"loss": 0.2}, "runs": runs}, indent=2)
    assert number_in(f"Results:\n{printed}\nDone.", "eval.loss") == 0.2
    assert number_in(printed, "load.main.loss") == 7


def test_a_name_may_follow_its_number():
    assert number_in("BenchmarkSort-8 \t 9000\t 130 ns/op\t 64 B/op", "ns/op") == 130


# Each is an output, with {0} and {1} for two values that the name could mean.
SEVERAL = [
    "load: mean={0} ms\nsave: mean={1} ms",
    "load mean: {0}\nsave mean: {1}",
    "[train] mean: {0}\n[val] mean: {1}",
    "n=10 mean: {0}\nn=1000 mean: {1}",
    "mean: {0} (ours)\nmean: {1} (baseline)",
    "mean {0} ms on validation\nmean {1} ms on train",
    "Fold 1 mean: {0}\nFold 2 mean: {1}",
    "== load ==\nmean: {0}\n== save ==\nmean: {1}",
    "Benchmark 1: ./a\n  mean: {0} ms\n\nBenchmark 2: ./b\n  mean: {1} ms",
    "name    min    mean\n------\nload    1.0    {0}\nsave    1.0    {1}",
    "│ mean │ {0} │ {1} │",
    '{{"name": "load", "mean": {0}}}\n{{"name": "save", "mean": {1}}}',
    '{{"all": [{{"name": "load", "mean": {0}}}, {{"name": "save", "mean": {1}}}]}}',
    "epoch 9 mean: {0}\nTest mean: {1}",
    "mean: {0}\nEpoch 3: 100%|██| 5/5 [00:01<00:00, 4.1it/s, mean={1}]",
    "step 1 mean: {0}\nfinal mean: about {1}",
]


@pytest.mark.parametrize("form", SEVERAL)
def test_what_is_ambiguous_is_refused_with_a_pattern_for_each_candidate(form):
    with pytest.raises(NoNumber, match="--metric-pattern"):
        number_in(printed := form.format(10.5, 2.5), "mean")
    candidates = read_name(Output(printed), "mean").candidates
    later = Output(form.format(0.75, 123.25))
    found = [read_pattern(later, each.pattern, "mean").terms[0].number for each in candidates]
    assert found == [0.75, 123.25]


@pytest.mark.parametrize(
    ("name", "first", "later", "values"),
    [
        ("passed", "1 failed, 2 passed in 0.12s", "3 passed in 0.1s", [3]),
        ("usec", "20 loops, best of 5: 12 usec per loop", "50 loops, best of 5: 9 nsec", [9]),
        (
            "best of 5",
            "20 loops, best of 5: 12 usec\n5 loops, best of 5: 812 usec",
            "50 loops, best of 5: 7 usec\n50 loops, best of 5: 8 usec",
            [7, 8],
        ),
        (
            "Mean",
            "Name   Min   Mean\nsort   3.5   4.5\nsum   1,873.9   1,900.5",
            "Name   Min   Mean\nsort   1,003.5   1,004.5\nsum   873.9   900.5",
            [1004.5, 900.5],
        ),
    ],
)
def test_a_pattern_that_is_offered_reads_an_improvement_too(name, first, later, values):
    offered = [each.pattern for each in read_name(Output(first), name).candidates]
    assert [read_pattern(Output(later), each, name).terms[0].number for each in offered] == values


def test_a_name_is_offered_as_it_was_printed():
    with pytest.raises(NoNumber, match="--metric 'Mean accuracy'"):
        number_in("Fold 1 accuracy: 0.8\nFold 2 accuracy: 0.6\nMean accuracy: 0.7", "accuracy")


@pytest.mark.parametrize(
    ("first", "later", "value"),
    [
        ("t: 950 usec", "t: 1.9 msec", 1900),
        ("t: 900ms", "t: 1.2s", 1200),
        ("t: 58 s", "t: 1min 2s", 62),
        ("t: 1m2s", "t: 2 minutes", 120),
        ("t: 999 µs", "t: 0.95 ms", 950),
        ("t: 900 MiB", "t: 1 GiB", 1024),
        ("t: 2 usec per loop", "t: 800 nsec per loop", 0.8),
        ("t: 5 ops/ms", "t: 4000 ops/s", 4),
        ("t: 5 widgets", "t: 4 widgets", 4),
        ("t 5 acc 3", "t 4 lr 2", 4),
        (
            "Name (time in us)   t\nload   900.0 (1.0)",
            "Name (time in ms)   t\nload   1.5 (1.0)",
            1500,
        ),
        ('{"t": 9, "tUnit": "ns/op"}', '{"t": 2, "tUnit": "us/op"}', 2000),
    ],
)
def test_a_value_is_given_in_the_unit_of_generation_0(first, later, value):
    assert number_in(later, "t", first) == value


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("t: 950 ticks", "t: 2 kiloticks"),
        ("t: 950 ms", "t: 1"),
        ("t: 90%", "t: 93"),
        ("t: 900K", "t: 1.2M"),
        ("t: 9 it/s", "t: 2 s/it"),
        ("t: 8/10", "t: 9/100"),
        ("t: 0.9\nbest t: 1", "best t: 1"),
        ("val t: 1", "train t: 0.5"),
    ],
)
def test_a_child_cannot_change_what_is_read(first, later):
    with pytest.raises(NoNumber, match="generation 0"):
        number_in(later, "t", first)


def test_a_baselines_number_is_not_the_models():
    with pytest.raises(NoNumber, match="--metric 'baseline accuracy'"):
        number_in("Majority baseline accuracy: 0.5", "accuracy")


def test_a_flood_of_other_names_does_not_crowd_out_the_metric():
    printed = "\n".join([*(f"item_{n}: 1" for n in range(500)), "loss: 2"])
    assert number_in(printed) == 2 and len(other_numbers(Output(printed))) == 50


PIECES = [*'{}[]()|│:=,"\n\t -%/', "  ", "loss", '"loss"', "1", "2.5", "ms", "nan", "epoch", "9%|"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), min_size=50))
def test_any_output_gives_a_number_or_a_reason(outputs):
    for printed in outputs:
        other_numbers(Output(printed))
        try:
            assert math.isfinite(number_in(printed))
        except NoNumber as reason:
            assert str(reason).startswith("printed ")


@pytest.mark.parametrize(
    "word", ["nan", "inf", "e", "pi", "degC", "dB", "in", "per", "squared", "é"]
)
def test_no_other_word_that_pint_knows_is_converted(word):
    assert factor_between(word, "s") is None


@pytest.mark.parametrize(
    ("names", "directions"),
    [
        ("val_loss valLoss eval/loss logloss val_bpb RMSE latency_p95 ns/op ms_per_step", "lower"),
        ("val_acc Acc@1 mAP50-95 f1 score tokens_per_sec Requests/sec neg_log_loss", "higher"),
        ("false_positive_rate FNR size_kbytes binary_MB", "lower"),
        ("MB/s bytes_per_sec", "higher"),
        ("time_saved accuracy_loss", "higher lower"),
        ("sentiment berry_count uptime steps", ""),
    ],
)
def test_a_name_tells_the_direction_only_by_whole_words(names, directions):
    for name in names.split():
        assert sorted(directions_in(name)) == directions.split(), name
