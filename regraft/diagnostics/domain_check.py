"""`regraft domains check`: does each task give full marks to its own right answer?"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from regraft.errors import Outage
from regraft.evaluation.domain import Grade
from regraft.evaluation.evaluator import Evaluator
from regraft.evaluation.loading import load_tasks
from regraft.execution.concurrency import gather_or_cancel
from regraft.loop.runtime import temporary_runtime
from regraft.progress import Progress
from regraft.records import SPLITS, Row
from regraft.sandbox.pool import SandboxPool
from regraft.settings import Settings


class CheckedDomain(NamedTuple):
    name: str
    scorer: str
    sizes: dict[str, int]
    example: Row
    grades: list[tuple[Row, Grade | None]]  # None where there is no right answer to try


def check_domains(settings: Settings, progress: Progress) -> Iterator[CheckedDomain]:
    """It calls no model, so a judge is not tried."""
    tasks = load_tasks(settings, progress.say)
    rows = list(
        {(r.domain, r.id, r.input): r for split in SPLITS for r in tasks.rows[split]}.values()
    )
    with temporary_runtime(settings, tasks, (), Path("outputs"), progress) as runtime:
        grades = runtime.run(lambda: _grade_references(runtime.evaluator, rows))
    graded = list(zip(rows, grades, strict=True))
    for spec in tasks.specs:
        own = [pair for pair in graded if pair[0].domain == spec.name]
        sizes = {str(s): sum(row.domain == spec.name for row in tasks.rows[s]) for s in SPLITS}
        yield CheckedDomain(spec.name, spec.scorer, sizes, own[0][0], own)


async def _grade_references(evaluator: Evaluator, rows: list[Row]) -> list[Grade | None]:
    async def grade(row: Row, pool: SandboxPool) -> Grade | None:
        domain = evaluator.domains[row.domain]
        if domain.spec.scorer == "judge":
            return None
        async with evaluator.task_slots:
            try:
                return await domain.grade_reference(row, evaluator.scoring(pool, 0, "check"))
            except Outage as outage:
                return Grade(None, str(outage))

    async with evaluator.launcher.pool() as pool:
        return await gather_or_cancel(grade(row, pool) for row in rows)
