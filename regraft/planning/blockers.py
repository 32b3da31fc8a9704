"""Gather what would stop a run, so that the user hears of all of it at once, each with its fix."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regraft.errors import InputError
from regraft.planning.toolchains import NO_MODULE, mount_advice

# What an agent's error looks like, and the key of regraft.yaml that usually mends it.
# The first match counts.
FIXES = {
    r"No module named 'module'|module:function": (
        "`module:function` is a placeholder. Say how your agent is called, as `entry` or `command`"
    ),
    r"Read-only file system|unable to open database file|readonly database": (
        "A task's folder is read-only. List what it writes to under `writable`"
    ),
    r"No module named|No package metadata": (
        "If that is somebody else's package, list it under `requirements`. If it is yours, and "
        "rightly spelt, list its folder under `own_packages`"
    ),
    r"Cannot find (module|package)|MODULE_NOT_FOUND|: (command )?not found": (
        "A sandbox has only the system's programs, or those of a terminal task's own image. Add "
        "others with `requirements` or `setup`, compile with `build`, or name an `image`"
    ),
    r"KeyError: '[A-Z][A-Z\d_]+'|Field required|environment variable": (
        "A sandbox has none of your variables, and no .env. Give plain values under `env`"
    ),
    r"Permission denied": (
        "A sandbox runs as another user, so make large data readable by all. Run a script that is "
        "not executable through its interpreter"
    ),
    r"FileNotFoundError|No such file or directory": (
        "Check the path. If git ignores that file, it is left out: list it under `include`, or "
        "make it in `build`"
    ),
    r"the test was not reported": (
        "If the tests' names change from one run to the next, give them fixed ones. Otherwise "
        "mend `eval`"
    ),
    r"it fails `": (
        "`check` must pass from the start. Tests that the agent should come to pass belong under "
        "`eval`. Mend the code, or change or drop `check`"
    ),
}


class Blocked(InputError):
    def __init__(self, problems: list[str]) -> None:
        self.problems = problems
        listed = [f"{n}. " + text.replace("\n", "\n   ") for n, text in enumerate(problems, 1)]
        heading = f"{len(problems)} things stop this run."
        super().__init__("\n".join([heading, *listed]) if problems[1:] else problems[0])


class Blockers:
    def __init__(self) -> None:
        self.found: list[str] = []

    def add(self, *problems: str) -> None:
        self.found = list(dict.fromkeys([*self.found, *problems]))

    @contextmanager
    def noting(self) -> Iterator[None]:
        """An InputError ends the block, and the work after it goes on."""
        try:
            yield
        except InputError as error:
            self.add(*(error.problems if isinstance(error, Blocked) else [str(error)]))

    def raise_any(self) -> None:
        if self.found:
            raise Blocked(self.found)


def with_a_fix(problem: str, repository: str | None) -> str:
    """Add what usually mends an error of the agent's own, if it is of a known kind."""
    fix = next((fix for sign, fix in FIXES.items() if re.search(sign, problem)), None)
    mount = mount_advice(problem, Path(repository or "."))
    package = NO_MODULE.search(problem)
    flag = package and f"As a flag, that is --requirement {package[1]}, by the package's name."
    lines = [problem, mount, fix and f"{'Or else: ' * bool(mount)}{fix}, in regraft.yaml.", flag]
    return "\n".join(filter(None, lines))
