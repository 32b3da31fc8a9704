"""Any two generations of a run, side by side."""

from typing import NamedTuple

from regraft.archive.directory import RunDirectory
from regraft.records import Generation, Json
from regraft.runtime.parts import stored_sampling
from regraft.stats.scores import by_task, in_set
from regraft.workspace.git import Objects


class Comparison(NamedTuple):
    before: Generation
    after: Generation
    shared: int  # validation tasks that both were scored on
    fixed: list[str]  # the ids of those on which the second scored higher
    broken: list[str]
    patch: bytes

    def as_json(self) -> Json:
        sides = {"before": self.before.as_json(), "after": self.after.as_json()}
        return self._asdict() | sides | {"patch": self.patch.decode(errors="replace")}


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
    return Comparison(
        before=before,
        after=after,
        shared=len(changes),
        fixed=[name for name, change in changes if change > 0],
        broken=[name for name, change in changes if change < 0],
        patch=Objects(run.objects).diff(str(before.commit_id), str(after.commit_id)),
    )
