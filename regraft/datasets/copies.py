"""Keep one of each group of rows that are the same task, so that none is tested on twice.

Two rows are copies if all that the agent sees is the same, apart from case and spacing. They are
near-copies if they have the same target, and the same text once it is normalized.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain

from regraft.datasets.normalize import normalized
from regraft.datasets.task import Task
from regraft.progress.figures import counted

# A copy stays where it is most held out. None is for a file that does not say.
HELD_OUT = {"train": 0, None: 1, "val": 2, "test": 3}


def without_copies(
    domains: Mapping[str, list[Task]],
    say: Callable[[str], None],
    keep_near_copies: Collection[str] = (),
) -> dict[str, list[Task]]:
    """A task that is in several domains goes to one of them, each in turn.

    `keep_near_copies` names the domains in which only exact copies are left out.
    """
    tasks = list(chain.from_iterable(domains.values()))
    homes = list(chain.from_iterable([name] * len(own) for name, own in domains.items()))
    dropped: dict[int, int] = {}  # each row's place, with that of the row that stands for it
    given: Counter[str] = Counter()
    literal = (
        {n for n, home in enumerate(homes) if home in keep_near_copies} if keep_near_copies else ()
    )
    for group in groups_of_copies(tasks, literal):
        kept = max(group, key=lambda n: (HELD_OUT[tasks[n].split], -given[homes[n]]))
        if homes[group[0]] != homes[group[-1]]:
            given[homes[kept]] += 1
        group.remove(kept)
        dropped |= dict.fromkeys(group, kept)
    if not dropped:
        return dict(domains)

    def named(place: int) -> str:
        home = f"{homes[place]} " if len(domains) > 1 else ""
        return f"{home}row {tasks[place].id} ({tasks[place].input[:60]!r})"

    # A near-copy makes the better example, since it is the one that the user may not expect.
    near = next((n for n, kept in dropped.items() if _text(tasks[n]) != _text(tasks[kept])), None)
    example, advice = near, " If those are different tasks, add --keep-near-copies."
    if example is None:
        example = next(iter(dropped))
        advice = " If another column tells them apart, name it with --extra-column."
    verb = "repeats" if len(dropped) == 1 else "repeat"
    say(
        f"Left out {counted(len(dropped), 'row')} that {verb} another row's input, exactly or "
        f"nearly, so that each task counts once. For example, {named(example)} repeats "
        f"{named(dropped[example])}.{advice}"
    )
    remaining: dict[str, list[Task]] = {name: [] for name in domains}
    for place, task in enumerate(tasks):
        if place not in dropped:
            remaining[homes[place]].append(task)
    return remaining


def groups_of_copies(tasks: Sequence[Task], literal: Collection[int] = ()) -> list[list[int]]:
    """Return the places of the rows in each group of two or more, in order.

    Rows whose places are in `literal` are grouped with exact copies only.
    """
    groups = []
    for alike in _repeated(enumerate(normalized(list(map(_seen, tasks))))):
        answers = [
            n if n in literal else (tasks[n].target.casefold(), tasks[n].hidden) for n in alike
        ]
        if len(set(answers)) == 1:
            groups.append(alike)
            continue
        texts = [(_text(tasks[n]), tasks[n].hidden) for n in alike]
        links = [_repeated(zip(alike, keys, strict=True)) for keys in (texts, answers)]
        groups += connected(chain.from_iterable(links))
    return groups


def _seen(task: Task) -> str:
    if not task.extra and not task.files:
        return task.input
    others = [*(value for _, value in task.extra), *(file.digest for file in task.files)]
    return " | ".join([task.input, *others])


def _text(task: Task) -> str:
    return " ".join(_seen(task).casefold().split())


def connected(groups: Iterable[list[int]]) -> list[list[int]]:
    """Join the groups that share a member."""
    group_of: dict[int, list[int]] = {}
    for first, *others in groups:
        joined = group_of.setdefault(first, [first])
        for other in others:
            if (joining := group_of.get(other, [other])) is not joined:
                joined += joining
                group_of |= dict.fromkeys(joining, joined)
    return [sorted(group) for place, group in group_of.items() if place == group[0]]


def _repeated(keyed: Iterable[tuple[int, object]]) -> list[list[int]]:
    first: dict[object, int] = {}
    later = defaultdict(list)
    for place, key in keyed:
        if (earlier := first.setdefault(key, place)) != place:
            later[earlier].append(place)
    return [[earlier, *places] for earlier, places in later.items()]
