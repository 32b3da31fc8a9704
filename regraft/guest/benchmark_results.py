"""Read the results of a benchmarking tool, from what it printed or from its JSON.

Each reader yields a benchmark's name and its seconds for one operation. A name may come again.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from statistics import fmean, median
from typing import Any

MOST_BENCHMARKS, LONGEST_NAME, LONGEST_LINE = 500, 200, 2000
IN_SECONDS = {"ps": 1e-12, "ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3}
IN_SECONDS |= {"s": 1.0, "sec": 1.0, "m": 60.0, "min": 60.0}
NUMBER, UNIT = r"\d[\d,]*\.?\d*(?:e[-+]?\d+)?", f"(?:{'|'.join(IN_SECONDS)})"
TIME = rf"(?P<number>{NUMBER}) (?P<unit>{UNIT})\b"
# In these, one line has the time. One with no name takes that of the last heading.
LINES = {
    "Go": rf"(?P<name>Benchmark\S+?)(?:-\d+)?\s+\d+\s+{TIME}/op",
    "Google": rf"(?P<name>\S.*?)\s+{TIME}\s+(?P<cpu>{NUMBER}) {UNIT}\s+\d+(?:\s|$)",
    "pyperf": rf"(?:(?P<name>\S.*?): )?(?:Mean \+- std dev|Median \+- MAD): {TIME}",
    "hyperfine": rf"\s+Time \((?:mean ± σ|abs ≡)\):\s+{TIME}",
    "criterion": rf"(?P<name>\S.*?)?\s+time:\s+\[{NUMBER} {UNIT} {TIME}",
    "cargo": rf"test (?P<name>\S+)\s+\.\.\. bench:\s+{TIME}/iter",
}
HYPERFINES_HEADING = re.compile(r"Benchmark #?\d+: (.*)")
AN_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv)$")
JMH_ROW = re.compile(
    rf"(\S+)((?:\s+\S+)*?)\s+(thrpt|avgt|sample|ss)\s+(?:\d+\s+)?({NUMBER})\s+(?:\S\s+\S+\s+)?(\S+/\S+)\s*$"
)
PYTESTS_HEADER = re.compile(rf"Name \(time in ({UNIT})\)\s+(.*)")
PYTESTS_RATIO = re.compile(r"\s+\((?:>?[\d.]+|inf)\)(?=\s|$)")

Times = Iterator[tuple[str, float]]


def benchmarks_in(printed: str, files: list[str], statistic: str) -> dict[str, float]:
    """The mean counts, unless the `statistic` is another that the tool gives.

    A JSON file has more digits than a table, so it comes first.
    """
    starts = [found.start() for found in re.finditer(r"^[\[{]", printed, re.M)][:20]
    for text, start in [*((text, 0) for text in files), *((printed, each) for each in starts)]:
        with suppress(
            ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError
        ):
            document, _ = json.JSONDecoder().raw_decode(text, start)
            if found := _averaged(_in_json(document, statistic)):
                return found
    lines = [line for line in printed.split("\n") if len(line) < LONGEST_LINE]
    return _averaged(
        iter([*_in_lines(lines, statistic), *_in_pytests_table(lines, statistic), *_of_jmh(lines)])
    )


def _averaged(times: Times) -> dict[str, float]:
    by_name = defaultdict(list)
    for name, seconds in times:
        by_name[name.strip()[:LONGEST_NAME]].append(float(seconds))
    return {name: fmean(own) for name, own in list(by_name.items())[: MOST_BENCHMARKS + 1]}


def _in_json(document: Any, statistic: str) -> Times:
    if isinstance(document, list):
        for each in document:
            name = " ".join(
                [each["benchmark"], *each.get("params", {}).values(), each.get("mode", "")]
            )
            yield name, _for_one(each["primaryMetric"]["score"], each["primaryMetric"]["scoreUnit"])
        return
    usual = statistic if statistic in ("min", "median") else "mean"
    for each in document.get("results", []):
        yield each["command"], each[usual]
    for each in document.get("benchmarks", []):
        if "stats" in each:
            yield (
                each.get("fullname", each["name"]),
                each["stats"].get(usual, each["stats"]["mean"]),
            )
        elif "runs" in each:
            about = document.get("metadata", {}) | each.get("metadata", {})
            values = [value for run in each["runs"] for value in run.get("values", [])]
            yield about["name"], {"min": min, "median": median, "mean": fmean}[usual](values)  # type: ignore[operator]
        elif each.get("aggregate_name", "mean") == "mean":
            clock = "cpu_time" if statistic.startswith("cpu") else "real_time"
            yield each.get("run_name", each["name"]), each[clock] * IN_SECONDS[each["time_unit"]]


def _in_lines(lines: list[str], statistic: str) -> Times:
    package, heading = "", ""
    for line in lines:
        for tool, pattern in LINES.items():
            if not (found := re.match(pattern, line)):
                continue
            name = found.groupdict().get("name") or (heading if tool != "pyperf" else "timeit")
            number = found["cpu" if tool == "Google" and statistic.startswith("cpu") else "number"]
            if tool == "Google" and (aggregate := AN_AGGREGATE.match(name)):
                name = aggregate[1] if aggregate[2] == "mean" else ""
            if name:
                yield package * (tool == "Go") + name, _number(number) * IN_SECONDS[found["unit"]]
            break
        else:
            package = f"{line[5:].rpartition('/')[2]}." if line.startswith("pkg: ") else package
            if line[:1].strip() and not line.startswith("Benchmarking "):
                heading = named[1] if (named := HYPERFINES_HEADING.match(line)) else line


def _in_pytests_table(lines: list[str], statistic: str) -> Times:
    columns: list[str] = []
    unit = ""
    for line in lines:
        if header := PYTESTS_HEADER.match(line):
            unit, columns = header[1], re.sub(r" \(\w+/s\)", "", header[2]).lower().split()
        elif not line.strip():
            columns = []
        elif columns and not line.startswith("-"):
            name, *cells = PYTESTS_RATIO.sub("", line).rsplit(None, len(columns))
            row = dict(zip(columns, cells, strict=False))
            wanted = [statistic] * (statistic in ("min", "median")) + ["mean", "median", "min"]
            cell = next((row[column] for column in wanted if column in row), "")
            if len(cells) == len(columns) and re.fullmatch(NUMBER, cell):
                yield name, _number(cell) * IN_SECONDS[unit]


def _of_jmh(lines: list[str]) -> Times:
    """A row with a colon in its name is a profiler's figure, or a percentile."""
    for line in lines:
        if line.rstrip()[-7:].count("/") and (row := JMH_ROW.match(line)) and ":" not in row[1]:
            with suppress(KeyError, ZeroDivisionError):
                yield " ".join([row[1], *row[2].split(), row[3]]), _for_one(_number(row[4]), row[5])


def _for_one(score: float, unit: str) -> float:
    above, _, below = unit.partition("/")
    return IN_SECONDS[below] / score if above == "ops" else IN_SECONDS[above] * score


def _number(text: str) -> float:
    return float(text.replace(",", ""))
