"""Put a task's files into a message, in the form that models take."""

import base64
import mimetypes
from pathlib import Path
from typing import Any

LONGEST_TEXT = 100_000  # characters of a text file


def parts_for(paths: list[str]) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = []
    for path in map(Path, paths):
        kind, data = mimetypes.guess_type(path)[0] or "", path.read_bytes()
        kind = "image/webp" if path.suffix == ".webp" else kind
        url = f"data:{kind};base64,{base64.b64encode(data).decode()}"
        if kind in ("image/png", "image/jpeg", "image/gif", "image/webp"):
            parts.append({"type": "image_url", "image_url": {"url": url}})
        elif kind == "application/pdf":
            parts.append({"type": "file", "file": {"filename": path.name, "file_data": url}})
        else:
            text = f"{path.name} is not text. It is in $TMPDIR."
            if b"\0" not in data:
                text = f"{path.name}:\n{data.decode(errors='replace')}"
            if text[LONGEST_TEXT:]:
                text = f"{text[:LONGEST_TEXT]}\n[The rest is in the file, in $TMPDIR.]"
            parts.append({"type": "text", "text": text})
    return parts
