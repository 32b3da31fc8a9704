"""`regraft agent evaluate`: fresh model-written cases, and a comparison with the last version."""

from typing import NamedTuple

from regraft.stats.intervals import Difference, paired_difference
from regraft.studio.drafts import write_checks
from regraft.studio.library import Feedback, as_lines
from regraft.studio.session import Scores, StudioSession
from regraft.studio.specialist import Specialist

FEWEST_CASES = 30


class Appraisal(NamedTuple):
    agent: Specialist
    scores: Scores
    previous: tuple[int, float, Difference] | None  # version, its score, and the change since


async def appraise(studio: StudioSession, name: str) -> Appraisal:
    agent = studio.library.get(name)
    studio.progress.say(f"Writing {FEWEST_CASES} or more cases, and running {name} on them")
    cases = await write_checks(studio, agent, FEWEST_CASES)
    scores, previous = await studio.score(agent, cases), None
    if earlier := [
        v.config for v in studio.library.versions(name) if v.config.version < agent.version
    ]:
        old = await studio.score(earlier[-1], cases)
        before, after = ([mark.score for mark in side.results] for side in (old, scores))
        change = paired_difference(before, after)
        previous = (earlier[-1].version, old.mean, change)
    entries = [
        Feedback.model_validate(
            {
                "source": "model",
                "model": studio.judge_name,
                "version": agent.version,
                "rating": 1 + 4 * result.score,
                "comment": result.error or result.feedback or "",
                "capability": case.capability,
                "request": case.input,
            }
        )
        for case, result in zip(cases, scores.results, strict=True)
    ]
    studio.library.record(
        name, f"{len(entries)} model-generated ratings", entries, {"cases.jsonl": as_lines(cases)}
    )
    return Appraisal(agent, scores, previous)
