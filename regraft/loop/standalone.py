"""One self-edit, or one evaluation, outside a run: run_meta_agent.py and run_eval.py."""

import csv
import json
from pathlib import Path
from typing import Any

from regraft.errors import InputError, RegraftError
from regraft.evaluation.exam import open_exam
from regraft.evaluation.loading import TaskSet, load_tasks
from regraft.files import write_atomically
from regraft.gateway.transcript import markdown
from regraft.loop import equipment
from regraft.loop.briefing import json_file
from regraft.loop.origin import starting_point
from regraft.loop.self_edit import Assignment, self_edit
from regraft.loop.views import evaluation_files, split_report
from regraft.progress import Progress
from regraft.records import Result, Split
from regraft.settings import Settings
from regraft.tree import File, Tree, under
from regraft.workspace.checkout import Checkout, apply_changes, patch_between, read_folder
from regraft.workspace.edits import changed_paths
from regraft.workspace.git import GitError, scratch_objects
from regraft.workspace.project import read_project, rules_for, with_meta_agent
from regraft.workspace.rules import Rules, links_out
from regraft.workspace.seed import read_repository, without_answers


def edit_once(
    settings: Settings,
    base: tuple[Path, str],
    evals: Path,
    iterations_left: int | None,
    outputs: tuple[Path, Path],
    progress: Progress,
) -> list[str]:
    """`base` is a repository and a commit, `outputs` the patch's file and the history's.

    Returns the paths that the meta agent changed.
    """
    repo, (patch_file, history_file) = Path(settings.repo or ".").resolve(), outputs
    top = base[0].resolve().parent if base[0].name == ".git" else base[0].resolve()
    committed = Checkout(top).read_commit(base[1])
    own = [path.resolve() for path in (*outputs, patch_file.parent, evals)]
    own = [path for path in own if not repo.is_relative_to(path)]

    def is_own(path: Path) -> bool:
        return any(map(path.is_relative_to, own))

    tree = {p: f for p, f in read_repository(repo, progress.say).items() if not is_own(repo / p)}
    tree = without_answers(tree, [], [], progress.say)
    settings = settings.model_copy(update={"project": read_project(tree, [])})
    borrowed = None if "meta_agent.py" in tree else with_meta_agent(tree)
    results = _results_in(evals, progress)
    for output in outputs:
        output.parent.mkdir(parents=True, exist_ok=True)
    with equipment.passing_lab(settings, TaskSet(), ("meta",), patch_file.parent, progress) as lab:
        progress.stage(1, "edit")
        assignment = Assignment(
            1, tree, rules_for(tree, settings.project), results, iterations_left, borrowed
        )
        try:
            edit, crash = equipment.work_in(lab, lambda: self_edit(lab, assignment))
        finally:
            write_atomically(
                history_file, markdown(lab.gateway.record.exchanges(1, "meta")).encode()
            )
    changed = changed_paths(tree, edit.tree)
    if edit.problem or (crash and not changed):
        raise RegraftError(
            f"No patch was made: {edit.problem or f'the meta agent crashed: {crash}'}"
        )
    if crash:
        progress.say(f"The meta agent stopped early, and its edit so far is kept: {crash}")

    on_disk = read_folder(repo, Rules(committed))
    inner = repo.relative_to(top).as_posix() if repo != top and repo.is_relative_to(top) else ""
    before = {
        p.removeprefix(f"{inner}/"): f
        for p, f in committed.items()
        if not inner or p.startswith(f"{inner}/")
    }
    after = {p: f for p, f in on_disk.items() if p not in changed and not is_own(repo / p)}
    after |= {p: f for p, f in before.items() if is_own(repo / p)}
    after = Rules(before).restore(after | {p: edit.tree[p] for p in changed if p in edit.tree})
    trees = [under(inner, side) if inner else side for side in (before, after)]
    write_atomically(patch_file, patch_between(*trees).encode())
    for path in changed:
        hidden = (
            path not in tree
            and (repo / path).exists()
            and not any(p.startswith(f"{path}/") for p in tree)
        )
        if hidden or on_disk.get(path, tree.get(path)) != tree.get(path):
            raise RegraftError(
                f"The edit was not applied, since it would overwrite your {path}. "
                f"It is in {patch_file}."
            )
    apply_changes(repo, tree, edit.tree)
    return changed


def evaluate_once(
    settings: Settings, patches: list[Path], split: Split, outdir: Path, progress: Progress
) -> dict[str, Any]:
    """Writes predictions.csv and report.json, and returns the report."""
    tasks = load_tasks(settings, progress.say)
    settings, tree = starting_point(settings, tasks, progress)
    tree = _patched(tree, rules_for(tree, settings.project), patches)
    outdir.mkdir(parents=True, exist_ok=True)
    with equipment.passing_lab(settings, tasks, ("task",), outdir, progress) as lab:

        async def measure() -> list[Result]:
            progress.stage(0, split)
            async with open_exam(lab, 0, tree, split) as exam:
                return await exam.measure()

        results = equipment.work_in(lab, measure)
    report = split_report(split, tasks.rows[split], results, settings.repeats)
    for name, file in evaluation_files(tasks.rows[split], results, report).items():
        write_atomically(outdir / name, file.data)
    if report["errors"]:
        first = next(result.error for result in results if result.error)
        progress.say(f"{report['errors']} tasks crashed, and score 0. The first: {first}")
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


def _results_in(evals: Path, progress: Progress) -> Tree:
    """Scores, and the rows of training reports. Any other file might hold held-out answers."""
    scores: dict[str, object] = {}
    rows, used = [], set()
    files = [path for path in sorted(evals.rglob("*")) if path.is_file() and not path.is_symlink()]
    for path in (path for path in files if path.name == "report.json"):
        try:
            report = json.loads(path.read_bytes())
            split, name = report.get("split"), path.parent.relative_to(evals).as_posix()
            if split != "test":
                scores[f"{name if name != '.' else split or 'last'} score"] = float(report["score"])
            if split == "train" and (predictions := path.with_name("predictions.csv")) in files:
                with predictions.open(newline="", encoding="utf-8") as file:
                    rows += [
                        {k: row[k] for k in ("input", "target", "prediction", "error")}
                        | {"score": float(row["score"])}
                        for row in csv.DictReader(file)
                    ]
                used.add(predictions)
            used.add(path)
        except (ValueError, KeyError, TypeError, AttributeError, csv.Error):
            continue
    if left_out := len(files) - len(used):
        progress.say(
            f"Of {evals}, the agent sees scores and training rows, but not {left_out} other files."
        )
    if not scores:
        return {}
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    summary = json_file({"parent": scores, "attempts": []})
    return {"summary.json": summary, "train/results.jsonl": File(lines.encode())}
