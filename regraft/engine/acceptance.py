"""`regraft accept`: a person has read a child's diff, and overrules the objections to it."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from regraft.archive.directory import hold_run
from regraft.engine.lifecycle import Lifecycle
from regraft.engine.start import rebuild_folders
from regraft.errors import InputError
from regraft.objectives import objective_of
from regraft.records.review import Acceptance, Objection
from regraft.search.lookup import best_generation, current_test, find_generation

LONGEST_REASON = 4000  # characters


class Accepted(NamedTuple):
    generation: int
    overruled: list[Objection]
    needs_a_test: bool  # whether it now leads, and has no verdict
    has_a_verdict: bool


def accept(path: Path, name: str, reason: str) -> Accepted:
    reason = reason.encode(errors="replace").decode().strip()
    if not 0 < len(reason) <= LONGEST_REASON:
        raise InputError(f"-m must say why it is fair, in up to {LONGEST_REASON:,} characters.")
    with hold_run(path) as run:
        store, child = run.store, find_generation(run, name)
        if not child.id or child.status not in ("evaluated", "suspect"):
            what = child.status.replace("_", " ") if child.id else "the original"
            raise InputError(f"Generation {child.id} is {what}, so there is nothing to accept.")
        generations, tests = store.generations(), store.holdout_tests()
        test = current_test(generations, tests)
        verdict = test.verdict if test and test.best == child.id else None
        found = [*child.objections, *(verdict.objections if verdict else [])]
        earlier = child.acceptance or Acceptance(reason, [], len(generations), len(tests))
        overruled = [each for each in found if each.challenge not in earlier.challenges]
        challenges = sorted({*earlier.challenges, *(each.challenge for each in overruled)})
        was_suspect = child.status == "suspect"
        reasons = earlier.reason if reason in earlier.reason else f"{earlier.reason} {reason}"
        acceptance = replace(earlier, reason=reasons, challenges=challenges)
        generations[child.id] = child = replace(child, status="evaluated", acceptance=acceptance)
        leads = best_generation(generations, [], objective_of(run.spec)) == child.id
        with store.transaction():
            store.set_notes(views_current=False)
            store.save_generation(child)
            if test and leads and was_suspect:
                store.save_holdout_test(len(tests) - 1, test._replace(superseded=True))
                Lifecycle(run).wait_for_an_editor()
        run.save_spec(run.spec)
        rebuild_folders(run)
    return Accepted(child.id, overruled, leads and (was_suspect or not test), bool(verdict))
