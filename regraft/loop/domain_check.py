"""`regraft domains check`: does each task give full marks to its own right answer?"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from regraft.errors import Outage
from regraft.evaluation.domain import Grade
from regraft.evaluation.lab import ScoringBench
from regraft.evaluation.loading import load_tasks
from regraft.loop import equipment
from regraft.progress import Progress
from regraft.records import SPLITS, Row
from regraft.settings import Settings
from regraft.together import together


class Checked(NamedTuple):
    name: str
    scorer: str
    sizes: dict[str, int]
    example: Row
    grades: list[tuple[Row, Grade | None]]  # None where there is no right answer to try


def check_domains(settings: Settings, progress: Progress) -> Iterator[Checked]:
    """It calls no model, so a judge is not tried."""
    tasks = load_tasks(settings, progress.say)
    rows = list(
        {(r.domain, r.id, r.input): r for split in SPLITS for r in tasks.rows[split]}.values()
    )
    with equipment.passing_lab(settings, tasks, (), Path("outputs"), progress) as lab:

        async def grade_all() -> list[Grade | None]:
            async with lab.rooms() as rooms:
                return await together(grade(row, ScoringBench(rooms, 0, "check")) for row in rows)

        async def grade(row: Row, bench: ScoringBench) -> Grade | None:
            domain = lab.domains[row.domain]
            if domain.spec.scorer == "judge":
                return None
            async with lab.task_slots:
                try:
                    return await domain.grade_reference(row, bench)
                except Outage as outage:
                    return Grade(0.0, str(outage))

        graded = list(zip(rows, equipment.work_in(lab, grade_all), strict=True))
    for spec in tasks.specs:
        own = [pair for pair in graded if pair[0].domain == spec.name]
        sizes = {str(s): sum(row.domain == spec.name for row in tasks.rows[s]) for s in SPLITS}
        yield Checked(spec.name, spec.scorer, sizes, own[0][0], own)
