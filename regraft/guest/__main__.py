"""Start the supervisor on standard input and output. It ends when the runner hangs up."""

import asyncio
import contextlib
import gc
import os
import signal
import sys
from typing import Any

from . import confine, seccomp, surroundings, wire
from .conditions import JobConditions
from .job import KEPT_OUTPUT, KEPT_OUTPUT_OF_AN_EDIT
from .supervisor import Supervisor
from .workspace import copy_into_place


async def main() -> None:
    loop = asyncio.get_running_loop()
    requests = asyncio.StreamReader()
    incoming, outgoing = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(requests), incoming)
    pipe, _ = await loop.connect_write_pipe(asyncio.Protocol, outgoing)
    setup, _ = await wire.unpack(requests, max_body=0)
    supervisor = Supervisor(prepare(setup), setup, pipe)
    with contextlib.suppress(EOFError):
        await supervisor.serve(requests)
    supervisor.end_all_processes()
    os._exit(0)


def prepare(setup: dict[str, Any]) -> JobConditions:
    root = setup["root"]
    workspace, tmp, isolated = f"{root}/workspace", f"{root}/tmp", not root
    if isolated and os.getuid() == 0:
        confine.become_nobody([workspace] if setup["writable"] else [])
    confine.become_supervisor()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # With no handler, process 1 is deaf to jobs.
    if setup["writable"]:
        copy_into_place(f"{root}/given", workspace)
    private_tmp = isolated and confine.works_in_a_fork(lambda: confine.enter_private_tmp(4096))
    if isolated and not private_tmp:  # Then nothing here needs a namespace.
        with contextlib.suppress(OSError):
            seccomp.forbid_namespaces()
    # The kernel counts processes by user. Only a namespace makes that count ours alone.
    shared_count = setup["total_processes"] if os.getpid() == 1 else None
    surroundings.set_variables(f"{root}/given")
    gc.freeze()
    return JobConditions(
        workspace=workspace,
        given=f"{root}/given",
        tmp=tmp,
        isolated=isolated,
        private_tmp=private_tmp,
        hard_processes=setup["limits"]["processes"] if private_tmp else shared_count,
        total_processes=setup["total_processes"],
        kept_output=KEPT_OUTPUT_OF_AN_EDIT if setup["writable"] else KEPT_OUTPUT,
        has_gpu=setup["gpu"],
        **setup["limits"],
    )


if __name__ == "__main__":
    sys.argv[:] = ["agent"]
    # With a factory, the loop is not made the thread's default, so jobs do not inherit it.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(main())
