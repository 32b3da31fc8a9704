"""Evidence for an edit outside a run, from the folders that run_eval.py has written."""

import contextlib
import csv
import json
from collections.abc import Callable, Sequence
from pathlib import Path

from regraft.files.tree import json_file
from regraft.progress.figures import counted
from regraft.proposers.evidence import Evidence
from regraft.proposers.failures import Case
from regraft.records import Result, Row

UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError, csv.Error)


def evidence_in(evals: Path, training_rows: Sequence[Row], say: Callable[[str], None]) -> Evidence:
    """Take scores, and the rows of training reports. Other files might hold held-out answers."""
    scores: dict[str, float] = {}
    lines: list[str] = []
    cases: list[Case] = []
    for path in sorted(evals.rglob("report.json")):
        with contextlib.suppress(*UNREADABLE):
            report = json.loads(path.read_bytes())
            split, folder = report.get("split"), path.parent.relative_to(evals).as_posix()
            if split != "test":
                name = f"{folder if folder != '.' else split or 'last'} score"
                scores[name] = float(report["score"])
                size = f" on {int(report['n']):,} tasks" if "n" in report else ""
                lines.append(f"This agent: {name} {scores[name]:.3g}{size}.")
            if split == "train":
                cases += _cases_in(path.with_name("predictions.csv"), training_rows)
    if any(evals.rglob("*")):
        seen = f"{counted(len(scores), 'score')} and {counted(len(cases), 'training row')}"
        advice = "" if cases else " To show it failures, first use `run_eval.py --split train`."
        say(f"Of {evals}, the agent sees {seen}.{advice}")
    return Evidence(
        sections={"scores": "\n".join(lines)},
        files={"summary.json": json_file({"parent": scores, "attempts": []})} if scores else {},
        cases=cases,
        training_rows=training_rows,
        least_seen_first=range(len(training_rows)),
    )


def _cases_in(predictions: Path, training_rows: Sequence[Row]) -> list[Case]:
    known = {(row.domain, row.id): row for row in training_rows}
    with predictions.open(newline="", encoding="utf-8") as file:
        lines = [line for line in csv.DictReader(file) if line["score"]]
    cases = []
    for line in lines:
        row = Row(line["domain"], line["id"], line["input"], line["target"], {})
        result = Result(
            position=0,
            repeat=0,
            prediction=line["prediction"],
            score=float(line["score"]),
            error=line["error"] or None,
            feedback=line["feedback"] or None,
            seconds=0,
            calls=0,
            tokens=0,
            cost=None,
        )
        cases.append(Case(known.get((row.domain, row.id), row), result))
    return cases
