"""Decide, once for a run, which tasks get a container of their own image."""

from collections.abc import Callable

from regraft.datasets.task import Task
from regraft.domains.harbor.task import HarborTask
from regraft.errors import InputError
from regraft.sandbox.base import Unavailable
from regraft.sandbox.engine import connect


def tasks_for_docker(tasks: list[Task], say: Callable[[str], None]) -> list[str]:
    """A task that needs no image and no network runs in the run's own kind of sandbox."""
    must, may = [], []
    for task in (HarborTask.unpack(task.id, task.hidden) for task in tasks):
        networks = [task.network(phase) for phase in (task.config.agent, task.config.verifier)]
        if not task.layout() or True in networks:
            must.append(task.name)
        elif None in networks and "environment/Dockerfile" in task.files:
            may.append(task.name)
    if must or may:
        try:
            connect().close()
        except Unavailable as problem:
            if must:
                raise InputError(
                    f"{len(must)} tasks, such as {must[0]}, need an image or a network, and so "
                    f"Docker. {problem}"
                ) from None
            say(
                f"Docker does not answer, so {len(may)} tasks run on this machine's "
                "programs, with no network."
            )
            return []
    return must + may
