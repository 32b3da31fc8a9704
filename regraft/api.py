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
from typing import Any

from regraft.archive.directory import read_run
from regraft.engine.lifecycle import WAITING
from regraft.errors import InputError, RegraftError, Stopped, TooManyUnscored
from regraft.loop.start import RESUMABLE, resume_run, start_run
from regraft.progress import Progress
from regraft.progress.stoppable import Stoppable
from regraft.records import Json
from regraft.results.status import run_status
from regraft.settings import Settings
from regraft.studio.evolving import for_a_run

__all__ = [
    "InputError",
    "RegraftError",
    "RunResult",
    "Settings",
    "Stopped",
    "arun",
    "resume",
    "run",
]

_Work = Callable[[Progress], Path]


@dataclass(frozen=True)
class RunResult:
    path: Path
    best: int
    baseline: float  # generation 0's test score
    score: float  # the best generation's
    ci95: tuple[float, float]  # of the difference
    gain: bool  # whether that interval lies above 0
    cost_usd: float | None
    tokens: int
    # Each has the fields that `status --json` gives.
    generations: list[Json] = field(default_factory=list, repr=False, hash=False)


def run(settings: Settings, *, progress: Progress | bool | None = None) -> RunResult:
    """Do what `regraft run` does. This blocks, also where an event loop is running.

    `progress` is a watcher of your own, or whether to show progress. By default a notebook does.
    Raises InputError for bad input, and Stopped if the run can be resumed.
    """
    return _blocking(partial(_start, settings), progress)


async def arun(settings: Settings, *, progress: Progress | bool | None = None) -> RunResult:
    """Do what `run` does, and let other tasks go on. If it is cancelled, the run can be resumed."""
    with _display(progress) as display, ThreadPoolExecutor(1) as thread:
        watcher = Stoppable(display)
        future = thread.submit(_in_a_thread, partial(_start, settings), watcher)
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

    def work(watcher: Progress) -> Path:
        resume_run(Path(path).expanduser(), changes, watcher)
        return Path(path).expanduser()

    return _blocking(work, progress)


def _start(settings: Settings, progress: Progress) -> Path:
    if settings.dry_run:
        raise InputError("dry_run is for the command line: `regraft run --dry-run --json`.")
    if settings.manual:
        raise InputError("manual is for the command line: `regraft run --manual`.")
    settings, overlay = for_a_run(settings)
    return start_run(settings, progress, overlay)


def _blocking(work: _Work, progress: Progress | bool | None) -> RunResult:
    """A run has an event loop of its own, so under another it needs a thread too."""
    with _display(progress) as display:
        if not _is_in_an_event_loop():
            return _result_of(work(display), display)
        with ThreadPoolExecutor(1) as thread:
            watcher = Stoppable(display)
            future: Future[RunResult] = thread.submit(_in_a_thread, work, watcher)
            try:
                return future.result()
            finally:
                watcher.stop()


def _in_a_thread(work: _Work, watcher: Stoppable) -> RunResult:
    """A KeyboardInterrupt that reached the caller's event loop would end it."""
    try:
        return _result_of(work(watcher), watcher)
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
    )
