"""Read one value as programs print it: a number, with its unit if it has one."""

import math
import re
from typing import NamedTuple

# It takes in all of 1.2.3, 0,25 and 0x1F, so that those are not read as 1.2 and 0.
NUMBER = r"[-+−]?(?:\.?\d(?:[.,:_x]?\d|\.?[eE][-+]?\d)*|(?i:nan|inf|infinity|null|none)\b)"
PLAIN = r"\d+(?:\.\d+)?"
WITH_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
# A value may be wrapped, as in '0.5', np.float64(0.5) and tensor([0.5]).
VALUE = re.compile(
    rf"""["']?(?:[\w.]{{1,20}}\()?(?P<list>\[+)?(?P<currency>[$€£])?(?P<number>{NUMBER})
    (?(list)\]+)\)?(?:[ ]?(?:±|\+/?-)[ ]?{PLAIN})?""",
    re.X,
)
UNIT = re.compile(r"( ?)(%|/\d+|(?:[^\W\d]\w*)?(?:/[^\W\d]\w*)+|[^\W\d]\w*)( per \w+)?(?![\w/])")
# Any other word is a unit only if nothing suggests that it is the next number's name.
SURELY_A_UNIT = re.compile(
    r"%|([nuµμm]?(s|secs?)|\w*seconds?|mins?|minutes?|h|hrs?|hours?|[kKMGT]?i?B|bytes)(/\w+)?"
    r"|\w*/(s|sec|op|it|iter|step|min)"
)
STARTS_A_PAIR = re.compile(r"( [^\W\d][\w@./-]*)?( *[:=]| +[-+]?\.?\d)")
LINKING_WORD = re.compile("a|after|and|at|by|for|from|in|is|of|on|over|the|to|was|with")
PART_OF_A_TIME = re.compile(
    rf"""(?:,?[ ](?:and[ ])?)?({PLAIN})[ ]?
    (?:(?P<d>d|days?)|(?P<h>h|hrs?|hours?)|(?P<min>m|mins?|minutes?)|(?P<s>s|secs?|seconds?)
    |(?P<ms>ms|msecs?|milliseconds?))(?![^\W\d]|/)""",
    re.X,
)
DAYS_AND_CLOCK = re.compile(r"(\d+) days?,? (\d\d?):(\d\d):(\d\d(?:\.\d+)?)")  # a timedelta
UNITS_OF_TIME: tuple[str, ...] = ("d", "h", "min", "s", "ms")
MAY_BE_THOUSANDS = re.compile(r"\d{1,3}[ '\xa0\u2009\u202f]\d{3}(?!\d)")  # or two numbers
CLOCK = re.compile(r"(\d):(\d\d):(\d\d(?:\.\d+)?)|()(\d+):(\d\d\.\d+)")
ESTIMATE_IN_BOUNDS = re.compile(rf"\[{PLAIN} \S+ ({PLAIN}) (\S+) {PLAIN} \S+\]")  # Criterion's
LEADS_TO_ANOTHER = re.compile(r" *(->|→|=>) *[-+]?\.?\d")


class Term(NamedTuple):
    number: float
    unit: str = ""


class Value(NamedTuple):
    terms: tuple[Term, ...]  # which add up, as in 1min 42s
    end: int  # in the text

    @property
    def is_finite(self) -> bool:
        return all(math.isfinite(term.number) for term in self.terms)


def value_at(text: str, start: int = 0) -> Value | None:
    """Return None unless a value starts here. One that is no plain number is NaN."""
    if bounded := ESTIMATE_IN_BOUNDS.match(text, start):
        return Value((Term(float(bounded[1]), bounded[2]),), bounded.end())
    if duration := _duration_at(text, start):
        return duration
    if not (found := VALUE.match(text, start)):
        return None
    if clock := CLOCK.fullmatch(found["number"]):
        parts = [float(part or 0) for part in clock.groups() if part is not None]
        return Value(tuple(map(Term, parts, ("h", "min", "s"))), found.end())
    unit, end = _unit_at(text, found.end())
    is_cut = LEADS_TO_ANOTHER.match(text, end) or MAY_BE_THOUSANDS.match(
        text, found.start("number")
    )
    number = math.nan if is_cut else _number(found["number"])
    return Value((Term(number, (found["currency"] or "") + unit),), end)


def _duration_at(text: str, start: int) -> Value | None:
    if whole := DAYS_AND_CLOCK.match(text, start):
        return Value(tuple(map(Term, map(float, whole.groups()), UNITS_OF_TIME)), whole.end())
    terms: list[Term] = []
    end, smaller = start, UNITS_OF_TIME
    # A unit that is no smaller begins the next value, as anything does after seconds.
    while (part := PART_OF_A_TIME.match(text, end)) and (unit := part.lastgroup) in smaller:
        terms.append(Term(float(part[1]), unit))
        end, smaller = part.end(), () if unit == "s" else smaller[smaller.index(unit) + 1 :]
    return Value(tuple(terms), end) if len(terms) > 1 else None


def _unit_at(text: str, start: int) -> tuple[str, int]:
    if not (found := UNIT.match(text, start)) or text[found.end() : found.end() + 1] in (":", "="):
        return "", start
    space, word, per = found.groups("")
    if space and not SURELY_A_UNIT.fullmatch(word):
        is_a_word = word.replace("/", "").isalpha() and not LINKING_WORD.fullmatch(word)
        if not is_a_word or STARTS_A_PAIR.match(text, found.end()):
            return "", start
    return word + per.replace(" per ", "/"), found.end()


def _number(text: str) -> float:
    text = text.replace("−", "-")
    try:
        return float(text.replace(",", "") if WITH_THOUSANDS.fullmatch(text) else text)
    except ValueError:
        return math.nan
