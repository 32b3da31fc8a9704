"""A patch, shortened for display. Nothing is ever decided from this."""

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet


def changed_lines(patch: bytes) -> list[str]:
    """Return each file's name and counts, followed by its added and removed lines."""
    text = patch.decode(errors="replace").replace("\r", "")
    try:
        files = PatchSet(text)
    except (UnidiffParseError, ValueError, AttributeError):  # It cannot read every file name.
        return [line for line in text.split("\n") if line.startswith(("+", "-"))]
    lines = []
    for file in files:
        lines.append(
            f"{file.path} ({'binary' if file.is_binary_file else f'+{file.added} -{file.removed}'})"
        )
        changes = [line for hunk in file for line in hunk if line.is_added or line.is_removed]
        lines += [f"{line.line_type} {line.value}".removesuffix("\n") for line in changes]
    return lines
