"""A filter on system calls that keeps a process, and all that it starts, from making namespaces.

A kernel setting does the same for a job that has a user namespace to itself. A template cannot
have one, since its forks must be able to join the namespaces that the supervisor makes for them.
"""

import ctypes
import errno
import platform
import struct
from typing import NamedTuple


class Machine(NamedTuple):
    """The numbers by which the kernel knows a processor and some of its system calls."""

    architecture: int
    clone: int
    unshare: int
    mounting: tuple[int, ...]  # mount, umount2 and pivot_root


MACHINE = {
    "x86_64": Machine(0xC000003E, 56, 272, (165, 166, 155)),
    "aarch64": Machine(0xC00000B7, 220, 97, (40, 39, 41)),
}.get(platform.machine())
# These have one number everywhere. A filter cannot see the flags of clone3, so that call seems
# not to exist, and the C library falls back to clone.
CLONE3, NEWER_MOUNTING = 435, (428, 429, 430, 431, 432, 433, 442, 467)
OTHER_CONVENTION = 0x40000000  # x32's numbers start here.
NAMESPACE_FLAGS = 0x7E020080
NUMBER, ARCHITECTURE, FIRST_ARGUMENT = 0, 4, 16  # offsets in what the filter is given
LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
ALLOW, FAIL = 0x7FFF0000, 0x00050000
SET_NO_NEW_PRIVILEGES, SET_SECCOMP, FILTER_MODE = 38, 22, 2


def forbid_namespaces() -> None:
    """Raises OSError if this machine cannot."""
    if not MACHINE:
        raise OSError(f"no filter is known for {platform.machine()}")
    steps = _program(MACHINE)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    for arguments in (
        (SET_NO_NEW_PRIVILEGES, 1, 0),
        (SET_SECCOMP, FILTER_MODE, ctypes.addressof(program)),
    ):
        if prctl(*map(ctypes.c_ulong, (*arguments, 0, 0))):
            raise OSError(ctypes.get_errno(), "the kernel takes no seccomp filter")


def _program(machine: Machine) -> list[tuple[int, int, int, int]]:
    """A step is an operation, how many steps to skip if it holds and if not, and its operand."""
    absent, forbidden = (RETURN, 0, 0, FAIL | errno.ENOSYS), (RETURN, 0, 0, FAIL | errno.EPERM)
    allowed = (RETURN, 0, 0, ALLOW)
    steps = [(LOAD, 0, 0, ARCHITECTURE), (IF_EQUAL, 1, 0, machine.architecture), absent]
    steps += [(LOAD, 0, 0, NUMBER), (IF_AT_LEAST, 0, 1, OTHER_CONVENTION), absent]
    steps += [(IF_EQUAL, 0, 1, CLONE3), absent]
    for number in machine.mounting + NEWER_MOUNTING:
        steps += [(IF_EQUAL, 0, 1, number), forbidden]
    steps += [(IF_EQUAL, 2, 0, machine.clone), (IF_EQUAL, 1, 0, machine.unshare), allowed]
    steps += [(LOAD, 0, 0, FIRST_ARGUMENT), (IF_ANY_BIT, 0, 1, NAMESPACE_FLAGS), forbidden]
    return [*steps, allowed]
