"""The text scorers as runs of format 1 had them, faults and all.

Such a run keeps them, so that its generations stay comparable. `resume --scorer` takes today's.
"""

import math
import re
import unicodedata
from collections import Counter

NUMBER = re.compile(
    r"(?<![\w.])(-?)[$€£]?(\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)"
    r"(e[-+]?\d{1,3})?(?:/(\d+))?"
)
OPTION_LETTER = re.compile(r"\(?([a-z])\)?")


def exact(prediction: str, target: str) -> float:
    return float(_plain(prediction) == _plain(target))


def contains(prediction: str, target: str) -> float:
    """Match whole words only: "4" is not in "42"."""
    return float(bool(_whole(_plain(target)).search(_plain(prediction))))


def numeric(prediction: str, target: str) -> float:
    """Compare the last number in each."""
    given, wanted = last_number(prediction), last_number(target)
    if given is None or wanted is None:
        return 0.0
    return float(given == wanted or (wanted % 1 != 0 and math.isclose(given, wanted, rel_tol=1e-6)))


def choice(prediction: str, target: str, choices: list[str]) -> float:
    """The prediction must name the target, and no other choice, after its last "answer"."""
    normal = unicodedata.normalize("NFC", prediction)
    text = re.split(r"\banswer\b(?: is\b)?", normal, flags=re.I)[-1]
    if letter := OPTION_LETTER.fullmatch(_plain(target)):
        bare = OPTION_LETTER.fullmatch(_plain(text).strip(":.* "))
        bracketed = re.findall(r"\(([A-Za-z])\)", text)
        marked = bracketed or re.findall(r"\b([B-HJ-Z]|[AI](?! [a-z]))\b", text)
        return float({c.lower() for c in ([bare[1]] if bare else marked)} == {letter[1]})
    named, text = set(), _plain(text)
    for option in sorted({_plain(target), *map(_plain, choices)}, key=len, reverse=True):
        text, count = _whole(option).subn("\0", text)  # "not spam" does not also name "spam".
        named |= {option} if count else set()
    return float(named == {_plain(target)} or exact(prediction, target))


def token_f1(prediction: str, target: str) -> float:
    """Compare words, less punctuation and articles, as SQuAD does."""
    given, wanted = _words(prediction), _words(target)
    if not wanted:
        return exact(prediction, target)
    return 2 * (given & wanted).total() / (given.total() + wanted.total())


def last_number(text: str) -> float | None:
    if not (found := NUMBER.findall(text.replace("−", "-").lower())):
        return None
    sign, digits, exponent, denominator = found[-1]
    value = float(sign + digits.replace(",", "") + exponent) / (float(denominator or 1) or math.nan)
    return value if math.isfinite(value) else None


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().casefold()


def _whole(text: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?<!\d[.,]){re.escape(text)}(?!\w|[.,]\d)")


def _words(text: str) -> Counter[str]:
    words = re.sub(r"[^\w\s]", "", _plain(text)).split()
    return Counter(word for word in words if word not in ("a", "an", "the"))
