"""Keep one of each group of rows that are the same task, so that none is tested on twice.

Two rows are copies if all that the agent sees is the same, apart from case and spacing. They are
near-copies if they have the same target, and differ only in what mail and typing add: a prefix
such as "Re:", a greeting or thanks at either end, punctuation, accents and Unicode forms.
Every word, number and operator counts, so one template with other numbers is another task.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

from regraft.datasets.table import Task

# A copy stays where it is most held out. None is for a file that does not say.
HELD_OUT = {"train": 0, None: 1, "val": 2, "test": 3}
AT_ONCE = (
    10_000  # texts that go through each pattern together, which is much faster than one by one
)
END = "\0"  # between those texts

LETTERS = dict(zip("øłđıħ", "oldih", strict=True)) | {"æ": "ae", "œ": "oe", "−": "-"}
UNSEEN = re.compile(r"[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufe0f\ufeff‘’ʼ]")  # accents, mostly
PAUSES = re.compile(r"[¡¿«»‐-‧、。「」،؟।\u2600-\u27bf\U0001f300-\U0001faff]")  # emoji among them
ASCII_PAUSES = bytes.maketrans(b'?";`', b"    ")
# These are not the marks in 1.5, .5, 9:30 or !=.
STOPS = re.compile(r"[.,:!](?!=)(?:(?!\d)|(?<=[^\d\s\0].))")
HYPHENS = re.compile(r"-(?<=[a-z]{2}-)(?=[a-z]{2})")
OPENING = re.compile(
    r"\0(?: *(?:re|fwd?|aw|wg|sv|tr|rv|subject|hi|hello|hey|please|"
    r"good (?:morning|afternoon|evening))(?:\[\d+\])? (?=[^\0])| *>+ | *\[ext(?:ernal)?\] )+"
)
CLOSINGS = (
    " thanks",
    " thank you",
    " thx",
    " please",
    " cheers",
    " regards",
    " sent from my iphone",
)


def without_copies(
    domains: Mapping[str, list[Task]], say: Callable[[str], None]
) -> dict[str, list[Task]]:
    """A task that is in several domains goes to one of them, each in turn."""
    tasks = list(chain.from_iterable(domains.values()))
    homes = list(chain.from_iterable([name] * len(own) for name, own in domains.items()))
    dropped: dict[int, int] = {}  # each row's place, with that of the row that stands for it
    given: Counter[str] = Counter()
    for group in groups_of_copies(tasks):
        kept = max(group, key=lambda n: (HELD_OUT[tasks[n].split], -given[homes[n]]))
        if any(homes[place] != homes[kept] for place in group):
            given[homes[kept]] += 1
        dropped |= {place: kept for place in group if place != kept}
    if not dropped:
        return dict(domains)

    def named(place: int) -> str:
        home = f"{homes[place]} " if len(domains) > 1 else ""
        return f"{home}row {tasks[place].id} ({tasks[place].input[:60]!r})"

    # A near-copy makes the better example, since it is the one that the user may not expect.
    example = max(dropped, key=lambda place: tasks[place].input != tasks[dropped[place]].input)
    say(
        f"Left out {len(dropped):,} rows that repeat another row's input, exactly or nearly, so "
        f"that each task counts once. For example, {named(example)} repeats "
        f"{named(dropped[example])}."
    )
    remaining: dict[str, list[Task]] = {name: [] for name in domains}
    for place, task in enumerate(tasks):
        if place not in dropped:
            remaining[homes[place]].append(task)
    return remaining


def groups_of_copies(tasks: Sequence[Task]) -> list[list[int]]:
    """Return the places of the rows in each group of two or more."""
    seen = [" | ".join([t.input, *(v for _, v in t.extra)]) if t.extra else t.input for t in tasks]
    gists = chain.from_iterable(_gists(seen[n : n + AT_ONCE]) for n in range(0, len(seen), AT_ONCE))
    groups = []
    for alike in _repeated(enumerate(gists)):
        # Of these, the ones that share their text or their target belong together.
        merged: dict[int, list[int]] = {place: [place] for place in alike}
        texts = ((n, (" ".join(seen[n].casefold().split()), tasks[n].hidden)) for n in alike)
        targets = ((n, (tasks[n].target.casefold(), tasks[n].hidden)) for n in alike)
        for first, *others in chain(_repeated(texts), _repeated(targets)):
            for other in others:
                if (joining := merged[other]) is not merged[first]:
                    merged[first] += joining
                    merged |= dict.fromkeys(joining, merged[first])
        groups += [sorted(group) for n, group in merged.items() if len(group) > 1 and n == group[0]]
    return groups


def _repeated(keyed: Iterable[tuple[int, object]]) -> list[list[int]]:
    first: dict[object, int] = {}
    later = defaultdict(list)
    for place, key in keyed:
        if (earlier := first.setdefault(key, place)) != place:
            later[earlier].append(place)
    return [[earlier, *places] for earlier, places in later.items()]


def _gists(texts: list[str]) -> list[str]:
    """Return each text without all that near-copies may differ in."""
    joined = END + END.join([text.replace(END, " ") for text in texts])
    if not joined.isascii():
        joined = unicodedata.normalize("NFKD", PAUSES.sub(" ", UNSEEN.sub("", joined)))
        joined = UNSEEN.sub("", joined).casefold()
        for letter, plain in LETTERS.items():
            joined = joined.replace(letter, plain)
    joined = joined.encode(errors="replace").lower().translate(ASCII_PAUSES, b"'").decode()
    joined = " ".join(HYPHENS.sub(" ", STOPS.sub(" ", joined)).split())
    gists = [text.strip() for text in OPENING.sub(END, joined).split(END)[1:]]
    gists = [_without_closing(gist) if gist.endswith(CLOSINGS) else gist for gist in gists]
    return [gist or "".join(text.split()) for gist, text in zip(gists, texts, strict=True)]


def _without_closing(text: str) -> str:
    while closing := next(filter(text.endswith, CLOSINGS), None):
        text = text.removesuffix(closing)
    return text
