"""Scorers of answers that are data: a whole object, its fields one by one, or a set of labels."""

import json
from collections.abc import Iterator

import regex

from regraft.datasets.cells import as_structure, as_text
from regraft.domains.base import Grade
from regraft.domains.scorers.normalize import final_answer_in, plain
from regraft.domains.scorers.text import exact
from regraft.progress.figures import some_of

MOST_TRIES = 200  # brackets at which JSON is looked for in a reply
DEEPEST = 20
BULLET = regex.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")
HEADING = regex.compile(r"^(?:the )?(?:label|tag|intent|topic|categorie)s?(?: are)?:\s*", regex.I)
NO_LABELS = ("", "none", "no labels", "n/a")
PLAIN_NUMBER = regex.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


def same_data(prediction: str, target: str) -> float:
    """Compare two JSON objects or lists as data, and anything else as `exact` does."""
    wanted = as_data(target)
    return float(
        bool(exact(prediction, target)) or (wanted is not None and as_data(prediction) == wanted)
    )


def as_data(text: str) -> object:
    """Return None unless the text is a JSON object or list."""
    try:
        return _comparable(json.loads(text)) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def fields(prediction: str, target: str) -> Grade:
    """Score the share of the target's fields that are right. Each field is a named metric too."""
    wanted = as_structure(target)
    given = data_in(prediction, type(wanted))
    if not isinstance(wanted, dict) or not wanted:
        return Grade(float(_comparable(given) == _comparable(wanted)))
    answered = {plain(name): value for name, value in _leaves(given or {}, "")}
    right = {
        name: float(given is not None and _same_value(answered.get(plain(name)), value))
        for name, value in _leaves(wanted, "")
    }
    wrong = [name for name, is_right in right.items() if not is_right]
    feedback = f"Wrong or missing: {some_of(wrong, 20)}." if wrong else None
    if given is None:
        feedback = "The answer holds no JSON object."
    return Grade(sum(right.values()) / len(right), feedback, metrics=right)


def label_set(prediction: str, target: str) -> Grade:
    """Score the F1 of the labels, so that naming them all earns little."""
    given, wanted = labels_in(prediction), labels_in(target)
    shared, is_same = len(given & wanted), float(given == wanted)
    metrics = {
        "precision": shared / len(given) if given else is_same,
        "recall": shared / len(wanted) if wanted else is_same,
        "exact": is_same,
    }
    faults = {"Missing": sorted(wanted - given), "Not wanted": sorted(given - wanted)}
    feedback = " ".join(f"{k}: {some_of(v, 10)[:500]}." for k, v in faults.items() if v)
    return Grade(
        is_same or 2 * shared / (len(given) + len(wanted)), feedback or None, None, metrics
    )


def labels_in(reply: str) -> set[str]:
    """Read a JSON list, or labels between commas or on lines of their own."""
    items = data_in(reply, list)
    if not isinstance(items, list):
        parts = regex.split(r"[,;|、\n]", HEADING.sub("", final_answer_in(reply)))
        items = [BULLET.sub("", part).strip(" \"'[]{}").removeprefix("and ") for part in parts]
        if all(plain(item) in NO_LABELS for item in items):
            items = []
    return {plain(as_text(item)) for item in items} - {""}


def data_in(reply: str, kind: type) -> object:
    """Return the reply's last JSON value of that kind, which may stand in prose or a code block."""
    if isinstance(whole := as_structure(reply), kind):
        return whole
    found, at, opening = None, 0, "{" if kind is dict else "["
    for _ in range(MOST_TRIES):
        if (at := reply.find(opening, at)) < 0:
            break
        try:
            found, at = json.JSONDecoder().raw_decode(reply, at)
        except (ValueError, RecursionError):
            at += 1
    return found


def _leaves(data: object, prefix: str) -> Iterator[tuple[str, object]]:
    if not isinstance(data, dict):
        return
    for name, value in data.items():
        if isinstance(value, dict) and value and prefix.count(".") < DEEPEST:
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _same_value(given: object, wanted: object) -> bool:
    """A number may come in quotes."""
    pair = [
        float(v) if isinstance(v, str) and PLAIN_NUMBER.fullmatch(v) else v for v in (given, wanted)
    ]
    return _comparable(pair[0]) == _comparable(pair[1])


def _comparable(value: object, depth: int = 0) -> object:
    if depth > DEEPEST:
        return value
    if isinstance(value, dict):
        return {plain(str(key)): _comparable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_comparable(item, depth + 1) for item in value]
    if isinstance(value, bool):
        return ("boolean", value)  # Python holds that True is 1.
    return plain(value) if isinstance(value, str) else value
