"""Try the parts that a run needs, without calling a model."""

import asyncio
from collections.abc import Iterator
from typing import NamedTuple

from regraft.errors import RegraftError
from regraft.gateway.defaults import retirement_warning, with_models_chosen
from regraft.gateway.models import LOCAL, require_key
from regraft.progress import Progress
from regraft.runtime.sandboxes import find_sandbox
from regraft.sandbox.base import Sandbox, Spec
from regraft.sandbox.session import Job, open_session
from regraft.settings.spec import RunSpec
from regraft.workspace.git import run_git

PROBE = "import platform\ndef probe(): return platform.python_version()"


class Finding(NamedTuple):
    subject: str
    ok: bool
    text: str
    is_warning: bool = False


def examine(spec: RunSpec) -> Iterator[Finding]:
    for subject, check in (("git", _git), ("sandbox", _sandbox)):
        try:
            for name, text in check(spec):
                yield Finding(name, True, text)
        except RegraftError as error:
            yield Finding(subject, False, str(error))
    try:
        yield from _models(spec)
    except RegraftError as error:
        yield Finding("models", False, str(error))


def _git(_: RunSpec) -> Iterator[tuple[str, str]]:
    yield "git", run_git("--version").decode().strip()


def _sandbox(spec: RunSpec) -> Iterator[tuple[str, str]]:
    sandbox, limits = find_sandbox(spec, Progress()), spec.limits
    python, private_tmp = asyncio.run(_probe(sandbox, spec))
    held = sandbox.enforcement()
    yield "sandbox", f"{sandbox.name}, with Python {python}"
    yield "network", held["network"]
    yield (
        "time",
        f"{spec.task_timeout:g} s a task, {spec.meta_timeout:g} s an edit: the runner's clock",
    )
    yield "memory", f"{limits.memory_mb} MB: {held['memory']}"
    yield "processes", f"{limits.processes}: {held['processes']}"
    yield "disk", f"{limits.disk_mb} MB: {held['disk']}"
    yield "output", f"{limits.output_mb} MB: counted as it is read"
    yield (
        "scratch",
        "a /tmp for each task" if private_tmp else "a folder for each task, in a shared /tmp",
    )


async def _probe(sandbox: Sandbox, spec: RunSpec) -> tuple[str, bool]:
    async with open_session(sandbox, Spec("doctor", {}, limits=spec.limits)) as session:
        job = Job("script", {"source": PROBE, "function": "probe", "arguments": []}, timeout=30)
        outcome = await session.run(job)
    if outcome.error:
        raise RegraftError(f"A job failed in the sandbox: {outcome.error}\n{outcome.output}")
    return outcome.value, session.private_tmp


def _models(spec: RunSpec) -> Iterator[Finding]:
    warnings: list[str | None] = []
    chosen = with_models_chosen(spec, warnings.append)
    names = {"meta model": chosen.meta_model, "task model": chosen.task_model}
    names |= {"judge model": spec.judge_model, "embeddings": spec.embedding_model}
    for role, name in names.items():
        if name:
            require_key(name)
            key = "" if name.startswith(LOCAL) else " (its key is set, and was not tried)"
            yield Finding(role, True, name + key)
            warnings.append(retirement_warning(name, spec))
    for warning in dict.fromkeys(filter(None, warnings)):
        yield Finding("models", True, warning, is_warning=True)
