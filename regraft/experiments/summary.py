"""An audit's answers as they are kept in its folder, for the viewer to show."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from regraft.experiments.findings import ENDINGS, Estimate, Findings
from regraft.files.atomic import write_atomically
from regraft.progress.text import one_line
from regraft.records import Json
from regraft.settings.schema import Strict

FOLDER, FILE, LARGEST = "audit", "findings.json", 4 << 20
CONTROLS = {"one_edit": "one edit", "best_of_n": "the best of {} edits", "voting": "{} votes"}


class NamedEstimate(Strict):
    name: str
    found: tuple[float, float, float]  # a gain, and its 95% interval
    unit: str  # as it follows the number
    verdict: str

    @classmethod
    def of(cls, name: str, estimate: Estimate, if_above_zero: str = "better") -> "NamedEstimate":
        unit, verdict = ENDINGS.get(estimate.unit, ""), estimate.verdict(if_above_zero)
        return cls(name=name, found=estimate.scaled, unit=unit, verdict=verdict)


class Answer(Strict):
    question: str
    estimates: list[NamedEstimate]
    remarks: list[str] = []


class Summary(Strict):
    generations: int  # that the run had then
    answers: list[Answer]


def save_summary(findings: Findings, generations: int, folder: Path) -> None:
    summary = Summary(generations=generations, answers=list(_answers(findings)))
    write_atomically(folder / FILE, summary.model_dump_json().encode())


def summary_in(run: Path, generations: int) -> Json | None:
    if not (file := run / FOLDER / FILE).is_file():
        return None
    try:
        with file.open("rb") as stream:
            summary = Summary.model_validate_json(stream.read(LARGEST))
    except ValidationError:
        return {"problem": f"{FOLDER}/{FILE} is damaged. Repeat the audit to write it again."}
    return summary.model_dump() | {"is_current": summary.generations == generations}


def _answers(findings: Findings) -> Iterable[Answer]:
    improver = findings.improver
    parts = [NamedEstimate.of(f"On {p.name}", p.lead, "improved") for p in improver.problems]
    if improver.lead and parts[1:]:
        parts.insert(0, NamedEstimate.of("On all the problems", improver.lead, "improved"))
    yield Answer(
        question=f"Is improver {improver.last} better than the first?"
        if improver.last
        else "Did the improver improve?",
        estimates=parts,
        remarks=[line for line in improver.lines() if not line.startswith("On ")],
    )
    leads = [
        NamedEstimate.of(f"The winner over {CONTROLS[each.name].format(each.size)}", each.lead)
        for each in findings.controls
    ]
    whole = NamedEstimate.of("The winner over generation 0", findings.gain)
    yield Answer(question="Did the search earn its cost?", estimates=[whole, *leads])
    yield Answer(
        question="Which ancestor's edit carried the gain?",
        estimates=[
            NamedEstimate.of(f"{each.generation}: {one_line(each.hypothesis or '', 90)}", each.gain)
            for each in findings.ancestors
        ],
    )
