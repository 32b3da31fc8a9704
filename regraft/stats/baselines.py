"""What rules that need no model answer, on tasks whose targets are labels."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from regraft.records import Row

COMMONEST, NEAREST = "commonest label", "nearest training row"
MOST_NEIGHBOURS = 20_000  # training rows, which come in random order
AT_ONCE = 500  # rows that are compared with all of those
# In a script that has no spaces, each character counts as a word.
WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+")


def trivial_scores(train: Sequence[Row], test: Sequence[Row]) -> dict[str, list[float]]:
    """Return each rule's score on each test row, or nothing if the targets are not labels."""
    if not has_labels(train):
        return {}
    labels = Counter(map(_label, train))
    commonest, neighbours = labels.most_common(1)[0][0], train[:MOST_NEIGHBOURS]
    nearest = [_label(neighbours[number]) for number in _nearest(neighbours, test)]
    return {
        COMMONEST: [float(_label(row) == commonest) for row in test],
        NEAREST: [float(_label(row) == label) for row, label in zip(test, nearest, strict=True)],
    }


def has_labels(train: Sequence[Row]) -> bool:
    """A list or an object may be partly right, and a row with a rubric has no target."""
    labels = set(map(_label, train))
    are_plain = all(label and not label.startswith(("[", "{")) for label in labels)
    return are_plain and 0 < len(labels) <= len(train) / 2


def _label(row: Row) -> str:
    return row.target.casefold()


def _nearest(train: Sequence[Row], test: Sequence[Row]) -> list[int]:
    """Compare by the cosine of TF-IDF vectors of words."""
    import numpy

    counts = _word_counts([*train, *test])
    known, asked = counts[: len(train)], counts[len(train) :]
    rarity = numpy.log((1 + len(train)) / (1 + (known > 0).sum(axis=0))) + 1
    known, asked = (known * rarity).tocsr(), (asked * rarity).tocsr()
    lengths = numpy.sqrt((known * known).sum(axis=1)).clip(min=1e-9)
    nearest: list[int] = []
    for start in range(0, len(test), AT_ONCE):
        similarity = (asked[start : start + AT_ONCE] @ known.T).toarray() / lengths
        nearest += similarity.round(9).argmax(axis=1).tolist()
    return nearest


def _word_counts(rows: Sequence[Row]) -> Any:
    from scipy.sparse import csr_array

    columns: dict[str, int] = {}
    indices, ends = [], [0]
    for row in rows:
        words = WORD.findall(" ".join([row.input, *row.extra.values()]).casefold())
        indices += [columns.setdefault(word, len(columns)) for word in words]
        ends.append(len(indices))
    counts = csr_array(([1.0] * len(indices), indices, ends), shape=(len(rows), len(columns) + 1))
    counts.sum_duplicates()
    return counts
