"""Find the number that a reply gives as its answer.

A number is matched by a pattern, and no expression is evaluated. The `math` scorer is for those.
"""

import math
from fractions import Fraction

import regex

from regraft.domains.scorers.normalize import set_apart, stated, without_markup

# LaTeX's and typists' ways to write the same thing.
REWRITES = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\{,\}|,\\!|٬", ","),
        (r"٫", "."),
        (r"\\[,;: ]|~", " "),
        (r"\\left|\\right|\\!|\\[()\[\]]|\\(?=[$%])|\^\{?\\circ\}?|\\displaystyle", ""),
        (r"\\[dt]frac", r"\\frac"),
        (r"\\frac ?(\d) ?(\d)", r"\\frac{\1}{\2}"),
        (r"(?:\\sqrt ?|√)(?:\((\d+)\)|(\d+))|sqrt\((\d+)\)", r"\\sqrt{\1\2\3}"),
        (r"π", r"\\pi"),
        (r"(?<=\p{L}\}? ?)(?<!\\pi ?)\^ ?[{(]?-?\d+[})]?", ""),  # the power of a unit
        (r"\b(?:Rs|USD|EUR|GBP|INR)\.?(?=\d)", "$"),
    )
]
DIGITS = (
    # 1,234.5, India's 1,25,000, and 1 234
    r"(?:\d{1,3}(?:,\d{3})+|\d{1,2}(?:,\d\d)+,\d{3}|\d{1,3}(?:[ ']\d{3})+)(?![\d/])(?:\.\d+)?"
    # 1.234,5 and 2,5, but not the list 1,2,3
    r"|(?P<european>\d{1,3}(?:\.\d{3})+,\d+|(?<!\d,)\d+,\d+(?![,.]?\d))"
    # 12, 1.5 and .5
    r"|\d+(?:\.\d+)?|(?<![\p{L}.])\.\d+"
)
# Digits, a root and pi may each be there or not.
TERM = regex.compile(
    rf"(?=\.?\d|\\sqrt\{{\d|\\pi)(?P<digits>{DIGITS})?"
    r"(?: ?\\sqrt\{(?P<root>\d+(?:\.\d+)?)\})?(?P<pi> ?\\pi\b)?"
)
ANY_TERM = regex.sub(r"\?P<\w+>", "?:", TERM.pattern)
NUMBER = regex.compile(
    # A dash after a word or a number is no sign, and a digit within a word is no number.
    r"(?:(?<![\p{Latin}\d)}])(?P<minus>-)\p{Sc}?|(?<![\p{Latin}\d]|\d\.))"
    # The whole part of 3 1/4
    r"(?:(?P<whole>\d+)(?: ?(?=\\frac\{\d+\}\{\d+\})| (?=\d+/\d)))?"
    # A fraction in LaTeX, or a term that a slash and another may follow
    rf"(?:\\frac ?\{{(?P<sign>-)?(?P<top>{ANY_TERM})\}} ?\{{(?P<bottom>{ANY_TERM})\}}"
    rf"(?P<factor> ?(?=\\){ANY_TERM})?|(?P<top>{ANY_TERM})(?:/(?P<bottom>{ANY_TERM}))?)"
    # e3, × 10^3 or ^3
    r"(?:[eE](?P<tens>[-+]?\d{1,3})\b"
    r"| ?(?:\\times|\\cdot|[×x*·]) ?10\^[{(]?(?P<tens>[-+]?\d{1,3})[})]?"
    r"|\^[{(]?(?P<power>-?\d{1,3})(?!\d)[})]?)?"
    r"(?: +(?P<scale>thousand|million|billion|trillion)\b)?"
)
# What may stand between "the answer is" and its number.
LEAD_IN = regex.compile(r"(?:about|approximately|roughly|around|exactly|\w ?=|[\s$≈\p{Sc}])*")
# What shows that number to begin a calculation, or a list of steps.
CALCULATION = regex.compile(r".*=|[^.,;]{0,20}?[-+*/×x] ?\$?\d|(?<=^1)[.)] \w")
ALTERNATIVE = regex.compile(r"[^.;\d]{0,12}?\bor (?:maybe |perhaps |possibly )?\$?(?=-?\d)")
# A command, an operator or a variable beside a number makes it an expression. A unit does not.
ALGEBRA = regex.compile(r"\\[a-z]|[+^<>]|\w *- |^\W*[inxyz]\W*$")
WORD = regex.compile(r"(?<!\\\p{L}*)\p{L}{3}|\p{Han}")
SCALES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}  # powers of ten
LONGEST = 300  # characters of a number


def numeric(prediction: str, target: str) -> float:
    given, wanted = number_in(prediction), number_in(target)
    if given is None or wanted is None:
        return 0.0
    is_whole = wanted.denominator == 1
    return float(given == wanted or (not is_whole and abs(given - wanted) <= abs(wanted) / 10**6))


def number_in(reply: str) -> Fraction | None:
    """Return the number that is set apart or stated as the answer, or else the last one."""
    text = _tidied(reply)
    if (apart := set_apart(text)) is not None:
        return only_number_in(apart)
    for line in stated(text)[:1]:
        lead_in = LEAD_IN.match(line)
        found = NUMBER.match(line, lead_in.end() if lead_in else 0)
        if found and not CALCULATION.match(line, found.end()):
            hedge = ALTERNATIVE.match(line, found.end())
            other = NUMBER.match(line, hedge.end()) if hedge else None
            return None if other and _value(other) != _value(found) else _value(found)
    numbers = list(NUMBER.finditer(text))
    return _value(numbers[-1]) if numbers else None


def only_number_in(expression: str) -> Fraction | None:
    """Return None unless it is one number, with perhaps a unit, or an equation that ends in one."""
    text = regex.split(r"=|≈|\\approx", _tidied(expression))[-1]
    numbers, rest = list(NUMBER.finditer(text)), NUMBER.sub(" ", text)
    return _value(numbers[0]) if len(numbers) == 1 and not ALGEBRA.search(rest) else None


def is_a_number(target: str) -> bool:
    """A target may also be a sentence or a worked solution that ends in its number."""
    text = _tidied(target)
    if set_apart(text) is not None or WORD.search(text):
        return number_in(target) is not None
    return only_number_in(target) is not None


def _tidied(text: str) -> str:
    text = without_markup(text)
    for pattern, replacement in REWRITES:
        text = pattern.sub(replacement, text)
    return text


def _value(found: regex.Match[str]) -> Fraction | None:
    if len(found[0]) > LONGEST:
        return None
    try:
        value = _term(found["top"]) / _term(found["bottom"]) * _term(found["factor"])
        value = (value + int(found["whole"] or 0)) ** int(found["power"] or 1)
    except (ValueError, ZeroDivisionError, OverflowError):
        return None
    value *= Fraction(10) ** (int(found["tens"] or 0) + SCALES.get(found["scale"], 0))
    return -value if bool(found["minus"]) != bool(found["sign"]) else value


def _term(text: str | None) -> Fraction:
    if not text or not (found := TERM.match(text.strip())):
        return Fraction(1)
    digits = found["digits"] or "1"
    if found["european"]:
        digits = digits.replace(".", "").replace(",", ".")
    value = Fraction(regex.sub("[, ']", "", digits))
    if found["root"]:
        value *= Fraction(math.sqrt(float(found["root"])))
    return value * Fraction(math.pi) if found["pi"] else value
