"""The system calls by which a process gives up what it does not need."""

import contextlib
import ctypes
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable, Sequence

NOBODY = 65534
NAMESPACES = ("user", "mnt", "ipc")  # The first gives the right to join the others.
MOST_TMPS_AT_ONCE = 8
OPEN_FILES = 20_000  # for the supervisor, at the most tasks that can run at once
OPEN_FILES_OF_A_JOB = 16_384  # PyTorch's loaders hold one for each tensor that they share.
_libc = ctypes.CDLL(None, use_errno=True)
_fork_with_the_lock_held = ctypes.PyDLL(None).fork
_PDEATHSIG, _DUMPABLE, _SUBREAPER = 1, 4, 36
_NEW_MOUNTS, _NEW_IPC, _NEW_USERS = 0x20000, 0x8000000, 0x10000000
_NOSUID_NODEV, _BIND = 0x6, 0x1000
_CAPABILITY_VERSION = 0x20080522
_NO_CAPABILITIES = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        _libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _set(path: str, value: str) -> None:
    """Write a kernel setting. Python's file objects would cost each job a millisecond."""
    file = os.open(path, os.O_WRONLY)
    try:
        os.write(file, value.encode())
    finally:
        os.close(file)


def become_nobody(owned_folders: list[str]) -> None:
    """Root, even without capabilities, could write to /proc/sys and ignores process limits."""
    for folder in owned_folders:
        os.chown(folder, NOBODY, NOBODY)
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)


def become_unreadable() -> None:
    """Keep this user's other processes out of this one's memory and pipes."""
    _prctl(_DUMPABLE, 0)


def become_supervisor() -> None:
    """Adopt orphans, stay out of their reach, and allow for a few open files for each job."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with contextlib.suppress(ValueError, OSError):
        wanted = OPEN_FILES if most == resource.RLIM_INFINITY else min(OPEN_FILES, most)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
    _prctl(_SUBREAPER, 1)
    become_unreadable()
    if os.getpid() == 1:  # The kernel then ends every other process in the sandbox.
        _prctl(_PDEATHSIG, signal.SIGKILL)


def adopt_orphans() -> None:
    """Keep this process's daemons below it, where they are counted, and let /proc show it."""
    _prctl(_SUBREAPER, 1)
    _prctl(_DUMPABLE, 1)


def become_template() -> None:
    """Let orphans pass to the supervisor, and keep tasks out of the memory that they all copy."""
    _prctl(_SUBREAPER, 0)
    become_unreadable()


def become_job() -> None:
    """Lead a session, and be the first to go when memory runs out."""
    os.setsid()
    adopt_orphans()
    with contextlib.suppress(OSError):
        _set("/proc/self/oom_score_adj", "1000")


def enter_private_tmp(size: int) -> None:
    """Give this process a /tmp and a process count of its own, then forbid more namespaces."""
    user, group = os.getuid(), os.getgid()
    _check(_libc.unshare(_NEW_USERS | _NEW_MOUNTS | _NEW_IPC))
    _set("/proc/self/setgroups", "deny")
    _set("/proc/self/uid_map", f"{user} {user} 1")
    _set("/proc/self/gid_map", f"{group} {group} 1")
    _set("/proc/sys/user/max_user_namespaces", "0")
    options = f"size={size},nr_inodes=100000".encode()
    _check(_libc.mount(b"tmpfs", b"/tmp", b"tmpfs", ctypes.c_ulong(_NOSUID_NODEV), options))
    _check(_libc.mount(b"/tmp", b"/dev/shm", None, ctypes.c_ulong(_BIND), None))
    _check(_libc.capset(*_NO_CAPABILITIES))


class PrivateTmps:
    """The namespaces of private /tmps, as open files, for other processes to join.

    They are made several at a time, since each fork has this process copy its pages afresh.
    """

    def __init__(self, size: int) -> None:
        self._size, self._taken = size, 0
        self._made: list[list[int]] = []

    def take(self) -> list[int]:
        self._made = self._made or self._make(min(1 + self._taken // 4, MOST_TMPS_AT_ONCE))
        if not self._made:
            raise OSError("no private /tmp could be made")
        self._taken += 1
        return self._made.pop()

    def _make(self, count: int) -> list[list[int]]:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)

        def make_one() -> None:
            adopt_orphans()
            enter_private_tmp(self._size)
            files = [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in NAMESPACES]
            socket.send_fds(theirs, [b"made"], files)

        def make_all() -> None:
            for _ in range(count):
                in_a_bare_fork(make_one)

        with ours:
            with theirs:
                in_a_bare_fork(make_one if count == 1 else make_all)
            return list(iter(lambda: socket.recv_fds(ours, 4, len(NAMESPACES))[1], []))


def in_a_bare_fork(action: Callable[[], object]) -> None:
    """Wait for a short-lived fork of a process with one thread, at half of os.fork's cost."""
    if (pid := _fork_with_the_lock_held()) < 0:
        raise OSError("no process could be started")
    if not pid:
        try:
            action()
        finally:
            os._exit(0)
    os.waitpid(pid, 0)


def join_private_tmp(namespaces: Sequence[int]) -> None:
    folder = os.getcwd()
    for namespace in namespaces:
        _check(_libc.setns(namespace, 0))
        os.close(namespace)
    _check(_libc.capset(*_NO_CAPABILITIES))
    os.chdir(folder)


def works_in_a_fork(action: Callable[[], object]) -> bool:
    if not (pid := os.fork()):
        try:
            become_job()
            action()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def set_limits(addresses: int | None, file_size: int, processes: int | None) -> None:
    limits = {
        resource.RLIMIT_FSIZE: file_size,
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_NOFILE: OPEN_FILES_OF_A_JOB,
    }
    if addresses:
        limits[resource.RLIMIT_DATA] = addresses
    if processes:
        limits[resource.RLIMIT_NPROC] = processes
    for kind, limit in limits.items():
        with contextlib.suppress(ValueError, OSError):  # A lower limit is already in force.
            resource.setrlimit(kind, (limit, limit))
