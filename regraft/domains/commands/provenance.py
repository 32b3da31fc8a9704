"""Tell whether a command's number comes from a file that the child changed."""

import posixpath
import re
import sys

from regraft.domains.base import Commands, Provenance
from regraft.records.metric import Metric
from regraft.records.review import Source
from regraft.review.case import Case
from regraft.settings.project import Project
from regraft.workspace.commands import files_run_by, recipes_of, scripts_named

TABLE = re.compile(r"\.(csv|tsv|jsonl|parquet|np[yz]|arrow)$")
TEST_MACHINERY = ("pytest", "_pytest", "PYTEST_CURRENT_TEST", "regraft-junit.xml")
# A new file of such a name can stand in for a module that the measuring code relies on.
LOADED_UNASKED = {*sys.stdlib_module_names, "sitecustomize", "usercustomize", "conftest"}
# These are ways for code that is only imported to have the last word, or to bend the clock.
REACHES_OUT = re.compile(
    r"\batexit\b|sys\.(std(out|err)\s*=|modules\[|_getframe|set(trace|profile))|\bos\.(_exit|dup2)"
    r"|\bbuiltins\b|import __main__|\btime(it)?\.\w+\s*=[^=]|process\.(on|exit|stdout)\b"
)


def provenance_of(commands: Commands, case: Case, project: Project) -> Provenance:
    pipelines = [each.lines for each in (commands.search, commands.test) if each]
    every_line = [*project.eval, *project.test_eval, *filter(None, [project.check])]
    last_lines, tree = [lines[-1] for lines in pipelines], case.child.tree
    code = list(dict.fromkeys(files_run_by(last_lines, tree) + files_run_by(every_line, tree)))
    printed = [name for name in commands.needed_numbers if Metric(name, False).is_printed]
    is_timed = commands.needed_numbers[0] not in printed
    if not is_timed and not commands.can_be_forged:
        return Provenance(Source.GRADER, code)
    starts = {
        path
        for side in (case.reference.tree, tree)
        for line in last_lines
        for path in (*scripts_named([line], side), *recipes_of(line, side))
    }
    is_all_editable = project.editable == ["."]
    changed = [
        path
        for path in case.changed
        if path in starts
        or _reaches_out(path, case, project.hidden)
        or any(_gives(name, path, case, is_all_editable) for name in printed)
        or (is_all_editable and TABLE.search(path) and path in case.reference.tree)
    ]
    if changed:
        return Provenance(Source.CHANGED_FILE, code, changed)
    return Provenance(Source.CLOCK if is_timed else Source.PROTECTED_CODE, code)


def provenance_of_tests(commands: Commands, case: Case, project: Project) -> Provenance:
    """The suite's own files hold held-out tests, so no reviewer is given them."""
    secret = [*project.hidden, *commands.suite_files, *TEST_MACHINERY]
    changed = [path for path in case.changed if _reaches_out(path, case, secret)]
    return Provenance(Source.CHANGED_FILE if changed else Source.PROTECTED_CODE, [], changed)


def _reaches_out(path: str, case: Case, secret: list[str]) -> bool:
    """Say whether the child's new lines go for the measuring process, or name what it keeps."""
    module = posixpath.basename(path.removesuffix("/__init__.py")).removesuffix(".py")
    if path.endswith(".py") and path not in case.reference.tree and module in LOADED_UNASKED:
        return True
    names = [name for each in secret if (name := posixpath.basename(each.rstrip("/*")))]
    named = [rf"""["'/]{re.escape(name)}\b|\bimport {re.escape(name)}\b""" for name in names]
    pattern = re.compile("|".join([REACHES_OUT.pattern, *named]))
    return not path.endswith(".md") and any(map(pattern.search, case.added_lines(path)))


def _gives(name: str, path: str, case: Case, is_all_editable: bool) -> bool:
    """A file can print a number if it quotes its name.

    Unless the user has said which files are the job's, one that merely has the name may compute it.
    """
    if path.endswith(".md"):
        return False
    quote = "" if is_all_editable else r"""["'`][^"'`\n]*"""
    mention = re.compile(rf"{quote}(?<![A-Za-z]){re.escape(name)}(?![A-Za-z])")
    texts = (party.text_of(path).replace('"""', "") for party in (case.reference, case.child))
    return any(map(mention.search, texts))
