"""Check that a run agrees with itself, with no key, no network and no data file.

This shows consistency. It cannot show that the recorded replies came from the model named.
"""

import os
from contextlib import closing
from pathlib import Path

from regraft.archive.directory import RunDirectory, read_run
from regraft.errors import InputError
from regraft.progress import Progress
from regraft.results.replay.files import FileCheck
from regraft.results.replay.mismatch import Mismatch
from regraft.results.replay.results import Checked, ResultCheck
from regraft.runtime.models import saved_models
from regraft.runtime.parts import Runtime, offline_runtime
from regraft.runtime.sandboxes import find_sandbox
from regraft.sandbox import OnDemand
from regraft.sandbox.docker import OWN_IMAGE
from regraft.workspace.git import GitError, scratch_objects

DAMAGE = (GitError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


def replay_run(path: Path, rerun: bool, sandbox: str, progress: Progress) -> Checked:
    """Raises Mismatch at the first difference. Returns how much was checked."""
    with read_run(path) as run, closing((copy := run.store.copy_in_memory()).db):
        if not copy.note("views_current"):
            raise InputError(f"{path} is running, or was killed. Wait, or resume it, first.")
        run.store = copy
        image = run.spec.docker_image or run.spec.project.image
        if rerun and image and not os.environ.get(OWN_IMAGE):
            progress.say(
                f"Warning: the agent ran in the image {image}. A replay takes no image from a run, "
                f"so predictions may differ unless you name that one in ${OWN_IMAGE}."
            )
        try:
            with scratch_objects(run.objects) as objects:
                files, runtime = FileCheck(run, objects), _offline_runtime(run, sandbox, progress)
                files.check_archive()
                results = ResultCheck(run, runtime, files.tree_of, rerun)
                runtime.run(results.check)
                files.check_views()
        except DAMAGE as error:
            raise Mismatch("Its records", f"they are damaged ({error})") from error
    return results.checked


def _offline_runtime(run: RunDirectory, sandbox: str, progress: Progress) -> Runtime:
    """Where and how agent code runs is the reader's choice, never the run's."""
    if run.spec.docker_image or run.spec.project.image:
        sandbox = "docker" if sandbox == "auto" and os.environ.get(OWN_IMAGE) else sandbox
    project = run.spec.project.model_copy(update={"allow_hosts": {}, "image": None})
    readers = {"sandbox": sandbox, "docker_image": None, "ray": None, "project": project}
    spec = run.spec.changed(**readers)
    sandbox_if_needed = OnDemand(lambda: find_sandbox(spec, progress))
    models = saved_models(run.store, spec)
    return offline_runtime(run, spec, models, sandbox_if_needed, progress)
