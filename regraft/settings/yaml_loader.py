"""The one way in which a user's YAML is loaded: measured first, and built only if it fits."""

import re
from typing import Any

import yaml

from regraft.errors import InputError
from regraft.settings.allowance import DEEPEST, Allowance, nested_too_deeply

NODE_COST = 5  # PyYAML needs as much memory for a node as this many values of JSON take.
# YAML 1.1 reads 1:30 as 90, in a time that grows with the square of the number's length.
ENDLESS_NUMBER = re.compile(r"[-+]?[\d_]+(:\d+){1000}")
Loader = type[yaml.SafeLoader]


def load_yaml(
    content: str | bytes, allowance: Allowance, loader: Loader = yaml.SafeLoader
) -> list[Any]:
    """Return each document in it."""
    try:
        _measure(content, allowance, loader)
        return list(yaml.load_all(content, loader))
    # A tag that does not suit its value, as in `!!bool maybe`, raises one of the last two.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        cause = " ".join(re.sub(r'in "<\w+ string>",', "at", str(error)).split())
        raise InputError(f"{allowance.source} is not valid YAML: {cause[:400]}") from None


def _measure(content: str | bytes, allowance: Allowance, loader: Loader) -> None:
    """Add up what it would hold with every alias written out, without writing any out."""
    size = values = 0
    anchored: dict[str | None, tuple[int, int, int]] = {}  # the size, values and height of each
    unfinished: list[tuple[str | None, int, int]] = []  # each anchor, and the totals before it
    heights = [0]  # of the tallest item so far, in the document and in each unfinished collection
    for event in yaml.parse(content, loader):
        height = 0
        if isinstance(event, yaml.ScalarEvent):
            size, values = size + len(event.value), values + NODE_COST
            anchored[event.anchor] = len(event.value), NODE_COST, 0
            if ENDLESS_NUMBER.match(event.value):
                raise ValueError(f"the number on line {_line(event)} is too long. Shorten it.")
        elif isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor, size, values))
            heights.append(0)
            anchored[event.anchor] = 0, 0, DEEPEST + 1  # An alias inside it would nest for ever.
            values += NODE_COST
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before, values_before = unfinished.pop()
            height = heights.pop() + 1
            anchored[anchor] = size - size_before, values - values_before, height
        elif isinstance(event, yaml.AliasEvent):
            own_size, own_values, height = anchored.get(event.anchor, (0, 0, 0))
            size, values = size + own_size, values + own_values
        heights[-1] = max(heights[-1], height)
        if len(unfinished) + height > DEEPEST:
            raise nested_too_deeply(f"{allowance.source}, line {_line(event)}")
        allowance.check(size=size, values=values)


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1
