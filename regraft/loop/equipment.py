"""Check and set up what a command needs: models, a sandbox, a gateway."""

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
from regraft.evaluation.domain import DomainSpec
from regraft.evaluation.lab import Lab
from regraft.evaluation.loading import TaskSet, build_domain
from regraft.gateway.catalogue import close_connections
from regraft.gateway.defaults import retirement_warning, with_models_chosen
from regraft.gateway.gateway import Gateway
from regraft.gateway.models import LOCAL, Model, describe_model, require_key
from regraft.gateway.notices import Notice, Notices
from regraft.gateway.record import Record
from regraft.gateway.services import Services
from regraft.progress import Progress
from regraft.records import SPLITS
from regraft.sandbox import OnDemand, choose_sandbox
from regraft.sandbox.base import Sandbox
from regraft.schema import validated
from regraft.settings import Settings
from regraft.workspace.project import plain_requirement

T = TypeVar("T")
GRACE = 5  # seconds for calls in flight to be recorded, when a command ends by itself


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
    names = {role: getattr(settings, f"{role}_model") for role in roles + ("judge",) * judged}
    others = settings.project.models if "task" in roles else {}
    return names | {f"task {asked}": served for asked, served in others.items()}


def load_models(settings: Settings, names: dict[str, str], progress: Progress) -> dict[str, Model]:
    """The models of these roles, and the embedding model, which any of them may use."""
    for name in names.values():
        require_key(name)
    if names and (embedding := settings.embedding_model):
        names = names | {"embedding": embedding}
        if not embedding.startswith(LOCAL):  # A local one is looked for when it is first used.
            require_key(embedding)
    return describe_models(settings, names, progress)


def describe_models(
    settings: Settings, names: dict[str, str], progress: Progress
) -> dict[str, Model]:
    """Also warns of those that are being retired."""
    models = {role: describe_model(name, role, settings) for role, name in names.items()}
    for name in dict.fromkeys(names.values()):
        if warning := retirement_warning(name, settings):
            progress.say(f"Warning: {warning}")
    return models


def stored_notices(store: Store) -> list[Notice]:
    return [Notice(*fields) for fields in store.note("notices", [])]


def find_sandbox(settings: Settings, progress: Progress) -> Sandbox:
    requirements = tuple(map(plain_requirement, settings.project.requirements))
    return choose_sandbox(
        settings.sandbox, progress.say, settings.docker_image, settings.ray, requirements
    )


def open_lab(
    settings: Settings,
    store: Store,
    models: dict[str, Model],
    sandbox: Sandbox,
    progress: Progress,
    home: Path,
    *,
    began_in_format_1: bool = False,
) -> Lab:
    """`home` is where the results go. The gateway can only replay until it is connected."""
    owner = hashlib.sha256(os.fsencode(f"{os.uname().nodename}:{home.resolve()}")).hexdigest()[:12]
    hidden = (home, Path(settings.repo or "."), *map(Path, store.note("sources", [])))

    def report_blocked(host: str) -> None:
        progress.say(
            f"Blocked a connection to {host}. If the agent needs it, "
            "add it to allow_hosts in regraft.yaml."
        )
        store.set_notes(blocked_hosts=sorted({*store.note("blocked_hosts", []), host}))

    services = Services(settings.project, report_blocked)
    notices = Notices(progress.say, lambda now: store.set_notes(notices=now), stored_notices(store))
    gateway = Gateway(
        Record(store.db), settings, models, services, notices, began_in_format_1=began_in_format_1
    )
    return Lab(
        settings,
        store,
        gateway,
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
    if roles:
        settings = with_models_chosen(settings, progress.say)
    sandbox = OnDemand(lambda: find_sandbox(settings, progress))
    names = model_names(settings, tasks.specs, roles) if roles else {}
    if roles:
        sandbox.prepare(progress.say)
        progress.say(f"Model: {', '.join(dict.fromkeys(names.values()))}")
    with closing((store := Store.create(":memory:")).db):
        store_tasks(store, tasks)
        models = load_models(settings, names, progress)
        lab = open_lab(settings, store, models, sandbox, progress, home)
        lab.gateway.connect(progress.say)
        yield lab
        for notice in lab.gateway.notices.counted():
            if notice.times != 1:  # The first was reported when it happened.
                progress.say(notice.line())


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
