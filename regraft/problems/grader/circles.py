"""Grade circles in the unit square, or in a rectangle whose perimeter is at most 4."""

from fractions import Fraction
from itertools import combinations

from .reading import exact, problem, refuse, report, solution


def grade() -> Fraction:
    circles = [exact(each, 3) for each in solution(problem()["circles"])]
    for number, (x, y, radius) in enumerate(circles):
        if not 0 <= radius <= min(x, y):
            refuse(f"circle {number} has a negative radius, or crosses an axis")
    width, height = (max(each[axis] + each[2] for each in circles) for axis in (0, 1))
    excess = max(width, height) - 1 if problem()["in_a_square"] else width + height - 2
    if excess > 0:
        refuse(f"the circles need {float(excess):.3g} more room than there is")
    for (i, (x, y, r)), (j, (u, v, s)) in combinations(enumerate(circles), 2):
        if (x - u) ** 2 + (y - v) ** 2 < (r + s) ** 2:
            refuse(f"circles {i} and {j} overlap")
    return sum((radius for _, _, radius in circles), Fraction())


if __name__ == "__main__":
    report(grade())
