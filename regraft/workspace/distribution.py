"""Read how a project is installed from its own files, without running any of them."""

import re
import tomllib
from collections.abc import Sequence

from pydantic import ValidationError

from regraft.errors import InputError
from regraft.files.tree import File, Tree, text_at
from regraft.records import Json
from regraft.settings.surroundings import Distribution

A_VERSION = re.compile(r"""^(?:__version__|version)\b[^=\n]*=.*?["']?(\d[\w.+-]*)""", re.M)


def toml_in(tree: Tree, path: str) -> Json:
    try:
        return tomllib.loads(tree.get(path, File(b"")).data.decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML for a project: {error}") from None


def distribution_of(tree: Tree, own_packages: Sequence[str]) -> Distribution | None:
    """Return None for a repository that names no project, or one that no tool could install."""
    legacy = text_at(tree, "setup.cfg") + text_at(tree, "setup.py")
    try:
        values = toml_in(tree, "pyproject.toml")
        poetry = values.get("tool", {}).get("poetry", {})
        project = poetry | values.get("project", {})
        named = re.search(r"""\bname *= *["']?([\w.-]+)["']?\s*[,\n)]""", legacy)
        if not (name := project.get("name") or (named and named[1])):
            return None
        scripts = dict(
            re.findall(r"([\w.-]+) *= *([\w.]+:[\w.]+)", legacy.partition("console_scripts")[2])
        )
        scripts |= {k: v for k, v in project.get("scripts", {}).items() if isinstance(v, str)}
        points = poetry.get("plugins", {}) | project.get("entry-points", {})
        files = [
            own + end for own in own_packages for end in (".py", "/__init__.py", "/_version.py")
        ]
        stated = A_VERSION.search(
            "\n".join([*(text_at(tree, p) for p in files), re.sub(r"[(,]\s*", "\n", legacy)])
        )
        version = project.get("version") or (stated[1] if stated else "0")
        return Distribution(
            name=name, version=version, entry_points=points | {"console_scripts": scripts}
        )
    except (InputError, ValidationError, TypeError, AttributeError):
        return None


def node_setup(tree: Tree) -> str:
    """Return the command that installs a project's packages at the versions that it has locked."""
    named = re.search(
        r'"packageManager"\s*:\s*"((pnpm|yarn)@[\d.]+)', text_at(tree, "package.json")
    )
    if "pnpm-lock.yaml" in tree:
        is_old = re.match(r"lockfileVersion: '?6", text_at(tree, "pnpm-lock.yaml"))
        tool = named[1] if named and named[2] == "pnpm" else f"pnpm@{8 if is_old else 9}"
        return f"npx --yes {tool} install --frozen-lockfile"
    if "yarn lockfile v1" in text_at(tree, "yarn.lock"):
        return "npx --yes yarn@1 install --frozen-lockfile"
    return "npm ci" if "package-lock.json" in tree else "npm install"
