"""Check that a run agrees with itself, with no key, no network and no data file.

This shows consistency. It cannot show that the recorded replies came from the model named.
"""

import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

from regraft.archive.directory import RunDirectory, read_run
from regraft.archive.store import Store
from regraft.errors import InputError
from regraft.evaluation.lab import Lab
from regraft.gateway.models import Model
from regraft.loop import equipment
from regraft.loop.replay.files import FileCheck
from regraft.loop.replay.mismatch import Mismatch
from regraft.loop.replay.results import ResultCheck
from regraft.progress import Progress
from regraft.sandbox import OnDemand
from regraft.workspace.git import GitError, scratch_objects

DAMAGE = (GitError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


def replay_run(path: Path, rerun: bool, sandbox: str, progress: Progress) -> Counter[str]:
    """Raises Mismatch at the first difference. Returns how much was checked."""
    with read_run(path) as run, closing(sqlite3.connect(":memory:")) as copy:
        if not run.store.note("views_current"):
            raise InputError(f"{path} is running, or was killed. Wait, or resume it, first.")
        run.store.db.backup(copy)
        run.store = Store(copy)
        try:
            with scratch_objects(run.objects) as objects:
                files, lab = FileCheck(run, objects), _offline_lab(run, sandbox, progress)
                files.check_archive()
                results = ResultCheck(lab, files.tree_of, rerun)
                equipment.work_in(lab, results.check)
                files.check_views()
        except DAMAGE as error:
            raise Mismatch("Its records", f"they are damaged ({error})") from error
    return results.counts


def _offline_lab(run: RunDirectory, sandbox: str, progress: Progress) -> Lab:
    """Where and how agent code runs is the reader's choice, never the run's."""
    project = run.settings.project.model_copy(update={"allow_hosts": {}})
    readers = {"sandbox": sandbox, "docker_image": None, "ray": None, "project": project}
    settings = run.settings.model_copy(update=readers)
    models = {
        role: Model(**facts | {"role": settings.role(role)})
        for role, facts in run.store.note("models").items()
    }
    chosen = OnDemand(lambda: equipment.find_sandbox(settings, progress))
    old = run.began_in_format_1
    return equipment.open_lab(
        settings, run.store, models, chosen, progress, run.path, began_in_format_1=old
    )
