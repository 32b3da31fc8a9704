"""What the task agent remembers while it works on one task."""

import math
import re
from collections import Counter
from typing import Any

from agent import domain


class Scratchpad:
    """Notes on the task in hand. Nothing carries over to the next task."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def recall(self, inputs: dict[str, Any], count: int) -> list[dict[str, str]]:
        """Worked examples (input and output) for this task, the most useful last."""
        return []


class TfidfRetrieval(Scratchpad):
    """Also recalls the training rows whose words are most like the task's."""

    def recall(self, inputs: dict[str, Any], count: int) -> list[dict[str, str]]:
        # A training task must not recall itself, or its score would say nothing.
        rows = domain.training_rows(inputs.get("domain"))
        rows = [row for row in rows if row["id"] != inputs.get("id")]
        rows = [row for row in rows if row["input"] and row["target"]]
        texts = [_words(row["input"]) for row in rows]
        spread = Counter(word for text in texts for word in text)
        rarity = {word: math.log((1 + len(rows)) / (1 + n)) + 1 for word, n in spread.items()}
        task = _words(inputs["input"])

        def similarity(index: int) -> float:
            weights = {word: n * rarity[word] for word, n in texts[index].items()}
            shared = sum(weights[w] * n * rarity[w] for w, n in task.items() if w in weights)
            return shared / (math.hypot(*weights.values()) or 1)

        nearest = sorted(range(len(rows)), key=similarity, reverse=True)[:count]
        return [{"input": rows[i]["input"], "output": rows[i]["target"]} for i in nearest[::-1]]


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text.lower()))


MEMORIES = {"scratchpad": Scratchpad, "retrieval_tfidf": TfidfRetrieval}
