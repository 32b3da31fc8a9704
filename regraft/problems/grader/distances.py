"""Grade points by the square of their largest distance over their smallest."""

from fractions import Fraction
from itertools import combinations

from .reading import exact, problem, refuse, report, solution


def grade() -> Fraction:
    points = [exact(each, problem()["dimensions"]) for each in solution(problem()["points"])]
    squares = [
        sum(((x - y) ** 2 for x, y in zip(a, b, strict=True)), Fraction())
        for a, b in combinations(points, 2)
    ]
    if max(squares) >= 10**12 * min(squares):
        refuse("two points coincide, or nearly")
    return max(squares) / min(squares)


if __name__ == "__main__":
    report(grade())
