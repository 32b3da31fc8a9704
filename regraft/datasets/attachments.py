"""Find the files that a row names, such as an image or a PDF."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from regraft.datasets.cells import as_text
from regraft.datasets.table import Table
from regraft.records import Attachment

LARGEST_MB = 20  # of one task's files
SIGNATURES = {b"\x89PNG": ".png", b"\xff\xd8": ".jpg", b"GIF8": ".gif", b"%PDF": ".pdf"}


def read_attachments(
    table: Table, names: Sequence[str], folders: Sequence[Path], found: dict[str, Path | bytes]
) -> list[tuple[Attachment, ...]]:
    """Return each row's, and note in `found` where each one's content is."""
    home = table.path if table.path.is_dir() else table.path.parent
    starts = list(dict.fromkeys(folder.resolve() for folder in (home, *folders, Path())))
    rows = []
    for index, cells in enumerate(zip(*map(table.structures, names), strict=True)):
        items = [item for cell in cells for item in (cell if isinstance(cell, list) else [cell])]
        try:
            sources = [source for item in items if (source := _source_of(item, starts))]
            sizes = [s.stat().st_size if isinstance(s, Path) else len(s) for s in sources]
            if sum(sizes) > LARGEST_MB << 20:
                raise ValueError(f"its files are over {LARGEST_MB} MB. Shrink them")
            attachments = tuple(map(_described, sources))
        except (OSError, ValueError) as problem:
            raise table.fault(index, str(problem)) from None
        found |= {each.digest: source for each, source in zip(attachments, sources, strict=True)}
        rows.append(attachments)
    return rows


def content_of(source: Path | bytes) -> bytes:
    return source.read_bytes() if isinstance(source, Path) else source


def _source_of(cell: object, starts: list[Path]) -> Path | bytes | None:
    """A data file may be a stranger's, so it cannot send just any file to a model."""
    if isinstance(cell, dict):  # as Hugging Face keeps an image in Parquet
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, bytes):
        return cell
    if not (name := as_text(cell).removeprefix("file://").replace("\\", "/")):
        return None
    # A path may also start above the data file, as evals/files/1.png does in evals/labels.csv.
    above = [folder for folder in starts[0].parents if any(map(folder.is_relative_to, starts))]
    if not (path := next((f / name for f in (*starts, *above) if (f / name).is_file()), None)):
        raise ValueError(f"there is no file {name[:200]!r}. Give its path from {starts[0]}")
    path = path.resolve()
    within = [path.relative_to(start) for start in starts if path.is_relative_to(start)]
    if not any(not any(part.startswith(".") for part in inside.parts) for inside in within):
        raise ValueError(
            f"{name[:200]!r} is hidden, or outside the data's folder, the repository and the "
            "current folder. Move it into one of those"
        )
    return path


def _described(source: Path | bytes) -> Attachment:
    content = content_of(source)
    suffix = source.suffix.lower() if isinstance(source, Path) else ""
    if not re.fullmatch(r"\.\w{1,8}", suffix, re.ASCII):
        suffix = next((end for start, end in SIGNATURES.items() if content.startswith(start)), "")
    return Attachment(hashlib.sha256(content).hexdigest(), suffix)
