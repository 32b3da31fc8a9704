"""Keep rows that say the same in other words in one split, or a lookup would pass for a gain.

Two rows are rewordings if they have the same target and, weighing rare words most, mostly the same
words. Where few rows share a target, that itself is a sign, so fewer words need to agree.
"""

from collections import Counter
from collections.abc import Callable, Sequence

from regraft.datasets.copies import connected
from regraft.datasets.task import Task
from regraft.progress.figures import counted
from regraft.records import SPLITS, Split
from regraft.stats.similarity import AT_ONCE, MOST_TEXTS, word_vectors

ALIKE, ALIKE_IF_RARE = 0.8, 0.5  # cosines
RARE = 6  # rows with one target
LARGEST_GROUP = 12  # A larger one is a family of tasks from one template, and no set of copies.

Splits = dict[Split, list[Task]]


def with_rewordings_together(splits: Splits, say: Callable[[str], None]) -> Splits:
    """Splits that the file itself gives are kept, less the rows that reword a more held-out one."""
    places = [(split, task) for split in reversed(SPLITS) for task in splits[split]]
    tasks, homes = [task for _, task in places], [split for split, _ in places]
    groups = _groups(tasks[:MOST_TEXTS])
    if not (parted := [group for group in groups if len({homes[n] for n in group}) > 1]):
        return splits
    first, last = (tasks[parted[0][end]] for end in (0, -1))
    if any(task.split for task in tasks):
        dropped = {n for group in parted for n in group if homes[n] != homes[group[0]]}
        new = {n: home for n, home in enumerate(homes) if n not in dropped}
        done = f"Left out {counted(len(dropped), 'row')} that only reword a held-out row"
    else:
        new = _regrouped(homes, groups)
        done = f"Kept {counted(len(groups), 'group')} of reworded rows each in one split"
    regrouped = {split: [tasks[n] for n in sorted(new) if new[n] == split] for split in SPLITS}
    if not all(regrouped.values()):
        return splits
    say(
        f"{done}. For example, row {last.id} ({last.input[:60]!r}) rewords row {first.id} "
        f"({first.input[:60]!r}). If those are different tasks, add --keep-near-copies."
    )
    return regrouped


def _regrouped(homes: Sequence[Split], groups: list[list[int]]) -> dict[int, Split]:
    """Groups are dealt to the splits in proportion. The other rows then make up their sizes."""
    sizes, new = Counter(homes), dict[int, Split]()
    room = sizes.copy()

    def put(members: Sequence[int], split: Split | None = None) -> None:
        chosen = split or max(room, key=lambda each: room[each] / sizes[each])
        new.update(dict.fromkeys(members, chosen))
        room[chosen] -= len(members)

    for group in groups:
        put(group)
    for place, home in enumerate(homes):
        if place not in new and room[home] > 0:
            put([place], home)
    for place in range(len(homes)):
        if place not in new:
            put([place])
    return new


def _groups(tasks: Sequence[Task]) -> list[list[int]]:
    """A row with a file or with tests of its own is not known by its words."""
    targets = [task.target.casefold() for task in tasks]
    counts = Counter(targets)
    places = [
        n
        for n, task in enumerate(tasks)
        if task.target and counts[targets[n]] > 1 and not task.files and not task.hidden
    ]
    if not places:
        return []
    import numpy

    texts = [" ".join([task.input, *(value for _, value in task.extra)]) for task in tasks]
    vectors, by_target, pairs = word_vectors(texts), dict[str, list[int]](), []
    for place in places:
        by_target.setdefault(targets[place], []).append(place)
    for members in by_target.values():
        own, least = vectors[members], ALIKE_IF_RARE if len(members) <= RARE else ALIKE
        for start in range(0, len(members), AT_ONCE):
            is_alike = (own[start : start + AT_ONCE] @ own.T).toarray() >= least
            for row, alike in enumerate(is_alike):
                others = numpy.flatnonzero(alike)[: LARGEST_GROUP + 1]
                pairs += [[members[start + row], members[n]] for n in others if n != start + row]
    return [group for group in connected(pairs) if len(group) <= LARGEST_GROUP]
