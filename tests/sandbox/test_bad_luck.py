"""A machine that is overloaded, and a sandbox that is killed or never starts."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest

from regraft.errors import InputError, Outage
from regraft.sandbox import choose_sandbox, process
from regraft.sandbox.base import Spec
from regraft.sandbox.session import Session
from tests.conftest import column, run_on, spawn, status
from tests.domains.test_harbor import make_task
from tests.sandbox.test_sandbox_contract import alive, job, within
from tests.scripted import bash, is_meta, set_level, sums, write_sums


def children(pid):
    files = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for file in files for child in file.read_text().split()]


def kill_sandboxes(runner, whole=True):
    """Kill those that this test's own runner started: whole, or just their outer process."""
    for pid in children(runner.pid):
        with contextlib.suppress(OSError):  # It has ended by itself.
            if Path(f"/proc/{pid}/comm").read_text().strip() == "bwrap":
                for victim in [*children(pid), pid] if whole else [pid]:
                    os.kill(victim, signal.SIGKILL)


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


def test_time_spent_waiting_for_a_processor_does_not_count():
    """The job needs 1 s of a processor that it shares with three others, and may take 2 s."""
    processor = min(os.sched_getaffinity(0))
    pinned = f"import os, time\nos.sched_setaffinity(0, [{processor}])\n"
    hogs = [
        subprocess.Popen(
            [sys.executable, "-c", f"{pinned}while True: pass"], start_new_session=True
        )
        for _ in range(3)
    ]

    async def work(session):
        busy = await session.run(job(f"{pinned}while time.process_time() < 1: pass", timeout=2))
        return busy, await session.run(job("time.sleep(3)", timeout=1))

    try:
        busy, idle = within(choose_sandbox("bubblewrap", print), work)
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    assert busy.error is None and idle.timed_out


def test_a_start_that_dies_and_strands_a_child_neither_hangs_nor_leaves_it():
    """This is what bubblewrap does when it is killed before it has let its child go on."""
    marker = f"9999.{uuid.uuid4().int}"

    async def start():
        argv = ["/bin/sh", "-c", f"sleep {marker} <&0 & echo no room >&2; exit 1"]
        session = Session(await process.spawn(argv, {}, lambda: None), Spec("test", {}))
        await asyncio.wait_for(session.start(), 30)

    with pytest.raises(Outage, match="did not start: no room"):
        asyncio.run(start())
    assert eventually(lambda: not alive(marker))


@pytest.mark.parametrize("ending", ["exit 1", "wait"])
def test_a_bubblewrap_that_hangs_or_strands_a_child_is_found_out(tmp_path, monkeypatch, ending):
    marker = f"9999.{uuid.uuid4().int}"
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\nsleep {marker} &\n{ending}")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr("regraft.sandbox.bubblewrap.PROBE_TIMEOUT", 0.5)
    with pytest.raises(InputError, match="cannot start a sandbox"):
        choose_sandbox("bubblewrap", print)
    assert eventually(lambda: not alive(marker))


def test_a_start_that_hangs_does_not_outlive_a_killed_runner():
    marker = f"9999.{uuid.uuid4().int}"
    program = f"""
import asyncio, os
from regraft.sandbox import process
async def main():
    await process.spawn(["/bin/sleep", "{marker[:9]}" + "{marker[9:]}"], {{}}, lambda: None)
    os.kill(os.getpid(), 9)
asyncio.run(main())
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    assert eventually(lambda: not alive(marker))


@pytest.mark.parametrize("whole", [pytest.param(True, marks=pytest.mark.slow), False])
def test_sandboxes_that_are_killed_from_outside_are_replaced(endpoint, data, whole):
    def script(request):
        kind = "edit" if is_meta(request) else str(request["messages"][-1]["content"])[:10]
        if kind in waiting:
            waiting.remove(kind)
            kill_sandboxes(runner, whole)
        return sums([set_level(10)])(request)

    waiting, endpoint.script = {"What is 1 ", "edit", "What is 12", "What is 25"}, script
    runner = spawn(*run_on(write_sums(data, 10, 10, 10), 1), "--sandbox", "bubblewrap")
    assert runner.wait(120) == 0, runner.stdout.read()
    assert not waiting and (column(status(), "val"), column(status(), "errors")) == (
        [0.2, 1],
        [0, 0],
    )
    assert (status()["test"]["baseline"], status()["test"]["best"]) == (0.2, 1)


@pytest.mark.slow
def test_a_terminal_task_whose_environment_is_killed_is_attempted_again(endpoint):
    def script(request):
        if request["messages"][-1]["role"] != "tool":
            return [bash("echo yes > done")]
        if (task := request["messages"][1]["content"].split()[1]) not in killed:
            killed.add(task)
            kill_sandboxes(runner)
        return "Done."

    for name in "abc":
        make_task(name)
    killed, endpoint.script = set(), script
    runner = spawn(*run_on("tasks", 0), "--sandbox", "bubblewrap")
    assert runner.wait(120) == 0, runner.stdout.read()
    assert (len(killed), column(status(), "val"), status()["test"]["best"]) == (3, [1], 1)
