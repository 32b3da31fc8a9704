"""Find what an import has left behind that forks would share, or lose.

This keeps ordinary agents correct. It is no defence against one that means to deceive it.
"""

import contextlib
import gc
import os
import random
import signal
import sys
from collections.abc import Iterator
from inspect import getattr_static

from . import child, confine
from .conditions import SCRATCH_PREFIX, JobConditions

OWN_FILES = (0, 1, 2, child.RESULT_FD, child.CONTROL_FD)
STATELESS_FILES = ("/dev/null", "/dev/urandom", "/dev/random")
GENERATORS = ("Random", "RandomState", "Generator")


class Baseline:
    """The state of a template before it imports anything, to compare with afterwards."""

    def __init__(self, conditions: JobConditions, name: str) -> None:
        self.conditions, self.name = conditions, name
        self.random_state = random.getstate()
        self.temporary_files = self._temporary_files()
        self.links = os.listdir(conditions.scratch_for(name))  # to what the user has mounted

    def obstacle_to_forking(self) -> str | None:
        """Return words that complete "its import ...", or None if forks will behave."""
        scratch = self.conditions.scratch_for(self.name)
        if random.getstate() != self.random_state or self._holds_a_generator():
            return "seeds or draws random numbers"
        if _has_children():
            return "leaves a process running"
        if not self._trial_fork_works():
            return "leaves a process that cannot be forked here"
        # This comes after a fork, because numpy's thread pool stops itself for one.
        if len(os.listdir("/proc/self/task")) > 1:
            return "leaves a thread running"
        if self._temporary_files() - self.temporary_files or os.listdir(scratch) != self.links:
            return "writes to its scratch folder"
        if any(path not in STATELESS_FILES for path in _open_files()) or _shares_memory():
            return "leaves a file, a connection or shared memory open"
        if signal.getitimer(signal.ITIMER_REAL)[0]:
            return "sets an alarm"
        if f"{os.getcwd()}/".startswith(f"{scratch}/") or self._remembers_scratch():
            return "keeps the path of its scratch folder"
        return None

    def _temporary_files(self) -> set[str]:
        names = os.listdir(self.conditions.tmp)
        return {name for name in names if not name.startswith(SCRATCH_PREFIX)}

    def _holds_a_generator(self) -> bool:
        """Every fork would draw the same numbers from a generator in the agent's own globals."""
        for module in list(sys.modules.values()):
            path = getattr_static(module, "__file__", None)
            if isinstance(path, str) and path.startswith(f"{self.conditions.workspace}/"):
                for kind in map(type, vars(module).values()):
                    if kind.__name__ in GENERATORS and "random" in kind.__module__:
                        return True
        return False

    def _trial_fork_works(self) -> bool:
        """A process that has started a thread cannot join a user namespace."""

        def check_threads() -> None:
            if self.conditions.private_tmp and len(os.listdir("/proc/self/task")) > 1:
                raise OSError("a fork starts a thread")

        return confine.works_in_a_fork(check_threads)

    def _remembers_scratch(self) -> bool:
        """Where tasks have folders in one /tmp, a path that was made at import leads to ours."""
        if self.conditions.private_tmp:
            return False
        paths = (text for text in _held_strings() if self.name in text and text is not self.name)
        # The standard library's sysconfig notes ~/.local, whether or not anything will use it.
        return any(not path.endswith("/.local") for path in paths)


def _held_strings() -> Iterator[str]:
    """Yield the strings in objects that were made since the last `gc.freeze`."""
    holders, seen = gc.get_objects(), set()
    while holders:
        for held in gc.get_referents(holders.pop()):
            if type(held) is str:
                yield held
            elif type(held) in (dict, tuple) and not gc.is_tracked(held) and id(held) not in seen:
                seen.add(id(held))
                holders.append(held)


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _open_files() -> Iterator[str]:
    for number in os.listdir("/proc/self/fd"):
        if int(number) not in OWN_FILES:
            with contextlib.suppress(FileNotFoundError):  # The listing's own has been closed.
                yield os.readlink(f"/proc/self/fd/{number}")


def _shares_memory() -> bool:
    with open("/proc/self/maps", "rb") as maps:
        return any(line.split()[1] == b"rw-s" for line in maps)
