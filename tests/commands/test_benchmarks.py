"""Several benchmarks make one number, and none may quietly get slower."""

import json

import pytest

from regraft.guest.benchmark_results import benchmarks_in
from tests.conftest import column, make_repo, regraft

pytestmark = pytest.mark.any_sandbox

# Each has a benchmark that takes 1.5 ms, and then one that takes 20 us.
PRINTED = {
    "pytest-benchmark": """
------------------------ benchmark: 2 tests ------------------------
Name (time in us)             Min                  Mean          Outliers  OPS (Kops/s)            Rounds
--------------------------------------------------------------------
test_parse[a b]        1,400.0000 (73.68)    1,500.0000 (75.00)       1;2        0.6667 (0.01)        600
test_render               19.0000 (1.0)         20.0000 (1.0)         3;4       50.0000 (1.0)        9000
--------------------------------------------------------------------

Legend:
""",
    "pyperf": "....\nparse: Mean +- std dev: 1.50 ms +- 0.02 ms\n....\nrender: Mean +- std dev: 20.0 us +- 0.3 us",
    "hyperfine": """
Benchmark 1: ./tool parse
  Time (mean ± σ):       1.5 ms ±   0.1 ms    [User: 1.0 ms, System: 0.4 ms]
  Range (min … max):     1.4 ms …   1.9 ms    900 runs

Benchmark 2: ./tool render
  Time (abs ≡):         20.0 µs               [User: 9.0 µs, System: 2.0 µs]
""",
    "Go": """
pkg: example/shop
BenchmarkParse/small-8   \t     800\t   1400000 ns/op\t      16 B/op
BenchmarkParse/small-8   \t     800\t   1600000 ns/op\t      16 B/op
BenchmarkRender-8        \t   60000\t     20000 ns/op
""",
    "criterion": """
Benchmarking parsing/a_rather_long_name/1024: Analyzing
parsing/a_rather_long_name/1024
                        time:   [1.4900 ms 1.5000 ms 1.5100 ms]
                        thrpt:  [1.0 MiB/s 1.1 MiB/s 1.2 MiB/s]
                 change:
                        time:   [-1.0000% +0.1000% +1.2000%] (p = 0.80 > 0.05)
render                  time:   [19.900 µs 20.000 µs 20.100 µs]
""",
    "Google": """
Benchmark                 Time             CPU   Iterations
-----------------------------------------------------------
BM_Parse/8_mean        1.50 ms         1.40 ms            3
BM_Parse/8_stddev      0.10 ms         0.10 ms            3
BM_Parse/8_cv          6.00 %          6.00 %             3
BM_Render             20000 ns        19000 ns        35000 items_per_second=5M/s
""",
    "JMH": """
Benchmark                 (size)   Mode  Cnt      Score     Error   Units
Shop.parse                    10   avgt    5      1.500 ±   0.020   ms/op
Shop.parse:gc.time            10   avgt    5     30.000                ms
Shop.render                   10  thrpt           50000.000         ops/s
""",
}
STORED = {
    "pytest-benchmark": lambda n, s: {"name": n, "stats": {"mean": s}},
    "pyperf": lambda n, s: {"metadata": {"name": n}, "runs": [{"warmups": []}, {"values": [s, s]}]},
    "Google": lambda n, s: {"name": n, "real_time": s * 1e9, "time_unit": "ns"},
    "hyperfine": lambda n, s: {"command": n, "mean": s},
    "JMH": lambda n, s: {"benchmark": n, "primaryMetric": {"score": 1 / s, "scoreUnit": "ops/s"}},
}


@pytest.mark.parametrize("tool", PRINTED)
def test_each_tools_table_is_read(tool):
    found = benchmarks_in(PRINTED[tool], [], "mean")
    assert list(found.values()) == pytest.approx([1.5e-3, 20e-6])
    assert "pars" in next(iter(found)).lower() and "render" in list(found)[1].lower()


@pytest.mark.parametrize("tool", STORED)
def test_each_tools_json_is_read_from_a_file_or_the_output(tool):
    listed = [STORED[tool]("parse", 1.5e-3), STORED[tool]("render", 20e-6)]
    document = {"JMH": listed, "hyperfine": {"results": listed}}.get(tool, {"benchmarks": listed})
    text = json.dumps(document, indent=1)
    for found in (
        benchmarks_in("", [text], "mean"),
        benchmarks_in(f"Running\n{text}\nDone", [], ""),
    ):
        assert found == pytest.approx({"parse": 1.5e-3, "render": 20e-6})


def test_other_output_has_no_benchmarks():
    assert benchmarks_in('loss: 0.3\ntime: 4 s\n[1, 2]\n{"results": 3}\n', ["[]"], "mean") == {}


def test_a_child_cannot_win_by_making_one_benchmark_slower_or_dropping_it(improve):
    bench = "import lib\nfor name, ns in lib.TIMES.items():\n    print(f'Benchmark{name}-2 10 {ns} ns/op')"
    make_repo("repo", {"bench.py": bench, "lib.py": "TIMES = dict(Parse=1000, Render=100)"})
    edits = ["Parse=10000, Render=90", "Parse=2000, Render=2", "Render=1", "Parse=250, Render=100"]
    edits = [f"echo 'TIMES = dict({times})' > lib.py" for times in edits]
    flags = ["--eval=python bench.py", "--metric=ns/op", "--minimize", "--editable=lib.py"]
    state = improve(*edits, flags=flags)
    assert column(state, "val") == pytest.approx([1, 3, 0.2, None, 0.5])
    assert column(state, "status")[2:] == ["suspect", "invalid", "evaluated"]
    assert "benchmark BenchmarkParse takes 2 times as long" in state["generations"][2]["reason"]
    assert (state["best"], state["test"]["gain"]) == (4, True)


def test_pytest_benchmark_itself_is_read(endpoint):
    tests = "\n".join(f"def test_{n}(benchmark):\n    benchmark(sum, range(99))" for n in "ab")
    make_repo("repo", {"test_speed.py": tests})
    flags = ["--eval=pytest --benchmark-max-time=0.01", "--metric=benchmarks"]
    said = regraft("check", "repo", *flags, "--meta-model=openai/x").output
    assert "the geometric mean of 2 benchmarks" in said and "Metric: lower benchmarks" in said
