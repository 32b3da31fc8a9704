"""Read a user's file as text, whatever program saved it."""

import re
import sys
from collections.abc import Callable
from pathlib import Path

import chardet

from regraft.errors import InputError
from regraft.settings.allowance import CEILING, SAVE_A_SAMPLE

MAX_BYTES = CEILING.size
SILENT = ("ascii", "utf-8", "utf-8-sig")
SAMPLE = re.compile(r"[A-Za-z]{0,20}[^\x00-\x7f][^\r\n]{0,30}")


def _warn(text: str) -> None:
    print(text, file=sys.stderr)


def read_bytes(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file. Check the path.")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise InputError(
                f"{path} is {size / 2**20:,.0f} MB, and the limit is {MAX_BYTES >> 20} MB. "
                f"{SAVE_A_SAMPLE}"
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path, encoding: str | None = None, say: Callable[[str], None] = _warn) -> str:
    return decode(path, read_bytes(path), encoding, say)


def encoding_of(data: bytes) -> str | None:
    """Return None for what looks binary, as a short text with colour codes does too."""
    return chardet.detect(
        data,
        max_bytes=len(data) + 1,  # The first accent may be on the last line.
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=False,
    )["encoding"]


def decode(path: Path, data: bytes, encoding: str | None, say: Callable[[str], None]) -> str:
    """Return the text, with every line ending made a plain newline."""
    name = encoding or encoding_of(data) or "utf-8"
    try:
        text = data.decode(name)
    except LookupError:
        raise InputError(
            f"Unknown encoding {encoding!r}. Try utf-8, cp1252 or shift_jis."
        ) from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        hint = (
            ""
            if name.lower() in SILENT
            else " If it is UTF-8 with a stray byte, `--encoding utf-8` shows the line."
        )
        raise InputError(
            f"{path}, line {line}: this is not {name.upper()} text. "
            f"Save the file as UTF-8, or name its encoding with --encoding.{hint}"
        ) from None
    if not encoding and name.lower() not in SILENT:
        shown = f", which gives {sample[0]!r}" if (sample := SAMPLE.search(text)) else ""
        say(f"{path} was read as {name}{shown}. If that is wrong, use --encoding.")
    text = text.lstrip("\ufeff").rstrip("\x1a\0").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line}: this is not text. Save it as CSV, JSONL or XLSX.")
    return text
