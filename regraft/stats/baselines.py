"""What rules that need no model score."""

from collections import Counter
from collections.abc import Sequence

from regraft.records import Row
from regraft.stats.similarity import MOST_TEXTS, nearest

COMMONEST, NEAREST = "commonest label", "nearest training row"


def trivial_scores(train: Sequence[Row], test: Sequence[Row]) -> dict[str, list[float]]:
    """Return each rule's score on each test row. There are none without targets that differ."""
    targets = {_label(row) for row in (*train, *test)}
    if not train or any(row.hidden for row in train) or len(targets) < 2:
        return {}
    neighbours = train[:MOST_TEXTS]  # They come in random order.
    places = nearest(list(map(_text, neighbours)), list(map(_text, test)))
    pairs = zip(test, places, strict=True)
    scores = {
        COMMONEST: commonest_label_scores(train, test),
        NEAREST: [_is_right(_label(neighbours[place]), row) for row, place in pairs],
    }
    return {rule: found for rule, found in scores.items() if found}


def commonest_label_scores(train: Sequence[Row], rows: Sequence[Row]) -> list[float]:
    """Return nothing if the targets are not labels."""
    if not has_labels(train) or any(row.hidden for row in train):
        return []
    commonest = Counter(map(_label, train)).most_common(1)[0][0]
    return [_is_right(commonest, row) for row in rows]


def has_labels(train: Sequence[Row]) -> bool:
    return are_labels([row.target for row in train])


def are_labels(targets: Sequence[str]) -> bool:
    """A list or an object may be partly right, and a row with a rubric has no target."""
    labels = set(map(str.casefold, targets))
    are_plain = all(label and not label.startswith(("[", "{")) for label in labels)
    return are_plain and 0 < len(labels) <= len(targets) / 2


def _is_right(label: str, row: Row) -> float:
    return float(label in map(str.casefold, row.right_answers))


def _label(row: Row) -> str:
    return row.target.casefold()


def _text(row: Row) -> str:
    return " ".join([row.input, *row.extra.values()])
