"""Compare two trees, and change a folder from one to the other without following a link."""

from pathlib import Path

from regraft.files.tree import Tree, parents, write_tree


def changed_paths(old: Tree, new: Tree) -> list[str]:
    # Trees share most of their files, and pairs of one and the same file are found equal at once.
    written = (item[0] for item in new.items() if item not in old.items())
    return sorted([*written, *(old.keys() - new.keys())])


def apply_changes(folder: Path, old: Tree, new: Tree) -> None:
    """Make the changes from `old` to `new` in `folder`, and touch nothing else."""
    changed = changed_paths(old, new)
    for path in changed:
        _clear_way(folder, path)
        for parent in reversed(parents(path) if path not in new else []):
            if (folder / parent).is_dir() and not any((folder / parent).iterdir()):
                (folder / parent).rmdir()
    write_tree({path: new[path] for path in changed if path in new}, folder)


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
