"""regraft from Python.

from regraft.api import Settings, run

result = run(Settings(repo="triage", domain=["tickets.csv"], budget=20))
"""

from dataclasses import dataclass
from pathlib import Path

from regraft.archive.directory import read_run
from regraft.errors import InputError, RegraftError, Stopped, TooManyUnscored
from regraft.loop.start import start_run
from regraft.progress import Progress
from regraft.results.status import run_status
from regraft.settings import Settings
from regraft.studio.evolving import for_a_run

__all__ = ["InputError", "RegraftError", "RunResult", "Settings", "Stopped", "run"]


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


def run(settings: Settings, *, progress: Progress | None = None) -> RunResult:
    """Do what `regraft run` does. This blocks: from async code, use `asyncio.to_thread`.

    Raises InputError for bad input, and Stopped if the run can be resumed.
    """
    if settings.dry_run:
        raise InputError("dry_run is for the command line: `regraft run --dry-run --json`.")
    if settings.manual:
        raise InputError("manual is for the command line: `regraft run --manual`.")
    settings, overlay = for_a_run(settings)
    path = start_run(settings, progress or Progress(), overlay)
    with read_run(path) as finished:
        status = run_status(finished)
    if not status.verdict or status.best is None:
        raise TooManyUnscored(f"{path} has no verdict: {status.no_verdict}")
    return RunResult(
        path=path,
        best=status.best,
        baseline=status.verdict.baseline,
        score=status.verdict.best,
        ci95=status.verdict.ci95,
        gain=status.verdict.is_gain,
        cost_usd=status.spent.cost,
        tokens=status.spent.tokens,
    )
