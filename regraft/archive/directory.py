"""The run directory: making one, opening one, and holding it against a second runner."""

import fcntl
import os
import platform
import shlex
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import yaml

from regraft.archive.migrations import FORMAT, with_todays_keys
from regraft.archive.store import Store
from regraft.errors import InputError
from regraft.files.atomic import write_atomically
from regraft.files.tree import File, write_tree
from regraft.records import SPLITS, Json, Row, Split
from regraft.settings.schema import read_yaml, validated
from regraft.settings.spec import RunSpec

# The first file of a new run, so it also marks one that was killed before it had a run.yaml.
GITIGNORE = b"# A regraft run. It holds your data and its answers, but no key.\n*\n"
PACKAGES = ("regraft", "litellm", "xllamacpp")
BARE_REPOSITORY = {
    "HEAD": File(b"ref: refs/heads/main\n"),
    "config": File(b"[core]\n\trepositoryformatversion = 0\n\tbare = true\n"),
    "objects/info/packs": File(b""),
}


class RunDirectory:
    def __init__(self, path: Path, store: Store, header: Json) -> None:
        self.path, self.store, self.header = path, store, header
        self.spec = validated(RunSpec, header.get("settings"), str(path / "run.yaml"))
        self.objects = path / "archive.git" / "objects"

    def save_spec(self, spec: RunSpec) -> None:
        self.spec = spec
        self.header["settings"] = spec.model_dump()
        _write_header(self.path, self.header)

    @property
    def is_of_todays_format(self) -> bool:
        return bool(self.header["format"] == FORMAT)

    @cached_property
    def rows(self) -> dict[Split, list[Row]]:
        return {split: self.store.rows(split) for split in SPLITS}

    def tag(self, generation: int, commit_id: str) -> None:
        """A ref is just a file. Writing it whole leaves no lock behind after a crash."""
        refs = [f"tags/gen_{generation}"]
        if generation == 0:
            refs.append("heads/main")
        for ref in refs:
            write_atomically(self.path / "archive.git" / "refs" / ref, f"{commit_id}\n".encode())

    def is_held(self) -> bool:
        with _opened(self.path) as folder:
            return not _try_lock(folder, fcntl.LOCK_SH)


@contextmanager
def create_run(
    path: Path, spec: RunSpec, fill: Callable[[RunDirectory], str]
) -> Iterator[RunDirectory]:
    """`fill` stores the rows and generation 0, and returns the base commit."""
    check_free(path)
    path.mkdir(parents=True, exist_ok=True)
    with _held(path):
        check_free(path)
        clear(path)
        path.chmod(0o700)  # It holds the answers.
        write_atomically(path / ".gitignore", GITIGNORE)
        write_tree(BARE_REPOSITORY, path / "archive.git")
        store = Store.create(path / "run.db")
        with closing(store.db):
            run = RunDirectory(path, store, {"format": FORMAT, "settings": spec.model_dump()})
            run.header.update(base_commit=fill(run), versions=_versions())
            run.save_spec(spec)
            yield run


def check_free(path: Path) -> None:
    if (path / "run.yaml").exists():
        raise InputError(
            f"{path} already holds a run. Continue it with "
            f"`regraft resume {shlex.quote(str(path))}`, or choose another --out."
        )
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Choose a new or empty folder for --out.")
    if path.exists() and any(not p.name.startswith(".partial-") for p in path.iterdir()):
        marker = path / ".gitignore"
        if not marker.is_file() or marker.read_bytes() != GITIGNORE:
            raise InputError(f"{path} is not empty. Choose a new or empty folder for --out.")
        if any(path.glob("gen_*")):
            raise InputError(
                f"{path} holds a run that has lost its run.yaml. Choose another --out."
            )


def clear(path: Path) -> None:
    """Remove what regraft puts in a run directory. What marks it as ours goes last."""
    for pattern in ("gen_*", "run.yaml", "run.db*", "archive.git", "report.html", ".partial-*"):
        for item in path.glob(pattern):
            shutil.rmtree(item) if item.is_dir() else item.unlink()
    (path / ".gitignore").unlink(missing_ok=True)


@contextmanager
def read_run(path: Path) -> Iterator[RunDirectory]:
    header = _read_header(path)
    with _reporting_damage(path), closing((store := Store.for_reading(path / "run.db", header)).db):
        yield RunDirectory(path, store, header)


@contextmanager
def hold_run(path: Path) -> Iterator[RunDirectory]:
    _read_header(path)
    for item in (path, *path.glob("run.db*"), path / "archive.git" / "objects"):
        if item.exists() and not os.access(item, os.W_OK):
            raise InputError(
                f"{item} is read-only, so the run can be read but not continued. Make it "
                "writable, or resume a copy."
            )
    with _held(path), _reporting_damage(path):
        _remove_half_written_files(path)
        header = _read_header(path)
        was_older = header["format"] < FORMAT
        if was_older:
            # The header goes first, so that an older regraft never meets tables that it misreads.
            header["format"] = FORMAT
            _write_header(path, header)
        with closing((store := Store.for_writing(path / "run.db", header)).db):
            if was_older:
                store.set_notes(views_current=False)  # gen_N/ has to be written anew.
            yield RunDirectory(path, store, header)


@contextmanager
def write_beside_runner(path: Path) -> Iterator[RunDirectory]:
    """Open a run for one small write, whether or not a runner holds it."""
    with read_run(path) as run:
        is_live = run.is_held() and run.is_of_todays_format
    if not is_live:
        with hold_run(path) as run:
            yield run
        return
    with (
        _reporting_damage(path),
        closing((store := Store.for_writing(path / "run.db", run.header)).db),
    ):
        yield RunDirectory(path, store, run.header)


def _remove_half_written_files(path: Path) -> None:
    """A kill can leave one in any folder that a runner writes to."""
    for place in ("", "archive.git/refs/*/", "gen_*/**/"):
        for leftover in list(path.glob(f"{place}.partial-*")):
            if leftover.resolve().is_relative_to(path.resolve()):
                shutil.rmtree(leftover, ignore_errors=True)


def _write_header(path: Path, header: Json) -> None:
    text = yaml.safe_dump(header, sort_keys=False, allow_unicode=True)
    write_atomically(path / "run.yaml", text.encode())


def _read_header(path: Path) -> Json:
    if not (path / "run.yaml").is_file():
        raise InputError(f"{path} is not a run: it has no run.yaml. Start one with `regraft run`.")
    inside = [*path.glob("run.*"), *path.glob("archive.git"), *path.glob("archive.git/*")]
    for item in [*inside, *path.glob("archive.git/*/*")]:
        if item.is_symlink():
            raise InputError(f"{item} is a link, which a run never holds. Copy the real file in.")
    header = read_yaml(path / "run.yaml")
    found = header.get("format")
    if isinstance(found, int) and found > FORMAT:
        raise InputError(
            f"{path} is in run format {found}, and this regraft reads up to format {FORMAT}. "
            "Upgrade regraft to open it."
        )
    if found not in range(1, FORMAT + 1) or not (path / "run.db").is_file():
        raise InputError(f"{path} is damaged: its format or its run.db is missing. Restore a copy.")
    return with_todays_keys(header)


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise
        raise InputError(f"Cannot use {path / 'run.db'}: {error}. Restore a copy.") from error


@contextmanager
def _held(path: Path) -> Iterator[None]:
    """The kernel drops this lock when the process ends, however it ends."""
    with _opened(path) as folder:
        for _ in range(20):  # A reader takes the lock for an instant, to see if it is free.
            if _try_lock(folder, fcntl.LOCK_EX):
                break
            time.sleep(0.02)
        else:
            raise InputError(
                f"Another regraft is already running {path}. Watch it with "
                f"`regraft status {shlex.quote(str(path))}`, or stop it first."
            )
        yield


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    folder = os.open(path, os.O_RDONLY)
    try:
        yield folder
    finally:
        os.close(folder)


def _try_lock(folder: int, kind: int) -> bool:
    try:
        fcntl.flock(folder, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found
