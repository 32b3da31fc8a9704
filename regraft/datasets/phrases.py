"""Find many phrases at once in a text, however a file quotes, escapes or wraps them."""

import html
import json
import re
import string
from collections.abc import Iterable, Iterator

from ahocorasick_rs import BytesAhoCorasick, Implementation

WINDOW = 4 << 20  # bytes that are searched at once
LONGEST = 2000  # bytes in a phrase. Windows overlap by enough for one that is all escapes.
FEW_BYTES = 50_000  # in all phrases. The fastest search needs up to a kilobyte for each byte.
KEPT = (string.ascii_letters + string.digits + "+*^").encode() + bytes(range(128, 256))
SPACED = bytes(byte if byte in KEPT else 32 for byte in range(256)).lower()
BACKSLASHES = re.compile(rb"\\\\+")
# These are a space, a line that is continued, and characters that are written as their codes.
ESCAPE = re.compile(
    rb"\\(?:([nrt])|\r?\n\s*|(u[\da-f]{4}(?:\\u[\da-f]{4})*)|x([\da-f]{2})|U000([\da-f]{5}))", re.I
)
ENTITY = re.compile(rb"&(?:#\w{1,7}|[a-zA-Z]{2,8});")


class Phrases:
    def __init__(self, phrases: Iterable[bytes]) -> None:
        """Each is as `words` gives it."""
        self._phrases = list(set(phrases) - {b""})
        fastest = Implementation.DFA if sum(map(len, self._phrases)) < FEW_BYTES else None
        self._automaton = BytesAhoCorasick(self._phrases, implementation=fastest)

    def found_in(self, text: bytes) -> dict[bytes, int]:
        """Return where each first stands whole, so that `order 1` is not found in `order 12`."""
        found: dict[bytes, int] = {}
        for index, start, end in self._automaton.find_matches_as_indexes(text, overlapping=True):
            if not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum():
                found.setdefault(self._phrases[index], start)
        return found


def words(text: str) -> bytes:
    """Return its words and numbers in lower case, with single spaces for all between them."""
    return b" ".join(_unescaped(text.encode(errors="replace")).translate(SPACED).split())


def windows_of_words(data: bytes) -> Iterator[bytes]:
    """Do as `words` does, to a file of any size."""
    import numpy

    is_binary = b"\0" in data[:8000]
    for start in range(0, len(data), WINDOW):
        window = data[start : start + WINDOW + 10 * LONGEST]
        spaced = numpy.frombuffer(
            (window if is_binary else _unescaped(window)).translate(SPACED), "u1"
        )
        in_a_word = spaced != 32
        in_a_word[1:] |= in_a_word[:-1].copy()  # The first space after each word stays.
        yield spaced[in_a_word].tobytes()


def _unescaped(text: bytes) -> bytes:
    if b"\\" in text:  # JSON inside JSON doubles each one.
        text = ESCAPE.sub(_character, BACKSLASHES.sub(rb"\\", text))
    return ENTITY.sub(lambda found: html.unescape(found[0].decode()).encode(), text)


def _character(escape: re.Match[bytes]) -> bytes:
    space, units, byte, wide = escape.groups()
    if units:
        return str(json.loads(b'"\\%b"' % units.lower())).encode(errors="replace")
    if code := byte or wide:
        return chr(int(code, 16)).encode(errors="replace")
    return b" " if space else b""
