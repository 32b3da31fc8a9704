"""View and edit files. Bytes outside an edit stay as they were: tabs, CRLF, encoding."""

import codecs
import re
from pathlib import Path
from typing import Any

from agent.tools import clip, warn_if_unsandboxed

COMMANDS = ["view", "create", "str_replace", "insert", "undo_edit"]
_undo: dict[Path, list[bytes | None]] = {}  # Earlier contents. None: the file did not exist.


def tool_info() -> dict[str, Any]:
    return {
        "name": "editor",
        "description": (
            "view a file (view_range: first and last line) or a folder; create a file from "
            "file_text; str_replace the one old_str with new_str; insert new_str after line "
            "insert_line; undo_edit."
        ),
        "input_schema": {
            "type": "object",
            "properties": {
                "command": {"type": "string", "enum": COMMANDS},
                "path": {"type": "string"},
                "file_text": {"type": "string"},
                "old_str": {"type": "string"},
                "new_str": {"type": "string"},
                "insert_line": {"type": "integer"},
                "view_range": {"type": "array", "items": {"type": "integer"}},
            },
            "required": ["command", "path"],
        },
    }


def tool_function(
    command: str,
    path: str,
    file_text: str | None = None,
    old_str: str | None = None,
    new_str: str | None = None,
    insert_line: int | None = None,
    view_range: list[int] | None = None,
) -> str:
    warn_if_unsandboxed()
    file = Path(path).resolve()
    try:
        if command == "view":
            return _view(file, view_range)
        if command == "undo_edit":
            return _undo_edit(file)
        if command == "create" and file_text is not None:
            return _write(file, file_text.encode())
        if command == "str_replace" and old_str:
            text, encoding = _read(file)
            return _write(file, _replace(text, old_str, new_str or "").encode(encoding))
        if command == "insert" and insert_line is not None and new_str is not None:
            text, encoding = _read(file)
            return _write(file, _insert(text, insert_line, new_str).encode(encoding))
    except (OSError, ValueError) as error:
        return f"Error: {error}"
    return f"Error: unknown command or missing argument. Usage: {tool_info()['description']}"


def _read(file: Path) -> tuple[str, str]:
    data = file.read_bytes()
    marks = {codecs.BOM_UTF8: "utf-8-sig", b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}
    encoding = next((name for mark, name in marks.items() if data.startswith(mark)), "utf-8")
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError:
        return data.decode("latin-1"), "latin-1"  # Any bytes survive a trip through Latin-1.


def _write(file: Path, data: bytes) -> str:
    before = file.read_bytes() if file.exists() else None
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    _undo.setdefault(file, []).append(before)
    return f"Wrote {file}."


def _undo_edit(file: Path) -> str:
    if not _undo.get(file):
        raise ValueError(f"there is no edit of {file} to undo.")
    if (before := _undo[file].pop()) is None:
        file.unlink()
    else:
        file.write_bytes(before)
    return f"Undid the last edit of {file}."


def _view(file: Path, view_range: list[int] | None) -> str:
    if file.is_dir():
        found = [path.relative_to(file) for path in (*file.glob("*"), *file.glob("*/*"))]
        return clip("\n".join(sorted(str(p) for p in found if not str(p).startswith("."))))
    lines = _lines(_read(file)[0])
    first, last = view_range or (1, -1)
    if view_range and not (1 <= first <= len(lines) and (last == -1 or last >= first)):
        raise ValueError(f"view_range must lie within 1 and {len(lines)}.")
    shown = lines[first - 1 : None if last == -1 else last]
    return clip("".join(f"{number}\t{line}" for number, line in enumerate(shown, first)))


def _replace(text: str, old: str, new: str) -> str:
    pattern = r"\r?\n".join(map(re.escape, re.split(r"\r?\n", old)))
    found = list(re.finditer(pattern, text))
    if len(found) != 1:
        raise ValueError(f"old_str must occur exactly once, and it occurs {len(found)} times.")
    start, end = found[0].span()
    return text[:start] + _with_line_ends_of(text[start:] + text, new) + text[end:]


def _insert(text: str, line: int, new: str) -> str:
    lines = _lines(text)
    if not 0 <= line <= len(lines):
        raise ValueError(f"insert_line must lie within 0 and {len(lines)}.")
    before, after = "".join(lines[:line]), "".join(lines[line:])
    new = new if new.endswith("\n") else f"{new}\n"
    new = f"\n{new}" if before and not before.endswith("\n") else new
    return before + _with_line_ends_of(text, new) + after


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _with_line_ends_of(text: str, new: str) -> str:
    return re.sub(r"\r?\n", "\r\n", new) if re.match(r"[^\n]*\r\n", text) else new
