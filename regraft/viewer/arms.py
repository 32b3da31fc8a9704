"""Group runs into the arms of an experiment, and give each arm's mean gain."""

import math
from collections import defaultdict
from statistics import fmean

from regraft.records import Json
from regraft.stats.intervals import mean_interval

ABOUT_INTERVALS = (
    "An arm's interval covers the spread between its runs, and is never narrower than their own "
    "intervals allow. Runs that share a test split share its luck."
)


def arms_of(runs: list[Json]) -> tuple[list[Json], list[str]]:
    """Return the arms, and notes on them. One label on different test data makes several arms."""
    notes, first_named = [ABOUT_INTERVALS], dict[tuple[str, str], int]()
    grouped: dict[str, list[int]] = defaultdict(list)
    data = list(dict.fromkeys(run["test_data"] for run in runs))
    for number, run in enumerate(runs):
        if (first := first_named.setdefault((run["label"], run["identity"]), number)) != number:
            notes.append(
                f"{run['name']} is the same run as {runs[first]['name']}, and counts once."
            )
            continue
        label = run["label"] or "(no label)"
        if data[1:]:
            label += f", test data {data.index(run['test_data']) + 1}"
        if run["test"] and run["test"]["in_sample"]:
            label += ", in-sample"
        grouped[label].append(number)
    if data[1:]:
        notes.append("Arms on different test data, or with different scorers, do not compare.")
    return [_arm(label, numbers, runs) for label, numbers in grouped.items()], notes


def _arm(label: str, numbers: list[int], runs: list[Json]) -> Json:
    tests = [runs[number]["test"] for number in numbers if runs[number]["test"]]
    arm: Json = {"label": label, "runs": numbers, "tested": len(tests)}
    for name in ("best", "delta"):
        arm[name] = fmean(test[name] for test in tests) if tests else None
    if not tests[1:]:
        return arm | {"ci95": None}
    mean, _, high = mean_interval([test["delta"] for test in tests])
    own = fmean((test["ci95"][1] - test["ci95"][0]) / 2 for test in tests) / math.sqrt(len(tests))
    margin, most = max(high - mean, own), math.inf if runs[0]["metric"] else 1
    return arm | {"ci95": [max(mean - margin, -most), min(mean + margin, most)]}
