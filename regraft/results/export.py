"""Take an agent out of a run: as a folder, as one patch, or as a branch."""

import os
from pathlib import Path

from regraft.archive.directory import RunDirectory
from regraft.errors import InputError
from regraft.files.atomic import write_atomically
from regraft.files.tree import Tree, json_file, under, write_new_folder
from regraft.loop.origin import without_task_files
from regraft.records import Generation
from regraft.results.traces import trajectories
from regraft.search.lookup import ancestry
from regraft.workspace.checkout import Checkout, patch_between
from regraft.workspace.edits import changed_paths
from regraft.workspace.git import GitError, Objects, run_git, users_identity
from regraft.workspace.project import BORROWED
from regraft.workspace.rules import links_out, matches

READS_TRAINING_ROWS = (b"train.jsonl", b"retrieval_tfidf", b"training_rows")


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
        edited = [self.last[path].data for path in self.changed if path in self.last]
        self.needs_rows = any(word in data for data in edited for word in READS_TRAINING_ROWS)

    def as_folder(self, folder: str) -> None:
        own = "task_agent.py" in self.last  # It reads its goal from domains/.
        write_new_folder(
            self.last if own or self.needs_rows else without_task_files(self.last), Path(folder)
        )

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
        ref = checkout.common_dir / "refs" / "heads" / name
        try:
            run_git("check-ref-format", f"refs/heads/{name}")
        except GitError:
            raise InputError(f"{name!r} will not do as a branch's name. Choose another.") from None
        if checkout.has(f"refs/heads/{name}") or ref.exists():
            raise InputError(f"{checkout.top} has a branch {name} already. Choose another name.")
        commit = checkout.resolve(origin.get("commit", "HEAD"))
        first, committed = without_task_files(self.first), checkout.read_commit(commit)
        before = {path: file for path, file in committed.items() if path in first}
        steps = [("Start from the files that were uncommitted when the run began\n", first)]
        for each in self.line[1:]:
            score = (
                ""
                if each.val is None
                else f"\nValidation score {each.val:.3f} on {each.val_n} tasks.\n"
            )
            steps.append(
                (f"Apply regraft's generation {each.id}\n{score}", self._shipped(self._read(each)))
            )
        for message, after in steps:
            if after != before:
                rows = {p: f for p, f in committed.items() if p in after and p not in before}
                sides = [under(checkout.prefix, side) for side in (before | rows, after)]
                tree_id = checkout.objects.apply(commit, patch_between(*sides).encode())
                commit = checkout.objects.commit(
                    tree_id, commit, message, **users_identity(checkout.top)
                )
            before = after
        write_atomically(ref, f"{commit}\n".encode())

    def _shipped(self, tree: Tree) -> Tree:
        return tree if self.needs_rows else without_task_files(tree)

    def _read(self, generation: Generation) -> Tree:
        tree = Objects(self.run.objects).read(str(generation.commit_id))
        return {path: file for path, file in tree.items() if not matches(path, [BORROWED])}


def export_traces(run: RunDirectory, generation: Generation, folder: Path) -> int:
    files = {name: json_file(trace) for name, trace in trajectories(run, generation.id)}
    write_new_folder(files, folder)
    return len(files)
