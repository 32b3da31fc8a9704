"""Spell out an agent's packages, from requirements files, pyproject.toml and locks."""

import posixpath
import re
import subprocess
from collections.abc import Iterator

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from regraft.errors import InputError
from regraft.files.tree import File, Tree, temporary_folder, text_at
from regraft.records import Json
from regraft.workspace import poetry
from regraft.workspace.distribution import toml_in
from regraft.workspace.indexes import INDEX_OPTION

PYPROJECT, LOCK, POETRY_LOCK = "pyproject.toml", "uv.lock", "poetry.lock"
ITSELF = re.compile(r"\s*(?:-e\s+|--editable\s+)?\./?(\[[\w, .-]*\])?\s*")
DEEPEST = 5  # files or groups that include one another


def packages_in(item: str, tree: Tree, depth: int = 0) -> list[str]:
    """`item` is a package or a file. `pyproject.toml[NAME]` adds an extra or a group."""
    if (path := _file_of(item)) not in tree or depth > DEEPEST:
        return [item]
    if path.endswith((".toml", ".lock")):
        return _of_project(path, re.findall(r"[\w.-]+", item.removeprefix(path)), tree)
    data = tree[path].data
    text = data.decode("utf-16" if data[:2] == b"\xff\xfe" else "utf-8-sig", "replace")
    found = []
    for line in re.sub(r"\\\r?\n", " ", text).splitlines():
        if itself := ITSELF.fullmatch(line):  # Each child is installed, so only its needs count.
            line = PYPROJECT + (itself[1] or "") if PYPROJECT in tree else ""
        if INDEX_OPTION.match(line):
            continue
        if named := re.sub(r"^\s*-r|(^|\s)(#|--hash).*", "", line).strip():
            beside = posixpath.normpath(_beside(path, named))
            found += packages_in(beside if beside in tree else named, tree, depth + 1)
    return found


def files_behind(item: str, tree: Tree) -> list[str]:
    """Return the files that decide what `item` installs, which no edit may change."""
    if (path := _file_of(item)) not in tree:
        return []
    together = [_beside(path, name) for name in (PYPROJECT, LOCK, POETRY_LOCK)]
    if path in together:
        return [name for name in together if name in tree]
    found = [path]
    for each in found:
        included = re.findall(r"(?m)^\s*-r\s*(\S+)", text_at(tree, each))
        others = [posixpath.normpath(_beside(each, name)) for name in included]
        found += [other for other in others if other in tree and other not in found]
    return found


def _of_project(path: str, wanted: list[str], tree: Tree) -> list[str]:
    """Take what `uv sync` would: the locked versions if there are any, and the default groups."""
    path, lock = _beside(path, PYPROJECT) if path.endswith(".lock") else path, _beside(path, LOCK)
    try:
        values = toml_in(tree, path)
        project, groups = values.get("project", {}), values.get("dependency-groups", {})
        extras = project.get("optional-dependencies", {})
        of_poetry = values.get("tool", {}).get("poetry", {})
        known = {*groups, *extras, *of_poetry.get("group", {}), *of_poetry.get("extras", {})}
        if unknown := [name for name in wanted if name not in known]:
            raise InputError(f"{path} has no extra or group {unknown[0]!r}. Fix regraft.yaml.")
        if lock in tree:
            flags = [f"--{'group' if name in groups else 'extra'}={name}" for name in wanted]
            return _locked({PYPROJECT: tree[path], LOCK: tree[lock]}, flags)
        default = values.get("tool", {}).get("uv", {}).get("default-groups", ["dev"])
        names = [name for name in groups if default == "all" or name in default]
        names += [name for name in wanted if name in groups or name in extras]
        found = [*project.get("dependencies", []), *_members(names, groups, extras)]
        found += poetry.packages_of(of_poetry, wanted)
        return list(_without_itself(list(map(str, found)), project.get("name", ""), extras))
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        raise InputError(f"{path} is not valid TOML for a project: {error}") from None


def _members(names: list[str], groups: Json, extras: Json, depth: int = 0) -> Iterator[str]:
    if depth > DEEPEST:
        return
    for name in names:
        for member in groups[name] if name in groups else extras[name]:
            if isinstance(member, dict):
                yield from _members([member["include-group"]], groups, extras, depth + 1)
            else:
                yield member


def _without_itself(lines: list[str], name: str, extras: Json, depth: int = 0) -> Iterator[str]:
    """A project may ask for its own extras by its name. On an index, that could be a stranger's."""
    if depth > DEEPEST:
        return
    for line in lines:
        if canonicalize_name((asked := Requirement(line)).name) != canonicalize_name(name):
            yield line
        else:
            members = [member for extra in sorted(asked.extras) for member in extras[extra]]
            yield from _without_itself(members, name, extras, depth + 1)


def _locked(files: Tree, flags: list[str]) -> list[str]:
    """With `--frozen`, uv only reads the lock. It resolves, builds and runs nothing."""
    from uv import find_uv_bin

    reading = ["--frozen", "--offline", "--no-config", "--no-build", "--no-python-downloads"]
    plain = ["--no-emit-project", "--no-hashes", "--no-header", "--no-annotate"]
    with temporary_folder({name: File(file.data) for name, file in files.items()}) as scratch:
        command = [find_uv_bin(), "export", *reading, *plain, *flags]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    if done.returncode:
        said = " ".join(done.stderr.split())[-300:]
        raise InputError(f"{LOCK} could not be read: {said} Make it anew with `uv lock`.")
    return [line for line in done.stdout.splitlines() if line.strip()]


def _file_of(item: str) -> str:
    return item.partition("[")[0]


def _beside(path: str, name: str) -> str:
    return posixpath.join(posixpath.dirname(path), name)
