"""Settle what a run will do, and find all that would stop it, before anything is written."""

from collections.abc import Sequence
from dataclasses import dataclass

from regraft.errors import InputError
from regraft.evaluation.domain import DomainSpec
from regraft.evaluation.loading import TaskSet, load_tasks
from regraft.evaluation.scorers.choosing import ASKED_FOR, THE_DEFAULT
from regraft.files.tree import Tree
from regraft.gateway.defaults import with_models_chosen
from regraft.gateway.models import LOCAL, NO_MODEL, require_key
from regraft.gateway.services import Services
from regraft.loop.blockers import Blocked, Blockers
from regraft.loop.commands.options import problems_without_eval
from regraft.loop.commands.planning import (
    describe_what_may_change,
    floors_of,
    has_commands,
    read_with_commands,
)
from regraft.loop.commands.suites import with_suite
from regraft.loop.floors import problems_with_slices
from regraft.loop.models import model_names
from regraft.loop.origin import read_agent, with_tasks
from regraft.loop.runtime import with_packages_for
from regraft.loop.sandboxes import find_sandbox
from regraft.objectives import objective_of
from regraft.progress import Progress
from regraft.records.metric import SECONDS, Bound, Metric
from regraft.sandbox.base import Sandbox
from regraft.search.selection import check_policy
from regraft.settings import Settings

GENERATIONS, LOCAL_GENERATIONS = 10, 3
UNTIL_THE_TIME_IS_UP = 1000  # generations


@dataclass
class Plan:
    settings: Settings
    tasks: TaskSet
    tree: Tree

    @property
    def has_tests_to_list(self) -> bool:
        return bool(self.settings.project.eval and not self.tasks.specs)


def plan_run(settings: Settings, progress: Progress) -> Plan:
    """Settle the defaults and read the inputs. Nothing is written or spent."""
    blockers = Blockers()
    plan = _plan_what_can_be(settings, progress, blockers)
    blockers.raise_any()
    if plan.has_tests_to_list:
        sandbox = find_sandbox(plan.settings, progress, plan.tree.copy)
        return Plan(*with_suite(plan.settings, plan.tree, plan.tasks, sandbox, progress))
    return plan


def ready_to_run(settings: Settings, progress: Progress) -> tuple[Plan, Sandbox]:
    """Check the inputs, the keys and the sandbox. Raises Blocked, with all that is wrong."""
    blockers = Blockers()
    plan = _plan_what_can_be(settings, progress, blockers)
    for name in model_names(plan.settings, plan.tasks.specs).values():
        with blockers.noting():
            require_key(name)
    with blockers.noting():
        Services(plan.settings.project, lambda _: None).load_secrets()
    with blockers.noting():
        sandbox = find_sandbox(plan.settings, progress, plan.tree.copy)
    blockers.raise_any()
    if plan.has_tests_to_list:
        plan = Plan(*with_suite(plan.settings, plan.tree, plan.tasks, sandbox, progress))
    if (name := plan.settings.project.metric) and "parallel_tasks" not in settings.model_fields_set:
        plan.settings.parallel_tasks = (
            1 if Metric(name, False).is_about_time else sandbox.machines()
        )
    return plan, sandbox


def tasks_at_once(settings: Settings, specs: Sequence[DomainSpec], sandbox: Sandbox) -> int:
    """Some attempts must take turns, whatever --parallel-tasks says."""
    suites = [spec.commands for spec in specs if spec.commands and spec.kind == "suite"]
    if settings.project.metric == SECONDS or not all(suite.selects_tests for suite in suites):
        return 1
    if settings.project.gpu:
        return min(settings.parallel_tasks, sandbox.machines())
    return settings.parallel_tasks


def check_target(settings: Settings) -> None:
    if settings.target is not None and (
        problem := objective_of(settings).problem_with_target(settings.target)
    ):
        raise InputError(problem)


def _plan_what_can_be(settings: Settings, progress: Progress, blockers: Blockers) -> Plan:
    """A part that cannot be read is left empty, so that the others can still be checked."""
    tasks, tree = TaskSet(), None
    with blockers.noting():
        check_policy(settings.select)
    if settings.objective != "cost" and settings.margin != Settings().margin:
        blockers.add("--margin is for --objective cost. Add that, or drop it.")
    if has_commands(settings):
        with blockers.noting():
            settings, tree, tasks = read_with_commands(settings, progress, blockers)
            check_target(settings)
        blockers.raise_any()  # The models and the sandbox depend on what could not be read.
    else:
        for problem in problems_without_eval(settings):
            blockers.add(problem)
        with blockers.noting():
            check_target(settings)
        settings = settings.model_copy(update={"require": floors_of(settings)})
        with blockers.noting():
            tasks = load_tasks(settings, progress.say)
            for problem in problems_with_slices(
                list(map(Bound.parse, settings.require)), tasks.rows
            ):
                blockers.add(problem)
        with blockers.noting():
            settings, tree = read_agent(settings, progress, blockers)
            tree = with_tasks(tree, tasks, settings, progress)
            settings = with_packages_for(tasks, settings)
    try:
        settings = with_models_chosen(settings, progress.say)
    except InputError as error:
        raise Blocked([*blockers.found, str(error)]) from None
    settings.generations = _generations(settings, progress)
    return Plan(settings, tasks, tree or {})


def _generations(settings: Settings, progress: Progress) -> int:
    if settings.manual:
        if settings.generations or settings.patience or settings.target:
            progress.say("A manual run has as many generations as you submit, until you finish it.")
        return 0
    if settings.generations is not None:
        return settings.generations
    if settings.project.eval and settings.time_budget:
        return UNTIL_THE_TIME_IS_UP
    return LOCAL_GENERATIONS if str(settings.meta_model).startswith(LOCAL) else GENERATIONS


def describe_plan(plan: Plan) -> list[str]:
    settings, specs = plan.settings, plan.tasks.specs
    names = model_names(settings, specs).items()
    models = dict.fromkeys(f"{name} ({role.name})" for role, name in names if name != NO_MODEL)
    lines = [f"Models: {', '.join(models)}"] if models else []
    rows, project = plan.tasks.rows, settings.project
    sizes = ", ".join(f"{len(rows[split]):,} {split}" for split in rows)
    source = f"{', '.join(spec.name for spec in specs)} ({sizes})"
    if project.metric:
        source = ", then ".join(f"`{line}`" for line in project.eval)
    lines += objective_of(settings).describe(source, len(rows["test"]))
    if project.metric == SECONDS and settings.parallel_children > 1:
        lines.append("Other children's edits will disturb its timing: drop --parallel-children.")
    for name, dataset in plan.tasks.datasets.items():
        if (chosen := dataset.suggestion) and chosen.reason not in (ASKED_FOR, THE_DEFAULT):
            lines.append(f"{name} is scored by {chosen.scorer}, since {chosen.reason}.")
    for commands in filter(None, (spec.commands for spec in specs)):
        lines.append(describe_what_may_change(settings.project, plan.tree))
        lines += [f"Warning: {caveat}" for caveat in commands.caveats]
    return lines
