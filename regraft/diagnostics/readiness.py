"""`regraft check`: take a run's own first steps in a temporary folder, up to its search."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from regraft.engine.run import Run
from regraft.engine.start import connect, new_run
from regraft.errors import InputError, Stopped
from regraft.execution.clock import from_now
from regraft.planning.blockers import Blockers
from regraft.planning.plan import Plan, describe_plan, ready_to_run
from regraft.progress import Progress
from regraft.records import Result, Row, Usage
from regraft.sandbox.base import Sandbox
from regraft.settings import Settings


class Readiness(NamedTuple):
    blockers: list[str]
    tried: list[tuple[Row, Result]]  # generation 0 on a few training rows, if it got so far
    spent: Usage


def check_run(settings: Settings, progress: Progress) -> Readiness:
    blockers = Blockers()
    with blockers.noting():
        plan, sandbox = ready_to_run(settings, progress)
        if plan.spec.project.eval:
            for line in describe_plan(plan):
                progress.say(line)
        return _try_the_agent(plan, sandbox, progress)
    return Readiness(blockers.found, [], Usage())


def _try_the_agent(plan: Plan, sandbox: Sandbox, progress: Progress) -> Readiness:
    blockers = Blockers()
    with (
        tempfile.TemporaryDirectory(prefix="regraft-check-") as scratch,
        new_run(Path(scratch, "run"), plan) as run,
    ):
        runtime = connect(run, sandbox, progress)
        trial = Run(run, runtime, from_now())
        with blockers.noting():
            try:
                trial.do(lambda: trial.in_time(trial.try_things_out))
            except Stopped as error:
                raise InputError(str(error)) from None
        results = run.store.results(0, "train")
        tried = [(run.rows["train"][result.position], result) for result in results]
        return Readiness(blockers.found, tried, runtime.gateway.spent)
