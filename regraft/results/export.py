"""Take an agent out of a run: as a folder, as one patch, or as a branch."""

import os
from collections.abc import Iterator
from pathlib import Path

from regraft.archive.directory import RunDirectory
from regraft.errors import InputError
from regraft.files.atomic import write_atomically
from regraft.files.changes import changed_paths
from regraft.files.tree import File, Tree, json_file, under, write_new_folder
from regraft.loop.origin import without_task_files
from regraft.progress.formatting import measurement, some_of
from regraft.records import Generation
from regraft.results.traces import trajectories
from regraft.results.training_rows import reads_training_rows
from regraft.search.lookup import ancestry
from regraft.workspace.checkout import Checkout, patch_between
from regraft.workspace.git import GitError, Objects, run_git, users_identity
from regraft.workspace.project import BORROWED
from regraft.workspace.rules import links_out, matches


class Export:
    """One generation and its ancestors, as their owner should see them."""

    def __init__(self, run: RunDirectory, generation: Generation) -> None:
        self.run, self.generation = run, generation
        self.line = ancestry(run.store.generations(), generation.id)
        self.first, self.last = self._read(self.line[0]), self._read(generation)
        if escaping := links_out(self.last):
            raise InputError(
                f"Generation {generation.id} is not exported: {escaping[0]!r} links out of it."
            )
        self.changed = changed_paths(self.first, self.last)
        self.needs_rows = reads_training_rows(self.first, self.last)
        self.warnings: list[str] = []  # about what has been written

    def as_folder(self, folder: str) -> None:
        tree = self._shipped(self.last)
        if "task_agent.py" in tree and not self.needs_rows:
            # It reads its goal from domains/, and knows a domain there by its train.jsonl.
            rows = [path for path in self.last if matches(path, ["domains/*/train.jsonl"])]
            tree = self.last | dict.fromkeys(rows, File(b""))
        write_new_folder(tree, Path(folder))

    def as_patch(self, file: str) -> None:
        if os.path.lexists(file):
            raise InputError(f"{file} exists. Choose a new name for the patch.")
        write_atomically(
            Path(file),
            patch_between(without_task_files(self.first), self._shipped(self.last)).encode(),
        )

    def as_branch(self, name: str, repo: Path | None) -> None:
        """Only a ref and objects are added. The user's files, index and HEAD stay as they are."""
        origin = self.run.header.get("origin") or {}
        if not (repo or origin):
            raise InputError("This run did not start from a git repository. Name one with --repo.")
        checkout = Checkout(repo or origin["path"])
        ref = _new_branch(checkout, name)
        commit = checkout.resolve(origin.get("commit", "HEAD"))
        submodules = checkout.submodules(commit)
        if edited := [path for path in self.changed if matches(path, submodules)]:
            raise InputError(
                f"A branch cannot hold changes inside a submodule: {some_of(edited)}. "
                "Export --as patch."
            )
        kept_out = [*submodules, *self.run.settings.project.include]

        def for_git(tree: Tree) -> Tree:
            return {path: file for path, file in tree.items() if not matches(path, kept_out)}

        first, committed = for_git(without_task_files(self.first)), checkout.read_commit(commit)
        known = first.keys() | set(origin.get("removed", []))
        before = {path: file for path, file in committed.items() if path in known}
        # With no commit to start from, a file that differs may be the user's newer work.
        if not origin and (differing := [p for p in before if before[p] != first[p]]):
            before |= {path: first[path] for path in differing}
            self.warnings.append(
                f"your {some_of(differing)} differed from generation 0's. The branch keeps yours, "
                "with this run's changes on top, so it is not quite the agent that was tested."
            )
        for message, tree in self._commits():
            if (after := for_git(tree)) != before:
                rows = {p: f for p, f in committed.items() if p in after and p not in before}
                commit = _commit(checkout, commit, before | rows, after, message)
            before = after
        write_atomically(ref, f"{commit}\n".encode())

    def _commits(self) -> Iterator[tuple[str, Tree]]:
        start = "the files that were uncommitted when the run began"
        if self.run.settings.from_ and not self.run.settings.meta_only:
            start = "the agent that an earlier regraft run made"
        yield f"Start from {start}\n", without_task_files(self.first)
        for each in self.line[1:]:
            message = f"Apply regraft's generation {each.id}\n"
            if each.summary and each.summary.metric:
                message += f"\nIt measured {measurement(each.summary)}.\n"
            elif each.val is not None:
                message += f"\nValidation score {each.val:.3f} on {each.val_n} tasks.\n"
            yield message, self._shipped(self._read(each))

    def _shipped(self, tree: Tree) -> Tree:
        return tree if self.needs_rows else without_task_files(tree)

    def _read(self, generation: Generation) -> Tree:
        tree = Objects(self.run.objects).read(str(generation.commit_id))
        return {path: file for path, file in tree.items() if not matches(path, [BORROWED])}


def export_traces(run: RunDirectory, generation: Generation, folder: Path) -> int:
    files = {name: json_file(trace) for name, trace in trajectories(run, generation.id)}
    write_new_folder(files, folder)
    return len(files)


def _new_branch(checkout: Checkout, name: str) -> Path:
    """Return the file that is to hold its commit's id."""
    try:
        run_git("check-ref-format", f"refs/heads/{name}")
    except GitError:
        raise InputError(f"{name!r} will not do as a branch's name. Choose another.") from None
    ref = checkout.common_dir / "refs" / "heads" / name
    if checkout.has(f"refs/heads/{name}") or ref.exists():
        raise InputError(f"{checkout.top} has a branch {name} already. Choose another name.")
    return ref


def _commit(checkout: Checkout, parent: str, before: Tree, after: Tree, message: str) -> str:
    patch = patch_between(under(checkout.prefix, before), under(checkout.prefix, after))
    try:
        tree_id = checkout.objects.apply(parent, patch.encode())
    except GitError:
        raise InputError(
            f"The run's changes to {some_of(changed_paths(before, after))} clash with what "
            f"{checkout.top} has. No branch was made. Export --as patch, and merge that by hand."
        ) from None
    return checkout.objects.commit(tree_id, parent, message, **users_identity(checkout.top))
