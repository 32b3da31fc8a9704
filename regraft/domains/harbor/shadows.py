"""Find Python files that an agent left where they stand in for modules that the tests rely on.

`python -m unittest` looks in the working folder first, so an empty unittest.py there passes.
"""

import re
import shlex
from typing import NamedTuple

from regraft.files.tree import Tree
from regraft.sandbox.shell import Shell

LIST = 'for path in *.py *.pyc */__init__.py; do [ -e "$path" ] && echo "${path%%[./]*}"; done'
# This prints those of its arguments that Python finds without looking in the working folder.
INSTALLED = """\
import importlib.util, os, sys
for name in sys.argv[1:]:
    spec = importlib.util.find_spec(name)
    if spec and not (spec.origin or "").startswith(os.path.join(os.getcwd(), name)):
        print(name)
"""
HOOKS = {"pytest", "_pytest", "pluggy", "conftest", "sitecustomize", "usercustomize"}
IMPORT = re.compile(rb"(?:\bimport|\bfrom|\s-m)\s+(\w+(?:\s*,\s*\w+)*)")
SECONDS = 60


class Shadowing(NamedTuple):
    found: list[str]
    removed: list[str]  # those of them that the tests themselves import or run

    def in_words(self) -> str:
        said = f"Shadowed: {', '.join(self.found)}."
        if self.removed:
            said += f" Removed before the tests, which use them: {', '.join(self.removed)}."
        return said


async def local_modules(shell: Shell) -> set[str]:
    listed = (await shell.run(LIST, SECONDS, {})).output.split()
    return {name for name in listed if name.isidentifier()}


def is_asked_for(module: str, instruction: str) -> bool:
    """Say whether the instruction names this module as a file, a package or a piece of code."""
    name = re.escape(module.partition(".")[0])
    return bool(
        re.search(
            rf"\b{name}(\.py|/|`? (module|package))|(module|package) `?{name}\b|`{name}`",
            instruction,
        )
    )


async def remove_shadows(
    shell: Shell, before: set[str], tests: Tree, instruction: str
) -> Shadowing:
    """`before` are the modules that the working folder held when the agent began."""
    new = sorted(await local_modules(shell) - before)
    new = [name for name in new if not re.search(rf"\b{name}(\.py|/)", instruction)]
    if not new:
        return Shadowing([], [])
    asked = await shell.run(shlex.join(["python3", "-I", "-c", INSTALLED, *new]), SECONDS, {})
    installed = [] if asked.code else asked.output.split()
    found = [name for name in new if name in HOOKS or name in installed]
    imported = b",".join(names for file in tests.values() for names in IMPORT.findall(file.data))
    removed = [name for name in found if name.encode() in re.findall(rb"\w+", imported)]
    if paths := [f"./{name}{suffix}" for name in removed for suffix in ("", ".py", ".pyc")]:
        await shell.run(shlex.join(["rm", "-rf", *paths]), SECONDS, {}, "0")
    return Shadowing(found, removed)
