"""Randomness that depends on what it is for, never on what happened before."""

import hashlib
import random


def derive_seed(*purpose: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(purpose).encode()).digest()[:4]) >> 1


def rng_for(*purpose: object) -> random.Random:
    return random.Random(derive_seed(*purpose))
