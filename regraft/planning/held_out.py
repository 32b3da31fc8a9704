"""Keep held-out rows out of an agent's files, without taking away a file that the agent needs.

A file that the agent uses may quote a few rows, as a prompt with examples does. Those rows are
then trained on, and the file stays. Any other file that holds held-out rows is left out, unless
it is code that the agent imports: that is refused.
"""

from collections import Counter
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from regraft.datasets.quotations import Quoted, RowFinder
from regraft.datasets.table import DATA_FILE
from regraft.domains.loader import TaskSet
from regraft.errors import InputError
from regraft.files.tree import Tree
from regraft.guest.file_list import LINK
from regraft.progress.figures import counted, some_of
from regraft.records import Row, Split
from regraft.workspace.seed import data_files, without_files
from regraft.workspace.usage import is_code, used_among

HELD_OUT: tuple[Split, ...] = ("val", "test")
FEW, SMALL_SHARE = 5, 0.1  # Up to this many held-out rows, or this share, may go to training.
Say = Callable[[str], None]


def without_held_out_rows(tree: Tree, tasks: TaskSet, no_holdout: bool, say: Say) -> Tree:
    """Return the files that may stay. The rows that they quote are moved in `tasks`."""
    attached = [source for source in tasks.attachments.values() if isinstance(source, Path)]
    leaks = data_files(tree, [*tasks.sources, *attached])
    places = [] if no_holdout else [(split, r) for split in HELD_OUT for r in tasks.rows[split]]
    unsearched: list[str] = []
    if places:
        others = {path: tree[path] for path in tree.keys() - set(leaks)}
        quoting, unsearched = _search(others, [row for _, row in places], tasks.rows["train"])
        leaks += _settle(others, quoting, places, tasks, say)
    tree = without_files(tree, unsearched, "too large or too damaged to search for answers", say)
    return without_files(tree, sorted(leaks), "that may hold held-out answers", say)


def without_copies_of(hidden: Tree, tree: Tree, say: Say) -> Tree:
    """A copy that the code uses is there on purpose, as a helper that both sides need is."""
    contents = {file.data for file in hidden.values() if file.data.strip()}
    sizes = set(map(len, contents))
    copies = [p for p, file in tree.items() if len(file.data) in sizes and file.data in contents]
    if used := used_among(tree, copies):
        say(f"Warning: an editor can read {some_of(sorted(used))}, the same as a `hidden` file.")
    return without_files(
        tree, sorted(set(copies) - used), "with the same content as a hidden one", say
    )


def _search(
    tree: Tree, held_out: list[Row], training: list[Row]
) -> tuple[dict[str, Quoted], list[str]]:
    """Return what each file quotes, if anything, and the files that could not be searched."""
    finder, quoting, unsearched = RowFinder(held_out, training), {}, []
    for path in sorted(path for path, file in tree.items() if file.mode != LINK):
        try:
            if (quoted := finder.quoted_in(path, tree[path].data)).inputs:
                quoting[path] = quoted
        except InputError:
            unsearched.append(path)
    return quoting, unsearched


def _settle(
    tree: Tree,
    quoting: dict[str, Quoted],
    places: list[tuple[Split, Row]],
    tasks: TaskSet,
    say: Say,
) -> list[str]:
    """Decide about each file that quotes held-out rows, and return those to leave out."""
    used, sizes = used_among(tree, quoting), Counter((s, row.domain) for s, row in places)

    def are_few(rows: set[int]) -> bool:
        if len(rows) > min(max(FEW, SMALL_SHARE * len(places)), len(places) / 2):
            return False
        taken = Counter((places[n][0], places[n][1].domain) for n in rows)
        return all(count < sizes[group] for group, count in taken.items())

    leaks, kept, unanswered, moved = [], [], [], set[int]()
    # Code comes first to the few rows that can be spared, since it is the hardest to do without.
    for path in sorted(quoting, key=lambda p: (not (p in used and is_code(p)), p not in used)):
        inputs, answers = quoting[path]
        is_needed = path in used or is_code(path)
        if not answers and (path in used or (are_few(inputs) and not _is_a_table(path))):
            unanswered += [] if are_few(inputs) else [path]
        elif is_needed and answers and are_few(moved | inputs):
            kept.append(path)
            moved |= inputs
        elif path in used and is_code(path):
            raise InputError(
                f"{path} holds {counted(len(inputs), 'held-out row')} with answers, such as row "
                f"{places[min(answers)][1].id}, and an editor would read it. Take the rows out of "
                "it, or give them the `split` train. If the agent does not need the file, list it "
                "under `hidden` in regraft.yaml."
            )
        else:
            leaks.append(path)
    if unanswered:
        say(
            f"Warning: the editor can read many held-out inputs in {some_of(unanswered)}. Their "
            "answers were not found there. List what the agent does not need under `hidden`."
        )
    if moved:
        _train_on([places[n] for n in sorted(moved)], tasks)
        rows = counted(len(moved), "held-out row")
        say(f"Moved {rows} to training, for being quoted in: {some_of(kept)}")
    return leaks


def _is_a_table(path: str) -> bool:
    return bool(DATA_FILE.search(path)) or PurePosixPath(path).suffix.lower() == ".txt"


def _train_on(places: list[tuple[Split, Row]], tasks: TaskSet) -> None:
    for split, row in places:
        tasks.rows[split].remove(row)
        tasks.rows["train"].append(row)
