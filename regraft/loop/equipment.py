"""Check and set up what a command needs: models, a sandbox, generation 0's files."""

import asyncio
import hashlib
import os
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

from regraft.archive.store import Store
from regraft.errors import InputError
from regraft.evaluation.domain import DomainSpec
from regraft.evaluation.lab import Lab
from regraft.evaluation.loading import TaskSet, build_domain
from regraft.gateway.gateway import Gateway
from regraft.gateway.models import (
    Model,
    close_connections,
    describe_model,
    require_key,
    with_models_chosen,
)
from regraft.gateway.record import Record
from regraft.progress import Progress
from regraft.records import SPLITS
from regraft.sandbox import OnDemand, choose_sandbox
from regraft.sandbox.base import Sandbox
from regraft.settings import Settings, validated
from regraft.tree import Tree
from regraft.workspace.rules import matches
from regraft.workspace.seed import (
    is_agent_repository,
    packaged_seed,
    read_repository,
    without_answers,
)

T = TypeVar("T")
GRACE = 5  # seconds for calls in flight to be recorded, when a command ends by itself


def starting_tree(settings: Settings, tasks: TaskSet, progress: Progress) -> Tree:
    """The agent's files, with the training rows under domains/ and no other answers anywhere."""
    folder = Path(settings.repo or ".").expanduser()
    if settings.repo or is_agent_repository(folder):
        tree = read_repository(folder, progress.say)
        if "task_agent.py" not in tree:
            raise InputError(f"{folder} has no task_agent.py. `regraft init {folder}` sets it up.")
    else:
        tree = packaged_seed()
    return with_tasks(tree, tasks, settings, progress)


def with_tasks(tree: Tree, tasks: TaskSet, settings: Settings, progress: Progress) -> Tree:
    ours = ("domains/*/domain.yaml", "domains/*/train.jsonl")
    tree = {path: file for path, file in tree.items() if not matches(path, ours)}
    held_out = [] if settings.no_holdout else tasks.rows["val"] + tasks.rows["test"]
    tree = without_answers(tree, tasks.sources, (row.input for row in held_out), progress.say)
    return tree | tasks.workspace_files()


def store_tasks(store: Store, tasks: TaskSet) -> None:
    Record(store.db).create_tables()
    for split in SPLITS:
        store.add_rows(split, tasks.rows[split])
    sources = [str(path.resolve()) for path in tasks.sources]
    store.set_notes(domains=[spec.model_dump() for spec in tasks.specs], sources=sources)


def stored_domains(store: Store) -> list[DomainSpec]:
    return [validated(DomainSpec, spec, "run.db") for spec in store.note("domains", [])]


def model_names(
    settings: Settings, specs: list[DomainSpec], roles: tuple[str, ...]
) -> dict[str, str]:
    judged = any(spec.scorer == "judge" for spec in specs)
    return {role: getattr(settings, f"{role}_model") for role in roles + ("judge",) * judged}


def load_models(settings: Settings, names: dict[str, str]) -> dict[str, Model]:
    for name in names.values():
        require_key(name)
    return {role: describe_model(name, role, settings) for role, name in names.items()}


def find_sandbox(settings: Settings, progress: Progress) -> Sandbox:
    return choose_sandbox(settings.sandbox, progress.say, settings.docker_image, settings.ray)


def open_lab(
    settings: Settings,
    store: Store,
    models: dict[str, Model],
    sandbox: Sandbox,
    progress: Progress,
    home: Path,
) -> Lab:
    """`home` is where the results go. The gateway can only replay until it is connected."""
    owner = hashlib.sha256(os.fsencode(f"{os.uname().nodename}:{home.resolve()}")).hexdigest()[:12]
    hidden = (home, Path(settings.repo or "."), *map(Path, store.note("sources", [])))
    return Lab(
        settings,
        store,
        Gateway(Record(store.db), settings, models),
        sandbox,
        {spec.name: build_domain(spec) for spec in stored_domains(store)},
        {split: store.rows(split) for split in SPLITS},
        progress,
        owner,
        hidden,
    )


@contextmanager
def passing_lab(
    settings: Settings, tasks: TaskSet, roles: tuple[str, ...], home: Path, progress: Progress
) -> Iterator[Lab]:
    """A lab whose record is not kept. With no `roles`, it has no model."""
    settings = with_models_chosen(settings)
    sandbox = OnDemand(lambda: find_sandbox(settings, progress))
    names = model_names(settings, tasks.specs, roles) if roles else {}
    if roles:
        sandbox.prepare(progress.say)
        progress.say(f"Model: {', '.join(dict.fromkeys(names.values()))}")
    with closing((store := Store.create(":memory:")).db):
        store_tasks(store, tasks)
        lab = open_lab(settings, store, load_models(settings, names), sandbox, progress, home)
        lab.gateway.connect(progress.say)
        yield lab


def work_in(lab: Lab, work: Callable[[], Awaitable[T]]) -> T:
    """Run `work` to its end, and close the gateway. SIGTERM and SIGHUP count as Ctrl-C."""

    async def main() -> T:
        task = asyncio.current_task()
        assert task
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) == signal.SIG_DFL:  # nohup ignores SIGHUP.
                    asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        try:
            return await work()
        finally:
            await lab.sandbox.close()
            await lab.gateway.close(grace=0 if task.cancelling() else GRACE)
            await close_connections()

    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
