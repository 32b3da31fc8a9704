"""What a folder from outside must not show to a sandbox: saved logins, runs and private paths."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"]  # which every sandbox has
FOLDERS_OF_LOGINS = {
    *(".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".claude", ".codex", ".gemini"),
    *(".config", ".git", ".kaggle", ".password-store", "keyrings"),
}
LOGINS = re.compile(
    r"""\.env(\..*)? | \.netrc | \.git-credentials | \.pypirc | \.claude\.json | kaggle\.json
    | \.?credentials(\.(json|toml|ya?ml))? | auth\.(json|toml) | (stored_)?tokens? | id_(rsa|e\w+)
    | settings-security\.xml""",
    re.X,
)
# A tool needs these to work, and only some hold a login.
SETTINGS = re.compile(
    r"\.?(npm|yarn|conda)rc(\.yml)?|config(\.toml)?|pip\.conf|uv\.toml|settings\.xml|gradle\.properties"
)
A_SECRET = re.compile(rb"(?i)(token|password|secret|_auth|api_?key)\W{0,3}[=:>]|://[^/\s]+@")
PACKAGES = {"site-packages", "dist-packages", "node_modules"}  # whose files only have such names
DEEPEST = 5  # levels of folders that are searched. Tools keep their logins near the top.


class Bind(NamedTuple):
    """One step in laying out a sandbox's files."""

    source: str | None  # None for an empty file or folder, which covers what is there
    target: str
    is_folder: bool


def is_a_system_path(path: Path) -> bool:
    return any(map(path.is_relative_to, SYSTEM))


def is_a_run(folder: Path) -> bool:
    return (folder / "run.yaml").is_file() and (folder / "run.db").is_file()


def holds_logins(path: Path) -> bool:
    """Say whether it is, or lies in, a place for them. A tool's folder in ~/.config may be none."""
    above = {parent.name for parent in path.parents} - {".config"}
    return path.name in FOLDERS_OF_LOGINS or bool(above & FOLDERS_OF_LOGINS) or _is_a_login(path)


def to_cover(source: Path, private: Collection[Path]) -> list[Path]:
    """Return what a mount of `source` must not show, with nothing that lies within another."""
    inside = [p for p in private if p != source and p.is_relative_to(source) and p.exists()]
    found = {*inside, *_secrets_below(source, DEEPEST, set(inside))}
    return sorted(path for path in found if found.isdisjoint(path.parents))


def _secrets_below(folder: Path, depth: int, known: set[Path]) -> Iterator[Path]:
    if not depth or not os.access(folder, os.R_OK | os.X_OK) or not folder.is_dir():
        return
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            if entry.name in FOLDERS_OF_LOGINS or is_a_run(path := Path(entry)):
                yield Path(entry)
            elif entry.name not in PACKAGES and path not in known:
                yield from _secrets_below(path, depth - 1, known)
        elif (LOGINS.fullmatch(entry.name) or SETTINGS.fullmatch(entry.name)) and (
            not entry.is_symlink() and _is_a_login(Path(entry))
        ):
            yield Path(entry)


def _is_a_login(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    if not SETTINGS.fullmatch(path.name):
        return bool(LOGINS.fullmatch(path.name))
    with path.open("rb") as file:
        return bool(A_SECRET.search(file.read(1 << 20)))
