"""Try a scorer on answers that should fail: other rows' targets, and an empty one."""

from collections.abc import Sequence

from regraft.domains.base import Domain, ScoringContext
from regraft.domains.scorers.normalize import plain
from regraft.domains.scorers.numbers import only_number_in
from regraft.domains.text import TextDomain
from regraft.progress.text import one_line
from regraft.records import Row

ROWS_TO_TRY, IN_A_SANDBOX = 200, 12  # The second is for scorers that take a process for each.
SLOW = ("math", "humaneval")


async def warnings_about_wrong_answers(
    domain: Domain, rows: Sequence[Row], context: ScoringContext
) -> list[str]:
    spec = domain.spec
    if not isinstance(domain, TextDomain) or spec.scorer == "judge":
        return []
    rows = rows[: IN_A_SANDBOX if spec.scorer_source or spec.scorer in SLOW else ROWS_TO_TRY]
    others, warnings = [], []
    if spec.scorer != "promptfoo":  # Its targets are assertions, and no answers.
        for place, row in enumerate(rows):
            targets = (other.target for other in (*rows[place + 1 :], *rows[:place]))
            if wrong := next((target for target in targets if _differs(target, row)), None):
                others.append((row, wrong))
    empty = [(row, "") for row in rows if row.target != "[]"]
    for what, tries in (("Another row's target", others), ("An empty answer", empty)):
        grades = [await domain.grade(row, answer, context) for row, answer in tries]
        if passed := [pair for pair, g in zip(tries, grades, strict=True) if g and g.score == 1]:
            row, answer = passed[0]
            warnings.append(
                f"{what} gets full marks on {len(passed)} of {len(tries)} rows. On row "
                f"{one_line(row.id, 40)}, {one_line(answer, 60)!r} passes for "
                f"{one_line(row.target, 60)!r}. If that is wrong, change the scorer."
            )
    return warnings


def _differs(target: str, row: Row) -> bool:
    """The same words in another case, or the same number, are no wrong answer."""
    is_a_numeral = not any(map(str.isalpha, target + row.target))
    number = only_number_in(target) if is_a_numeral else None
    if number is not None and number == only_number_in(row.target):
        return False
    return plain(target) not in map(plain, row.right_answers)
