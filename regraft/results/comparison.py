"""Any two generations of a run, side by side."""

from typing import NamedTuple

from regraft.archive.directory import RunDirectory
from regraft.files.changes import changed_paths
from regraft.files.tree import Tree
from regraft.records import Generation, Json
from regraft.runtime.parts import stored_sampling
from regraft.search.track_record import improvers_of
from regraft.stats.scores import by_task, in_set
from regraft.workspace.checkout import patch_between
from regraft.workspace.git import Objects
from regraft.workspace.improver import task_edit_between


class Comparison(NamedTuple):
    before: Generation
    after: Generation
    shared: int  # validation tasks that both were scored on
    fixed: list[str]  # the ids of those on which the second scored higher
    broken: list[str]
    patch: bytes
    # The two parts of that patch. A file that both agents use is in the first.
    task_patch: bytes
    improver_patch: bytes
    improvers: list[str]  # the records of the two that they hold, if those differ

    def as_json(self) -> Json:
        sides = {"before": self.before.as_json(), "after": self.after.as_json()}
        fields = self._asdict() | sides
        return {k: v.decode(errors="replace") if type(v) is bytes else v for k, v in fields.items()}


def compare(run: RunDirectory, before: Generation, after: Generation) -> Comparison:
    old, new = (
        by_task(in_set(run.store.results(generation.id, "val"), 0, run.spec.repeats))
        for generation in (before, after)
    )
    changes = []
    for position, row in enumerate(stored_sampling(run).tasks("val")):
        old_score, new_score = old.get(position), new.get(position)
        if old_score is not None and new_score is not None:
            changes.append((row.id, new_score - old_score))
    objects, held = Objects(run.objects), {before.held_improver, after.held_improver}
    trees = [objects.read(str(each.commit_id)) for each in (before, after)]
    task_patch, improver_patch = patches_apart(*trees)
    improvers = improvers_of(run)
    standings = [each for each in improvers.standings() if each.id in held and len(held) > 1]
    return Comparison(
        before=before,
        after=after,
        shared=len(changes),
        fixed=[name for name, change in changes if change > 0],
        broken=[name for name, change in changes if change < 0],
        patch=objects.diff(str(before.commit_id), str(after.commit_id)),
        task_patch=task_patch,
        improver_patch=improver_patch,
        improvers=[each.line(improvers.begun) for each in standings],
    )


def patches_apart(before: Tree, after: Tree) -> tuple[bytes, bytes]:
    """Return the patch of the task's code, and that of the improver's own files."""
    tasks = set(task_edit_between(before, after))
    patches = []
    for paths in (tasks, set(changed_paths(before, after)) - tasks):
        old, new = ({p: f for p, f in tree.items() if p in paths} for tree in (before, after))
        patches.append(patch_between(old, new).encode() if paths else b"")
    return patches[0], patches[1]
