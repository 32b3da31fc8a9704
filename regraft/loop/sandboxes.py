"""Find the sandbox for a command, with the agent's packages installed."""

import asyncio
import hashlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from regraft.errors import InputError
from regraft.evaluation.setup import run_with_indexes
from regraft.files.atomic import cache_dir, staged
from regraft.files.tree import File, write_tree
from regraft.progress import Progress
from regraft.sandbox import choose_sandbox
from regraft.sandbox.base import Sandbox
from regraft.sandbox.pool import SandboxLauncher
from regraft.sandbox.requirements import NoWheel
from regraft.settings import Settings
from regraft.workspace.packages import plain_requirement

# uv chooses the files, since it prefers a private index to a public one, which pip does not.
BUILD_WHEELS = """\
uv pip compile --quiet --generate-hashes requirements.txt --output-file chosen.txt &&
pip wheel --quiet --requirement chosen.txt"""


def find_sandbox(
    settings: Settings, progress: Progress, *, began_in_format_1: bool = False
) -> Sandbox:
    """An image selects Docker, but in format 1 it served only if bubblewrap did not."""
    requirements = tuple(map(plain_requirement, settings.project.requirements))
    image, name = settings.docker_image or settings.project.image, settings.sandbox
    if image and name == "auto" and not began_in_format_1:
        name = "docker"
    if image and name not in ("auto", "docker"):
        progress.say(f"--sandbox {name} does not use the image {image}.")
    choose = partial(choose_sandbox, name, progress.say, image, settings.ray)
    try:
        return choose(requirements)
    except NoWheel:
        if settings.ray:
            raise
    wheels = _build_wheels(requirements, choose(("pip", "uv")), settings, progress)
    return choose(tuple(str(wheel) for wheel in sorted(wheels.glob("*.whl"))))


def _build_wheels(
    requirements: tuple[str, ...], sandbox: Sandbox, settings: Settings, progress: Progress
) -> Path:
    """Return a folder with a wheel of every package. Building runs its code, so not on the host."""
    key = hashlib.sha256(repr((requirements, sandbox.fingerprint())).encode()).hexdigest()[:24]
    if (folder := cache_dir("wheels") / key).exists():
        return folder
    progress.say("A package has no wheel, so it is built in a sandbox (first use only).")
    launcher = SandboxLauncher(sandbox, "wheels", settings.limits, jobs_at_once=1)
    listed = {"requirements.txt": File("\n".join(requirements).encode())}
    # The caller may be inside an event loop already, so this gets a thread and a loop of its own.
    with ThreadPoolExecutor(1) as thread:
        work = run_with_indexes(launcher, BUILD_WHEELS, listed, settings)
        try:
            made = thread.submit(asyncio.run, work).result()
        except InputError as error:
            raise InputError(f"The agent's requirements could not be built. {error}") from None
    wheels = {path: File(file.data) for path, file in made.items() if path.endswith(".whl")}
    with staged(folder, replace=False) as draft:
        write_tree(wheels, draft)
    return folder
