"""Read a folder on disk as a tree, and change it without following a link."""

from collections.abc import Callable, Iterable
from pathlib import Path

from regraft.files.tree import File, Tree, parents, write_tree
from regraft.guest import listing
from regraft.workspace.edits import changed_paths
from regraft.workspace.rules import Rules


def read_folder(folder: Path, rules: Rules, wanted: Callable[[str], bool] = lambda _: True) -> Tree:
    return read_entries(folder, list_folder(folder, rules, wanted).values())


def list_folder(
    folder: Path, rules: Rules, wanted: Callable[[str], bool]
) -> dict[str, listing.Entry]:
    """Return the files that the rules do not ignore, by path.

    `wanted` is asked about files, and about `dir/`.
    """

    def enter(path: str) -> bool:
        return wanted(path) and not is_output(folder / path)

    entries = [entry for entry in listing.list_files(str(folder), enter) if wanted(entry[0])]
    ignored = rules.ignored(path for path, _, _ in entries if path not in rules.base)
    return {e[0]: e for e in entries if e[0] not in ignored and e[1] != listing.SPECIAL}


def read_entries(folder: Path, entries: Iterable[listing.Entry]) -> Tree:
    return {path: File(listing.read_file(str(folder), path), mode) for path, mode, _ in entries}


def apply_changes(folder: Path, old: Tree, new: Tree) -> None:
    """Make the changes from `old` to `new` in `folder`, and touch nothing else."""
    changed = changed_paths(old, new)
    for path in changed:
        _clear_way(folder, path)
        for parent in reversed(parents(path) if path not in new else []):
            if (folder / parent).is_dir() and not any((folder / parent).iterdir()):
                (folder / parent).rmdir()
    write_tree({path: new[path] for path in changed if path in new}, folder)


def is_output(folder: Path) -> bool:
    """Say whether the folder is a run or an evaluation, which holds answers."""
    names = (("run.db",), ("predictions.csv", "report.json"))
    return any(all((folder / name).exists() for name in group) for group in names)


def _clear_way(folder: Path, path: str) -> None:
    """Remove `path`, and any link or file that stands where a folder above it should be."""
    for parent in parents(path):
        if (folder / parent).is_symlink() or (folder / parent).is_file():
            (folder / parent).unlink()
    remove(folder / path)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        path.chmod(0o700)  # An agent may have made it read-only.
        for child in path.iterdir():
            remove(child)
        path.rmdir()
    else:
        path.unlink(missing_ok=True)
