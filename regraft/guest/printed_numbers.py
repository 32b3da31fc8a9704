"""Decide which number in a command's output a name stands for.

It never falls back to an earlier value, and never chooses between two things of one name.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .mentions import Kind, Mention
from .printed_forms import LONGEST_CONTEXT, NUMBER_BEFORE, TIMEIT, Output, fields_in, value_of_field
from .printed_values import NUMBER, SURELY_A_UNIT, Term, value_at

MOST_KEPT = 50  # names that nobody asked for
LAST_LINES = 20_000  # in which those are looked for
MOST_CANDIDATES = 4
ANY_PAIR = re.compile(
    r"""(?<![\w./@-])((?:(?i:train|training|val|valid|validation|dev|test|eval)[ ])?
    [^\W\d][\w./@-]{0,79})["']?[ \t]*[:=][ \t]*""",
    re.X,
)
A_YARDSTICK = re.compile(
    r"baseline|majority|random|chance|target|previous|reference|expected|initial"
)
A_NUMBER = re.compile(rf"(?<![\w.]){NUMBER}")
NEXT_NUMBER = re.compile(r"[^\n]{0,60}?\n?[^\n]{0,60}?(?<![\w.])(?=[-+]?\.?\d)")


class Candidate(NamedTuple):
    """A value that the user may have meant."""

    line: str
    pattern: str  # for --metric-pattern. It has been tried on the output.
    name: str  # for --metric, if it has one of its own


class Reading(NamedTuple):
    terms: Sequence[Term] = ()  # none if there is no one number to take
    label: str = ""  # what the output calls it
    line: str = ""
    problem: str = ""  # "missing", "unreadable" or "ambiguous"
    candidates: Sequence[Candidate] = ()


def read_name(output: Output, name: str) -> Reading:
    if not (mentions := output.mentions_of(name)):
        return Reading(problem="missing", candidates=_candidates(output, _near(output, name)))
    own = [mention for mention in mentions if mention.label == name] or mentions
    last = own[-1]
    line = _line_of(output, last.start)
    if not last.value:
        others = [*(each for each in mentions if each.value), *_near(output, name)]
        return Reading((), last.label, line, "unreadable", _candidates(output, others))
    if last.label != name and A_YARDSTICK.match(last.label):
        return Reading((), last.label, line, "ambiguous", _candidates(output, mentions))
    if totals := [each for each in _table_of(output, own) if each.kind is Kind.FINAL]:
        last = totals[-1]
    if rivals := [each for each in mentions if each.value and _is_rival(each, last, name)]:
        others = [*rivals, *(each for each in mentions if each.value and each.start >= last.start)]
        return Reading((), last.label, line, "ambiguous", _candidates(output, others))
    assert last.value
    return Reading(last.value.terms, last.label, _line_of(output, last.start))


def read_pattern(output: Output, pattern: str, name: str) -> Reading:
    """Take the last match's group, with the unit that follows it or that its table states."""
    if not (found := _last_match(output, pattern)):
        return Reading(problem="missing")
    text = (found[1] or "").strip()
    start = output.text.find(text, max(found.start(1), 0))
    value = value_at(output.text[start : start + LONGEST_CONTEXT].partition("\n")[0])
    if not (value and value.is_finite and text):
        value = value_at(text)
    value = next((m.value for m in output.mentions_of(name) if m.start == start), None) or value
    line = _line_of(output, start)
    return Reading(value.terms, line=line) if value else Reading(line=line, problem="unreadable")


def other_numbers(output: Output) -> dict[str, float]:
    """Return the last value of some other names, as printed. They inform, and decide nothing."""
    found: dict[str, float] = {}
    for name, number in _all_pairs(output):
        if name in found or len(found) < MOST_KEPT:
            found[name] = number
    return found


def _all_pairs(output: Output) -> Iterator[tuple[str, float]]:
    for line in output.lines[-LAST_LINES:]:
        for pair in ANY_PAIR.finditer(line) if ":" in line or "=" in line else ():
            if (value := value_at(line, pair.end())) and len(value.terms) == 1:
                yield pair[1], value.terms[0].number
    for _, _, data in output.documents[-MOST_KEPT:]:
        for path, record in fields_in(data):
            if value := value_of_field(record, path[-1]):
                yield ".".join(path), value.terms[0].number


def _is_rival(other: Mention, last: Mention, name: str) -> bool:
    """Say whether the name could as well mean the other one."""
    is_series = last.kind in (Kind.BAR, Kind.PROGRESS)
    is_result = other.kind in (Kind.PLAIN, Kind.FINAL)
    if other.label != last.label:  # As in `test accuracy`, after each epoch's `accuracy`.
        return last.label != name or (is_series and is_result and other.start > last.start)
    if last.kind is Kind.BAR:
        return is_result
    return other.kind is last.kind and bool(last.subject) and other.subject != last.subject


def _table_of(output: Output, mentions: list[Mention]) -> Iterator[Mention]:
    """Yield the last mentions, as far back as they are rows under one column's title."""
    below = output.line_at(mentions[-1].start)[0]
    for mention in reversed(mentions):
        number = output.line_at(mention.start)[0]
        if not (mention.value and mention.heading.count(mention.label)) or number < below - 2:
            return
        below = number
        yield mention


def _near(output: Output, name: str) -> list[Mention]:
    """Return the number just before the name's last occurrence, or else the first after it."""
    found = []
    for place in output.places_of(name)[-1:]:
        start = max(output.line_at(place.start())[1], place.start() - LONGEST_CONTEXT)
        if leading := NUMBER_BEFORE.search(output.text[start : place.start()]):
            after = "" if SURELY_A_UNIT.fullmatch(name) else f" {name}"  # A unit may change.
            found.append(Mention(name, None, start + leading.start(), after=after))
        elif gap := NEXT_NUMBER.match(output.text, place.end()):
            found.append(Mention(name, None, gap.end(), subject=("near",)))
    return found


def _candidates(output: Output, mentions: list[Mention]) -> list[Candidate]:
    latest = {(each.label, each.kind, each.subject): each for each in mentions}
    found = []
    for mention in sorted(latest.values(), key=lambda each: each.start)[-MOST_CANDIDATES:]:
        for pattern in _patterns_for(output, mention):
            if (last := _last_match(output, pattern)) and last.start(1) == mention.start:
                line = _line_of(output, mention.start)
                if pattern.startswith("(?s)"):
                    line = f"{mention.heading}: {line}"
                if len(A_NUMBER.findall(line)) > 1:
                    line = f"{last[1].rstrip(',')}, in {line}"
                as_printed = re.search(re.escape(mention.label), line, re.I) or [mention.label]
                found.append(Candidate(line, pattern, mention.path or as_printed[0]))
                break
    return found


def _patterns_for(output: Output, mention: Mention) -> Iterator[str]:
    """Yield patterns that may find it, in this output and in one with other numbers."""
    number, start = output.line_at(mention.start)
    before, group = output.text[start : mention.start], r"(\S+)"
    nearest = re.split(r"[\d|│┃{,]\W*(?=[^\W\d])", before[-LONGEST_CONTEXT:])[-1].lstrip()
    if mention.after:
        yield rf"([-+.\d]\S*)(?: \w+)?{_literally(mention.after)}"
    if TIMEIT.match(before):
        earlier = sum(map(bool, map(TIMEIT.match, output.lines[:number])))
        yield rf"\A(?:[\s\S]*?best of \d+: ){{{earlier + 1}}}{group}"
    if mention.heading and mention.heading != mention.label:
        yield f"(?s){_literally(mention.heading)}.*?{_loosely(nearest)}{group}"
    if len(before) < LONGEST_CONTEXT and before.strip():
        size = re.match(r"\s*(\w+[ =])?\d+\b(?!\.)", before)  # It may be what names the row.
        if size and mention.kind is Kind.PLAIN:
            yield f"^{_literally(size[0])}{_loosely(before[size.end() :])}{group}"
        yield f"^{_loosely(before)}{group}"
    if re.search(r"[^\W\d]", nearest):
        yield _loosely(nearest) + group
    yield f"{_loosely(output.lines[number - 1].strip())}\\s*{_loosely(before)}{group}"


def _loosely(text: str) -> str:
    """Return a pattern for text like this, with any numbers, spaces and progress bar."""
    text = re.sub(r"\d+%\|.*\W(?=\w+=)", "\1", text)
    text = re.sub(r"(?<![\w@-])[-+]?\d(?:[\d.e+-]|,(?=\d{3}\b))*", "\0", text)
    return _literally(text).replace("\0", r"[\d.,e+-]+").replace("\1", ".*")


def _literally(text: str) -> str:
    return re.sub(r"\s+", r"\\s+", re.sub(r"([][\\.^$*+?{}|()])", r"\\\1", text)).replace("'", ".")


def _last_match(output: Output, pattern: str) -> re.Match[str] | None:
    return [None, *re.finditer(pattern, output.text, re.M)][-1]


def _line_of(output: Output, offset: int) -> str:
    number, start = output.line_at(offset)
    return " ".join(output.lines[number][max(0, offset - start - 100) :][:160].split())
