"""Grade a choice of a graph's vertices. With `draw`, write its edges to instance.json."""

import json
import sys
from fractions import Fraction
from pathlib import Path

from .reading import chance, problem, refuse, report, solution, whole


def draw() -> list[tuple[int, int]]:
    """Pair three ends of each vertex at random, and drop the odd loop or second edge."""
    rng = chance()
    ends = sorted(list(range(problem()["vertices"])) * 3, key=lambda _: rng.random())
    pairs = zip(ends[0::2], ends[1::2], strict=True)
    return sorted({(min(a, b), max(a, b)) for a, b in pairs if a != b})


def grade() -> Fraction:
    edges, metric = draw(), problem()["metric"]
    chosen = whole(solution(problem()["vertices"]), 0, 1)
    if metric == "set_share":
        if both := next(((a, b) for a, b in edges if chosen[a] and chosen[b]), None):
            refuse(f"the neighbours {both[0]} and {both[1]} are both chosen")
        return Fraction(sum(chosen), len(chosen))
    if metric == "crossing_share" and 2 * sum(chosen) != len(chosen):
        refuse(f"the sides have {sum(chosen)} and {chosen.count(0)} vertices")
    return Fraction(sum(chosen[a] != chosen[b] for a, b in edges), len(edges))


if __name__ == "__main__":
    if sys.argv[1:] == ["draw"]:
        Path("instance.json").write_text(json.dumps(draw()))
    else:
        report(grade())
