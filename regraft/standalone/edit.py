"""One self-edit outside a run: run_meta_agent.py."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from regraft.domains.loader import TaskSet, load_tasks
from regraft.errors import RegraftError
from regraft.files.atomic import write_atomically
from regraft.files.changes import apply_changes, changed_paths
from regraft.files.tree import Tree, parents, under
from regraft.gateway.roles import META, TASK
from regraft.gateway.transcript import markdown
from regraft.planning.held_out import without_held_out_rows
from regraft.planning.origin import with_training_rows
from regraft.planning.surroundings import mounts_of, surroundings_of
from regraft.progress import Progress
from regraft.proposers import facts
from regraft.proposers.base import ProposalRequest
from regraft.proposers.evidence import Evidence
from regraft.proposers.reports import evidence_in
from regraft.runtime.parts import temporary_runtime
from regraft.settings import Settings
from regraft.settings.spec import RunSpec
from regraft.standalone.stored_tasks import find_training_tasks
from regraft.workspace.checkout import Checkout, patch_between
from regraft.workspace.conversion import Converter
from regraft.workspace.folder import read_folder
from regraft.workspace.includes import with_included
from regraft.workspace.project import parse_project, read_project, rules_for, with_meta_agent
from regraft.workspace.rules import Rules
from regraft.workspace.seed import read_repository


@dataclass(frozen=True)
class Paths:
    repo: Path  # to edit
    top: Path  # the repository that the patch is for
    evals: Path
    patch: Path
    history: Path

    def is_output(self, path: str) -> bool:
        """Say whether a file of `repo` is this command's own, and so no part of any patch."""
        outputs = [p.resolve() for p in (self.patch, self.patch.parent, self.history, self.evals)]
        inside = [output for output in outputs if not self.repo.is_relative_to(output)]
        return any(map((self.repo / path).is_relative_to, inside))


def edit_once(
    settings: Settings,
    paths: Paths,
    base_commit: str,
    iterations_left: int | None,
    progress: Progress,
) -> list[str]:
    """Edit a copy, write the patch, then apply the edit. Returns the paths that it changed."""
    converter = Converter(Checkout(paths.top), base_commit)
    committed = converter.checkout.read_commit(base_commit)
    tree = {
        p: f for p, f in read_repository(paths.repo, progress.say).items() if not paths.is_output(p)
    }
    is_named = "domain" in settings.model_fields_set
    tasks = load_tasks(settings, progress.say) if is_named else find_training_tasks(paths.evals)
    workspace = with_included(tree, paths.repo, parse_project(tree).include, progress.say)
    workspace = without_held_out_rows(workspace, tasks, settings.no_holdout, progress.say)
    tree = {path: file for path, file in tree.items() if path in workspace}
    project = read_project(tree, settings.requirement)
    mounts = mounts_of(settings, project, workspace, paths.repo, tasks.sources, progress.say)
    surroundings = surroundings_of(settings, project, tree, mounts, progress.say)
    spec = RunSpec.of(settings, project=project, surroundings=surroundings)
    workspace = with_training_rows(workspace, tasks) if tasks.specs else workspace
    request = ProposalRequest(
        1, workspace, rules_for(workspace, spec.project), Evidence(), iterations_left
    )
    edited = _edit(spec, request, tasks, paths, progress)
    edited = rules_for(tree, spec.project).restore(edited)
    write_atomically(paths.patch, _patch(converter, committed, tree, edited, paths).encode())
    _refuse_to_overwrite(tree, edited, paths)
    apply_changes(paths.repo, tree, edited)
    return changed_paths(tree, edited)


def _edit(
    spec: RunSpec,
    request: ProposalRequest,
    tasks: TaskSet,
    paths: Paths,
    progress: Progress,
) -> Tree:
    for output in (paths.patch, paths.history):  # Fail now if they cannot be written.
        output.parent.mkdir(parents=True, exist_ok=True)
    if not tasks.specs:
        progress.say("The meta agent cannot try its edit. Give --domain, or use run_eval.py first.")
    borrowed = None if "meta_agent.py" in request.tree else with_meta_agent(request.tree)
    roles = [META, TASK] if tasks.specs else [META]
    home = paths.patch.parent
    with temporary_runtime(spec, tasks, roles, home, progress, request.tree) as runtime:
        evidence = evidence_in(paths.evals, tasks.rows["train"], progress.say)
        sections = {
            "facts": facts.facts(
                runtime.gateway,
                tasks.specs,
                spec,
                tasks.rows,
                request.rules,
                facts.scope(request.tree, request.rules, spec, runs_apart=bool(borrowed)),
            ),
            "source": facts.source(request.tree, request.rules),
        }
        request = replace(
            request,
            evidence=replace(evidence, sections={**evidence.sections, **sections}),
            improver=borrowed,
        )
        progress.stage(1, "edit")
        proposer = runtime.meta_agent(spec)
        try:
            edit, crash, *_ = runtime.run(lambda: proposer.propose(request))
        finally:
            conversation = markdown(runtime.gateway.record.exchanges(1, "meta"))
            write_atomically(paths.history, conversation.encode())
    if edit.problem or (crash and edit.tree == request.tree):
        raise RegraftError(f"No patch was made: {edit.problem or crash}")
    if crash:
        progress.say(f"The meta agent stopped early, and its edit so far is kept: {crash}")
    return edit.tree


def _patch(converter: Converter, committed: Tree, tree: Tree, edited: Tree, paths: Paths) -> str:
    """Diff from the base commit to the folder as it will be, but for its protected paths."""
    nested = paths.repo != paths.top and paths.repo.is_relative_to(paths.top)
    prefix = f"{paths.repo.relative_to(paths.top).as_posix()}/" if nested else ""
    before = {
        p.removeprefix(prefix): f
        for p, f in committed.items()
        if p.startswith(prefix) and not paths.is_output(p.removeprefix(prefix))
    }
    on_disk = read_folder(paths.repo, Rules(before))
    unseen = {p: f for p, f in on_disk.items() if p not in tree and not paths.is_output(p)}
    after = under(prefix, Rules(before).restore(unseen | edited))
    return patch_between(under(prefix, before), converter.for_a_patch(after))


def _refuse_to_overwrite(tree: Tree, edited: Tree, paths: Paths) -> None:
    """Protect a file that the agent never saw, or that the user has changed meanwhile."""
    on_disk = read_folder(paths.repo, Rules(tree))
    folders = {parent for path in tree for parent in parents(path)}
    for path in changed_paths(tree, edited):
        unseen = path not in tree and path not in folders and os.path.lexists(paths.repo / path)
        if unseen or on_disk.get(path) != tree.get(path):
            raise RegraftError(
                f"The edit was not applied, since it would overwrite your {path}. "
                f"It is in {paths.patch}."
            )
