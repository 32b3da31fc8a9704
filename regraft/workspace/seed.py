"""Generation 0's files: the packaged seed agent, or the user's repository."""

import os
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import regraft
from regraft.errors import InputError
from regraft.files.tree import File, Tree
from regraft.guest.file_list import LINK, Entry
from regraft.progress.figures import some_of
from regraft.workspace.checkout import Checkout, Unsupported
from regraft.workspace.commands import (
    RECIPE_FILES,
    files_run_by,
    is_script,
    paths_named,
    recipes_of,
)
from regraft.workspace.conversion import uncommitted
from regraft.workspace.folder import list_folder, read_entries, read_folder
from regraft.workspace.patterns import matches
from regraft.workspace.rules import Rules, links_out

SEED = ("meta_agent.py", "task_agent.py", "agent", "program.md", "domains")
SCRIPTS = ("run_meta_agent.py", "run_eval.py")
NEW_CODE = (".py", ".md")
PROJECT_FILES = (
    "regraft.yaml",
    "requirements*.txt",
    *("pyproject.toml", "uv.lock", "poetry.lock", ".python-version"),
    *("package-lock.json", "pnpm-lock.yaml", "yarn.lock"),
    "*Dockerfile*",
    ".dockerignore",
)
MOST_FILES, MOST_MB = 50_000, 1000
T = TypeVar("T")
DATA_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet", ".txt"}


def packaged_folder() -> Path:
    """Inside the package when installed from a wheel, else the checkout itself."""
    package = Path(regraft.__file__).parent
    return package / "_seed" if (package / "_seed").is_dir() else package.parent


def packaged_seed(entries: Iterable[str] = SEED) -> Tree:
    return read_folder(packaged_folder(), Rules({}), lambda path: matches(path, entries))


def is_agent_repository(folder: Path) -> bool:
    return (folder / "task_agent.py").is_file() or (folder / "regraft.yaml").is_file()


def read_repository(
    folder: Path,
    say: Callable[[str], None],
    left_out: Sequence[str] = (),
    lines: Sequence[str] = (),
) -> Tree:
    """Return the folder's files as they are on disk, less the ignored and the untracked.

    What the command `lines` name or run is taken, tracked or not.
    """
    if not folder.is_dir():
        raise InputError(
            f"There is no folder {folder}. "
            f"`regraft init {shlex.quote(str(folder))}` makes an agent."
        )
    is_regraft_itself = (folder / "regraft" / "__init__.py").is_file()
    has_our_scripts = (folder / "task_agent.py").is_file()

    def wanted(path: str) -> bool:
        if is_regraft_itself:
            return matches(path, SEED)
        return not matches(path, left_out) and not (has_our_scripts and matches(path, SCRIPTS))

    ignores = read_folder(folder, Rules({}), lambda path: path.endswith(("/", ".gitignore")))
    checkout = _enclosing_checkout(folder)
    tracked = checkout.tracked() if checkout else set()
    in_submodules = _tracked_by_submodules(folder, tracked, say)
    tracked |= in_submodules
    secret = {path for path in tracked if os.path.basename(path).startswith(".env")}
    known = dict.fromkeys(tracked - secret, File(b"")) | ignores
    found = list_folder(folder, Rules(known), wanted)
    if checkout:
        hidden = checkout.ignored(found.keys() - tracked - {"regraft.yaml"}, ignores)
        found = {path: entry for path, entry in found.items() if path not in hidden}
    if tracked:
        # New code belongs to the agent. Any other stray file might be private.
        new = [path for path in found if path not in tracked and not path.endswith(NEW_CODE)]
        stray = [path for path in new if not matches(path, (*SEED, *PROJECT_FILES))]
        if stray and lines:
            needed = _needed_by(lines, folder, found)
            stray = [path for path in stray if not matches(path, needed)]
        found = without_files(found, stray, "that git does not track", say)
    if any("/node_modules/" in f"/{path}" for path in tracked):
        say(
            "node_modules is tracked, but no part of the agent unless regraft.yaml has "
            "`include: [node_modules]`. `setup: npm ci` installs it afresh."
        )
    refuse_if_too_large(folder, found.values())
    tree = read_entries(folder, found.values())
    if checkout and tracked:
        _point_out_changes(checkout, tree, lambda p: wanted(p) and p not in in_submodules, say)
    return without_files(tree, links_out(tree), "that link out of the repository", say)


def _needed_by(lines: Sequence[str], folder: Path, found: dict[str, Entry]) -> list[str]:
    """Only the scripts and the recipes have to be read for that."""
    small = [
        e
        for path, e in found.items()
        if e[2] < 1 << 20 and (is_script(path, e[1]) or path in RECIPE_FILES)
    ]
    outline = dict.fromkeys(found, File(b"")) | read_entries(folder, small)
    texts = [text for line in lines for text in (line, *recipes_of(line, outline).values())]
    named = [path for text in texts for path in paths_named(text, outline)]
    return named + files_run_by(list(lines), outline)


def refuse_if_too_large(folder: Path, entries: Collection[Entry]) -> None:
    sizes: Counter[str] = Counter()
    for path, _, size in entries:
        sizes[path.partition("/")[0]] += size
    if sizes.total() >> 20 > MOST_MB or len(entries) > MOST_FILES:
        raise InputError(
            f"{folder} has {len(entries):,} files and {sizes.total() >> 20:,} MB, most of that in "
            f"{sizes.most_common(1)[0][0]}. An agent may have {MOST_FILES:,} files and "
            f"{MOST_MB:,} MB. Give --repo the folder that holds the agent alone."
        )


def _tracked_by_submodules(folder: Path, tracked: set[str], say: Callable[[str], None]) -> set[str]:
    found: set[str] = set()
    for path in sorted(tracked):
        if (home := folder / path).is_symlink() or not home.is_dir():
            continue
        if (home / ".git").exists():
            own = Checkout(home).tracked()
            found |= {f"{path}/{name}" for name in own | _tracked_by_submodules(home, own, say)}
        else:
            say(f"The submodule {path} is empty. `git submodule update --init` fills it.")
    return found


def _enclosing_checkout(folder: Path) -> Checkout | None:
    """A service in a monorepo has no .git of its own."""
    try:
        return Checkout(folder)
    except Unsupported:
        raise
    except InputError:
        return None


def data_files(tree: Tree, sources: Iterable[Path]) -> list[str]:
    """Return the files that were read as data, their exact copies, and domains' data."""
    sizes = {len(file.data) for file in tree.values()} - {0}
    sources = [file for path in sources for file in (path, *path.rglob("*")) if file.is_file()]
    originals = {path.read_bytes() for path in sources if path.stat().st_size in sizes}

    def is_of_a_domain(path: str, file: File) -> bool:
        is_data = file.mode != LINK and Path(path).suffix.lower() in DATA_SUFFIXES
        return is_data and matches(path, ["domains"]) and Path(path).stem != "train"

    return [p for p, file in tree.items() if file.data in originals or is_of_a_domain(p, file)]


def without_files(
    tree: dict[str, T], paths: list[str], why: str, say: Callable[[str], None]
) -> dict[str, T]:
    if paths:
        say(f"Left out of the agent's workspace, files {why}: {some_of(paths, 20)}")
    return {path: tree[path] for path in sorted(tree.keys() - set(paths))}


def _point_out_changes(
    checkout: Checkout, tree: Tree, wanted: Callable[[str], bool], say: Callable[[str], None]
) -> None:
    changed = list(filter(wanted, uncommitted(checkout, tree)))
    if changed := [p for p in changed if p in tree or not (checkout.folder / p).exists()]:
        say(f"Generation 0 includes your uncommitted changes to: {some_of(changed)}")
