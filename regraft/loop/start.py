"""Start a run, or resume one."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from regraft.archive.directory import RunDirectory, check_free, clear, create_run, hold_run
from regraft.archive.store import Store
from regraft.errors import InputError
from regraft.evaluation.loading import count_copies
from regraft.files.tree import Tree
from regraft.gateway.gateway import Unreachable
from regraft.gateway.notices import Notices
from regraft.gateway.roles import ModelRole
from regraft.loop.endings import WAITING, recording_how_it_ends
from regraft.loop.generation_files import GenerationFiles
from regraft.loop.models import model_names, save_models
from regraft.loop.origin import describe_origin
from regraft.loop.planning import (
    UNTIL_THE_TIME_IS_UP,
    Plan,
    check_target,
    describe_plan,
    ready_to_run,
    tasks_at_once,
)
from regraft.loop.rescoring import SCORING, Rescorer, latest_scoring
from regraft.loop.runner import Runner
from regraft.loop.runtime import Runtime, runtime_of_run, store_tasks, stored_domains
from regraft.loop.sandboxes import first_tree_of, sandbox_of_run
from regraft.progress import Progress
from regraft.progress.formatting import counted
from regraft.proposers.base import Proposer
from regraft.proposers.meta_agent import MetaAgentProposer
from regraft.records import Generation, Json
from regraft.sandbox.base import Sandbox
from regraft.settings import Settings
from regraft.settings.schema import validated
from regraft.workspace.git import Objects

TOTALS = ("generations", "budget", "token_budget", "time_budget", "patience", "target")
RESUMABLE = (*TOTALS, *SCORING, "fail_unless_gain", "sandbox", "ray", "parallel_tasks")


def start_run(settings: Settings, progress: Progress, overlay: Tree | None = None) -> Path:
    """`overlay` replaces files of generation 0."""
    began = time.monotonic()
    path = Path(settings.out).expanduser() if settings.out else _new_folder_name()
    check_free(path)
    plan, sandbox = ready_to_run(settings, progress)
    plan.tree |= overlay or {}
    for line in describe_plan(plan):
        progress.say(line)
    length = counted(plan.settings.generations or 0, "generation")
    if plan.settings.generations == UNTIL_THE_TIME_IS_UP:
        length = f"up to {length}"
    progress.say(f"Run: {path} ({'manual' if settings.manual else length}, sandbox {sandbox.name})")
    existed = path.exists()
    with new_run(path, plan) as run, recording_how_it_ends(run):
        try:
            _carry_on(run, sandbox, progress, began)
        except (InputError, Unreachable) as error:
            if run.store.results(0, "val") or len(run.store.generations()) > 1:
                raise
            clear(path)  # It never got going. The same command can be tried again.
            if not existed:
                path.rmdir()
            raise InputError(str(error)) from None
    return path


def new_run(path: Path, plan: Plan) -> AbstractContextManager[RunDirectory]:
    return create_run(path, plan.settings, lambda run: _fill(run, plan))


def resume_run(path: Path, changes: Json, progress: Progress) -> None:
    """`changes` are new totals, another scorer or judge, and settings that change no result."""
    began = time.monotonic()
    with hold_run(path) as run:
        with recording_how_it_ends(run):
            rebuild_folders(run)
        stored, settings = settings_to_go_on(run, {}), settings_to_go_on(run, changes)
        given = {name: value for name, value in changes.items() if value is not None}
        if stored.manual and not settings.manual:
            progress.say(f"The meta agent, with {settings.meta_model}, makes the next generations.")
        sandbox = sandbox_of_run(run, settings, progress)
        rescorer = Rescorer(run, settings, stored.judge_model, given.get("scorer"), progress)
        if rescorer.changes:
            flags = [
                f"--{name.replace('_', '-')}={given[name]}" for name in SCORING if name in given
            ]
            with recording_how_it_ends(run, *flags):
                try:
                    rescorer.score_again(sandbox)
                finally:
                    rebuild_folders(run)
        elif given.keys() & set(SCORING):
            progress.say("That changes no domain's scorer or judge, so nothing is scored again.")
        else:
            rescorer.say_what_stays()
        if any(getattr(settings, total) != getattr(stored, total) for total in TOTALS):
            run.store.set_notes(search_ended_by=None)
        elif (ending := run.store.note("search_ended_by")) in ("patience", "target"):
            progress.say(f"The search ended at its --{ending}. Raise that to make more children.")
        run.settings = settings
        with recording_how_it_ends(run):
            _carry_on(run, sandbox, progress, began)


def settings_to_go_on(run: RunDirectory, changes: Json) -> Settings:
    """Return the run's settings with those changes that are not None."""
    # The run may be somebody else's, so it does not say where or how unconfined code runs.
    stored = run.settings.model_dump() | {"ray": None} | latest_scoring(run.store)
    if stored["sandbox"] == "none":
        stored["sandbox"] = "auto"
    made = len(run.store.generations()) - 1
    stored["generations"] = made if stored["manual"] else max(made, stored["generations"] or 0)
    given = {name: value for name, value in changes.items() if value is not None}
    settings = validated(Settings, stored | given, "the options")
    check_target(settings)
    if (settings.generations or 0) < made:
        raise InputError(f"--generations is the run's total, and it has {made} already. Give more.")
    settings.manual = settings.manual and settings.generations == made
    return settings


def rebuild_folders(run: RunDirectory) -> None:
    """A kill may have left one behind the database, or the user may have deleted it."""
    files = GenerationFiles(run)
    for generation in run.store.generations():
        files.write(generation)
    run.store.set_notes(views_current=True)


def _fill(run: RunDirectory, plan: Plan) -> str:
    store_tasks(run.store, plan.tasks)
    objects = Objects(run.objects)
    tree_id = objects.write(plan.tree)
    commit_id = objects.commit(tree_id, None, "Generation 0\n")
    run.store.save_generation(Generation(0, None, commit_id=commit_id, tree_id=tree_id))
    run.tag(0, commit_id)
    run.header["origin"] = describe_origin(plan.settings)
    return commit_id


def _carry_on(run: RunDirectory, sandbox: Sandbox, progress: Progress, began: float) -> None:
    runtime, runner = prepare(run, sandbox, progress, began)
    run.store.set_notes(state="running", stop_reason=None, no_verdict=None)
    with with_files_kept(run, runner):
        runtime.run(runner.run)
    ended_by = run.store.note("search_ended_by")
    run.store.set_notes(
        state="finished" if ended_by else "stopped", stop_reason=ended_by or WAITING
    )


def prepare(
    run: RunDirectory,
    sandbox: Sandbox,
    progress: Progress,
    began: float,
    roles: Sequence[ModelRole] | None = None,
) -> tuple[Runtime, Runner]:
    """Connect to the models of these roles, or of all, and store the run's settings."""
    settings, store = run.settings, run.store
    names = model_names(settings, stored_domains(store), roles)
    settings.parallel_tasks = tasks_at_once(settings, stored_domains(store), sandbox)
    runtime = runtime_of_run(run, settings, names, sandbox, progress)
    for role, hosts in settings.project.allow_hosts.items():
        who = "`setup`" if role == "setup" else f"The {role} agent"
        progress.say(f"{who} may reach: {', '.join(host.host for host in hosts)}")
    run.save_settings(settings)
    save_models(store, runtime.gateway.models)
    sandbox.sweep(runtime.launcher.owner)
    if settings.docker_image or settings.project.image:
        _note_the_image(store, sandbox.fingerprint(), runtime.gateway.notices)
    if run.began_in_format_1 and not settings.no_holdout and (copies := count_copies(run.rows)):
        progress.say(
            f"Warning: {copies:,} of this run's rows are copies or near-copies of others, which "
            "can pass for a gain. A new run would count each once."
        )
    return runtime, Runner(run, _proposer(run, runtime), runtime.evaluator, began)


def _note_the_image(store: Store, image: str, notices: Notices) -> None:
    if store.note("image", image) != image:
        notices.add(
            "image_changed",
            f"The sandbox's image changed after generation {len(store.generations()) - 1}, by a "
            "rebuild or an upgrade of regraft. Scores from before and after may not compare. "
            "A new verdict measures both sides in the new image.",
        )
    store.set_notes(image=image)


@contextmanager
def with_files_kept(run: RunDirectory, runner: Runner) -> Iterator[None]:
    """However the work inside ends, gen_N/ is brought up to date."""
    run.store.set_notes(views_current=False)
    try:
        yield
    finally:
        runner.measurer.write_stale_files()
        run.store.set_notes(views_current=True)


def _proposer(run: RunDirectory, runtime: Runtime) -> Proposer:
    frozen = first_tree_of(run) if run.settings.freeze_meta else None
    return MetaAgentProposer(runtime.evaluator, run.settings, frozen)


def _new_folder_name() -> Path:
    name = time.strftime("outputs/run-%Y%m%d-%H%M%S")
    paths = (Path(name if n == 1 else f"{name}-{n}") for n in range(1, 1000))
    return next(path for path in paths if not path.exists())
