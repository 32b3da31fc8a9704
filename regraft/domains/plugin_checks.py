"""Check what a domain or a scorer from another package hands back."""

from collections import Counter
from typing import Any

from regraft.datasets.sources import SourceRequest
from regraft.datasets.task import Task
from regraft.domains.base import Domain, Grade, ScoringContext
from regraft.errors import InputError, RegraftError
from regraft.records import Row


def tasks_of(domain: type[Domain], request: SourceRequest) -> list[Task]:
    method = f"{domain.__module__}.{domain.__name__}.tasks"
    try:
        tasks: list[Any] = list(domain.tasks(request))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{method} failed: {type(error).__name__}: {error}. Mend it.") from None
    if not tasks:
        raise InputError(f"{method} returned no tasks. Mend it.")
    for task in tasks:
        if not isinstance(task, Task) or not all(isinstance(field, str) for field in task[:3]):
            raise InputError(
                f"{method} returned {task!r:.80}. Give Task(id, input, target), as text."
            )
    shared, count = Counter(task.id for task in tasks).most_common(1)[0]
    if count > 1:
        raise InputError(f"{method} gave {count} tasks the id {shared!r:.40}. Give each its own.")
    return tasks


def as_a_grade(given: object) -> Grade:
    """What is no score from 0 to 1 leaves the task unscored."""
    grade = given if isinstance(given, Grade) else Grade(None)
    score = given.score if isinstance(given, Grade) else given
    if isinstance(score, int | float) and 0 <= score <= 1:
        return grade._replace(score=float(score))
    if score is None and grade.feedback:
        return grade
    return Grade(None, f"The scorer returned {score!r:.40}, and not a score from 0 to 1.")


def after_raising(error: Exception) -> Grade:
    return Grade(0.0, f"{type(error).__name__}: {error}", "scorer_raised")


def with_checked_grades(domain: Domain) -> Domain:
    own = domain.grade

    async def grade(row: Row, prediction: str | None, context: ScoringContext) -> Grade:
        try:
            return as_a_grade(await own(row, prediction, context))
        except RegraftError:  # An outage or a budget's end is no fault of this answer.
            raise
        except Exception as error:
            return after_raising(error)

    vars(domain)["grade"] = grade
    return domain
