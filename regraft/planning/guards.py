"""Protect the files that judge a child, and say what a child could still get round."""

import re
from collections.abc import Iterable, Iterator

from regraft.domains.base import Commands, Pipeline
from regraft.files.tree import Tree
from regraft.progress.figures import some_of
from regraft.records.metric import Bound, Metric
from regraft.settings.project import Project
from regraft.workspace.commands import files_of_tests, recipes_of, scripts_named, with_all_they_run
from regraft.workspace.patterns import matches
from regraft.workspace.project import BUILD_SCRIPT, rules_for

UNPICKLES = re.compile(rb"(pickle|joblib|dill)\.loads?\(|weights_only=False|allow_pickle=True")
PIPES_ITS_OUTPUT = re.compile(r"^[^#\n]*[^|]\|&? *(tee|tail|head|cat)\b.*", re.M)
A_SHELL_SCRIPT = re.compile(rb"#!.*\b(ba|da|z)?sh\b")


def with_judges_protected(project: Project, tree: Tree) -> Project:
    """Protect what a separate last command runs, and the tests of `check`.

    A build script is not to be added either: its time would go unmeasured.
    """
    paths = [BUILD_SCRIPT]
    for lines in (project.eval, project.test_eval):
        if earlier := lines[:-1]:
            own = set(scripts_named(earlier, tree))
            paths += [path for path in _run_by(lines[-1:], tree) if path not in own]
    if project.check:
        subjects = set(_run_by(project.eval, tree))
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
    run, rules = _run_by(lines[-1:], tree), rules_for(tree, project)
    is_editable = not all(map(rules.protects, run)) if run else project.editable == ["."]
    return Pipeline(lines=lines, last_runs_editable_code=is_editable or len(lines) == 1)


def metric_commands(metric: Metric, project: Project, tree: Tree) -> Commands:
    search = pipeline_of(project.eval, project, tree)
    test = pipeline_of(project.test_eval, project, tree) if project.test_eval else None
    needed = list(dict.fromkeys([metric.name, *(Bound.parse(r).name for r in project.require)]))
    printed = [name for name in needed if Metric(name, False).is_printed]
    doubts = [_why_forgeable(each, tree) for each in (search, test) if each]
    doubt = next(filter(None, doubts), None)
    caveats = list(_about_hidden_files(project, doubt is not None))
    if printed and doubt:
        caveats.insert(0, f"A child can forge {some_of(printed)}, since {doubt}")
    if not metric.is_printed:
        caveats += _about_skipped_work(project, tree)
    return Commands(
        search=search,
        test=test,
        needed_numbers=needed,
        pattern=project.metric_pattern,
        can_be_forged=bool(printed and doubt),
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
    caveats = [
        "The code under test runs beside the suite, so it could read it, or forge a pass. Read "
        "the winner's patch."
    ]
    if readable:
        caveats.append(
            f"An editor can read the held-out cases in the editable {some_of(readable)}."
        )
    return caveats


def _run_by(lines: list[str], tree: Tree) -> list[str]:
    recipes = [path for line in lines for path in recipes_of(line, tree)]
    return with_all_they_run(scripts_named(lines, tree), tree) + recipes


def _why_forgeable(pipeline: Pipeline, tree: Tree) -> str | None:
    last = pipeline.lines[-1]
    if len(pipeline.lines) == 1:
        return (
            f"`{last}` runs code that it can edit. To prevent that, split the command: have it "
            "write its output to a file, and add a second --eval whose script computes the number "
            "from that file."
        )
    if not (run := _run_by([last], tree)):
        return f"`{last}` names no script of the repository. Name the grader's script itself."
    if pipeline.last_runs_editable_code:
        return (
            f"`{last}` runs or imports code that it can edit. Have the last command read only "
            "data that the others wrote."
        )
    if loader := next((path for path in run if UNPICKLES.search(tree[path].data)), None):
        return f"{loader} loads a pickle, which can run code. Use JSON, .npy or safetensors."
    return None


def _about_hidden_files(project: Project, runs_editable_code: bool) -> Iterator[str]:
    if project.hidden and runs_editable_code:
        yield f"Code that a child can edit may run beside {some_of(project.hidden)}, and read it."
    if project.test_eval and not project.hidden:
        yield "Nothing is `hidden`, so an editor can read whatever files --test-eval uses."


def _about_skipped_work(project: Project, tree: Tree) -> Iterator[str]:
    if not project.check and len(project.eval) == 1:
        yield (
            "There is no `check` in regraft.yaml, so a child that skips the work wins, unless the "
            "command itself then fails."
        )
    rules = rules_for(tree, project)
    if editable := [p for p in scripts_named(project.eval[-1:], tree) if not rules.protects(p)]:
        yield (
            f"A child can edit {some_of(editable)}, and so choose how much work is measured. "
            "Keep the benchmark in a file that is not --editable."
        )
