"""Make one number of several benchmarks: the geometric mean of their ratios to generation 0."""

from collections.abc import Mapping
from statistics import geometric_mean

from regraft.domains.commands.readings import NoNumber, is_usable
from regraft.guest.benchmark_results import MOST_BENCHMARKS
from regraft.guest.printed_numbers import Reading
from regraft.progress.figures import counted, some_of
from regraft.records.metric import BENCHMARKS, ONE_BENCHMARK, Form, Metric

# The tools call a benchmark's result by these names.
OF_A_RESULT = {
    *("mean", "median", "min", "time", "real_time", "cpu", "cpu_time"),
    *("ns/op", "ns/iter", "score", "ops"),
}


def is_meant(name: str, reading: Reading, first: Form | None, times: Mapping[str, float]) -> bool:
    """A name such as `mean` stands for all the benchmarks, unless one number alone has it."""
    if first or name == BENCHMARKS:
        return name == BENCHMARKS or bool(first and first.benchmarks)
    return bool(times) and not reading.terms and name.lower().rpartition(".")[2] in OF_A_RESULT


def combined(
    metric: Metric, times: Mapping[str, float], first: Form | None
) -> tuple[dict[str, float], Form]:
    """Return the metric, and each benchmark's time, as shares of generation 0's first attempt.

    Where a higher number is sought, the metric is the inverse: how many times as fast it is.
    """
    if not times:
        raise NoNumber(
            "printed no results of pytest-benchmark, pyperf, hyperfine, Go, criterion, Google "
            "Benchmark or JMH"
        )
    if len(times) > MOST_BENCHMARKS:
        raise NoNumber(f"printed over {MOST_BENCHMARKS} benchmarks. Run fewer")
    usual = first.benchmarks if first else dict(times)
    if missing := [
        name for name in usual if not (is_usable(times.get(name, 0)) and times.get(name, 0) > 1e-30)
    ]:
        raise NoNumber(f"printed no time above zero for {some_of(missing)}, as generation 0 must")
    ratios = {ONE_BENCHMARK + name: times[name] / seconds for name, seconds in usual.items()}
    mean = geometric_mean(ratios.values())
    line = f"the geometric mean of {counted(len(usual), 'benchmark')}: {some_of(list(usual))}"
    return {metric.name: mean if metric.minimize else 1 / mean} | ratios, Form("", "", line, usual)
