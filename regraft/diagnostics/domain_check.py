"""`regraft domains check`: how was each domain read, and does its scorer tell right from wrong?"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from regraft.datasets.task import Dataset
from regraft.domains.base import Grade
from regraft.domains.loader import TaskSet, load_tasks
from regraft.domains.scorers.structured import labels_in
from regraft.domains.wrong_answers import warnings_about_wrong_answers
from regraft.errors import Outage
from regraft.evaluation.evaluator import Evaluator
from regraft.execution.concurrency import gather_or_cancel
from regraft.progress import Progress
from regraft.progress.figures import counted, some_of
from regraft.records import SPLITS, Json, Row
from regraft.runtime.parts import temporary_runtime
from regraft.sandbox.pool import SandboxPool
from regraft.settings import Settings
from regraft.settings.spec import RunSpec
from regraft.stats.baselines import has_labels


@dataclass
class CheckedDomain:
    name: str
    scorer: str
    dataset: Dataset  # Its tasks are left out.
    sizes: dict[str, int]
    example: Row  # from the training split
    grades: list[tuple[Row, Grade | None]]  # of the right answers. None where none can be tried.
    warnings: list[str]  # about wrong answers that pass

    @property
    def why(self) -> str:
        return (
            self.dataset.suggestion.reason if self.dataset.suggestion else "each task has its own"
        )

    @property
    def tried(self) -> int:
        return sum(grade is not None for _, grade in self.grades)

    @property
    def failed(self) -> list[tuple[Row, Grade]]:
        return [(row, grade) for row, grade in self.grades if grade and grade.score != 1]

    @property
    def labels(self) -> dict[str, int]:
        """Count the rows that have each label, with the commonest first."""
        rows = [row for row, _ in self.grades]
        if self.scorer == "set":
            return dict(
                Counter(x for row in rows for x in sorted(labels_in(row.target))).most_common()
            )
        are_labels = has_labels(rows) and not rows[0].hidden and self.scorer != "numeric"
        return dict(Counter(row.target for row in rows).most_common()) if are_labels else {}

    @property
    def slices(self) -> dict[str, int]:
        return dict(Counter(group for row, _ in self.grades for group in row.slices).most_common())

    def as_json(self) -> Json:
        failures = [{"id": r.id, "score": g.score, "feedback": g.feedback} for r, g in self.failed]
        return {
            "name": self.name,
            "sizes": self.sizes,
            "columns": {"used": self.dataset.used, "ignored": self.dataset.ignored},
            "scorer": self.scorer,
            "scorer_reason": self.why,
            "example": {"inputs": self.example.inputs(), "answers": self.example.right_answers},
            "labels": self.labels,
            "slices": self.slices,
            "tried": self.tried,
            "passed": self.tried - len(self.failed),
            "failures": failures,
            "warnings": self.dataset.warnings + self.warnings,
        }


def check_domains(settings: Settings, progress: Progress) -> list[CheckedDomain]:
    """It calls no model, so a judge is not tried."""
    tasks = load_tasks(settings, progress.say)
    with temporary_runtime(RunSpec.of(settings), tasks, (), Path("outputs"), progress) as runtime:

        async def work() -> list[CheckedDomain]:
            async with runtime.launcher.pool() as pool:
                return [await _check(s.name, tasks, runtime.evaluator, pool) for s in tasks.specs]

        return runtime.run(work)


async def _check(
    name: str, tasks: TaskSet, evaluator: Evaluator, pool: SandboxPool
) -> CheckedDomain:
    domain, context = evaluator.domains[name], evaluator.scoring(pool, 0, "check")
    splits = {split: [row for row in tasks.rows[split] if row.domain == name] for split in SPLITS}
    rows = list({(row.id, row.key): row for own in splits.values() for row in own}.values())

    async def reference(row: Row) -> Grade | None:
        async with evaluator.task_slots:
            try:
                return await domain.grade_reference(row, context)
            except Outage as outage:
                return Grade(None, str(outage))

    async def passes_untouched(row: Row) -> bool:
        async with evaluator.task_slots:
            grade = await domain.grade_doing_nothing(row, context)
        return bool(grade and grade.score == 1)

    grades: list[Grade | None] = [None] * len(rows)
    if domain.spec.scorer != "judge":
        grades = await gather_or_cancel(map(reference, rows))
    warnings = await warnings_about_wrong_answers(domain, rows, context)
    if domain.spec.kind == "harbor":
        passing = await gather_or_cancel(map(passes_untouched, rows))
        if free := sorted(row.id for row, passes in zip(rows, passing, strict=True) if passes):
            warnings.append(
                f"Doing nothing passes {counted(len(free), 'task')}: {some_of(free, 50)}"
            )
    for warning in warnings:
        evaluator.progress.say(f"Warning, {name}: {warning}")
    return CheckedDomain(
        name=name,
        scorer=domain.spec.scorer,
        dataset=tasks.datasets[name],
        sizes={split: len(own) for split, own in splits.items()},
        example=rows[0],
        grades=list(zip(rows, grades, strict=True)),
        warnings=warnings,
    )
