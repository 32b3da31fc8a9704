"""Compare what a run recorded with what comes out again."""

import json
import math

from regraft.errors import RegraftError


class Mismatch(RegraftError):
    def __init__(self, where: str, what: str) -> None:
        super().__init__(f"The run does not replay. {where}: {what}.")


def same(where: str, what: str, recorded: object, recomputed: object) -> None:
    """Raises Mismatch, naming the first field that differs by more than rounding."""
    match recorded, recomputed:
        case dict() as one, dict() as other:
            for key in {**other, **one}:
                same(where, str(key), one.get(key), other.get(key))
        case list() as ones, list() as others if len(ones) == len(others):
            for pair in zip(ones, others, strict=True):
                same(where, what, *pair)
        case float() as a, float() as b if math.isclose(a, b, abs_tol=1e-9):
            pass
        case _ if recorded != recomputed:
            shown = [json.dumps(value)[:100] for value in (recorded, recomputed)]
            raise Mismatch(where, f"{what} is recorded as {shown[0]}, but comes out as {shown[1]}")
