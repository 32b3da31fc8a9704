"""Grade points by the smallest triangle that three of them make, as a share of their region."""

from fractions import Fraction
from itertools import combinations

from .reading import exact, problem, refuse, report, solution

Point = list[Fraction]


def area(a: Point, b: Point, c: Point) -> Fraction:
    """It is positive if the corners go anticlockwise."""
    return ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) / 2


def area_of_hull(points: list[Point]) -> Fraction:
    """No three are in line, so an edge of the hull is a pair with all the others on its left."""
    edges = [
        (a, b) for a in points for b in points if a != b and all(area(a, b, c) >= 0 for c in points)
    ]
    return sum((area(points[0], a, b) for a, b in edges), Fraction())


def grade() -> Fraction:
    points = [exact(each, 2) for each in solution(problem()["points"])]
    smallest = min(abs(area(*corners)) for corners in combinations(points, 3))
    if not problem()["in_a_triangle"]:
        return smallest and smallest / area_of_hull(points)
    for number, (x, y) in enumerate(points):
        if min(x, y) < 0 or x + y > 1:
            refuse(f"point {number} is outside the triangle")
    return 2 * smallest


if __name__ == "__main__":
    report(grade())
