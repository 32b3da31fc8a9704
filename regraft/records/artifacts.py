"""The files that are kept of a generation's best attempt."""

from typing import NamedTuple

MOST_KEPT_MB = 128  # of one attempt


class KeptAttempt(NamedTuple):
    generation: int
    split: str
    seed: int  # that its commands had in $REGRAFT_SEED
    value: float
    merit: float  # the value, turned so that higher is better
