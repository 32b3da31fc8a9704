"""Read and change a working folder whose `.git` may have been tampered with."""

import contextlib
import itertools
import os
import re
import shutil
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from regraft.errors import InputError
from regraft.files.changes import apply_changes, changed_paths, remove
from regraft.files.tree import File, Tree, parents, temporary_folder, under
from regraft.workspace.git import (
    EMPTY_REPOSITORY,
    GitError,
    Objects,
    nul_separated,
    run_git,
    scratch_objects,
    split_at_nuls,
    users_ignore_file,
)
from regraft.workspace.patterns import matches, may_match_inside
from regraft.workspace.rules import Rules

# One entry of `git ls-files -z --stage --debug`: its id, its path, its time and its size.
STAGED = re.compile(r"(\w+) 0\t([^\0]+)\0[^\0]*?mtime: (\d+):(\d+)[^\0]*?size: (\d+)")

UNSUPPORTED = {
    r"refstorage\s*=\s*reftable": (
        "reftable format",
        "Convert it: git refs migrate --ref-format=files",
    ),
    r"objectformat\s*=\s*sha256": (
        "SHA-256 format",
        "Run in a copy of its files, with a new `git init`.",
    ),
}


class Unsupported(InputError):
    """It is a repository, of a kind that cannot be read."""


class Checkout:
    """A folder in a git repository, at its top or below it."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        tops = [top for top in (self.folder, *self.folder.parents) if (top / ".git").exists()]
        if not self.folder.is_dir() or not tops:
            raise InputError(f"{folder} is not in a git repository. Make one with `git init`.")
        self.top = tops[0]
        self.prefix = "".join(f"{part}/" for part in self.folder.relative_to(self.top).parts)
        self.git_dir = _follow(self.top / ".git", "gitdir:")
        shared = self.git_dir / "commondir"  # in a linked work tree
        self.common_dir = _follow(shared) if shared.is_file() else self.git_dir
        self.objects = Objects(self.common_dir / "objects")
        config = self.common_dir / "config"
        settings = config.read_text(errors="replace") if config.is_file() else ""
        for sign, (name, fix) in UNSUPPORTED.items():
            if re.search(rf"(?im)^\s*{sign}\s*$", settings):
                raise Unsupported(f"{self.top} uses git's {name}, which regraft cannot read. {fix}")

    def resolve(self, revision: str) -> str:
        """Return a commit's id, from an id, a branch, a tag or an expression such as HEAD~1."""
        with temporary_folder({"config": EMPTY_REPOSITORY["config"]}) as scratch:
            for name in ("refs", "packed-refs", "shallow"):
                if (self.common_dir / name).exists():
                    (scratch / name).symlink_to(self.common_dir / name)
            try:
                shutil.copyfile(self.git_dir / "HEAD", scratch / "HEAD")
                ask = ("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
                return self.objects.git(*ask, GIT_DIR=scratch).decode().strip()
            except (GitError, OSError):
                raise InputError(
                    f"{revision!r} is not a commit in {self.top}. `git log` lists them."
                ) from None

    def has(self, revision: str) -> bool:
        try:
            return bool(self.resolve(revision))
        except InputError:
            return False

    def new_branch(self, name: str) -> Path:
        """Return the file that is to hold its commit's id."""
        check_branch_name(name)
        ref = self.common_dir / "refs" / "heads" / name
        if taken := self.branch_in_the_way(name):
            raise InputError(f"{self.top} has a branch {taken} already. Choose another name.")
        return ref

    def branch_in_the_way(self, name: str) -> str | None:
        """Git cannot have both `a` and `a/b`."""
        heads, packed = self.common_dir / "refs" / "heads", self.common_dir / "packed-refs"
        names = [str(file.relative_to(heads)) for file in heads.rglob("*") if file.is_file()]
        listed = os.fsdecode(packed.read_bytes()) if packed.exists() else ""
        names += re.findall(r" refs/heads/(.*)", listed)
        return next((n for n in names if n in (name, *parents(name)) or name in parents(n)), None)

    def free_branch(self, name: str, may_be: Callable[[str], bool] = lambda _: False) -> str:
        """Add a number to a name that is taken, unless that branch `may_be` the one."""
        check_branch_name(name)
        if (taken := self.branch_in_the_way(name)) in parents(name):
            raise InputError(f"Git cannot have {name} beside the branch {taken}. Choose another.")
        for each in itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2))):
            if not (taken := self.branch_in_the_way(each)) or (taken == each and may_be(each)):
                break
        return each

    def messages(self, commit: str, count: int) -> list[str]:
        """Return those of the latest commits, merges and bots' apart."""
        flags = f"--max-count={2 * count}", "--no-merges", "--format=%x00%an%x00%B"
        shallow = self.common_dir / "shallow"
        limits = {"GIT_SHALLOW_FILE": shallow} if shallow.exists() else {}
        listed = self.objects.git("rev-list", *flags, self.resolve(commit), stdin=b"", **limits)
        parts = listed.decode(errors="replace").split("\0")[1:]
        found = [
            text for name, text in zip(parts[::2], parts[1::2], strict=False) if "[bot]" not in name
        ]
        return [re.sub(r"\ncommit \w{40}\n$", "", text).strip() for text in found[:count]]

    def read_commit(self, commit: str) -> Tree:
        """This folder's files as they are in the commit."""
        return self.objects.read_entries(self.entries(commit))

    def entries(self, commit: str) -> dict[str, tuple[int, str]]:
        """Return the mode and id of this folder's files in the commit, by path."""
        entries = self.objects.entries(self.resolve(commit))
        return {p.removeprefix(self.prefix): e for p, e in entries.items() if self._holds(p)}

    def submodules(self, commit: str) -> list[str]:
        paths = self.objects.entries(self.resolve(commit), "commit")
        return [path.removeprefix(self.prefix) for path in paths if self._holds(path)]

    def tracked(self) -> set[str]:
        paths = split_at_nuls(self._on_index("ls-files", "-z"))
        return {path.removeprefix(self.prefix) for path in paths if self._holds(path)}

    def unchanged_since_staged(self, paths: Collection[str]) -> dict[str, str]:
        """Return the staged id of those whose size and time are still what the index noted."""
        if not paths or not (self.git_dir / "index").exists():
            return {}
        found = {}
        listing = os.fsdecode(self._on_index("ls-files", "-z", "--stage", "--debug"))
        for blob, name, seconds, nanoseconds, size in STAGED.findall(listing):
            if self._holds(name) and (path := name.removeprefix(self.prefix)) in paths:
                with contextlib.suppress(OSError):
                    now = (self.folder / path).lstat()
                    noted = int(seconds) * 10**9 + int(nanoseconds), int(size)
                    if (now.st_mtime_ns, now.st_size) == noted:
                        found[path] = blob
        return found

    def ignored(self, paths: Iterable[str], own_ignore_files: Tree) -> set[str]:
        """Return those that git ignores, by the rules above this folder and the user's own too.

        A folder that is itself ignored, such as an export, is not emptied by that rule.
        """
        files = under(self.prefix, own_ignore_files)
        for above in ("", *parents(self.prefix + ".gitignore")):
            if (file := self.top / above / ".gitignore").is_file():
                files[file.relative_to(self.top).as_posix()] = File(file.read_bytes())
        # Later rules win, as in git. It skips a byte order mark only at the start of a file.
        private = users_ignore_file(self.top), self.common_dir / "info" / "exclude"
        lists = [file.read_bytes() for file in private if os.path.isfile(file)]
        lists.append(files.get(".gitignore", File(b"")).data)
        files[".gitignore"] = File(b"\n".join(text.removeprefix(BOM_UTF8) for text in lists))
        rules = Rules(files)
        if self.prefix and rules.ignored([self.prefix]):
            return set()
        return {
            path.removeprefix(self.prefix) for path in rules.ignored(self.prefix + p for p in paths)
        }

    def reset_index(self, commit: str, patterns: Sequence[str]) -> None:
        """Unstage what was staged under `patterns`, which also drops assume-unchanged."""

        def chosen(path: str) -> bool:
            return self._holds(path) and matches(path.removeprefix(self.prefix), patterns)

        entries = self.objects.entries(self.resolve(commit))
        staged = filter(chosen, split_at_nuls(self._on_index("ls-files", "-z")))
        lines = [f"0 {'0' * 40}\t{path}" for path in staged]
        lines += [f"{mode:o} {blob}\t{p}" for p, (mode, blob) in entries.items() if chosen(p)]
        self._on_index("update-index", "-z", "--index-info", stdin=nul_separated(lines))

    def _holds(self, path: str) -> bool:
        return path.startswith(self.prefix)

    def _on_index(self, *args: str, stdin: bytes = b"") -> bytes:
        index = self.git_dir / "index"
        if index.is_symlink():
            raise InputError(f"{index} is a link. Delete it and run `git reset`.")
        return self.objects.git(*args, stdin=stdin, GIT_INDEX_FILE=index)


def check_branch_name(name: str) -> None:
    try:
        run_git("check-ref-format", f"refs/heads/{name}")
    except (GitError, ValueError):
        raise InputError(f"{name!r} will not do as a branch's name. Choose another.") from None


def reset_paths_to_commit(
    git_dname: str | Path, commit: str, paths: Sequence[str] = ("domains/",)
) -> None:
    """Make `paths` exactly what they are in `commit`: staged, ignored and new files go too."""
    checkout = Checkout(git_dname)
    patterns = [paths] if isinstance(paths, str) else list(paths)
    if any(pattern.startswith("/") or ".." in pattern.split("/") for pattern in patterns):
        raise InputError(f"Paths to reset must lie inside the repository, not {patterns}.")
    original = {p: f for p, f in checkout.read_commit(commit).items() if matches(p, patterns)}
    for parent, folders, files in os.walk(checkout.folder):
        for name in folders + files:
            path = Path(parent, name).relative_to(checkout.folder).as_posix()
            if path != ".git" and matches(path, patterns):
                remove(Path(parent, name))
        here = Path(parent).relative_to(checkout.folder)
        folders[:] = [
            name
            for name in folders
            if name != ".git" and may_match_inside((here / name).as_posix(), patterns)
        ]
    apply_changes(checkout.folder, {}, original)
    checkout.reset_index(commit, patterns)


def patch_between(old: Tree, new: Tree) -> str:
    """Files that are not UTF-8 go in as binary hunks, so the patch is safe to save as text."""
    with scratch_objects() as objects:
        changed = changed_paths(old, new)
        ids = [objects.write({p: tree[p] for p in changed if p in tree}) for tree in (old, new)]
        patch = objects.diff(*ids)
        if _is_utf8(patch):
            return patch.decode()
        everything_binary = {**EMPTY_REPOSITORY, "info/attributes": File(b"* -diff\n")}
        with temporary_folder(everything_binary) as scratch:
            return objects.diff(*ids, GIT_DIR=scratch).decode()


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def _follow(pointer: Path, label: str = "") -> Path:
    """A `.git` or a `commondir` can be a file that names the real folder."""
    if pointer.is_dir():
        return pointer
    target = os.fsdecode(pointer.read_bytes()).removeprefix(label).strip()
    return (pointer.parent / target).resolve()
