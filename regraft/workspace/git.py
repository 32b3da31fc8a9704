"""Git plumbing on an object store, from a git directory that the runner owns.

Only objects are shared with the repository at hand. Its config, hooks, attributes and index,
all of which can run code or change bytes, never apply, and neither do the user's.
"""

import errno
import io
import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar
from weakref import WeakValueDictionary

from regraft.errors import InputError, RegraftError
from regraft.files.atomic import cache_dir, staged
from regraft.files.tree import File, Tree, temporary_folder, write_tree

EMPTY_REPOSITORY = {
    "HEAD": File(b"ref: refs/heads/main\n"),
    "config": File(b"[core]\n\trepositoryformatversion = 0\n"),
    "objects/info/packs": File(b""),
    "refs/tags/.keep": File(b""),
    "info/attributes": File(b"* -text -filter -ident !eol !working-tree-encoding !diff\n"),
}
# A commit's id depends on its content alone.
IDENTITY = {
    f"GIT_{who}_{field}": value
    for who in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "regraft"), ("EMAIL", ""), ("DATE", "@946684800 +0000"))
}


READ_AT_ONCE = 32 << 20  # bytes


class GitError(RegraftError):
    pass


def run_git(
    *args: str,
    stdin: bytes | Iterable[bytes] = b"",
    ok: tuple[int, ...] = (0,),
    **env: str | Path,
) -> bytes:
    """Run git with `env` and nothing of the user's environment or configuration."""
    if not (program := shutil.which("git")):
        raise InputError("git is not installed. Install it: `sudo apt-get install git`.")
    from git.cmd import Git

    isolated = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
    variables = {**isolated, **IDENTITY, "PATH": os.defpath, "GIT_NO_REPLACE_OBJECTS": "1", **env}
    command = ["env", "-i", *(f"{name}={value}" for name, value in variables.items()), program]
    with tempfile.TemporaryFile() as source:
        source.writelines([stdin] if isinstance(stdin, bytes) else stdin)
        source.seek(0)
        status, output, complaint = Git(env.get("GIT_WORK_TREE", "/")).execute(
            [*command, *args],
            istream=source,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
            start_new_session=True,  # Ctrl-C must not look like a failure of git.
        )
    if status not in ok and re.search("No space left|quota exceeded|diskspace", complaint):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if status not in ok:
        raise GitError(f"git {args[0]} failed: {complaint.strip()[:500]}")
    return bytes(output)


def users_identity(folder: Path) -> dict[str, str]:
    """Return the variables that make a commit the user's, and dated now.

    Reading config runs nothing.
    """
    asked = subprocess.run(
        ["git", "var", "GIT_AUTHOR_IDENT"], cwd=folder, capture_output=True, text=True
    )
    name, _, rest = (asked.stdout or "regraft <>").partition(" <")
    own = {"NAME": name, "EMAIL": rest.partition(">")[0], "DATE": ""}
    return {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in own.items()}


def users_ignore_file(folder: Path) -> Path:
    """Return where the user lists what git ignores in all their repositories. It may not exist."""
    asked = subprocess.run(
        ["git", "config", "--path", "core.excludesFile"], cwd=folder, capture_output=True
    )
    if named := os.fsdecode(asked.stdout).removesuffix("\n"):
        return folder / named
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")


def users_config(git_dir: Path) -> dict[str, str]:
    """Return the settings that the user's git would work by. Reading config runs nothing."""
    asked = subprocess.run(
        ["git", f"--git-dir={git_dir}", "config", "-z", "--list"], capture_output=True
    )
    entries = (entry.partition("\n") for entry in split_at_nuls(asked.stdout))
    return {name: value if has_value else "true" for name, has_value, value in entries}


def own_git_dir() -> Path:
    """Never written to after it is made, so any number of commands can share it."""
    folder = cache_dir("git") / "empty"
    if not folder.exists():
        with staged(folder, replace=False) as draft:
            write_tree(EMPTY_REPOSITORY, draft)
    return folder


def nul_separated(paths: list[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def split_at_nuls(output: bytes) -> list[str]:
    return [os.fsdecode(item) for item in output.split(b"\0")[:-1]]


class Objects:
    """Trees and commits, by id, in one folder of git objects.

    The trees that are read from one folder share their files, for as long as any tree is in use.
    """

    _in_memory: ClassVar = WeakValueDictionary[tuple[Path, int, str], File]()

    def __init__(self, folder: Path, durable: bool = True) -> None:
        self.folder = folder.absolute()
        self._config = f"'core.fsync={'committed' if durable else 'none'}' 'pack.compression=1'"

    def git(self, *args: str, stdin: bytes | Iterable[bytes] = b"", **env: str | Path) -> bytes:
        place = {"GIT_DIR": own_git_dir(), "GIT_OBJECT_DIRECTORY": self.folder}
        env = {**place, "GIT_CONFIG_PARAMETERS": self._config, **env}
        return run_git(*args, stdin=stdin, ok=(0,), **env)

    def entries(self, tree_id: str, kind: str = "blob") -> dict[str, tuple[int, str]]:
        """Return mode and id by path, of the files, or with the kind "commit" of the submodules."""
        found = {}
        for line in split_at_nuls(self.git("ls-tree", "-r", "-z", "--end-of-options", tree_id)):
            facts, _, path = line.partition("\t")
            mode, own_kind, blob = facts.split()
            if own_kind == kind:
                found[path] = (int(mode, 8), blob)
        return found

    def read(self, tree_id: str) -> Tree:
        return self.read_entries(self.entries(tree_id))

    def read_entries(self, entries: dict[str, tuple[int, str]]) -> Tree:
        files = {entry: self._in_memory.get((self.folder, *entry)) for entry in entries.values()}
        missing = [entry for entry, file in files.items() if not file]
        contents = dict(self._contents({blob for _, blob in missing})) if missing else {}
        for mode, blob in missing:
            if blob in contents and (file := File(contents[blob], mode)).id == blob:
                files[mode, blob] = self._in_memory[self.folder, mode, blob] = file
        tree = {}
        for path, entry in entries.items():
            if not (found := files[entry]) or ".git" in path.lower().split("/"):
                raise GitError(f"The git object for {path!r} is missing or damaged.")
            tree[path] = found
        return tree

    def write(self, tree: Tree) -> str:
        """Returns the tree's id. Git leaves out, silently, the few names that it refuses."""
        files = {file.id: file for file in tree.values()}
        stored = self._sizes(files)
        if new := [file.data for blob, file in files.items() if blob not in stored]:
            blobs = (b"blob\ndata %d\n%b\n" % (len(data), data) for data in new)
            # If it fails, it leaves a report in its git directory.
            with temporary_folder(EMPTY_REPOSITORY) as scratch:
                self.git("fast-import", "--quiet", "--depth=0", stdin=blobs, GIT_DIR=scratch)
        self._in_memory.update({(self.folder, f.mode, f.id): f for f in tree.values()})
        return self.write_outline(tree)

    def write_outline(self, tree: Tree) -> str:
        """Store the names and ids of a tree's files without their content, and return its id."""
        lines = nul_separated([f"{file.mode:o} {file.id}\t{path}" for path, file in tree.items()])
        with temporary_folder({}) as scratch:
            index = scratch / "index"
            self.git("update-index", "-z", "--index-info", stdin=lines, GIT_INDEX_FILE=index)
            return self.git("write-tree", "--missing-ok", GIT_INDEX_FILE=index).decode().strip()

    def commit(self, tree_id: str, parent: str | None, message: str, **env: str) -> str:
        parents = ["-p", parent] if parent else []
        made = self.git("commit-tree", *parents, tree_id, stdin=message.encode(), **env)
        return made.decode().strip()

    def diff(self, old: str, new: str, **env: str | Path) -> bytes:
        flags = ["-r", "-p", "--binary", "--full-index", "--no-renames", "--no-ext-diff"]
        return self.git("diff-tree", *flags, "--end-of-options", old, new, stdin=b"", **env)

    def apply(self, tree_id: str, patch: bytes) -> str:
        """Return the id of the tree that the patch makes of `tree_id`."""
        with temporary_folder({}) as scratch:
            index = scratch / "index"
            self.git("read-tree", "--end-of-options", tree_id, GIT_INDEX_FILE=index)
            if patch.strip():
                flags = ("--cached", "--whitespace=nowarn")
                self.git("apply", *flags, stdin=patch, GIT_INDEX_FILE=index)
            return self.git("write-tree", GIT_INDEX_FILE=index).decode().strip()

    def _sizes(self, blobs: Iterable[str]) -> dict[str, int]:
        """Return the sizes of those that are stored."""
        asked = "".join(f"{blob}\n" for blob in blobs).encode()
        said = self.git("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=asked)
        lines = map(str.split, said.decode().splitlines())
        return {blob: int(size) for blob, size in lines if size.isdigit()}

    def _contents(self, blobs: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Yield those that are stored. They are read in parts, to keep one copy in memory."""
        parts: dict[int, dict[str, int]] = defaultdict(dict)
        total = 0
        for blob, size in self._sizes(blobs).items():
            parts[(total := total + size) // READ_AT_ONCE][blob] = size
        for part in parts.values():
            output = io.BytesIO(self.git("cat-file", "--batch", stdin="\n".join(part).encode()))
            for blob, size in part.items():
                output.readline()
                yield blob, output.read(size)
                output.readline()


@contextmanager
def scratch_objects(borrow_from: Path | None = None) -> Iterator[Objects]:
    """Make a temporary store. It can read the objects in `borrow_from`, and never writes there."""
    with temporary_folder({}) as scratch:
        if borrow_from:
            alternates = File(os.fsencode(borrow_from.absolute()) + b"\n")
            write_tree({"info/alternates": alternates}, scratch)
        yield Objects(scratch, durable=False)


def fresh_git_dir(tree: Tree) -> Tree:
    """Return the files of a `.git` whose only commit is `tree`: an agent gets no history to dig in.

    It lacks the files' content, which `by_object_path` has.
    """
    with scratch_objects() as objects:
        commit = objects.commit(objects.write_outline(tree), None, "Start")
        objects.git("read-tree", commit, GIT_INDEX_FILE=objects.folder / "index")
        stored = {
            f"objects/{path.parent.name}/{path.name}": File(path.read_bytes())
            for path in sorted(objects.folder.glob("??/*"))
        }
        index = File((objects.folder / "index").read_bytes())
    config = b"[user]\n\tname = agent\n\temail = agent@sandbox\n"
    branch = {"refs/heads/main": File(f"{commit}\n".encode()), "config": File(config)}
    return {"HEAD": EMPTY_REPOSITORY["HEAD"], "index": index, **branch, **stored}


def by_object_path(tree: Tree) -> Tree:
    """Return the files by their place among git's objects, where each goes `as_git_object`."""
    return {f"{file.id[:2]}/{file.id[2:]}": file for file in tree.values()}
