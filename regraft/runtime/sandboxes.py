"""Find the sandbox for a command, with the agent's packages installed."""

import asyncio
import contextlib
import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from regraft.archive.directory import RunDirectory
from regraft.errors import InputError
from regraft.evaluation.setup import run_with_indexes
from regraft.files.atomic import cache_dir, staged
from regraft.files.tree import File, Tree, write_tree
from regraft.progress import Progress
from regraft.sandbox import choose_sandbox, gpu
from regraft.sandbox.base import Sandbox
from regraft.sandbox.cluster import Cluster
from regraft.sandbox.images import Dockerfile
from regraft.sandbox.pool import SandboxLauncher
from regraft.sandbox.requirements import NoWheel, apart, as_a_project, with_sources
from regraft.settings.project import Host
from regraft.settings.spec import RunSpec
from regraft.workspace.git import Objects
from regraft.workspace.project import users_own_files

# uv chooses the files, since it prefers a private index to a public one, which pip does not.
BUILD_WHEELS = """\
uv pip compile --quiet --generate-hashes --emit-index-url pyproject.toml --output-file chosen.txt &&
pip wheel --quiet --requirement chosen.txt"""


def find_sandbox(
    spec: RunSpec, progress: Progress, first_tree: Callable[[], Tree] = dict
) -> Sandbox:
    """An image selects Docker."""
    # Packages for another Python are in an environment of their own.
    requirements = () if spec.surroundings.python else with_sources(spec.project)
    image: str | Dockerfile | None = spec.docker_image or spec.project.image
    name = "docker" if image and spec.sandbox == "auto" else None
    if image and spec.sandbox not in ("auto", "docker"):
        progress.say(f"--sandbox {spec.sandbox} does not use the image {image}.")
    if not spec.docker_image and (path := spec.project.dockerfile):
        image = Dockerfile(path, users_own_files(first_tree()))
    find = partial(_on_this_machine, name or spec.sandbox, image, requirements, spec)
    if not spec.ray:
        return find(progress)
    resource = "GPU" if spec.project.gpu else "CPU"
    cluster = Cluster(spec.ray, partial(find, Progress()), requirements, resource)
    cluster.prepare(progress.say)
    return cluster


def sandbox_of_run(run: RunDirectory, spec: RunSpec, progress: Progress) -> Sandbox:
    return find_sandbox(spec, progress, partial(first_tree_of, run))


def first_tree_of(run: RunDirectory) -> Tree:
    return Objects(run.objects).read(str(run.store.generations()[0].tree_id))


def _on_this_machine(
    name: str,
    image: str | Dockerfile | None,
    requirements: tuple[str, ...],
    spec: RunSpec,
    progress: Progress,
) -> Sandbox:
    if spec.project.gpu and name != "docker":  # An engine may be on another machine.
        gpu.devices()
    choose = partial(choose_sandbox, name, progress.say, image)
    with contextlib.suppress(NoWheel):
        return choose(requirements)
    wheels = _build_wheels(requirements, choose(("pip", "uv")), spec, progress)
    return choose(tuple(str(wheel) for wheel in sorted(wheels.glob("*.whl"))))


def _build_wheels(
    requirements: tuple[str, ...], sandbox: Sandbox, spec: RunSpec, progress: Progress
) -> Path:
    """Return a folder with a wheel of every package. Building runs its code, so not on the host."""
    key = hashlib.sha256(repr((requirements, sandbox.fingerprint())).encode()).hexdigest()[:24]
    if (folder := cache_dir("wheels") / key).exists():
        return folder
    progress.say("A package has no wheel, so it is built in a sandbox (first use only).")
    launcher = SandboxLauncher(sandbox, "wheels", spec.limits, jobs_at_once=1)
    listed = {"pyproject.toml": File(as_a_project(requirements).encode())}
    own = [urlsplit(index.url) for index in apart(requirements)[1].indexes]
    hosts = [
        Host(host=f"{url.scheme}://{url.netloc.rpartition('@')[2]}") for url in own if url.netloc
    ]
    allowed = {"setup": [*spec.project.allow_hosts.get("setup", []), *hosts]}
    spec = spec.changed(project=spec.project.model_copy(update={"allow_hosts": allowed}))
    # The caller may be inside an event loop already, so this gets a thread and a loop of its own.
    with ThreadPoolExecutor(1) as thread:
        work = run_with_indexes(launcher, BUILD_WHEELS, listed, spec)
        try:
            made, _ = thread.submit(asyncio.run, work).result()
        except InputError as error:
            raise InputError(f"The agent's requirements could not be built. {error}") from None
    wheels = {path: File(file.data) for path, file in made.items() if path.endswith(".whl")}
    with staged(folder, replace=False) as draft:
        write_tree(wheels, draft)
    return folder
