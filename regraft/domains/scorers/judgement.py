"""Read a judge's reply as models write it: as loose JSON, or as prose that states a score."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import json_repair

from regraft.records import Json

Range = tuple[float, float]
NUMBER = r"(?P<value>-?\d*[.,]?\d+)(?:\s*(?:(?:/|out of)\s*(?P<whole>\d+)|(?P<percent>%)))?"
# "score", any scale in brackets, and the number. JSON's own key has a quote after it.
STATEMENT = re.compile(
    rf"\bscore\b(?: \([^)\n]{{1,20}}\))?(?: of| is)?[\s*_:=|>\[]{{1,12}}{NUMBER}", re.I
)
CONCLUDING = re.compile(r"overall|final|total", re.I)
BARE_JSON = re.compile(r"\s*(```\w*)?\s*\{.*\}\s*(```)?\s*", re.S)
LONGEST_FEEDBACK = 1000  # characters of prose


class Judgement(NamedTuple):
    score: float | None = None  # None if the reply leaves any doubt
    feedback: str | None = None


def read_judgement(reply: str, scale: Range, answer: str = "") -> Judgement:
    """An `answer` may state a score of its own, which must not count when the judge quotes it."""
    in_json = _in_json(reply, scale)
    if in_json and BARE_JSON.fullmatch(reply):
        return in_json
    stated = _in_prose(reply, scale)
    found = [each for each in (in_json, stated) if each]
    if not found:
        return Judgement(_number(reply, scale))
    claims = re.finditer(rf"score\W{{1,8}}{NUMBER}", answer, re.I)
    if found[0].score != found[-1].score or found[0].score in [_on_scale(c, scale) for c in claims]:
        return Judgement()
    return found[0]


def _in_json(reply: str, scale: Range) -> Judgement | None:
    try:
        found = list(_objects_with_a_score(json_repair.loads(reply)))
    except (ValueError, RecursionError):
        return None
    if not found:
        return None
    feedback = str(found[-1].get("feedback") or "").encode(errors="replace").decode()
    return Judgement(_number(found[-1]["score"], scale), feedback or None)


def _in_prose(reply: str, scale: Range) -> Judgement | None:
    """A statement begins or ends its line. Of several that differ, the last must be the total."""
    scores, is_concluding = [], False
    for found in STATEMENT.finditer(reply):
        before = reply[: found.start()].rpartition("\n")[2]
        after = reply[found.end() :].partition("\n")[0].lower().replace("</score>", "")
        if not re.search(r"\w", CONCLUDING.sub("", before)) or not re.search(r"\w", after):
            scores.append(_on_scale(found, scale))
            is_concluding = bool(CONCLUDING.search(before))
    if not scores:
        return None
    is_clear = is_concluding or len(set(scores)) == 1
    return Judgement(scores[-1], reply.strip()[-LONGEST_FEEDBACK:]) if is_clear else Judgement()


def _objects_with_a_score(parsed: object) -> Iterator[Json]:
    if isinstance(parsed, dict):
        fields = {str(name).strip().lower(): value for name, value in parsed.items()}
        if "score" in fields:
            yield fields
            return
        parsed = list(fields.values())
    if isinstance(parsed, list):
        for item in parsed:
            yield from _objects_with_a_score(item)


def _number(value: object, scale: Range) -> float | None:
    if isinstance(value, str) and (written := re.fullmatch(NUMBER, value.strip())):
        return _on_scale(written, scale)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _on_scale(written: re.Match[str], scale: Range) -> float:
    """On a scale from 1 to 5, 4/5 is 4. Any other fraction is that share of the scale."""
    (low, high), value = scale, float(written["value"].replace(",", "."))
    whole = 100 if written["percent"] else float(written["whole"] or high)
    return value if whole in (high, 0) else low + (high - low) * value / whole
