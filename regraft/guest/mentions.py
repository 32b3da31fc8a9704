"""A place where output gives a value for a name, and what that value is about."""

import enum
import re
from typing import NamedTuple

from .printed_values import LINKING_WORD, NUMBER, Value

COUNTER = re.compile(
    "epochs?|ep|(?:global_)?steps?|iter|iteration|it|batch|round|update|episode|gen|generation|t|i",
    re.I,
)
FINAL_WORD = re.compile("final|finally|results?|summary|metric|overall|all|total", re.I)
# These say nothing of what a value is about.
EMPTY_WORD = re.compile(
    f"{COUNTER.pattern}|{FINAL_WORD.pattern}|{LINKING_WORD.pattern}|info|debug|warn|warning", re.I
)
BAR = re.compile(r"\d+%\|[^|]*\||\[[=>.#-]{5,}\]")
COUNTS = re.compile(rf"(?i)\b({COUNTER.pattern})\W{{1,6}}\d|^\W*\d+ ?/ ?\d+\W|\[ *\d+/")
WORD = re.compile(r"(?<![\w.])[^\W\d][\w./@-]*")
WITH_A_NUMBER = re.compile(rf"""({WORD.pattern})["']?( *[:=] *| )({NUMBER})\S*""")


class Kind(enum.Enum):
    BAR = "a progress bar's"
    PROGRESS = "one of a series, such as an epoch's"
    PLAIN = "any other"
    FINAL = "one that is called final, or a total"


class Mention(NamedTuple):
    label: str  # the name, with any word before it that makes it another: "baseline accuracy"
    value: Value | None  # None if what follows the name is no number
    start: int  # of the value, in the whole output
    kind: Kind = Kind.PLAIN
    subject: tuple[str, ...] = ()  # words that tell one benchmark, row or split from another
    heading: str = ""  # earlier text that tells the same
    path: str = ""  # of a field in JSON, such as eval.loss
    after: str = ""  # text after the value, by which it is known


def kind_of(context: str) -> Kind:
    """`context` is the text that leads up to a name."""
    if BAR.search(context):
        return Kind.BAR
    if any(map(FINAL_WORD.fullmatch, WORD.findall(context))):
        return Kind.FINAL
    return Kind.PROGRESS if COUNTS.search(context) else Kind.PLAIN


def subject_of(context: str) -> tuple[str, ...]:
    """Other measurements are no part of it. Outside a series, a size such as n=100 is."""
    is_series, sizes = bool(COUNTS.search(context) or BAR.search(context)), []

    def without_measurement(pair: re.Match[str]) -> str:
        if pair[3].isdigit() and not is_series:
            sizes.append(f"{pair[1]}={pair[3]}")
        return pair[1] if pair[2] == " " and not context[: pair.start()].strip() else ""

    words = WORD.findall(WITH_A_NUMBER.sub(without_measurement, BAR.sub("", context)))
    return (*(word for word in words if not EMPTY_WORD.fullmatch(word.strip("."))), *sizes)
