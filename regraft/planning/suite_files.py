"""Find the files that hold a suite's cases, which no editor may see."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from regraft.datasets.contents import texts_in
from regraft.datasets.phrases import Phrases, windows_of_words, words
from regraft.datasets.quotations import DISTINCTIVE
from regraft.domains.commands.suite_file import is_only_data
from regraft.errors import InputError
from regraft.files.tree import Tree, parents
from regraft.guest.file_list import LINK
from regraft.settings.project import Project
from regraft.workspace.commands import (
    TEST_FILE,
    TEST_FOLDERS,
    paths_named,
    scripts_named,
    with_all_they_run,
)
from regraft.workspace.patterns import matches
from regraft.workspace.project import FILE, users_own_files
from regraft.workspace.usage import is_code, used_among

DATA = re.compile(r"\.(csv|tsv|jsonl?|ndjson|ya?ml|parquet|xlsx|txt|out|golden|expected)(\.gz)?$")
PART_OF_THE_AGENT = re.compile(
    r"prompt|config|settings|requirements|package|instruction|skill", re.I
)
LITERAL = re.compile(r"""(["'`])((?:\\.|(?!\1)[^\\\n]){0,2000})\1|(?<![\w.])(\d[\d.]{2,})""")
FEWEST_QUOTED, SHARE_QUOTED = 3, 0.25  # Fewer cases than these may be a prompt's examples.


def files_with_cases(
    tree: Tree, project: Project, test_files: list[str], cases: Sequence[Sequence[str]]
) -> list[str]:
    """`cases` has the strings of each test, and `test_files` those files that are known."""
    own = {p: file for p, file in users_own_files(tree).items() if p != FILE and file.mode != LINK}
    tests = _tests_and_their_folders(own, project, test_files)
    suite = {path: own[path] for path in tests}
    rest = {path: file for path, file in own.items() if path not in tests}
    data = [path for path in rest if DATA.search(path) and not PART_OF_THE_AGENT.search(path)]
    beside = Counter(map(posixpath.dirname, data))
    # Cases are a file's lines or items, or a folder's files. A shorter file is what they test.
    data = [
        path
        for path in data
        if len(cases) <= 2 * _entries_in(path, rest[path].data)
        or ("/" in path and len(cases) <= 2 * beside[posixpath.dirname(path)])
    ]
    imported = with_all_they_run([path for path in suite if is_code(path)], own)
    data += [p for p in imported if p in rest and is_only_data(rest[p].data, len(cases) // 2 + 1)]
    for_the_suite = used_among(suite, data) - used_among(rest, data)
    copies = _quoting(rest, _marks_of(cases))
    # A report, a log or an old copy is known by less, since nothing needs it.
    code = {path: file for path, file in own.items() if is_code(path)}
    named = _chosen_as_editable(rest, project)
    needed = used_among(code, rest) | {*code, *named, *filter(PART_OF_THE_AGENT.search, rest)}
    spare = {path: file for path, file in rest.items() if path not in needed}
    reports = [p for p, file in rest.items() if p.endswith(".xml") and b"<testcase" in file.data]
    leftovers = _quoting(spare, [{literal} for literal in _literals_in(suite)])
    return sorted({*tests, *for_the_suite, *copies, *leftovers, *(set(reports) - needed)})


def is_named_editable(path: str, project: Project) -> bool:
    """To be inside an editable folder is not enough: a package may hold its own tests."""
    return any(posixpath.normpath(pattern) == path for pattern in project.editable)


def _chosen_as_editable(paths: Iterable[str], project: Project) -> list[str]:
    """By default every file is editable, which tells nothing of any one."""
    return [] if project.editable == ["."] else [p for p in paths if matches(p, project.editable)]


def _entries_in(path: str, content: bytes) -> int:
    is_packed, is_prose = b"\0" in content, path.endswith(".txt")
    return (
        len(content) if is_packed else content.count(b"\n") + (not is_prose) * content.count(b",")
    )


def _tests_and_their_folders(tree: Tree, project: Project, known: list[str]) -> set[str]:
    line = project.eval[-1]
    named = paths_named(line, tree)
    tests = {path for path in known if path in tree}
    if not tests:
        folders = [path for path in named if path not in tree]
        tests = {p for p in tree if TEST_FILE.search(p) and matches(p, folders or ["."])}
        tests = set(scripts_named([line], tree)) or tests
    homes = {folder for path in tests for folder in parents(path)}
    folders = [f for f in homes if f in named or posixpath.basename(f) in TEST_FOLDERS]
    beside = {path for path in tree if matches(path, folders)}
    # A folder may hold both the tests and the code that they are for.
    editable = _chosen_as_editable(beside - tests, project)
    subjects = with_all_they_run([p for p in editable if not TEST_FILE.search(p)], tree)
    settings = {posixpath.join(folder, "conftest.py") for folder in [*homes, ""]} & tree.keys()
    beside = {path for path in beside - set(subjects) if not path.endswith("__init__.py")}
    return tests | beside | settings


def _marks_of(cases: Sequence[Sequence[str]]) -> list[set[bytes]]:
    """A case is known by the strings that no other has, if they are long enough together."""
    phrases = [set(map(words, case)) - {b""} for case in cases]
    counts = Counter(phrase for case in phrases for phrase in case)
    marks = [{phrase for phrase in case if counts[phrase] == 1} for case in phrases]
    return [case for case in marks if sum(map(len, case)) >= DISTINCTIVE]


def _literals_in(suite: Tree) -> list[bytes]:
    """Return the strings and longer numbers that its code has just once, in any language."""
    texts = [file.data.decode(errors="replace") for path, file in suite.items() if is_code(path)]
    counts = Counter(words(m[3] or m[2]) for text in texts for m in LITERAL.finditer(text))
    return [literal for literal, count in counts.items() if count == 1 and len(literal) > 2]


def _quoting(tree: Tree, marks: list[set[bytes]]) -> Iterator[str]:
    """Yield the files that have many of the marks, each of them whole."""
    finder = Phrases(phrase for case in marks for phrase in case)
    for path, file in tree.items() if marks else ():
        try:
            windows = (w for text in texts_in(path, file.data) for w in windows_of_words(text))
            found = {phrase for window in windows for phrase in finder.found_in(window)}
        except InputError:  # What cannot be searched may hold them.
            yield path
            continue
        if sum(case <= found for case in marks) >= max(FEWEST_QUOTED, SHARE_QUOTED * len(marks)):
            yield path
