"""A scorer, a domain and a parent policy for regraft, in one file.

pip install ./examples/plugin
regraft run --domain anagrams --select youngest-half
"""

import random
import string

from regraft.api import History, SourceRequest, Task, TextDomain


def anagram(prediction: str, target: str) -> float:
    """The answer must have the target's letters, in another order."""
    answer = prediction.strip().lower()
    return float(answer != target and sorted(answer) == sorted(target))


class Anagrams(TextDomain):
    """Rearrange the letters of a word, and reply with nothing else."""

    scorer = "anagram"

    @classmethod
    def tasks(cls, request: SourceRequest) -> list[Task]:
        words = {"".join(request.rng.sample(string.ascii_lowercase, 6)) for _ in range(60)}
        return [Task(id=word, input=f"Rearrange: {word}", target=word) for word in sorted(words)]


def youngest_half(history: History, rng: random.Random) -> list[float]:
    """Give one weight for each candidate."""
    count = len(history.candidates)
    return [float(place >= count // 2) for place in range(count)]
