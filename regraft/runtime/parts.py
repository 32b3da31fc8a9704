"""Put together the parts that a command needs, and close them when it ends."""

import asyncio
import hashlib
import os
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from regraft.archive.directory import RunDirectory
from regraft.archive.store import Store
from regraft.datasets.attachments import content_of
from regraft.domains.base import Domain, DomainSpec, EvaluationSettings
from regraft.domains.loader import TaskSet, build_domain, sampling_of
from regraft.editors.tool import CodingTool
from regraft.evaluation.command_files import FixedFiles
from regraft.evaluation.evaluator import Evaluator
from regraft.evaluation.setup import Setup
from regraft.files.mounts import Mount
from regraft.files.tree import Tree
from regraft.gateway.catalogue import close_connections
from regraft.gateway.defaults import with_models_chosen
from regraft.gateway.gateway import Gateway
from regraft.gateway.notices import Notice, Notices
from regraft.gateway.record import Record
from regraft.gateway.roles import ModelRole
from regraft.gateway.services import Services
from regraft.progress import Progress
from regraft.proposers.base import Proposer
from regraft.proposers.coding_tool import CodingToolProposer
from regraft.proposers.meta_agent import MetaAgentProposer
from regraft.records import SPLITS
from regraft.runtime.models import Models, load_models, model_names, saved_models, with_saved_limits
from regraft.runtime.sandboxes import find_sandbox, first_tree_of
from regraft.runtime.surroundings import fittings_of
from regraft.sampling.base import Sampling
from regraft.sandbox import OnDemand
from regraft.sandbox.base import Sandbox
from regraft.sandbox.pool import SandboxLauncher
from regraft.settings.schema import validated
from regraft.settings.spec import RunSpec
from regraft.workspace.data import Data

T = TypeVar("T")
GRACE = 5  # seconds for calls in flight to be recorded, when a command ends by itself


@dataclass
class Runtime:
    """A command holds this, and hands each of its parts only to the code that needs it."""

    gateway: Gateway
    launcher: SandboxLauncher
    setup: Setup
    domains: dict[str, Domain]
    evaluator: Evaluator
    progress: Progress
    tool: CodingTool | None = None  # the user's own, if that edits and reviews

    def proposer(self, run_spec: RunSpec) -> Proposer:
        if self.tool:
            return CodingToolProposer(run_spec, self.tool, self.gateway.record, self.evaluator)
        return self.meta_agent(run_spec)

    def meta_agent(self, run_spec: RunSpec) -> MetaAgentProposer:
        parts = self.gateway, self.launcher, self.setup, self.evaluator
        return MetaAgentProposer(run_spec, *parts, self.progress.say)

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run `work` to its end, and close everything. SIGTERM and SIGHUP count as Ctrl-C."""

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
                await self.close(grace=0 if task.cancelling() else GRACE)
                await close_connections()

        try:
            return asyncio.run(main())
        except asyncio.CancelledError:
            raise KeyboardInterrupt from None

    async def close(self, grace: float = 0) -> None:
        try:
            await self.gateway.close(grace)
        finally:
            self.launcher.sandbox.release()


def store_tasks(store: Store, tasks: TaskSet) -> None:
    (record := Record(store.db)).create_tables()
    record.add_earlier(tasks.spent_on_listing)
    for split in SPLITS:
        store.add_rows(split, tasks.rows[split])
    for digest in {file.digest for s in SPLITS for row in tasks.rows[s] for file in row.files}:
        store.add_attachment(digest, content_of(tasks.attachments[digest]))
    sources = [str(path.resolve()) for path in tasks.sources]
    store.set_notes(domains=[spec.model_dump() for spec in tasks.specs], sources=sources)
    store.add_hidden_files(tasks.data.hidden)
    store.set_notes(mounts=tasks.data.mounts, hidden_mounts=tasks.data.hidden_mounts)


def with_packages_for(tasks: TaskSet, run_spec: RunSpec) -> RunSpec:
    """A scorer's sandbox has the same packages as the agent's."""
    project = run_spec.project
    requirements = list(dict.fromkeys(project.requirements + tasks.requirements))
    project = project.model_copy(update={"requirements": requirements})
    return run_spec.changed(project=project)


def stored_data(store: Store) -> Data:
    """Raises InputError if large data is not as it was."""
    mounts, hidden = ([Mount(*f) for f in store.note(n, [])] for n in ("mounts", "hidden_mounts"))
    for mount in mounts + hidden:
        mount.require_unchanged()
    return Data(store.hidden_files(), hidden, mounts)


def stored_domains(store: Store) -> list[DomainSpec]:
    return [validated(DomainSpec, spec, "run.db") for spec in store.note("domains", [])]


def stored_sampling(run: RunDirectory) -> Sampling:
    forms = partial(run.store.printed_forms, "search")
    return sampling_of(run.spec, stored_domains(run.store), run.rows, forms)


def open_runtime(
    run_spec: RunSpec,
    store: Store,
    models: Models,
    sandbox: Sandbox,
    progress: Progress,
    home: Path,
    first_tree: Callable[[], Tree],
    *,
    data: Data | None = None,
) -> Runtime:
    """`home` is where the results go. The gateway can only replay until it is connected."""

    def report_blocked(host: str) -> None:
        progress.say(
            f"Blocked a connection to {host}. If the agent needs it, "
            "add it to allow_hosts in regraft.yaml."
        )
        store.set_notes(blocked_hosts=sorted({*store.note("blocked_hosts", []), host}))

    earlier = [Notice(*fields) for fields in store.note("notices", [])]
    notices = Notices(progress.say, lambda now: store.set_notes(notices=now), earlier)
    services = Services(run_spec.project, report_blocked)
    gateway = Gateway(Record(store.db), run_spec, models, services, notices)
    data = data or Data()
    place = os.fsencode(f"{os.uname().nodename}:{home.resolve()}")
    hidden = (home, Path(run_spec.repo or "."), *map(Path, store.note("sources", [])))
    launcher = SandboxLauncher(
        sandbox=sandbox,
        owner=hashlib.sha256(place).hexdigest()[:12],
        limits=run_spec.task_limits,
        jobs_at_once=run_spec.parallel_tasks,
        hidden=hidden,
        fittings=cache(lambda: fittings_of(run_spec, hidden, progress.say)),
        given=services.certificates,
        mounts=tuple(data.mounts),
        gpu=run_spec.project.gpu,
    )
    domains = {spec.name: build_domain(spec) for spec in stored_domains(store)}
    setup = Setup(run_spec, launcher, first_tree, progress.say)
    project = run_spec.project
    fixed = FixedFiles(project, first_tree, data, run_spec.solution_files) if project.eval else None
    evaluator = Evaluator(
        gateway, launcher, domains, EvaluationSettings.of(run_spec), progress, setup, store, fixed
    )
    return Runtime(gateway, launcher, setup, domains, evaluator, progress)


def runtime_of_run(
    run: RunDirectory,
    run_spec: RunSpec,
    names: dict[ModelRole, str],
    sandbox: Sandbox,
    progress: Progress,
) -> Runtime:
    """Connect to these models, with the limits that the run has had for them."""
    models = with_saved_limits(
        load_models(run_spec, names, progress), saved_models(run.store, run_spec)
    )
    runtime = offline_runtime(run, run_spec, models, sandbox, progress, stored_data(run.store))
    runtime.gateway.connect(progress.say)
    return runtime


def offline_runtime(
    run: RunDirectory,
    run_spec: RunSpec,
    models: Models,
    sandbox: Sandbox,
    progress: Progress,
    data: Data | None = None,
) -> Runtime:
    return open_runtime(
        run_spec,
        run.store,
        models,
        sandbox,
        progress,
        run.path,
        lambda: first_tree_of(run),
        data=data,
    )


@contextmanager
def temporary_runtime(
    run_spec: RunSpec,
    tasks: TaskSet,
    roles: Sequence[ModelRole],
    home: Path,
    progress: Progress,
    first_tree: Tree | None = None,
) -> Iterator[Runtime]:
    """Set up for a command that is no run, and keeps no record.

    With no `roles`, it has no model. `first_tree` is the one for a project's `setup` and `image`.
    """
    first, run_spec = first_tree or {}, with_packages_for(tasks, run_spec)
    sandbox, names = OnDemand(lambda: find_sandbox(run_spec, progress, first.copy)), {}
    if roles:
        run_spec = with_models_chosen(run_spec, progress.say)
        names = model_names(run_spec, tasks.specs, roles)
        sandbox.prepare(progress.say)
        progress.say(f"Model: {', '.join(dict.fromkeys(names.values()))}")
    with closing((store := Store.create(":memory:")).db):
        store_tasks(store, tasks)
        models = load_models(run_spec, names, progress)
        runtime = open_runtime(run_spec, store, models, sandbox, progress, home, first.copy)
        runtime.gateway.connect(progress.say)
        yield runtime
        for notice in runtime.gateway.notices.counted():
            if notice.times != 1:  # The first was reported when it happened.
                progress.say(notice.line())
