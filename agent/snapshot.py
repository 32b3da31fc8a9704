"""Describe the current folder, so that a model spends no tool calls on looking around."""

import os
import platform
import shutil
from collections import Counter
from pathlib import Path

PROGRAMS = ["bash", "git", "grep", "rg", "sed", "jq", "python", "node", "gcc", "make"]


def snapshot(max_files: int) -> str:
    files: list[Path] = []
    for folder, subfolders, names in os.walk("."):
        subfolders[:] = sorted(s for s in subfolders if not s.startswith((".", "__pycache__")))
        files += [Path(folder, name) for name in sorted(names) if Path(folder, name).is_file()]
    listed = [f"{file} ({file.stat().st_size} bytes)" for file in files[:max_files]]
    if len(files) > max_files:
        listed.append(f"and {len(files) - max_files} more")
    kinds = Counter(file.suffix for file in files if file.suffix).most_common(6)
    return (
        f"Files: {', '.join(listed)}\n"
        f"Languages: {', '.join(f'{suffix} ({count})' for suffix, count in kinds)}\n"
        f"Programs: {', '.join(filter(shutil.which, PROGRAMS))}. "
        f"Python is {platform.python_version()}."
    )
