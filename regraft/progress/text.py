"""Make text from a user or a model safe for a terminal."""

import re

# Controls, which can drive a terminal, and marks that reorder what it shows.
UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, width: int = 100) -> str:
    line = " ".join(printable(text).split())
    return cut_at_a_word(line, width)


def cut_at_a_word(text: str, limit: int) -> str:
    """A word that would take more than half the room is cut after all."""
    if len(text) <= limit:
        return text
    whole = re.sub(r"\s+\S*\Z", "", text[limit // 2 : limit])
    return (text[: limit // 2] + whole)[: limit - 1] + "…"


def shortened(text: str, limit: int) -> str:
    """Return it on one line, without its middle if it is too long."""
    line = " ".join(text.split())
    if len(line) <= limit:
        return line
    start, end = (cut_at_a_word(side, limit // 2 + 1)[:-1] for side in (line, line[::-1]))
    return f"{start} […] {end[::-1]}"
