"""Settle what a run will do, and find all that would stop it, before anything is written."""

from collections.abc import Sequence
from dataclasses import dataclass

from regraft.domains.base import DomainSpec
from regraft.domains.loader import TaskSet, is_reviewed, load_tasks
from regraft.domains.scorers.selection import ASKED_FOR, THE_DEFAULT
from regraft.editors.programs import Program
from regraft.errors import InputError
from regraft.files.tree import Tree
from regraft.gateway.defaults import has_any_key, with_models_chosen
from regraft.gateway.models import LOCAL, NO_MODEL, require_key
from regraft.gateway.services import Services
from regraft.objectives import objective_of
from regraft.planning.blockers import Blocked, Blockers
from regraft.planning.command_options import problems_without_eval
from regraft.planning.commands import (
    describe_what_may_change,
    floors_of,
    has_commands,
    read_with_commands,
)
from regraft.planning.editors import about_a_tool_at_hand, check_editor, problems_with_the_editor
from regraft.planning.floors import problems_with_slices
from regraft.planning.origin import describe_origin, read_agent, with_tasks
from regraft.planning.suites import with_suite
from regraft.progress import Progress
from regraft.records import Json
from regraft.records.metric import SECONDS, Bound, Metric
from regraft.runtime.models import model_names, reviewer_of
from regraft.runtime.parts import with_packages_for
from regraft.runtime.sandboxes import find_sandbox
from regraft.sandbox import OnDemand
from regraft.sandbox.base import Sandbox
from regraft.search.selection import check_policy
from regraft.settings import Settings
from regraft.settings.spec import RunSpec
from regraft.workspace.checkout import Checkout
from regraft.workspace.needs import may_call_a_model
from regraft.workspace.project import is_for_another_loop

GENERATIONS, LOCAL_GENERATIONS = 10, 3
UNTIL_THE_TIME_IS_UP = 1000  # generations


@dataclass
class Plan:
    spec: RunSpec
    tasks: TaskSet
    tree: Tree  # generation 0
    options: Json  # what the user said, for the record


def plan_run(settings: Settings, progress: Progress) -> Plan:
    """Settle the defaults and read the inputs. Nothing is written or spent."""
    blockers = Blockers()
    plan = _plan_what_can_be(settings, progress, blockers)
    blockers.raise_any()
    sandbox = OnDemand(lambda: find_sandbox(plan.spec, progress, plan.tree.copy))
    return _with_tests_listed(plan, settings, sandbox, progress)


def ready_to_run(settings: Settings, progress: Progress) -> tuple[Plan, Sandbox]:
    """Check the inputs, the keys and the sandbox. Raises Blocked, with all that is wrong."""
    blockers = Blockers()
    plan = _plan_what_can_be(settings, progress, blockers)
    for name in model_names(plan.spec, plan.tasks.specs).values():
        with blockers.noting():
            require_key(name)
    with blockers.noting():
        if program := Program.of(plan.spec):
            program.require_installed()
    with blockers.noting():
        Services(plan.spec.project, lambda _: None).load_secrets()
    with blockers.noting():
        sandbox = find_sandbox(plan.spec, progress, plan.tree.copy)
    blockers.raise_any()
    plan = _with_tests_listed(plan, settings, sandbox, progress)
    if (metric := plan.spec.project.metric) and "parallel_tasks" not in settings.model_fields_set:
        at_once = 1 if Metric(metric, False).is_about_time else sandbox.machines()
        plan.spec = plan.spec.changed(parallel_tasks=at_once)
    return plan, sandbox


def tasks_at_once(run_spec: RunSpec, specs: Sequence[DomainSpec], sandbox: Sandbox) -> int:
    """Some attempts must take turns, whatever --parallel-tasks says."""
    suites = [spec.suite for spec in specs if spec.suite]
    if run_spec.project.metric == SECONDS or not all(suite.selects_tests for suite in suites):
        return 1
    if run_spec.project.gpu:
        return min(run_spec.parallel_tasks, sandbox.machines())
    return run_spec.parallel_tasks


def check_target(spec: RunSpec) -> None:
    if spec.target is not None and (problem := objective_of(spec).problem_with_target(spec.target)):
        raise InputError(problem)


def check_reviewer(spec: RunSpec) -> None:
    if (spec.review_model or "").startswith(LOCAL):
        raise InputError(
            "A small local model is no reviewer. Give --review-model another, or none."
        )


def _with_tests_listed(
    plan: Plan, settings: Settings, sandbox: Sandbox, progress: Progress
) -> Plan:
    """A suite has no tasks until a sandbox has listed them."""
    if plan.tasks.specs:
        return plan
    listed = with_suite(settings, plan.spec, plan.tree, plan.tasks, sandbox, progress)
    return Plan(*listed, plan.options)


def _plan_what_can_be(settings: Settings, progress: Progress, blockers: Blockers) -> Plan:
    """A part that cannot be read is left empty, so that the others can still be checked."""
    with blockers.noting():
        check_policy(settings.select)
    if settings.objective != "cost" and settings.margin != Settings().margin:
        blockers.add("--margin is for --objective cost. Add that, or drop it.")
    blockers.add(*problems_with_the_editor(settings))
    if hint := about_a_tool_at_hand(settings):
        progress.say(hint)
    read = _read_commands if has_commands(settings) else _read_rows
    spec, tasks, tree = read(settings, progress, blockers)
    with blockers.noting():
        check_target(spec)
    with blockers.noting():
        check_reviewer(spec)
    try:
        spec = with_models_chosen(spec, progress.say)
    except InputError as error:
        raise Blocked([*blockers.found, str(error)]) from None
    with blockers.noting():
        check_editor(spec)
    with blockers.noting():
        check_branch(spec)
    spec = spec.changed(generations=_generations(settings, spec, progress))
    spec = spec.changed(select_improver=settings.select_improver or _rule_for_improvers(settings))
    return Plan(spec, tasks, tree, settings.model_dump(exclude_unset=True, exclude={"out"}))


def check_branch(spec: RunSpec) -> str | None:
    """Return the name that it would get now."""
    if spec.branch is None:
        return None
    if not (origin := describe_origin(spec)):
        raise InputError("A branch needs a git repository with a commit. Name one with --repo.")
    return Checkout(origin["path"]).free_branch(spec.branch)


def _rule_for_improvers(settings: Settings) -> str:
    """In the papers whose policies --select names, a parent's own meta agent edits it."""
    return "record" if settings.select == Settings().select else "parent"


def _read_commands(
    settings: Settings, progress: Progress, blockers: Blockers
) -> tuple[RunSpec, TaskSet, Tree]:
    with blockers.noting():
        spec, tree, tasks = read_with_commands(settings, progress, blockers)
    blockers.raise_any()  # The models and the sandbox depend on what could not be read.
    is_named = settings.task_model or settings.model or spec.project.models
    if not is_named and (settings.problem or not (has_any_key() or may_call_a_model(tree))):
        spec = spec.changed(task_model=NO_MODEL)
    if spec.project.metric and "select" not in settings.model_fields_set:
        # The other policies' scales are those of a score.
        spec = spec.changed(select="best", leaves_plateaus=True)
    spec = spec.changed(limits_time_by_parent="eval_timeout" not in settings.model_fields_set)
    if settings.manual and settings.meta_model:  # It has no other job there.
        spec = spec.changed(
            review_model=spec.review_model or reviewer_of(spec.changed(manual=False))
        )
    return spec, tasks, tree


def _read_rows(
    settings: Settings, progress: Progress, blockers: Blockers
) -> tuple[RunSpec, TaskSet, Tree]:
    spec, tasks, tree = RunSpec.of(settings), TaskSet(), Tree()
    blockers.add(*problems_without_eval(settings))
    settings = settings.model_copy(update={"require": floors_of(settings)})
    with blockers.noting():
        tasks = load_tasks(settings, progress.say)
        blockers.add(*problems_with_slices(list(map(Bound.parse, settings.require)), tasks.rows))
    with blockers.noting():
        spec, files = read_agent(settings, tasks, progress, blockers)
        spec = with_packages_for(tasks, spec)
        tree = with_tasks(files, tasks, spec, progress)
    return spec, tasks, tree


def _generations(settings: Settings, spec: RunSpec, progress: Progress) -> int:
    if settings.manual:
        if settings.generations or settings.patience or settings.target:
            progress.say("A manual run has as many generations as you submit, until you finish it.")
        return 0
    if settings.generations is not None:
        return settings.generations
    if spec.project.eval and settings.time_budget:
        return UNTIL_THE_TIME_IS_UP
    is_local = spec.has_a_meta_model and str(spec.meta_model).startswith(LOCAL)
    return LOCAL_GENERATIONS if is_local else GENERATIONS


def describe_plan(plan: Plan) -> list[str]:
    run_spec, specs = plan.spec, plan.tasks.specs
    names = model_names(run_spec, specs).items()
    models = dict.fromkeys(f"{name} ({role.name})" for role, name in names if name != NO_MODEL)
    lines = [f"Models: {', '.join(models)}"] if models else []
    rows, project = plan.tasks.rows, run_spec.project
    sizes = ", ".join(f"{len(rows[split]):,} {split}" for split in rows)
    source = f"{', '.join(spec.name for spec in specs)} ({sizes})"
    if project.metric:
        source = ", then ".join(f"`{line}`" for line in project.eval)
    lines += objective_of(run_spec).describe(source, len(rows["test"]))
    if run_spec.has_a_coding_tool and (run_spec.budget or run_spec.token_budget):
        lines.append("The budget caps the models above, and not the coding tool.")
    if project.metric == SECONDS and run_spec.parallel_children > 1:
        lines.append("Other children's edits will disturb its timing: drop --parallel-children.")
    for name, dataset in plan.tasks.datasets.items():
        if (chosen := dataset.suggestion) and chosen.reason not in (ASKED_FOR, THE_DEFAULT):
            lines.append(f"{name} is scored by {chosen.scorer}, since {chosen.reason}.")
    if run_spec.review_model not in (None, NO_MODEL) and not any(map(is_reviewed, specs)):
        lines.append("--review-model is not used: no diff can sway the runner's own scorer.")
    if is_for_another_loop(plan.tree) and "meta_agent.py" not in plan.tree:
        lines.append(
            "program.md is written for another tool's loop, so editors get regraft's own "
            "directions. Give yours with --goal."
        )
    for commands in filter(None, (spec.commands for spec in specs)):
        lines.append(describe_what_may_change(run_spec.project, plan.tree))
        lines += [f"Warning: {caveat}" for caveat in commands.caveats]
    return lines
