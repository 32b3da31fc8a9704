"""Mark a specialist's answers: by a judge, once it has shown that it can fail one."""

import re
from collections.abc import Callable

from regraft.domains.base import DomainSpec, Grade, ScoringContext
from regraft.domains.scorers import judge
from regraft.errors import Outage
from regraft.records import Row

CHECKS = DomainSpec(
    name="checks",
    scorer="judge",
    rubric="The reference says what a right answer must contain. "
    "Score the share of it that the answer gets right.",
)
DECOY = "The tide comes in twice a day, and herons wait for it."
PASS_MARK = 0.5


def unusable_judge(reason: str | None) -> Outage:
    return Outage(f"{reason}\nA stronger --judge-model may be needed.")


class Marker:
    """A domain.Scorer. A weak judge gives full marks to anything, which would end every search."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._judge_is_sound: bool | None = None

    async def try_the_judge(self, row: Row, context: ScoringContext) -> None:
        """Once, on an answer that has nothing to do with the request."""
        if self._judge_is_sound is None:
            given, feedback, *_ = await judge.score(CHECKS, row, DECOY, context)
            if given is None:
                raise unusable_judge(feedback)
            self._judge_is_sound = given < PASS_MARK
            if not self._judge_is_sound:
                self._say(
                    f"The judge gave {given:.2f} to an irrelevant answer. Answers are marked "
                    "instead by the share of the expected words that they hold."
                )

    async def __call__(
        self, spec: DomainSpec, row: Row, prediction: str, context: ScoringContext
    ) -> Grade:
        if self._judge_is_sound:
            return await judge.score(spec, row, prediction, context)
        wanted = _words(row.target)
        found = len(wanted & _words(prediction))
        return Grade(found / max(len(wanted), 1), f"Holds {found} of {len(wanted)} expected words.")


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+(?:\.\d+)?", re.sub(r"(?<=\d),(?=\d)", "", text.lower())))
