"""Grade a step function. Its heights are whole numbers, so that every sum is exact."""

from fractions import Fraction

from .reading import problem, refuse, report, solution, whole

HIGHEST, STEPS = 10**12, range(1, 20_001)
WIDTH = 13  # bytes, which hold any sum of products of heights, and its sign


def convolution(first: list[int], second: list[int]) -> list[int]:
    """Multiply two huge numbers whose digits are the heights, and read off the digits."""
    count, half = len(first) + len(second) - 1, 1 << (8 * WIDTH - 1)

    def packed(digits: list[int]) -> int:
        shifted = b"".join((digit + half).to_bytes(WIDTH) for digit in digits)
        return int.from_bytes(shifted) - int.from_bytes(half.to_bytes(WIDTH) * len(digits))

    product = packed(first) * packed(second) + int.from_bytes(half.to_bytes(WIDTH) * count)
    data = product.to_bytes(WIDTH * count)
    return [int.from_bytes(data[at : at + WIDTH]) - half for at in range(0, len(data), WIDTH)]


def autoconvolution_peak(heights: list[int]) -> Fraction:
    if not sum(heights):
        refuse("the heights add up to 0")
    peak = max(map(abs, convolution(heights, heights)))
    if peak >= 10**6 * sum(heights) ** 2:
        refuse("the heights add up to nearly 0")
    return Fraction(2 * len(heights) * peak, sum(heights) ** 2)


def largest_overlap(heights: list[int]) -> Fraction:
    if 2 * sum(heights) != len(heights) * HIGHEST:
        refuse(f"the mean of the heights must be exactly {HIGHEST // 2}")
    rest = [HIGHEST - height for height in reversed(heights)]
    return Fraction(2 * max(convolution(heights, rest)), len(heights) * HIGHEST**2)


def grade() -> Fraction:
    heights = whole(solution(STEPS), -HIGHEST if problem()["signed"] else 0, HIGHEST)
    return (largest_overlap if problem()["metric"] == "overlap" else autoconvolution_peak)(heights)


if __name__ == "__main__":
    report(grade())
