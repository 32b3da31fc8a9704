"""Put what the user has mounted, and the project's own scripts, where commands look for them."""

import contextlib
import functools
import json
import os
from typing import Any

FILE, PROJECT = "surroundings.json", "project"  # among the given files


@functools.cache
def _described(given: str) -> dict[str, Any]:
    if not os.path.exists(path := f"{given}/{FILE}"):
        return {"path": [], "variables": {}, "links": [], "has_its_own_python": False}
    with open(path) as file:
        return dict(json.load(file))


def set_variables(given: str) -> None:
    described, scripts = _described(given), f"{given}/{PROJECT}/bin"
    first = [scripts] * os.path.isdir(scripts) + described["path"]
    os.environ.update(described["variables"], PATH=":".join([*first, os.environ["PATH"]]))


def make_links(given: str, home: str, is_isolated: bool) -> None:
    """Each job has a home of its own, and maybe a /tmp, which hides what is mounted below it."""
    for link, mounted_at, source in _described(given)["links"]:
        if link.startswith("~/") or is_isolated:
            path = home + link[1:] if link.startswith("~/") else link
            with contextlib.suppress(OSError):  # Another job, or a link above it, was first.
                os.makedirs(os.path.dirname(path), exist_ok=True)
                os.symlink(mounted_at if is_isolated else source, path)


def import_folders(given: str) -> list[str]:
    """Return what goes on the PYTHONPATH, so that the project counts as installed.

    A mounted environment may have a copy of it, or a pointer to the user's checkout. The
    workspace's own packages must come before either, or no edit would be run.
    """
    folders = [f"{given}/{PROJECT}"]
    if _described(given)["has_its_own_python"]:
        own = filter(None, os.environ.get("REGRAFT_OWN_PACKAGES", "").split(":"))
        folders = [os.path.dirname(package) or "." for package in own] + folders
        folders += _described(given)["packages"]
    return folders


def mounted_packages(given: str, version: str) -> list[str]:
    """Return the site-packages of the mounted environments that are for this Python."""
    folders = [
        f"{os.path.dirname(bin)}/lib/python{version}/site-packages"
        for bin in _described(given)["path"]
    ]
    return list(filter(os.path.isdir, folders))
