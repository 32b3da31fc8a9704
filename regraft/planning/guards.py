"""Protect the files that judge a child, and say what the user has left open."""

import re
from collections.abc import Iterable, Iterator

from regraft.domains.base import Commands, Pipeline
from regraft.files.tree import Tree
from regraft.progress.figures import some_of
from regraft.records.metric import Bound, Metric
from regraft.settings.project import Project
from regraft.workspace.benchmark import HELD_OUT
from regraft.workspace.commands import files_of_tests, files_run_by, recipes_of, scripts_named
from regraft.workspace.patterns import matches
from regraft.workspace.project import BUILD_SCRIPT, rules_for

UNPICKLES = re.compile(rb"(pickle|joblib|dill)\.loads?\(|weights_only=False|allow_pickle=True")
PIPES_ITS_OUTPUT = re.compile(r"^[^#\n]*[^|]\|&? *(tee|tail|head|cat)\b.*", re.M)
LOOKS_AT_A_RESULT = re.compile(rb"assert|expect|raise |exit\b|throw ")
A_SHELL_SCRIPT = re.compile(rb"#!.*\b(ba|da|z)?sh\b")


def with_judges_protected(project: Project, tree: Tree) -> Project:
    """Protect what a separate last command runs, and the tests of `check`.

    A build script is not to be added either: its time would go unmeasured.
    """
    paths = [BUILD_SCRIPT]
    for lines in (project.eval, project.test_eval):
        if earlier := lines[:-1]:
            own = set(scripts_named(earlier, tree))
            paths += [path for path in files_run_by(lines[-1:], tree) if path not in own]
    if project.check:
        subjects = set(files_run_by(project.eval, tree))
        tests = files_of_tests(project.check, tree)
        paths += [path for path in tests if not any(matches(each, [path]) for each in subjects)]
    return protecting(project, paths)


def protecting(project: Project, paths: Iterable[str]) -> Project:
    """What the user has named as `editable` stays so, unless it is merely inside such a folder."""
    named = [pattern.strip("./") for pattern in project.editable]
    added = [path for path in paths if not any(each and matches(each, [path]) for each in named)]
    protected = list(dict.fromkeys(project.protected + added))
    return project.model_copy(update={"protected": protected})


def pipeline_of(lines: list[str], project: Project, tree: Tree) -> Pipeline:
    """`tree` has the hidden files too."""
    run, rules = files_run_by(lines[-1:], tree), rules_for(tree, project)
    is_editable = not all(map(rules.protects, run)) if run else project.editable == ["."]
    return Pipeline(
        lines=lines,
        last_runs_editable_code=is_editable or len(lines) == 1,
        allowed_exits=project.allow_exit,
    )


def metric_commands(metric: Metric, project: Project, tree: Tree) -> Commands:
    search = pipeline_of(project.eval, project, tree)
    test = pipeline_of(project.test_eval, project, tree) if project.test_eval else None
    needed = list(dict.fromkeys([metric.name, *(Bound.parse(r).name for r in project.require)]))
    is_open = not all(_is_a_grader(each, tree) for each in (search, test) if each)
    holds_out = any(matches(path, [HELD_OUT]) for path in tree)
    caveats = list(_about_hidden_files(project, is_open, holds_out))
    if not metric.is_printed:
        caveats += _about_skipped_work(project, tree)
    return Commands(
        search=search,
        test=test,
        needed_numbers=needed,
        pattern=project.metric_pattern,
        minimize=metric.minimize,
        can_be_forged=is_open and any(Metric(name, False).is_printed for name in needed),
        caveats=caveats,
    )


def pipes_that_hide_a_crash(project: Project, tree: Tree) -> Iterator[str]:
    """Yield a problem for each. Only the pipes in a command's own line can be watched.

    A crash does no harm where it leaves no number, but it saves time and passes a check.
    """
    is_measured = project.metric and not Metric(project.metric, False).is_printed
    lines = [*project.eval, *project.test_eval] if is_measured else []
    lines += filter(None, [project.check])
    texts = {path: text for line in lines for path, text in recipes_of(line, tree).items()}
    for path in scripts_named(lines, tree):
        if path.endswith(".sh") or A_SHELL_SCRIPT.match(tree[path].data):
            texts[path] = tree[path].data.decode(errors="replace")
    for path, text in texts.items():
        pipes = [found[0].strip() for found in PIPES_ITS_OUTPUT.finditer(text)]
        pipes = [pipe for pipe in pipes if not re.search(r"\$\(.*\||`|^@?(echo|printf)\b", pipe)]
        if pipes and b"pipefail" not in tree[path].data:
            yield (
                f"{path} has `{pipes[0]}`, which succeeds even if its program crashes, so a broken "
                "child could win. Take the pipe out, or put it under bash's `set -o pipefail`."
            )


def suite_caveats(readable: list[str]) -> list[str]:
    """`readable` hold the suite's cases, and the user has named them as `editable`."""
    caveat = f"An editor can read the held-out cases in the editable {some_of(readable)}."
    return [caveat] if readable else []


def _is_a_grader(pipeline: Pipeline, tree: Tree) -> bool:
    """Say whether the last command sees only the others' output. A pickle can run code."""
    run = files_run_by(pipeline.lines[-1:], tree)
    loads_code = any(UNPICKLES.search(tree[path].data) for path in run)
    return bool(run) and not pipeline.last_runs_editable_code and not loads_code


def _about_hidden_files(
    project: Project, runs_editable_code: bool, holds_out: bool
) -> Iterator[str]:
    if project.hidden and runs_editable_code:
        yield f"Code that a child can edit may run beside {some_of(project.hidden)}, and read it."
    if project.test_eval and not (project.hidden or holds_out):
        yield "Nothing is `hidden`, so an editor can read whatever files --test-eval uses."


def _about_skipped_work(project: Project, tree: Tree) -> Iterator[str]:
    run = files_run_by(project.eval, tree)
    looks = any(LOOKS_AT_A_RESULT.search(tree[path].data) for path in run)
    if run and not (looks or project.check or project.eval[1:]):
        yield "Nothing checks the result, so only a review can tell skipped work. Add a `check`."
