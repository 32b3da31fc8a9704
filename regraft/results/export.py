"""Take an agent out of a run: as a folder, as one patch, or as a branch. Or its improver."""

import contextlib
import itertools
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from regraft.archive.directory import RunDirectory
from regraft.errors import InputError
from regraft.evaluation.heritage import heritage_of
from regraft.files.atomic import write_atomically
from regraft.files.changes import changed_paths
from regraft.files.tree import File, Tree, beneath, json_file, under, write_new_folder
from regraft.planning.origin import without_task_files
from regraft.progress.figures import figure, some_of
from regraft.records import Generation
from regraft.results.commits import Step, Story
from regraft.results.traces import trajectories
from regraft.results.training_rows import reads_training_rows
from regraft.search.lookup import ancestry, find_generation
from regraft.search.track_record import find_improver, tree_to_carry
from regraft.workspace.benchmark import without_benchmark
from regraft.workspace.checkout import Checkout, patch_between
from regraft.workspace.conversion import Converter, is_pointer
from regraft.workspace.git import GitError, Objects, users_identity
from regraft.workspace.improver import portable
from regraft.workspace.patterns import matches
from regraft.workspace.project import BORROWED, FILE
from regraft.workspace.rules import links_out


class Branch(NamedTuple):
    base: str  # the commit that has generation 0
    head: str
    prefix: str  # the run's folder within the repository


class Export:
    """One generation and its ancestors, as their owner should see them."""

    def __init__(self, run: RunDirectory, name: str) -> None:
        self.run, self.generation = run, (generation := find_generation(run, name))
        self.line = ancestry(run.store.generations(), generation.id)
        tree, self.improver = tree_to_carry(run, name)
        self.solution = heritage_of(run.spec, run.store, [generation.id]).solution  # of a record
        self.first, self.last = self._read(self.line[0]), _owners_part(beneath(self.solution, tree))
        if escaping := links_out(self.last):
            raise InputError(
                f"Generation {generation.id} is not exported: {escaping[0]!r} links out of it."
            )
        self.changed = changed_paths(self.first, self.last)
        self.needs_rows = reads_training_rows(self.first, self.last)
        self.warnings: list[str] = []  # about what has been written
        self.story = Story(run, self.line, lambda tree: self._shipped(_owners_part(tree)))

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
        old, new = without_task_files(self.first), self._shipped(self.last)
        # Where the repository is gone, or cannot convert a file, the patch is of the files as is.
        with contextlib.suppress(InputError, GitError):
            if origin := self.run.header.get("origin"):
                converter = Converter(Checkout(origin["path"]), origin.get("commit", "HEAD"))
                old, new = self._as_git_applies(converter, old, new, file)
        write_atomically(Path(file), patch_between(old, new).encode())

    def _as_git_applies(
        self, converter: Converter, old: Tree, new: Tree, file: str
    ) -> tuple[Tree, Tree]:
        """`git apply` converts a file before it patches it, and converts the result back."""
        changed = changed_paths(old, new)
        before, after = (
            converter.stored({path: tree[path] for path in changed if path in tree}, tree)
            for tree in (old, new)
        )
        filters = converter.other_filters(changed, old)
        if filters:
            off = [
                f"-c {shlex.quote(f'filter.{name}.{setting}')}"
                for name in sorted(set(filters.values()))
                for setting in ("clean=", "smudge=", "process=", "required=false")
            ]
            self.warnings.append(
                f"the patch has {some_of(list(filters))} as on disk, unfiltered. "
                f"Apply it with `git {' '.join(off)} apply {shlex.quote(os.path.abspath(file))}`."
            )
        # A new LFS pointer would have no content behind it, and Git LFS lets content through.
        pointers = [path for path, stored in after.tree.items() if is_pointer(stored)]
        return (
            before.tree | {path: old[path] for path in filters if path in old},
            after.tree | {path: new[path] for path in [*filters, *pointers] if path in new},
        )

    def as_branch(self, name: str, repo: Path | None) -> Branch:
        """Only a ref and objects are added. The user's files, index and HEAD stay as they are."""
        checkout = self.repository(repo)
        ref, branch = checkout.new_branch(name), self.commit_to(checkout)
        write_atomically(ref, f"{branch.head}\n".encode())
        return branch

    def repository(self, named: Path | None = None) -> Checkout:
        if not (path := named or (self.run.header.get("origin") or {}).get("path")):
            raise InputError(
                "This run did not start from a git repository. Name one with --repo, or export "
                "--as patch."
            )
        return Checkout(path)

    def commit_to(self, checkout: Checkout) -> Branch:
        """No ref leads to the commits yet."""
        origin = self.run.header.get("origin") or {}
        commit = checkout.resolve(origin.get("commit", "HEAD"))
        submodules = checkout.submodules(commit)
        if edited := [path for path in self.changed if matches(path, submodules)]:
            raise InputError(
                f"A branch cannot hold changes inside a submodule: {some_of(edited)}. "
                "Export --as patch."
            )
        # What only tells regraft how to run stays as the repository has committed it.
        kept_out = [*submodules, *self.run.spec.project.include, FILE, "program.md"]

        def for_git(tree: Tree) -> Tree:
            return {path: file for path, file in tree.items() if not matches(path, kept_out)}

        converter, committed = Converter(checkout, commit), checkout.read_commit(commit)
        steps = [(message, for_git(tree)) for message, tree in self._commits()]
        trees, large = self._as_stored(converter, committed, [tree for _, tree in steps])
        first = trees[0]
        known = first.keys() | set(origin.get("removed", []))
        before = {path: file for path, file in committed.items() if path in known}
        # With no commit to start from, a file that differs may be the user's newer work.
        if not origin and (differing := [p for p in before if before[p] != first[p]]):
            before |= {path: first[path] for path in differing}
            self.warnings.append(
                f"your {some_of(differing)} differed from generation 0's. The branch keeps yours, "
                "with this run's changes on top, so it is not quite the agent that was tested."
            )
        commits = []
        for (message, _), after in zip(steps, trees, strict=True):
            if after != before:
                rows = {p: f for p, f in committed.items() if p in after and p not in before}
                message = message or self.story.message("", before, after)
                commit = _commit(checkout, commit, before | rows, after, message)
            before = after
            commits.append(commit)
        converter.keep_large(large)
        return Branch(commits[0], commits[-1], checkout.prefix)

    def _as_stored(
        self, converter: Converter, committed: Tree, trees: list[Tree]
    ) -> tuple[list[Tree], list[File]]:
        """Return the trees as git would store them, and the content behind new LFS pointers."""
        start = converter.stored(trees[0], trees[0])
        if unknown := list(start.unconverted):
            self.warnings.append(
                f"the branch has {some_of(unknown)} as committed, with no uncommitted change: "
                "regraft does not run the git filter that such a file goes through."
            )
        first = {path: file for path, file in start.tree.items() if path not in unknown}
        results = [first | {path: committed[path] for path in unknown if path in committed}]
        large = list(start.large.values())
        for old, new in itertools.pairwise(trees):
            written = {path: new[path] for path in changed_paths(old, new) if path in new}
            # A child cannot get a secret past its filter by editing .gitattributes.
            filters = converter.other_filters(written, trees[0])
            if filters := filters | converter.other_filters(written, new):
                raise InputError(
                    f"The run changed {some_of(list(filters))}, which git stores through the "
                    f"filter {next(iter(filters.values()))!r}, and regraft runs no such program. "
                    "No branch was made. Export --as patch, then apply and commit that."
                )
            step = converter.stored(written, new)
            results.append({p: f for p, f in results[-1].items() if p in new} | step.tree)
            large += step.large.values()
        return results, large

    def _commits(self) -> list[Step]:
        """The first holds what was uncommitted when the run began, and the last its improver.

        Those two get their messages from what they turn out to change.
        """
        first, last = without_task_files(self.first), self._shipped(self.last)
        return [("", first), *self.story.steps(), ("", last)]

    def _shipped(self, tree: Tree) -> Tree:
        return tree if self.needs_rows else without_task_files(tree)

    def _read(self, generation: Generation) -> Tree:
        return _owners_part(Objects(self.run.objects).read(str(generation.commit_id)))


def _owners_part(tree: Tree) -> Tree:
    return {p: f for p, f in without_benchmark(tree).items() if not matches(p, [BORROWED])}


def export_improver(run: RunDirectory, name: str, folder: Path) -> Generation:
    """Return the first generation that holds it."""
    holder = find_improver(run, name)
    files = portable(Objects(run.objects).read(str(holder.commit_id)))
    if escaping := links_out(files):
        raise InputError(f"Improver {holder.id} is not exported: {escaping[0]!r} links out of it.")
    write_new_folder(files, folder)
    return holder


def export_artifacts(run: RunDirectory, name: str, folder: Path) -> Iterator[str]:
    """Write the files of a generation's best attempt, and yield what to say of them."""
    number, kept = find_generation(run, name).id, run.store.kept_attempts()
    if number not in kept:
        others = some_of(list(map(str, kept)), 10)
        raise InputError(
            f"No files are kept of generation {number}, only of {others}."
            if kept
            else "This run kept no files. Start one whose --keep names files that it writes."
        )
    attempt, metric = kept[number], run.spec.project.metric
    write_new_folder(run.store.kept_files(number), folder)
    yield (
        f"These are the files of generation {number}'s best attempt: {metric} "
        f"{figure(attempt.value, 12)}, with REGRAFT_SEED={attempt.seed}."
    )
    if (
        record := max(kept.values(), key=lambda each: each.merit)
    ).merit > attempt.merit and name == "best":
        value = figure(record.value, 12)
        yield f"One attempt of generation {record.generation} had {value}, and is kept too."


def export_traces(run: RunDirectory, generation: Generation, folder: Path) -> int:
    files = {name: json_file(trace) for name, trace in trajectories(run, generation.id)}
    write_new_folder(files, folder)
    return len(files)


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
