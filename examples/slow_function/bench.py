"""The work that is timed."""

import os
import random

from spelling import near_pairs

rng = random.Random(os.environ.get("REGRAFT_SEED"))
words = ["".join(rng.choices("aeinst", k=rng.randint(3, 8))) for _ in range(250)]
print(f"pairs: {len(near_pairs(words))}")
