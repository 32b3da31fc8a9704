"""The git repository behind the agents folder. A change lands whole, or not at all.

A commit is made first, and noted in a journal. Whoever opens the folder next finishes
what a crash left undone.
"""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regraft.errors import InputError
from regraft.files.atomic import staged, write_atomically
from regraft.files.tree import File, Tree, write_tree
from regraft.settings.schema import read_yaml
from regraft.workspace.checkout import Checkout

FORMAT = 1
MARKER = ".regraft-agents.yaml"
GIT_DIR = {
    "HEAD": File(b"ref: refs/heads/main\n"),
    "config": File(b"[core]\n\trepositoryformatversion = 0\n\tbare = false\n"),
    "objects/info/packs": File(b""),
    "refs/heads/.keep": File(b""),
}
FIRST_FILES = {
    MARKER: File(b"format: %d\n" % FORMAT),
    ".gitignore": File(b".threads/\n.partial-*\n"),
}


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder, self._journal = folder, folder / ".git" / "regraft-journal"
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Choose a folder with --agents-dir.")
        if self._journal.exists():
            with self.locked():
                pass
        found = read_yaml(folder / MARKER).get("format") if (folder / MARKER).exists() else FORMAT
        if found != FORMAT:
            raise InputError(
                f"{folder} is in format {found}, and this regraft reads {FORMAT}. Upgrade it."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if self._journal.exists():
                (self.folder / ".git" / "index.lock").unlink(missing_ok=True)
                self._finish()
            yield
        finally:
            os.close(descriptor)

    def require_own_folder(self) -> None:
        """Many projects have a source folder called agents, which must not become a repository."""
        if not self.folder.exists() or (self.folder / MARKER).exists():
            return
        if other := next((p for p in sorted(self.folder.iterdir()) if not _belongs(p)), None):
            raise InputError(
                f"{self.folder} holds {other.name}, so it is not a folder of specialists. "
                "Choose a new or empty one with --agents-dir."
            )

    def commit(self, files: Tree, message: str) -> None:
        """Commit these files. The caller must hold `locked`."""
        self.require_own_folder()
        if not (self.folder / ".git").exists():
            with staged(self.folder / ".git") as draft:
                write_tree(GIT_DIR, draft)
        checkout = Checkout(self.folder)
        files = {p: f for p, f in FIRST_FILES.items() if not (self.folder / p).exists()} | files
        head = checkout.resolve("HEAD") if checkout.has("HEAD") else None
        tree = checkout.objects.read(head) if head else {}
        now = {"GIT_AUTHOR_DATE": "", "GIT_COMMITTER_DATE": ""}
        by_hand = self._edits_about_to_be_lost(tree, files)
        for changes, why in ((by_hand, "Keep what was edited by hand"), (files, message)):
            if changes:
                tree |= changes
                head = checkout.objects.commit(
                    checkout.objects.write(tree), head, f"{why}\n", **now
                )
        write_atomically(self._journal, json.dumps([head, list(files)]).encode())
        self._finish()

    def _edits_about_to_be_lost(self, committed: Tree, files: Tree) -> Tree:
        """Return the files on disk whose text is in no commit, and is not merely added to."""
        on_disk = {
            p: File((self.folder / p).read_bytes()) for p in files if (self.folder / p).is_file()
        }
        return {
            path: file
            for path, file in on_disk.items()
            if file != committed.get(path) and not files[path].data.startswith(file.data)
        }

    def _finish(self) -> None:
        commit, paths = json.loads(self._journal.read_bytes())
        checkout = Checkout(self.folder)
        entries = checkout.objects.entries(commit)
        for path, file in checkout.objects.read_entries({p: entries[p] for p in paths}).items():
            write_atomically(self.folder / path, file.data)
        head = (checkout.git_dir / "HEAD").read_text().strip()
        branch = head.removeprefix("ref: ") if head.startswith("ref: refs/") else "HEAD"
        write_atomically(checkout.git_dir / branch, f"{commit}\n".encode())
        checkout.reset_index(commit, paths)
        self._journal.unlink()


def _belongs(path: Path) -> bool:
    """Say whether it could be in a folder of specialists that was written by hand."""
    housekeeping = (".git", ".gitignore", ".gitattributes", ".gitkeep", ".DS_Store", "routing.yaml")
    if path.name.startswith((".threads", ".partial-", "README")) or path.name in housekeeping:
        return True
    return (path / "config.yaml").is_file() and all(
        file.suffix in (".yaml", ".jsonl", ".md") or file.name.startswith(".")
        for file in path.iterdir()
    )
