"""List a suite's tests, as a rule with no model and so at no cost, and split them."""

import re
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from regraft.archive.store import Store
from regraft.datasets.splits import same_for_all, split_tasks
from regraft.datasets.task import Task
from regraft.domains.base import Commands, DomainSpec, Pipeline
from regraft.domains.commands.suite import TestCase, find_tests
from regraft.domains.commands.suite_file import SuiteFile
from regraft.domains.loader import TaskSet
from regraft.errors import InputError
from regraft.execution.seeds import rng_for
from regraft.files.tree import File, Tree
from regraft.gateway.models import NO_MODEL, describe_model
from regraft.gateway.roles import TASK
from regraft.planning.blockers import with_a_fix
from regraft.planning.guards import pipeline_of, protecting, suite_caveats
from regraft.planning.suite_files import files_with_cases, is_named_editable
from regraft.progress import Progress
from regraft.progress.figures import counted, some_of
from regraft.records import SPLITS, Row, Usage
from regraft.runtime.models import load_models, model_names
from regraft.runtime.parts import open_runtime, store_tasks
from regraft.sandbox.base import Sandbox
from regraft.settings import Settings
from regraft.settings.spec import RunSpec
from regraft.workspace.commands import files_of_tests
from regraft.workspace.patterns import matches

FEWEST_TESTS = len(SPLITS)
A_HOOK = re.compile(r"\bhook\b|(before|after) ?(all|each)", re.I)


class Listing(NamedTuple):
    cases: list[TestCase]
    is_by_pytest: bool
    had_refusals: bool  # of calls to a model
    spent: Usage


def with_suite(
    settings: Settings,
    run_spec: RunSpec,
    tree: Tree,
    tasks: TaskSet,
    sandbox: Sandbox,
    progress: Progress,
) -> tuple[RunSpec, TaskSet, Tree]:
    project, everything = run_spec.project, tree | tasks.data.hidden
    pipeline = pipeline_of(project.eval, project, everything)
    listing = partial(_list_tests, run_spec, tree, tasks, pipeline, sandbox, progress)
    cases, names_tests, refusals, spent = listing(with_models=False)
    # A hook that calls a model fails without one, and its tests are then skipped or unreported.
    has_doubts = any(case.skipped or A_HOOK.search(case.name) for case in cases)
    if refusals and has_doubts and run_spec.task_model != NO_MODEL and not settings.dry_run:
        cases, names_tests, _, spent = listing(with_models=True)
    if sharing := [case.name for case in cases if case.shares_state and not case.skipped]:
        progress.say(f"The suite is run whole, since tests share state, as {sharing[0]} does.")
    if skipped := [case.name for case in cases if case.skipped]:
        progress.say(f"Left out, since they are skipped: {some_of(skipped)}")
    files = sorted({case.file for case in cases if case.file})
    project = protecting(project, files_of_tests(project.eval[-1], everything, files))
    tests = _as_rows([case for case in cases if not case.skipped], everything)
    strings = [row.columns["strings"] for row in tests.values()]
    found = [] if settings.no_holdout else files_with_cases(everything, project, files, strings)
    readable = [path for path in found if is_named_editable(path, project)]
    if secret := [path for path in found if path in tree and path not in readable]:
        progress.say(f"An editor is given the training tests, and none of: {some_of(secret, 12)}")
    unprotected = [path for path in secret if not matches(path, project.protected)]
    project = project.model_copy(update={"protected": project.protected + unprotected})
    commands = Commands(
        search=pipeline,
        names_tests=names_tests,
        selects_tests=names_tests and not sharing,
        suite_files=secret,
        caveats=suite_caveats(readable),
    )
    spec = DomainSpec(name="suite", kind="suite", scorer="suite", goal=settings.goal)
    spec.commands = commands
    tasks = replace(tasks, specs=[spec], spent_on_listing=spent)
    _split(tests, tasks, settings, progress)
    return run_spec.changed(project=project), tasks, tree | tasks.workspace_files()


def _list_tests(
    spec: RunSpec,
    tree: Tree,
    tasks: TaskSet,
    pipeline: Pipeline,
    sandbox: Sandbox,
    progress: Progress,
    *,
    with_models: bool,
) -> Listing:
    how = " again, with its model" if with_models else ""
    progress.say(f"Listing the tests of `{pipeline.lines[-1]}`{how}.")
    models, home = {TASK: describe_model(NO_MODEL, TASK, spec)}, Path(spec.repo or ".")
    if with_models:
        models = load_models(spec, model_names(spec, [], [TASK]), progress)
    with closing((store := Store.create(":memory:")).db):
        store_tasks(store, TaskSet())
        runtime = open_runtime(
            spec, store, models, sandbox, progress, home, tree.copy, data=tasks.data
        )
        if with_models:
            runtime.gateway.connect(progress.say)

        async def work() -> tuple[list[TestCase], bool]:
            async with runtime.evaluator.open(tree, []) as evaluation:
                runner = await evaluation.command_runner(0, 0)
                runner.make_step = runner.shared.make_step  # It has a whole suite's allowance.
                return await find_tests(runner, pipeline, spec.eval_timeout)

        try:
            cases, is_by_pytest = runtime.run(work)
        except InputError as error:
            raise InputError(with_a_fix(str(error), spec.repo)) from None
        had_refusals = any(notice.kind == "refused" for notice in runtime.gateway.notices.counted())
        return Listing(cases, is_by_pytest, had_refusals, runtime.gateway.spent)


def _as_rows(cases: list[TestCase], tree: Tree) -> dict[str, Row]:
    """A row with something `hidden` is judged by tests, so its target is not taken for a label."""
    paths = {case.file for case in cases}
    files = {path: SuiteFile(tree.get(path or "", File(b"")).data) for path in paths}
    rows = {}
    for case in cases:
        file = files[case.file]
        shown = {"parameters": case.parameters, "test": file.source_of(case.name)}
        shown = {name: text for name, text in shown.items() if text}
        columns = {"strings": case.strings + file.texts_in(case.name)}
        rows[case.name] = Row(
            "suite", case.name, case.name, "passes", shown, b"test", columns=columns
        )
    return rows


def _split(rows: dict[str, Row], tasks: TaskSet, settings: Settings, progress: Progress) -> None:
    names = sorted(rows)
    if len(names) < (1 if settings.no_holdout else FEWEST_TESTS):
        raise InputError(
            f"The suite has {counted(len(names), 'test')}, too few to hold some out. Make each "
            "case a test of its own, or print one number and name it with --metric."
        )
    tests, rng = [Task(name, name, name) for name in names], rng_for(settings.split_seed, "split")
    sizes = {split: getattr(settings, f"{split}_size") for split in SPLITS}
    if settings.no_holdout:
        splits = same_for_all(tests, rng)
    else:
        splits = split_tasks(tests, sizes, rng, progress.say)
    tasks.rows = {split: [rows[test.input] for test in chosen] for split, chosen in splits.items()}
