"""Measure the processes and files that jobs are using."""

import contextlib
import os
import shutil
from collections import defaultdict
from dataclasses import dataclass

PAGE = os.sysconf("SC_PAGE_SIZE")


@dataclass
class Family:
    """A child of the supervisor with all its descendants."""

    pids: list[int]
    memory: int  # resident, in bytes
    session: int  # of its first process


def families() -> dict[int, Family]:
    """Group processes by the pid of the supervisor's child.

    There are none where there is no /proc.
    """
    children: dict[int, list[int]] = defaultdict(list)
    resident: dict[int, int] = {}
    sessions: dict[int, int] = {}
    for name in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else []):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb", 0) as file:
            fields = file.read(2048).rpartition(b")")[2].split()
            resident[int(name)] = int(fields[21]) * PAGE
            sessions[int(name)] = int(fields[3])
            children[int(fields[1])].append(int(name))
    found = {}
    for head in children[os.getpid()]:
        pids = [head]
        for pid in pids:
            pids += children.pop(pid, [])
        found[head] = Family(pids, sum(resident[pid] for pid in pids), sessions[head])
    return found


def memory_share(family: Family) -> int:
    """Count a page that several processes share in part. This is slower to measure."""
    total = 0
    for pid in family.pids:
        try:
            with open(f"/proc/{pid}/smaps_rollup", "rb") as file:
                total += int(file.read().split(b"Pss:")[1].split()[0]) << 10
        except ProcessLookupError:  # It has ended since.
            continue
        except (OSError, IndexError):  # It has made itself unreadable, so all its pages count.
            with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/statm") as pages:
                total += int(pages.read().split()[1]) * PAGE
    return total


def waited_for_processor(pid: int) -> float:
    """Return the seconds for which a process has been ready to run, with no processor free."""
    try:
        with open(f"/proc/{pid}/schedstat", "rb", 0) as file:
            return int(file.read(100).split()[1]) / 1e9
    except OSError:  # It has ended, or this kernel keeps no such count.
        return 0.0


def disk_use(folder: str) -> int:
    total = 0
    with contextlib.suppress(RecursionError):
        for parent, folders, files in os.walk(folder):
            for name in folders + files:
                with contextlib.suppress(OSError):
                    total += max(os.lstat(os.path.join(parent, name)).st_size, PAGE)
    return total


def remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
    with contextlib.suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
