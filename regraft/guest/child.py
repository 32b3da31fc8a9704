"""What happens inside a job's process: it reads its request, confines itself, runs, and reports."""

import contextlib
import json
import os
import random
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import confine, surroundings
from .conditions import JobConditions
from .entries import ENTRIES
from .relay import credentials

RESULT_FD, REQUEST_FD, CONTROL_FD = 3, 4, 5
OWN_NAMES = ("", "localhost", "sandbox", "::1", "0.0.0.0")
Request = dict[str, Any]


@contextlib.contextmanager
def then_exit() -> Iterator[None]:
    """End the process after the block, so that a fork never returns into its parent's code."""
    try:
        yield
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def run(conditions: JobConditions) -> None:
    """Run one job in a fork of the supervisor, which has imported no agent code."""
    name, request = read_request(REQUEST_FD)
    enter_confinement(conditions)
    settle_in(conditions, name, request)
    blocked = watch_connections(conditions)
    attempt(request, lambda: {"blocked": sorted(blocked)[:20]})


def use_pipes(output: int, result: int) -> None:
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.dup2(result, RESULT_FD, inheritable=False)


def read_request(descriptor: int) -> tuple[str, Request]:
    """Wait for the job's name and its request, and close the pipe that they came on."""
    with open(descriptor, "rb") as pipe:
        name, _, text = pipe.readline().partition(b" ")
    return name.decode(), json.loads(text)


def enter_confinement(conditions: JobConditions, namespaces: Sequence[int] = ()) -> None:
    """A template's fork may make no namespaces, so it is given those of its private /tmp."""
    confine.become_job()
    if namespaces:
        confine.join_private_tmp(namespaces)
    elif conditions.private_tmp:
        confine.enter_private_tmp(conditions.disk)
    confine.set_limits(conditions.addresses, conditions.disk, conditions.hard_processes)


def settle_in(conditions: JobConditions, name: str, request: Request) -> None:
    """Set all that agent code expects to find when it is imported."""
    os.chdir(conditions.workspace)
    make_home(conditions, name)
    os.environ.update(variables(conditions, name, request))
    if os.access(conditions.workspace, os.W_OK):
        for folder in json.loads(request["env"].get("REGRAFT_WRITABLE", "[]")):
            os.makedirs(folder, exist_ok=True)
    os.environ["REGRAFT_WORKSPACE"] = conditions.workspace
    random.seed(request["seed"])
    sys.path.insert(0, request["code"])


def make_home(conditions: JobConditions, name: str) -> None:
    os.makedirs(home := conditions.scratch_for(name), exist_ok=True)
    surroundings.make_links(conditions.given, home, conditions.isolated)


def variables(conditions: JobConditions, name: str, request: Request) -> dict[str, str]:
    """Return the environment variables that are this job's own."""
    scratch = conditions.scratch_for(name)
    found: dict[str, str] = request["env"] | request["tokens"]
    if key := found.get("OPENAI_API_KEY"):
        found |= credentials(key)
    return found | {"HOME": scratch, "TMPDIR": scratch}


def attempt(request: Request, observations: Callable[[], dict[str, Any]]) -> None:
    """Run the job's entry, and write its value or its error, with what was observed of it."""
    pid = os.getpid()
    try:
        value = ENTRIES[request["entry"]](**request["arguments"])
        outcome = json.dumps({"value": value, **observations()})
    except BaseException as error:
        traceback.print_exc()
        said = f"{type(error).__name__}: {error}"[:1000].rstrip(": ")
        outcome = json.dumps({"error": said, **observations()})
    if os.getpid() == pid:  # A fork that the agent made may find its way back here too.
        with open(RESULT_FD, "wb") as pipe:
            pipe.write(outcome.encode())


def watch_connections(conditions: JobConditions) -> set[str]:
    """Code that ignores the proxy gets nowhere. The set fills with the hosts that it tried."""
    hosts: set[str] = set()

    def notice(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.getaddrinfo":
            host = arguments[0]
        elif event == "socket.connect" and isinstance(arguments[1], tuple):
            host = arguments[1][0]
        else:
            return
        name = host.decode(errors="replace") if isinstance(host, bytes) else str(host or "")
        if name not in OWN_NAMES and not name.startswith("127."):
            hosts.add(name[:100])

    if conditions.isolated:
        sys.addaudithook(notice)
    return hosts
