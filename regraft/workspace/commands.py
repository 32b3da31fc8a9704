"""Tell from a command's words which of a repository's files it runs."""

import contextlib
import json
import posixpath
import re
from collections.abc import Iterable

from regraft.files.tree import Tree, parents, text_at
from regraft.guest.file_list import EXECUTABLE
from regraft.workspace.imports import files_of, imports_of

WORD = re.compile(r"""[^\s'"=:;&|<>()]+""")
SCRIPT = re.compile(r"\.(py|[cm]?[jt]s|rb|pl|lua|R|jl|sh|go)$")
MAKE_RULE = re.compile(r"^(\w[\w./-]*) *:(?!=)(.*(?:\n\t.*)*)", re.M)
TEST_FILE = re.compile(
    r"(^|/)(test_[^/]*\.py|[^/]*_test\.(py|go)|[^/]*\.(test|spec)\.[cm]?[jt]sx?)$"
)
RECIPE_FILES = ("Makefile", "package.json")
TEST_FOLDERS = ("tests", "test", "evals", "spec", "__tests__")
TEST_SETTINGS = ("conftest.py", "pytest.ini", "tox.ini", "setup.cfg", "pyproject.toml")


def paths_named(line: str, tree: Tree) -> list[str]:
    """Return the files and folders that the line names, also as `python -m` does."""
    known = {*tree, *(folder for path in tree for folder in parents(path))}
    words = [posixpath.normpath(word) for word in WORD.findall(line)]
    for module in re.findall(r"(?<!\S)-m\s+([\w.]+)", line):
        words += files_of(module, in_package="__main__.py")
    return [word for word in dict.fromkeys(words) if word in known]


def is_script(path: str, mode: int) -> bool:
    return bool(SCRIPT.search(path)) or mode == EXECUTABLE


def scripts_named(lines: Iterable[str], tree: Tree) -> list[str]:
    lines = [text for line in lines for text in (line, *recipes_of(line, tree).values())]
    named = [path for line in lines for path in paths_named(line, tree) if path in tree]
    return [path for path in named if is_script(path, tree[path].mode)]


def recipes_of(line: str, tree: Tree) -> dict[str, str]:
    """Return what `make TARGET` or `npm run SCRIPT` stands for, by the file that says so."""
    recipes, words = {}, WORD.findall(line)
    if "make" in words and "Makefile" in tree:
        rules = dict(MAKE_RULE.findall(text_at(tree, "Makefile")))
        targets = [word for word in words if word in rules] or list(rules)[:1]
        for target in targets:
            needed = rules[target].partition("\n")[0].split()
            targets += [name for name in needed if name in rules and name not in targets]
        recipes["Makefile"] = "\n".join(rules[name].partition("\n")[2] for name in targets)
    if {"npm", "yarn", "pnpm"} & set(words) and "package.json" in tree:
        with contextlib.suppress(ValueError, LookupError, TypeError):
            scripts = json.loads(tree["package.json"].data)["scripts"]
            recipes["package.json"] = "\n".join(scripts[w] for w in words if w in scripts)
    return recipes


def files_run_by(lines: list[str], tree: Tree) -> list[str]:
    recipes = [path for line in lines for path in recipes_of(line, tree)]
    return with_all_they_run(scripts_named(lines, tree), tree) + recipes


def with_all_they_run(scripts: list[str], tree: Tree) -> list[str]:
    """Add what Python files import, and the scripts that other kinds name."""
    found = list(dict.fromkeys(scripts))
    for path in found:
        source, folder = text_at(tree, path), posixpath.dirname(path)
        if path.endswith(".py"):
            reached = [place for _, places in imports_of(path, source) for place in places]
        else:
            words = [posixpath.normpath(posixpath.join(folder, w)) for w in WORD.findall(source)]
            reached = [word + ending for word in words for ending in ("", ".js", ".ts")]
            reached = [p for p in reached if SCRIPT.search(p)] + scripts_named([source], tree)
        found += [other for other in dict.fromkeys(reached) if other in tree and other not in found]
    return found


def files_of_tests(line: str, tree: Tree, known: Iterable[str] = ()) -> list[str]:
    """Return the paths that a command's tests seem to be in. `known` files surely hold some."""
    files = [path for path in known if path in tree]
    named = paths_named(line, tree)
    if not named:
        files += filter(TEST_FILE.search, tree)
        named = [name for name in TEST_FOLDERS if any(p.startswith(f"{name}/") for p in tree)]
    beside = sorted({f"{folder}/conftest.py" for path in files for folder in parents(path)})
    return list(dict.fromkeys([*named, *files, *beside, *TEST_SETTINGS]))
