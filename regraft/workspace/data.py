"""Find the files that commands need and that are no part of a tree: `hidden`, and large data."""

import difflib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from regraft.errors import InputError
from regraft.files.mounts import Mount, files_below
from regraft.files.tree import File, Tree, parents
from regraft.guest.file_list import EXECUTABLE
from regraft.guest.file_list import FILE as REGULAR
from regraft.settings.project import Project
from regraft.workspace.folder import is_output
from regraft.workspace.patterns import find, matches, may_match_inside
from regraft.workspace.project import FILE

LARGE = 64 << 20  # bytes, from which `include` or `hidden` is mounted where it lies
MANY = 5000  # files, likewise


@dataclass
class Data:
    hidden: Tree = field(default_factory=dict)
    hidden_mounts: list[Mount] = field(default_factory=list)
    mounts: list[Mount] = field(default_factory=list)  # which every sandbox has


def find_data(folder: Path, project: Project, say: Callable[[str], None]) -> Data:
    folder, data = folder.resolve(), Data()
    for pattern in project.hidden:
        if _is_large(places := _places(folder, "hidden", pattern)):
            data.hidden_mounts += [_mount(folder, place) for place in places]
        else:
            files = [file for place in places for file in files_below(place)]
            data.hidden |= {_path(folder, f): _read(folder, f) for f in files if f.is_file()}
    for pattern in project.include:
        places = _places(folder, "include", pattern)
        places = [part for place in places for part in _apart_from_hidden(folder, place, project)]
        if _is_large(places):
            data.mounts += [_mount(folder, place) for place in places]
    for mount in data.hidden_mounts + data.mounts:
        say(f"{mount.path} is large, so it is used where it lies, read-only. Leave it as it is.")
    return data


def patterns_that_match_nothing(folder: Path, project: Project) -> Iterator[str]:
    """Yield a problem for each. A misspelt pattern would leave open what it was to guard."""
    for key, patterns in (("hidden", project.hidden), ("protected", project.protected)):
        for pattern in patterns:
            if not _own_places(folder, pattern):
                yield (
                    f"{FILE} has {pattern} under `{key}`, and the repository has no such file. "
                    f"{_hint(folder, pattern)} Correct it, or remove it."
                )


def _hint(folder: Path, pattern: str) -> str:
    if _own_places(folder, f"**/{pattern}"):
        return f"Patterns start at the root, and **/{pattern} looks in every folder."
    above = os.path.dirname(pattern.strip("./"))
    above = above if (folder / above).is_dir() else ""
    paths = [os.path.join(above, name) for name in os.listdir(folder / above)]
    by_case = {path.lower(): path for path in paths}
    if close := difflib.get_close_matches(pattern.strip("./").lower(), by_case, 1):
        return f"It has {by_case[close[0]]}."
    return "Patterns start at the root."


def _own_places(folder: Path, pattern: str) -> list[Path]:
    """`**` finds nothing in git's files, a virtual environment or an earlier run."""

    def is_foreign(place: Path) -> bool:
        return place.name == ".git" or (place / "pyvenv.cfg").exists() or is_output(place)

    return [
        place
        for place in find(folder, pattern)
        if "**" not in pattern
        or not any(is_foreign(folder / above) for above in parents(_path(folder, place)))
    ]


def _places(folder: Path, key: str, pattern: str) -> list[Path]:
    places = _own_places(folder, pattern)
    for place in places:
        if place.resolve() != place:
            raise InputError(
                f"{FILE} has {pattern} under `{key}`, and {_path(folder, place)} is behind a link, "
                "which is never followed. Move the files into the repository, or mount them there."
            )
    return places


def _apart_from_hidden(folder: Path, place: Path, project: Project) -> Iterator[Path]:
    """A folder that holds something hidden is taken piece by piece."""
    path = _path(folder, place)
    if matches(path, project.hidden) or place.is_symlink():
        return
    if place.is_dir() and _holds_hidden(folder, place, project):
        for part in sorted(place.iterdir()):
            yield from _apart_from_hidden(folder, part, project)
    else:
        yield place


def _holds_hidden(folder: Path, place: Path, project: Project) -> bool:
    return may_match_inside(_path(folder, place), project.hidden) and any(
        matches(_path(folder, file), project.hidden) for file in files_below(place)
    )


def _is_large(places: list[Path]) -> bool:
    sizes = [file.lstat().st_size for place in places for file in files_below(place)]
    return sum(sizes) >= LARGE or len(sizes) >= MANY


def _mount(folder: Path, place: Path) -> Mount:
    for file in files_below(place):
        if file.name.startswith(".env") or file.name == "run.db":
            raise InputError(f"{file} may hold secrets, and commands could read it. Move it.")
    return Mount.of(_path(folder, place), place)


def _read(folder: Path, file: Path) -> File:
    if not file.resolve().is_relative_to(folder):
        raise InputError(f"{file} is hidden, and links out of the repository. Copy it in.")
    return File(file.read_bytes(), EXECUTABLE if os.access(file, os.X_OK) else REGULAR)


def _path(folder: Path, place: Path) -> str:
    return place.relative_to(folder).as_posix()
