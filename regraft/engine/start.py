"""Start a run, resume one, or open one for an outside editor."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from regraft.archive.directory import RunDirectory, check_free, clear, create_run, hold_run
from regraft.archive.store import Store
from regraft.editors import consent
from regraft.editors.programs import Program
from regraft.editors.tool import CodingTool
from regraft.engine.generation_files import GenerationFiles
from regraft.engine.holdout import allow_more_pairs
from regraft.engine.lifecycle import Lifecycle
from regraft.engine.rescorer import SCORING, Rescorer, latest_scoring, rescorings
from regraft.engine.run import Run
from regraft.errors import InputError
from regraft.execution.clock import Elapsed, from_now
from regraft.files.tree import Tree
from regraft.gateway.gateway import Unreachable
from regraft.gateway.notices import Notices
from regraft.gateway.roles import REVIEWER, TASK, ModelRole
from regraft.planning.editors import check_editor
from regraft.planning.origin import describe_origin, repository_of
from regraft.planning.plan import (
    UNTIL_THE_TIME_IS_UP,
    Plan,
    check_reviewer,
    check_target,
    describe_plan,
    ready_to_run,
    tasks_at_once,
)
from regraft.planning.surroundings import with_other_mounts
from regraft.progress import Progress
from regraft.progress.figures import counted, some_of
from regraft.records import Generation, Json
from regraft.runtime.coding_tool import coding_tool
from regraft.runtime.models import model_names, save_models
from regraft.runtime.parts import Runtime, runtime_of_run, store_tasks, stored_domains
from regraft.runtime.sandboxes import first_tree_of, sandbox_of_run
from regraft.runtime.surroundings import require_allowed
from regraft.sandbox import SANDBOXES
from regraft.sandbox.base import Sandbox
from regraft.settings import Settings
from regraft.settings.schema import validated
from regraft.settings.spec import RunSpec
from regraft.workspace.git import Objects
from regraft.workspace.project import todays_meta_agent

TOTALS = ("generations", "budget", "token_budget", "time_budget", "patience", "target")
RESUMABLE = (
    *TOTALS,
    *SCORING,
    "review_model",
    "test_size",
    "fail_unless_gain",
    "sandbox",
    "ray",
    "parallel_tasks",
    "mount",
    "editor",
    "editor_command",
    "prune",
    "prune_allowance",
)


def start_run(settings: Settings, progress: Progress, overlay: Tree | None = None) -> Path:
    """`overlay` replaces files of generation 0."""
    elapsed = from_now()
    path = Path(settings.out).expanduser() if settings.out else _new_folder_name()
    check_free(path)
    plan, sandbox = ready_to_run(settings, progress)
    plan.tree |= overlay or {}
    for line in describe_plan(plan):
        progress.say(line)
    length = counted(plan.spec.generations, "generation")
    if plan.spec.generations == UNTIL_THE_TIME_IS_UP:
        length = f"up to {length}"
    progress.say(f"Run: {path} ({'manual' if settings.manual else length}, sandbox {sandbox.name})")
    existed = path.exists()
    if program := Program.of(plan.spec):
        consent.allow(program, path)
    with new_run(path, plan) as run, Lifecycle(run).recording_stops():
        try:
            _carry_on(run, sandbox, progress, elapsed)
        except (InputError, Unreachable) as error:
            if run.store.results(0, "val") or len(run.store.generations()) > 1:
                raise
            clear(path)  # It never got going. The same command can be tried again.
            if not existed:
                path.rmdir()
            raise InputError(str(error)) from None
    return path


def new_run(path: Path, plan: Plan) -> AbstractContextManager[RunDirectory]:
    return create_run(path, plan.spec, lambda run: fill(run, plan))


def resume_run(path: Path, changes: Json, progress: Progress) -> None:
    """`changes` are new totals, another scorer or judge, and settings that change no result."""
    elapsed = from_now()
    with hold_run(path) as run:
        lifecycle, stored = Lifecycle(run), spec_to_go_on(run, {})
        with lifecycle.recording_stops():
            rebuild_folders(run)
        sandbox = _take_up(run, changes, progress)
        if pairs := changes.get("test_size"):
            allow_more_pairs(run, pairs, progress.say)
        if stored.manual and not run.spec.manual:
            model = run.spec.meta_model
            progress.say(f"The meta agent, with {model}, makes the next generations.")
        if any(getattr(run.spec, total) != getattr(stored, total) for total in TOTALS):
            lifecycle.reopen_search()
        elif (ending := lifecycle.search_ended_by) in ("patience", "target"):
            progress.say(f"The search ended at its --{ending}. Raise that to make more children.")
        elif ending == "ideas":
            progress.say("The editor was out of ideas. Give a new --generations to ask it again.")
        with lifecycle.recording_stops():
            _carry_on(run, sandbox, progress, elapsed)


@contextmanager
def open_for_editor(path: Path, changes: Json, progress: Progress) -> Iterator[Run]:
    """`changes` are as for a resume. No meta model is needed, whichever the run has."""
    elapsed = from_now()
    with hold_run(path) as run:
        if run.store.generations()[0].status == "pending" and not rescorings(run.store):
            raise InputError(f"Generation 0 has no score yet. First: regraft resume {path}")
        if not (run.store.note("views_current") and run.is_of_todays_format):
            rebuild_folders(run)
        runtime = connect(run, _take_up(run, changes, progress), progress, [TASK, REVIEWER])
        runtime.evaluator.quotes_held_out_rows = False
        runtime.tool = tool_of(run, runtime)
        yield Run(run, runtime, elapsed)


def _take_up(run: RunDirectory, changes: Json, progress: Progress) -> Sandbox:
    """Apply the changes, and score the stored answers again if a scorer is another now."""
    old_judge, spec = spec_to_go_on(run, {}).judge_model, spec_to_go_on(run, changes)
    require_allowed(spec.surroundings)
    if program := Program.of(spec):
        if changes.get("editor") or changes.get("editor_command"):
            consent.allow(program, run.path)
        consent.require_allowed(program, run.path)
    if mounted := [each.place for each in spec.surroundings.outside]:
        progress.say(f"Mounted, for commands and editors to read: {some_of(mounted, 10)}")
    sandbox = sandbox_of_run(run, spec, progress)
    rescorer = Rescorer(run, spec, old_judge, changes.get("scorer"), progress)
    flags = [f"--{name.replace('_', '-')}={changes[name]}" for name in SCORING if changes.get(name)]
    if rescorer.changes:
        with Lifecycle(run).recording_stops(*flags):
            try:
                rescorer.score_again(sandbox)
            finally:
                rebuild_folders(run)
    elif flags:
        progress.say("That changes no domain's scorer or judge, so nothing is scored again.")
    else:
        rescorer.say_what_stays()
    run.spec = spec
    return sandbox


def spec_to_go_on(run: RunDirectory, changes: Json) -> RunSpec:
    """Return the run's settings with those changes that are not None."""
    # The run may be somebody else's, so it does not say where or how unconfined code runs.
    stored = run.spec.model_dump() | {"ray": None} | latest_scoring(run.store)
    if run.spec.sandbox in SANDBOXES and not SANDBOXES[run.spec.sandbox].isolates:
        stored["sandbox"] = "auto"
    made = len(run.store.generations()) - 1
    stored["generations"] = made if stored["manual"] else max(made, stored["generations"] or 0)
    given = {name: value for name, value in changes.items() if value is not None}
    if written := given.pop("mount", None):
        stored["surroundings"] = with_other_mounts(run, written)
    if given.keys() & {"editor", "editor_command"}:
        if not run.spec.has_a_coding_tool:
            raise InputError(
                "This run did not start with a coding tool. To have one go on from it: "
                f"regraft run --from {run.path}:best --editor NAME"
            )
        stored |= {"editor": None, "editor_command": None}
    spec = validated(RunSpec, stored | given, "the options")
    check_editor(spec)
    check_target(spec)
    check_reviewer(spec)
    if spec.generations < made:
        raise InputError(f"--generations is the run's total, and it has {made} already. Give more.")
    return spec.changed(manual=spec.manual and spec.generations == made)


def rebuild_folders(run: RunDirectory) -> None:
    """A kill may have left one behind the database, or the user may have deleted it."""
    files = GenerationFiles(run)
    for generation in run.store.generations():
        files.write(generation)
    run.store.set_notes(views_current=True)


def fill(run: RunDirectory, plan: Plan) -> str:
    store_tasks(run.store, plan.tasks)
    run.header["options"] = plan.options
    run.header["origin"] = describe_origin(plan.spec)
    return store_first_generation(run, plan.tree)


def store_first_generation(run: RunDirectory, tree: Tree) -> str:
    """Return its commit."""
    objects = Objects(run.objects)
    tree_id = objects.write(tree)
    commit_id = objects.commit(tree_id, None, "Generation 0\n")
    run.store.save_generation(Generation(0, None, commit_id=commit_id, tree_id=tree_id))
    run.tag(0, commit_id)
    return commit_id


def _carry_on(
    directory: RunDirectory, sandbox: Sandbox, progress: Progress, elapsed: Elapsed
) -> None:
    runtime = connect(directory, sandbox, progress)
    runtime.tool = tool_of(directory, runtime)
    if runtime.tool:
        progress.say(runtime.tool.notice())
    fixed = _fixed_meta_agent(directory, progress)
    run = Run(directory, runtime, elapsed, lambda _: fixed)
    run.do(lambda: run.go_on(runtime.proposer(directory.spec)))


def tool_of(run: RunDirectory, runtime: Runtime) -> CodingTool | None:
    if not (spec := run.spec).has_a_coding_tool:
        return None
    origin = run.header.get("origin")
    repository = Path(origin["path"]) if origin else repository_of(spec)
    private = [run.path, *map(Path, (*run.store.note("sources", []), *spec.surroundings.private))]
    mounts = [Path(each.source) for each in spec.surroundings.outside]
    owner, say = runtime.launcher.owner, runtime.progress.say
    return coding_tool(spec, owner, repository, private, mounts, say)


def connect(
    run: RunDirectory,
    sandbox: Sandbox,
    progress: Progress,
    roles: Sequence[ModelRole] | None = None,
) -> Runtime:
    """Connect to the models of these roles, or of all, and store the run's settings."""
    spec, store = run.spec, run.store
    names = model_names(spec, stored_domains(store), roles)
    spec = spec.changed(parallel_tasks=tasks_at_once(spec, stored_domains(store), sandbox))
    runtime = runtime_of_run(run, spec, names, sandbox, progress)
    for role, hosts in spec.project.allow_hosts.items():
        who = "`setup`" if role == "setup" else f"The {role} agent"
        progress.say(f"{who} may reach: {', '.join(host.host for host in hosts)}")
    run.save_spec(spec)
    save_models(store, runtime.gateway.models)
    sandbox.sweep(runtime.launcher.owner)
    if spec.docker_image or spec.project.image:
        _note_the_image(store, sandbox.fingerprint(), runtime.gateway.notices)
    return runtime


def _note_the_image(store: Store, image: str, notices: Notices) -> None:
    if store.note("image", image) != image:
        notices.add(
            "image_changed",
            f"The sandbox's image changed after generation {len(store.generations()) - 1}, by a "
            "rebuild or an upgrade of regraft. Scores from before and after may not compare. "
            "A new verdict measures both sides in the new image.",
        )
    store.set_notes(image=image)


def _fixed_meta_agent(run: RunDirectory, progress: Progress) -> Tree | None:
    """Return the meta agent that makes every edit, if that is not each parent's own."""
    if run.store.note("outdated_meta_agent") and not run.spec.manual:
        progress.say(
            "This run's meta agent is too old to read its briefing. Today's edits instead."
        )
        return todays_meta_agent(first_tree_of(run))
    return first_tree_of(run) if run.spec.freeze_meta else None


def _new_folder_name() -> Path:
    name = time.strftime("outputs/run-%Y%m%d-%H%M%S")
    paths = (Path(name if n == 1 else f"{name}-{n}") for n in range(1, 1000))
    return next(path for path in paths if not path.exists())
