"""Read a user's file as text, whatever program saved it."""

import codecs
import re
import sys
from collections.abc import Callable
from pathlib import Path

from regraft.errors import InputError

MAX_BYTES = 512 * 2**20
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Read as Windows-1252, other alphabets come out as runs of accents, and Mac Roman as these.
NOT_WESTERN = re.compile(r"[\x80-\uffff]{4}|[a-z][ŽŠŒŸ‡ˆ‰‹ƒ]|[ŽŒŸ‡ˆ‰‹ƒ][a-z]|Ã[\x80-\xbf]|â€")


def _warn(text: str) -> None:
    print(text, file=sys.stderr)


def read_bytes(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file. Check the path.")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise InputError(
                f"{path} is {size / 2**20:,.0f} MB, and the limit is {MAX_BYTES >> 20} MB. "
                "Save a random sample of it: a run uses a few thousand rows at most."
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path, encoding: str | None = None, say: Callable[[str], None] = _warn) -> str:
    return decode(path, read_bytes(path), encoding, say)


def decode(path: Path, data: bytes, encoding: str | None, say: Callable[[str], None]) -> str:
    """The text, with every line ending made a plain newline."""
    known = encoding or _announced(data)
    try:
        text = data.decode(known or "utf-8")
    except LookupError:
        raise InputError(
            f"Unknown encoding {encoding!r}. Try utf-8, cp1252 or shift_jis."
        ) from None
    except UnicodeError as error:
        text = data.decode("cp1252", errors="replace")
        if known or "\ufffd" in text or NOT_WESTERN.search(text):
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InputError(
                f"{path}, line {line}: this is not {known or 'UTF-8'} text. "
                "Save the file as UTF-8, or name its encoding with --encoding."
            ) from None
        say(f"{path} is not UTF-8, and was read as Windows-1252. If that is wrong, use --encoding.")
    text = text.lstrip("\ufeff").rstrip("\x1a\0").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line}: this is not text. Save it as CSV, JSONL or XLSX.")
    return text


def _announced(data: bytes) -> str | None:
    for mark, name in BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return name
    for name, high_bytes in (("utf-16-le", data[1:64:2]), ("utf-16-be", data[0:64:2])):
        if high_bytes.count(0) > max(3, len(high_bytes) // 2):
            return name
    return None
