"""With `--select agent`, the best generation's copy of this file picks the next parent."""

import math
import random
from typing import Any


def select_next_parent(candidates: list[dict[str, Any]]) -> int:
    """Each candidate has id, parent, status, score and children. Returns one of the ids."""
    weights = [math.exp(20 * each["score"]) / (1 + each["children"]) for each in candidates]
    return int(random.choices(candidates, weights)[0]["id"])
