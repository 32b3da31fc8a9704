"""A patch, shortened for display. Nothing is ever decided from this."""

import codecs
import contextlib
import re

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

HEADING = re.compile(r'^(?:diff --git|---|\+\+\+) "[ab]/.*', re.M)
QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')


def readable(patch: bytes) -> str:
    """Git writes a name with an accent in octal, between quotes."""
    return HEADING.sub(lambda line: _unquoted(line[0]), patch.decode(errors="replace"))


def _unquoted(text: str) -> str:
    def name(quoted: re.Match[str]) -> str:
        with contextlib.suppress(UnicodeError):
            raw = codecs.decode(quoted[1], "unicode_escape").encode("latin-1")
            return raw.decode() if raw.decode().isprintable() else quoted[0]
        return quoted[0]

    return QUOTED.sub(name, text)


def changed_lines(patch: bytes) -> list[str]:
    """Return each file's name and counts, followed by its added and removed lines."""
    text = patch.decode(errors="replace").replace("\r", "")
    try:
        files = PatchSet(text)
    except (UnidiffParseError, ValueError, AttributeError):  # It cannot read every file name.
        return [line for line in text.split("\n") if line.startswith(("+", "-"))]
    lines = []
    for file in files:
        counts = "binary" if file.is_binary_file else f"+{file.added} -{file.removed}"
        lines.append(f"{_unquoted(file.path)} ({counts})")
        changes = [line for hunk in file for line in hunk if line.is_added or line.is_removed]
        lines += [f"{line.line_type} {line.value}".removesuffix("\n") for line in changes]
    return lines


def changed_files(patch: bytes) -> list[str]:
    """Return each file's name, with the count of its added and removed lines."""
    return [line for line in changed_lines(patch) if not line.startswith(("+ ", "- "))]
