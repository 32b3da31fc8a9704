"""Grade a round trip through cities on a torus. With `draw`, write them to instance.json."""

import json
import math
import sys
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

from .reading import chance, permutation, problem, report, solution


def draw() -> list[list[int]]:
    rng, sizes = chance(), problem()
    return [
        [int(rng.random() * sizes["side"]) for _ in range(sizes["dimensions"])]
        for _ in range(sizes["cities"])
    ]


def distance(a: list[int], b: list[int], side: int) -> int:
    """It goes over an edge where that is shorter, and is rounded up."""
    square = sum(min(abs(x - y), side - abs(x - y)) ** 2 for x, y in zip(a, b, strict=True))
    return square and math.isqrt(square - 1) + 1


def grade() -> Fraction:
    cities, side = draw(), problem()["side"]
    order = permutation(solution(len(cities)), len(cities))
    length = sum(distance(cities[a], cities[b], side) for a, b in pairwise([*order, order[0]]))
    return Fraction(length, side * problem()["scale"])


if __name__ == "__main__":
    if sys.argv[1:] == ["draw"]:
        Path("instance.json").write_text(json.dumps(draw()))
    else:
        report(grade())
