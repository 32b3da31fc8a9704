"""Compare texts by the cosine of their TF-IDF vectors of words."""

import re
from collections.abc import Sequence
from typing import Any

MOST_TEXTS = 20_000
AT_ONCE = 500  # texts that are compared with all the others
# In a script that has no spaces, each character counts as a word.
WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+")


def word_vectors(texts: Sequence[str]) -> Any:
    """Return a sparse row of length 1 for each. A word that all texts have weighs nothing."""
    import numpy

    counts = _word_counts(texts)
    weighted = (counts * numpy.log(len(texts) / (counts > 0).sum(axis=0).clip(min=1))).tocsr()
    return (weighted / _lengths(weighted)[:, None]).tocsr()


def nearest(known_texts: Sequence[str], asked_texts: Sequence[str]) -> list[int]:
    """Return the place of the known text that is most like each of the others."""
    import numpy

    counts = _word_counts([*known_texts, *asked_texts])
    known, asked = counts[: len(known_texts)], counts[len(known_texts) :]
    rarity = numpy.log((1 + len(known_texts)) / (1 + (known > 0).sum(axis=0))) + 1
    known, asked = (known * rarity).tocsr(), (asked * rarity).tocsr()
    lengths, found = _lengths(known), []
    for start in range(0, len(asked_texts), AT_ONCE):
        similarity = (asked[start : start + AT_ONCE] @ known.T).toarray() / lengths
        found += similarity.round(9).argmax(axis=1).tolist()
    return found


def _lengths(vectors: Any) -> Any:
    return ((vectors * vectors).sum(axis=1) ** 0.5).clip(min=1e-9)


def _word_counts(texts: Sequence[str]) -> Any:
    from scipy.sparse import csr_array

    columns: dict[str, int] = {}
    indices, ends = [], [0]
    for text in texts:
        indices += [
            columns.setdefault(word, len(columns)) for word in WORD.findall(text.casefold())
        ]
        ends.append(len(indices))
    counts = csr_array(([1.0] * len(indices), indices, ends), shape=(len(texts), len(columns) + 1))
    counts.sum_duplicates()
    return counts
