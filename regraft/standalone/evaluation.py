"""One evaluation outside a run: run_eval.py."""

import re
from pathlib import Path

from regraft.domains.loader import load_tasks
from regraft.engine.generation_files import evaluation_files, split_report
from regraft.errors import InputError, TooManyUnscored
from regraft.files.atomic import write_atomically
from regraft.files.outputs import refuse_to_overwrite
from regraft.files.tree import Tree
from regraft.gateway.roles import TASK
from regraft.planning.origin import starting_point
from regraft.progress import Progress
from regraft.progress.figures import FLAGS
from regraft.records import Json, Split
from regraft.runtime.parts import temporary_runtime
from regraft.settings import Settings
from regraft.standalone.stored_tasks import leave_training_tasks
from regraft.stats.faults import describe_unscored, too_many_unscored
from regraft.workspace.git import GitError, scratch_objects
from regraft.workspace.project import rules_for
from regraft.workspace.rules import Rules, links_out

# How the files of an earlier evaluation begin.
OURS = {
    "predictions.csv": re.compile(rb"id,domain,input,target,prediction,score,error,"),
    "report.json": re.compile(
        rb'\{\n  "split": "(train|val|test)",\n.*\n  "tokens_per_task": ', re.S
    ),
}


def evaluate_once(
    settings: Settings, patches: list[Path], split: Split, outdir: Path, progress: Progress
) -> Json:
    """Writes predictions.csv and report.json, and returns the report."""
    for name, mark in OURS.items():
        refuse_to_overwrite(outdir / name, mark, "--outdir")
    tasks = load_tasks(settings, progress.say)
    spec, first = starting_point(settings, tasks, progress)
    tree = _patched(first, rules_for(first, spec.project), patches)
    outdir.mkdir(parents=True, exist_ok=True)
    with temporary_runtime(spec, tasks, [TASK], outdir, progress, first) as runtime:
        progress.stage(0, split)
        results = runtime.run(lambda: runtime.evaluator.evaluate(tree, tasks.rows[split], split))
    report = split_report(split, tasks.rows[split], results, settings.repeats)
    for name, file in evaluation_files(tasks.rows[split], results, report).items():
        write_atomically(outdir / name, file.data)
    leave_training_tasks(tasks, outdir)
    if unscored := report.get("unscored"):
        problem = describe_unscored(tasks.rows[split], results, split)
        if too_many_unscored(unscored, len(tasks.rows[split])):
            raise TooManyUnscored(f"There is no score to rely on, since {problem}")
        progress.say(problem)
    for flag, count in report.get("flagged", {}).items():
        progress.say(f"On {count} tasks, {FLAGS[flag]}.")
    if report["errors"]:
        error = next(result.error for result in results if result.crashed)
        progress.say(f"{report['errors']} tasks crashed, and score 0. The first: {error}")
    return report


def _patched(tree: Tree, rules: Rules, patches: list[Path]) -> Tree:
    with scratch_objects() as objects:
        tree_id = objects.write(tree)
        for patch in patches:
            try:
                tree_id = objects.apply(tree_id, patch.read_bytes())
            except GitError as error:
                raise InputError(
                    f"{patch} does not apply: {error}\nGive a generation's ancestors' patches "
                    "first, in order, and the repository that they started from."
                ) from None
        patched = rules.restore(objects.read(tree_id))
    if escaping := links_out(patched):
        raise InputError(f"The patches make {escaping[0]!r} a link out of the tree. Remove that.")
    return patched
