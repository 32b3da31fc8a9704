"""Find the files beside a user's scorer that it reads or imports. They are stored with the run."""

import ast
import base64
import os
from collections.abc import Iterator
from pathlib import Path

from regraft.errors import InputError
from regraft.files.mounts import files_below
from regraft.files.outside import is_a_run
from regraft.workspace.imports import imports_of, statements_in
from regraft.workspace.patterns import find

MOST_MB, MOST_FILES = 32, 5000


def files_beside(script: Path) -> dict[str, str]:
    """Return, in base64, what its code names: files, folders, patterns and modules."""
    folder, found, size = script.parent, [script], 0
    for file in found:
        if file.suffix != ".py":
            continue
        for named in _named_in(file.relative_to(folder).as_posix(), file.read_bytes(), folder):
            if not named.resolve().is_relative_to(folder.resolve()) or is_a_run(named):
                continue
            for each in files_below(named):
                is_wanted = each.is_file() and not each.is_symlink() and each.suffix != ".pyc"
                if is_wanted and each not in found and not each.name.startswith(".env"):
                    found.append(each)
                    size += each.stat().st_size
                if size > MOST_MB << 20 or len(found) > MOST_FILES:
                    raise InputError(
                        f"{script} names {named}, and a scorer may have {MOST_FILES:,} files and "
                        f"{MOST_MB} MB beside it. Have it read less."
                    )
    encoded = {file: base64.b64encode(file.read_bytes()).decode() for file in sorted(found[1:])}
    return {file.relative_to(folder).as_posix(): text for file, text in encoded.items()}


def _named_in(path: str, source: bytes, folder: Path) -> Iterator[Path]:
    for _, places in imports_of(path, source.decode(errors="replace")):
        yield from (folder / place for place in places if (folder / place).is_file())
    for node in (node for statement in statements_in(source) for node in ast.walk(statement)):
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        texts = [
            p.value if isinstance(p, ast.Constant) and isinstance(p.value, str) else "*"
            for p in parts
        ]
        text = "".join(texts)
        is_a_name = any(map(str.isalnum, text)) and len(text) < 200 and text.isprintable()
        if is_a_name and not os.path.isabs(text) and ".." not in text and "**" not in text:
            yield from find(folder, text) if "*" not in text or os.path.splitext(text)[1] else []
