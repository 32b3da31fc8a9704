"""Files as git would store them, which is not always as they are on disk.

Git itself converts line ends, encodings and `$Id$`. Git LFS's pointers are made here. Any other
filter is a program that a repository's config names, and no such program is ever run.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from regraft.files.atomic import write_atomically
from regraft.files.tree import File, Tree, parents, temporary_folder, under, write_tree
from regraft.guest.file_list import LINK
from regraft.workspace.checkout import Checkout, patch_between
from regraft.workspace.folder import read_folder
from regraft.workspace.git import (
    EMPTY_REPOSITORY,
    GitError,
    Objects,
    nul_separated,
    scratch_objects,
    split_at_nuls,
    users_config,
)
from regraft.workspace.rules import Rules

ATTRIBUTES = ".gitattributes"
LFS = "lfs"
POINTER = re.compile(rb"version https://\S+\n(?:ext-\S+ \S+\n)*oid sha256:(\w{64})\nsize \d+\n")
LINE_END_SETTINGS = ("core.autocrlf", "core.eol")


class Stored(NamedTuple):
    tree: Tree
    large: Tree  # the content of the files for which `tree` has a new LFS pointer
    unconverted: dict[str, str]  # the files that only their filter could convert, with its name


class Converter:
    """Converts the files of a checkout's folder, for a commit on top of `commit`."""

    def __init__(self, checkout: Checkout, commit: str) -> None:
        self.checkout, self.commit = checkout, checkout.resolve(commit)
        self._entries = checkout.entries(commit)
        self._config = users_config(checkout.git_dir)

    def stored(self, files: Tree, beside: Tree) -> Stored:
        """Convert `files`, by the attributes in and above the tree `beside`, which holds them."""
        entries = self._entries
        differing = {
            path: file
            for path, file in files.items()
            if file.mode != LINK and entries.get(path, (0, ""))[1] != file.id
        }
        if not differing:
            return Stored(dict(files), {}, {})
        with self._work_tree(beside) as work:
            filters = self._filters(work, differing)
            plain = {path: file for path, file in differing.items() if path not in filters}
            result = Stored(files | self._converted(work, plain), {}, {})
        committed = self.checkout.objects.read_entries(
            {path: entries[path] for path in filters if path in entries}
        )
        untouched = self.checkout.unchanged_since_staged(committed.keys())
        for path, name in filters.items():
            file, old = files[path], committed.get(path)
            if name == LFS:
                if (pointer := _pointer_to(file, old)) not in (file, old):
                    result.large[path] = file
                result.tree[path] = pointer
            elif old and untouched.get(path) == old.id and self._is_on_disk(path, file):
                result.tree[path] = File(old.data, file.mode)
            else:
                result.unconverted[path] = name
        return result

    def for_a_patch(self, tree: Tree) -> Tree:
        """Return the tree as `git apply` should make it.

        A new LFS pointer would have no content behind it, and Git LFS lets content through.
        """
        stored = self.stored(tree, tree)
        return stored.tree | stored.large

    def other_filters(self, paths: Iterable[str], beside: Tree) -> dict[str, str]:
        """Return the name of the filter of each of these files that has one other than LFS."""
        with self._work_tree(beside) as work:
            return {path: name for path, name in self._filters(work, paths).items() if name != LFS}

    def keep_large(self, files: Iterable[File]) -> None:
        """Put content where Git LFS looks for it, on checkout and on push."""
        objects = self.checkout.common_dir / (self._config.get("lfs.storage") or LFS) / "objects"
        for file in files:
            name = hashlib.sha256(file.data).hexdigest()
            write_atomically(objects / name[:2] / name[2:4] / name, file.data)

    @contextmanager
    def _work_tree(self, tree: Tree) -> Iterator["_WorkTree"]:
        """Yield a repository of our own that has the user's attributes, and none of the filters."""
        checkout = self.checkout
        lists = {p: f for p, f in under(checkout.prefix, tree).items() if _lists_attributes(p, f)}
        for above in ("", *parents(checkout.prefix + ATTRIBUTES)):
            path = Path(above, ATTRIBUTES)
            if path.as_posix() not in lists and (checkout.top / path).is_file():
                lists[path.as_posix()] = File((checkout.top / path).read_bytes())
        private = checkout.common_dir / "info" / "attributes"
        own = {"info/attributes": File(private.read_bytes() if private.is_file() else b"")}
        home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        everywhere = self._config.get("core.attributesfile") or home / "git" / "attributes"
        settings = {name: self._config[name] for name in LINE_END_SETTINGS if name in self._config}
        settings["core.attributesfile"] = str(checkout.top / os.path.expanduser(everywhere))
        files = under("git", EMPTY_REPOSITORY | own) | under("files", lists)
        with temporary_folder(files) as folder, scratch_objects(checkout.objects.folder) as objects:
            (folder / "files").mkdir(exist_ok=True)
            yield _WorkTree(folder, objects, settings)

    def _filters(self, work: "_WorkTree", paths: Iterable[str]) -> dict[str, str]:
        """Return the name of each file's filter. Git passes over one that is not set up."""
        prefix = self.checkout.prefix
        said = split_at_nuls(
            work.git("check-attr", "-z", "--stdin", "filter", paths=[prefix + p for p in paths])
        )
        named = {
            p.removeprefix(prefix): name for p, name in zip(said[::3], said[2::3], strict=True)
        }
        return {
            path: name
            for path, name in named.items()
            if any(self._config.get(f"filter.{name}.{key}") for key in ("clean", "process"))
            or (name == LFS and self._was_a_pointer(path))
        }

    def _was_a_pointer(self, path: str) -> bool:
        entry = {path: self._entries[path]} if path in self._entries else {}
        return any(map(is_pointer, self.checkout.objects.read_entries(entry).values()))

    def _converted(self, work: "_WorkTree", files: Tree) -> Tree:
        """Stage them over the commit, since `text=auto` keeps the line ends that a file had."""
        if not files:
            return {}
        placed = under(self.checkout.prefix, files)
        write_tree({p: f for p, f in placed.items() if not _lists_attributes(p, f)}, work.files)
        work.git("read-tree", self.commit)
        work.git("update-index", "--add", "--replace", "-z", "--stdin", paths=list(placed))
        staged = work.objects.entries(work.git("write-tree", "--missing-ok").decode().strip())
        # Git leaves out the few names that it refuses.
        kept = [path for path in files if self.checkout.prefix + path in staged]
        return work.objects.read_entries(
            {path: (files[path].mode, staged[self.checkout.prefix + path][1]) for path in kept}
        )

    def _is_on_disk(self, path: str, file: File) -> bool:
        return (self.checkout.folder / path).read_bytes() == file.data


def diff_versus_commit(git_dname: str | Path, commit: str) -> str:
    """Return the patch from `commit` to the files on disk, new ones included, for `git apply`."""
    checkout = Checkout(git_dname)
    base = checkout.read_commit(commit)
    on_disk = read_folder(checkout.folder, Rules(base))
    return patch_between(base, Converter(checkout, commit).for_a_patch(on_disk))


def uncommitted(checkout: Checkout, tree: Tree) -> list[str]:
    """Return the paths at which the tree, once git has converted it, differs from HEAD."""
    if not checkout.has("HEAD"):
        return sorted(tree)
    head = checkout.entries("HEAD")
    with suppress(GitError):  # A file that git cannot convert is not as it was committed.
        known = {path: file for path, file in tree.items() if path in head}
        tree = tree | Converter(checkout, "HEAD").stored(known, tree).tree
    now = {path: (file.mode, file.id) for path, file in tree.items()}
    return [path for path in sorted(head.keys() | now) if head.get(path) != now.get(path)]


class _WorkTree(NamedTuple):
    folder: Path
    objects: Objects
    settings: dict[str, str]

    @property
    def files(self) -> Path:
        return self.folder / "files"

    def git(self, *args: str, paths: list[str] | None = None) -> bytes:
        options = [
            word for name, value in self.settings.items() for word in ("-c", f"{name}={value}")
        ]
        place = {"GIT_DIR": self.folder / "git", "GIT_WORK_TREE": self.files}
        return self.objects.git(*options, *args, stdin=nul_separated(paths or []), **place)


def is_pointer(file: File) -> bool:
    return bool(POINTER.fullmatch(file.data))


def _lists_attributes(path: str, file: File) -> bool:
    return os.path.basename(path) == ATTRIBUTES and file.mode != LINK


def _pointer_to(file: File, old: File | None) -> File:
    """Git LFS leaves an empty file as it is, and a pointer whose content was never fetched."""
    if not file.data or is_pointer(file):
        return file
    name = hashlib.sha256(file.data).hexdigest().encode()
    if old and (found := POINTER.fullmatch(old.data)) and found[1] == name:
        return File(old.data, file.mode)
    text = b"version https://git-lfs.github.com/spec/v1\noid sha256:%b\nsize %d\n"
    return File(text % (name, len(file.data)), file.mode)
