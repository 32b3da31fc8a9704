"""Read a folder on disk as a tree."""

from collections.abc import Callable, Iterable
from pathlib import Path

from regraft.files.tree import File, Tree
from regraft.guest import file_list
from regraft.workspace.rules import Rules


def read_folder(folder: Path, rules: Rules, wanted: Callable[[str], bool] = lambda _: True) -> Tree:
    return read_entries(folder, list_folder(folder, rules, wanted).values())


def list_folder(
    folder: Path, rules: Rules, wanted: Callable[[str], bool]
) -> dict[str, file_list.Entry]:
    """Return the files that the rules do not ignore, by path.

    `wanted` is asked about files, and about `dir/`.
    """

    def enter(path: str) -> bool:
        return wanted(path) and not is_output(folder / path)

    entries = [entry for entry in file_list.list_files(str(folder), enter) if wanted(entry[0])]
    ignored = rules.ignored(path for path, _, _ in entries if path not in rules.base)
    return {e[0]: e for e in entries if e[0] not in ignored and e[1] != file_list.SPECIAL}


def read_entries(folder: Path, entries: Iterable[file_list.Entry]) -> Tree:
    return {path: File(file_list.read_file(str(folder), path), mode) for path, mode, _ in entries}


def is_output(folder: Path) -> bool:
    """Say whether the folder is a run or an evaluation, which holds answers."""
    names = (("run.db",), ("predictions.csv", "report.json"))
    return any(all((folder / name).exists() for name in group) for group in names)
