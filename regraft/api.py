"""regraft from Python, and from a notebook.

from regraft.api import Settings, run

result = run(Settings(repo="triage", domain=["tickets.csv"], budget=20))
"""

import asyncio
import contextlib
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

from regraft.archive.directory import read_run
from regraft.datasets.sources import SourceRequest
from regraft.datasets.task import Task
from regraft.domains.base import Domain, Grade
from regraft.domains.text import TextDomain
from regraft.engine import acceptance, manual
from regraft.engine import run as engine
from regraft.engine.lifecycle import WAITING
from regraft.engine.start import RESUMABLE, open_for_editor, resume_run, start_run
from regraft.errors import InputError, RegraftError, Stopped, TooManyUnscored
from regraft.progress import Progress
from regraft.progress.stoppable import Stoppable
from regraft.proposers.folder import BRIEFING
from regraft.proposers.trial import RowChoice
from regraft.records import Json
from regraft.results.branch import make_branch
from regraft.results.status import run_status
from regraft.sandbox.base import Sandbox
from regraft.search.policies import History
from regraft.settings import Settings
from regraft.settings.schema import validated
from regraft.studio.evolution import for_a_run

__all__ = [
    "Checkout",
    "Domain",
    "Grade",
    "History",
    "InputError",
    "RegraftError",
    "Run",
    "RunResult",
    "Sandbox",
    "Settings",
    "SourceRequest",
    "Stopped",
    "Task",
    "TextDomain",
    "arun",
    "resume",
    "run",
]

T = TypeVar("T")
_Work = Callable[[Progress], T]


@dataclass(frozen=True)
class RunResult:
    path: Path
    best: int
    baseline: float  # generation 0's test score
    score: float  # the best generation's
    ci95: tuple[float, float]  # of the difference
    gain: bool  # whether that interval lies above 0, and no objection stands
    cost_usd: float | None
    tokens: int
    # Each has the fields that `status --json` gives.
    generations: list[Json] = field(default_factory=list, repr=False, hash=False)
    basis: str | None = None
    objections: tuple[str, ...] = ()


def run(settings: Settings, *, progress: Progress | bool | None = None) -> RunResult:
    """Do what `regraft run` does. This blocks, also where an event loop is running.

    `progress` is a watcher of your own, or whether to show progress. By default a notebook does.
    Raises InputError for bad input, and Stopped if the run can be resumed.
    """
    return _blocking(partial(_run_to_its_end, settings), progress)


async def arun(settings: Settings, *, progress: Progress | bool | None = None) -> RunResult:
    """Do what `run` does, and let other tasks go on. If it is cancelled, the run can be resumed."""
    with _display(progress) as display, ThreadPoolExecutor(1) as thread:
        watcher = Stoppable(display)
        future = thread.submit(_in_a_thread, partial(_run_to_its_end, settings), watcher)
        try:
            return await asyncio.wrap_future(future)
        finally:
            watcher.stop()
            await asyncio.to_thread(wait, [future])


def resume(
    path: str | Path, *, progress: Progress | bool | None = None, **changes: Any
) -> RunResult:
    """Do what `regraft resume` does. `changes` are its options, as in `generations=20`."""
    if unknown := sorted(changes.keys() - set(RESUMABLE)):
        raise InputError(f"A resume cannot change {unknown[0]}, only {', '.join(RESUMABLE)}.")

    def work(watcher: Progress) -> RunResult:
        resume_run(Path(path).expanduser(), changes, watcher)
        return _result_of(Path(path).expanduser(), watcher)

    return _blocking(work, progress)


@dataclass(frozen=True)
class Checkout:
    """A copy of a generation, for you to edit."""

    folder: Path
    parent: int
    briefing: str = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.folder)


class Run:
    """A run whose edits you make: `ask` for a copy, change its files, and `tell` of it.

    The run is held only during a call, so the commands work on it in between.
    """

    def __init__(self, path: str | Path, *, progress: Progress | bool | None = None) -> None:
        """Any run will do that is stopped or finished."""
        self.path, self._progress = Path(path).expanduser(), progress
        with read_run(self.path):  # A wrong path is refused here, and not at the first call.
            pass

    @classmethod
    def start(cls, settings: Settings, *, progress: Progress | bool | None = None) -> "Run":
        """Do what `regraft run --manual` does: score generation 0, and wait."""
        waiting = settings.model_copy(update={"manual": True})
        return cls(_blocking(partial(_start, waiting), progress), progress=progress)

    def ask(self, folder: str | Path, parent: int | Literal["best"] | None = None) -> Checkout:
        """Write a parent and its briefing to a new folder. By default the run's policy picks it."""
        place, name = Path(folder).expanduser(), None if parent is None else str(parent)
        chosen = self._do(lambda run: manual.checkout(run, place, name))
        return Checkout(place, chosen.id, (place / BRIEFING).read_text(encoding="utf-8"))

    def try_edit(
        self,
        folder: str | Path | Checkout,
        rows: int = 20,
        pick: Literal["fresh", "failing", "again"] = "fresh",
    ) -> str:
        """Run the edit on training rows, or measure it once, and return the report."""
        choice = validated(RowChoice, {"rows": rows, "pick": pick}, "the arguments")
        return self._do(lambda run: manual.try_edit(run, Path(folder).expanduser(), choice))

    def tell(self, folder: str | Path | Checkout, hypothesis: str) -> Json:
        """Archive and score the edit. Return the generation, as `regraft submit --json` does."""

        def work(run: engine.Run) -> Json:
            child = manual.submit(run, Path(folder).expanduser(), hypothesis or "")
            return child.as_json() | {"leader": run.search.leader().id}

        return self._do(work)

    def finish(self) -> RunResult:
        """End the search, and test its winner against generation 0."""
        self._do(manual.finish)
        return _blocking(partial(_result_of, self.path), self._progress)

    def accept(self, generation: int | Literal["best"], reason: str) -> None:
        """Do what `regraft accept` does. `finish` then gives the result."""
        acceptance.accept(self.path, str(generation), reason)

    def _do(self, command: Callable[[engine.Run], T]) -> T:
        def work(watcher: Progress) -> T:
            with open_for_editor(self.path, {}, watcher) as run:
                return command(run)

        return _blocking(work, self._progress)


def _run_to_its_end(settings: Settings, progress: Progress) -> RunResult:
    if settings.manual:
        raise InputError("A manual run waits for your edits. Begin it with Run.start(settings).")
    return _result_of(_start(settings, progress), progress)


def _start(settings: Settings, progress: Progress) -> Path:
    if settings.dry_run:
        raise InputError("dry_run is for the command line: `regraft run --dry-run --json`.")
    settings, overlay = for_a_run(settings)
    return start_run(settings, progress, overlay)


def _blocking(work: _Work[T], progress: Progress | bool | None) -> T:
    """A run has an event loop of its own, so under another it needs a thread too."""
    with _display(progress) as display:
        if not _is_in_an_event_loop():
            return work(display)
        with ThreadPoolExecutor(1) as thread:
            watcher = Stoppable(display)
            future: Future[T] = thread.submit(_in_a_thread, work, watcher)
            try:
                return future.result()
            finally:
                watcher.stop()


def _in_a_thread(work: _Work[T], watcher: Stoppable) -> T:
    """A KeyboardInterrupt that reached the caller's event loop would end it."""
    try:
        return work(watcher)
    except KeyboardInterrupt as interrupt:
        watcher.say(f"Interrupted. {interrupt}")
        raise Stopped(str(interrupt)) from None


def _is_in_an_event_loop() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


@contextlib.contextmanager
def _display(progress: Progress | bool | None) -> Iterator[Progress]:
    if progress is True or (progress is None and "ipykernel" in sys.modules):
        from regraft.progress.terminal import terminal_progress

        with terminal_progress() as terminal:
            yield terminal
    else:
        yield progress or Progress()


def _result_of(path: Path, progress: Progress) -> RunResult:
    with read_run(path) as finished:
        status = run_status(finished)
        if (name := finished.spec.branch) and status.verdict and status.verdict.is_gain:
            progress.say(f"Branch: {make_branch(finished, name)}")
    if status.stop_reason == WAITING:
        raise Stopped(f"{path} waits for an editor. Give `generations`, or use `regraft finish`.")
    if not status.verdict or status.best is None:
        raise TooManyUnscored(f"{path} has no verdict: {status.no_verdict}")
    progress.say(f"Verdict: {status.objective.comparison(status.verdict, status.best)}")
    return RunResult(
        path=path,
        best=status.best,
        baseline=status.verdict.baseline,
        score=status.verdict.best,
        ci95=status.verdict.ci95,
        gain=status.verdict.is_gain,
        cost_usd=status.spent.cost,
        tokens=status.spent.tokens,
        generations=[generation.as_json() for generation in status.generations],
        basis=status.verdict.basis.in_words() if status.verdict.basis else None,
        objections=tuple(each.sentence for each in status.verdict.objections),
    )
