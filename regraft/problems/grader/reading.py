"""Read a solution, and print its value. No number is rounded on the way, and there is no slack."""

import json
import math
import os
import random
import sys
from fractions import Fraction
from pathlib import Path
from typing import Any, NoReturn

LARGEST_FILE, DECIMALS = 4_000_000, 12


def problem() -> dict[str, Any]:
    return dict(json.loads(Path("problem.json").read_text()))


def chance() -> random.Random:
    """Return the generator that draws this attempt's instance."""
    return random.Random(f"instance {os.environ.get('REGRAFT_SEED')}")


def refuse(reason: str) -> NoReturn:
    sys.exit(f"The solution is refused: {reason}.")


def solution(length: int | range) -> list[Any]:
    file = Path("solution.json")
    if not file.is_file() or file.stat().st_size > LARGEST_FILE:
        refuse(f"there must be a solution.json of at most {LARGEST_FILE:,} bytes")
    try:
        return listed(json.loads(file.read_bytes()), length)
    except (ValueError, RecursionError):
        refuse("solution.json is not JSON")


def listed(value: object, length: int | range) -> list[Any]:
    allowed = range(length, length + 1) if isinstance(length, int) else length
    if not isinstance(value, list) or len(value) not in allowed:
        wanted = length if isinstance(length, int) else f"{allowed[0]} to {allowed[-1]}"
        refuse(f"{value!r:.40} is no list of {wanted} items")
    return value


def exact(value: object, length: int) -> list[Fraction]:
    """Take each number as just the double that it is read as."""
    for number in (numbers := listed(value, length)):
        if type(number) not in (int, float) or not abs(number) <= 1e6:
            refuse(f"{number!r:.40} is no number between -1e6 and 1e6")
    return list(map(Fraction, numbers))


def whole(numbers: list[Any], lowest: int, highest: int) -> list[int]:
    for number in numbers:
        if type(number) is not int or not lowest <= number <= highest:
            refuse(f"{number!r:.40} is no whole number from {lowest} to {highest}")
    return numbers


def permutation(value: object, length: int) -> list[int]:
    if len(set(order := whole(listed(value, length), 0, length - 1))) < length:
        refuse(f"an order must have each of 0 to {length - 1} once")
    return order


def report(value: Fraction | int) -> None:
    """The last decimal is rounded to the worse side."""
    rounded = math.ceil if problem()["minimize"] else math.floor
    units, decimals = divmod(rounded(value * 10**DECIMALS), 10**DECIMALS)
    print(f"{problem()['metric']}: {units}.{decimals:0{DECIMALS}}".rstrip("0").rstrip("."))
