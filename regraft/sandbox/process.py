"""What the back ends that start the guest as a process on this machine have in common."""

import asyncio
import contextlib
import shutil
import subprocess
import tempfile
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Callable
from pathlib import Path

from regraft.sandbox.base import Channel

# If the runner has died, the guest first gets a moment to end its own jobs.
KEEPER = ["/bin/sh", "-c", "read order || sleep 2; kill -9 0"]
WATCH_EVERY = 0.25  # seconds


def make_stage(owner: str) -> Path:
    """Make a temporary folder for a sandbox's files, which only this user can enter."""
    return Path(tempfile.mkdtemp(prefix=f"regraft-{owner}-")).resolve()


def remove_stage(stage: Path) -> None:
    shutil.rmtree(stage, ignore_errors=True)


def sweep_stages(owner: str) -> None:
    for stage in Path(tempfile.gettempdir()).glob(f"regraft-{owner}-*"):
        remove_stage(stage)


async def spawn(argv: list[str], env: dict[str, str], clean_up: Callable[[], None]) -> Channel:
    """Start the guest. `clean_up` runs once it has ended, or if it cannot be started.

    If bubblewrap dies while it sets a sandbox up, its child waits for it for ever, and holds the
    pipes open. So the guest starts in the process group of a keeper, which kills that whole group
    when the sandbox ends, or when the runner does, however that happens.
    """
    with contextlib.ExitStack() as if_it_fails:
        if_it_fails.callback(clean_up)
        keeper = new_keeper()
        if_it_fails.callback(kill_group, keeper)
        process = await asyncio.create_subprocess_exec(
            *argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=env, cwd="/", process_group=keeper.pid
        )
        if_it_fails.pop_all()
    assert process.stdin and process.stdout and process.stderr
    stdin, stderr = process.stdin, process.stderr

    async def watch() -> None:
        # process.wait() would also wait for the pipes, which a stranded child holds.
        while process.returncode is None:
            await asyncio.sleep(WATCH_EVERY)
        kill_group(keeper)

    watching = asyncio.create_task(watch())

    async def close() -> str:
        try:
            stdin.close()  # The guest ends its jobs, then itself.
            async with asyncio.timeout(5):
                said = await stderr.read(1 << 14)
                await process.wait()
            return said.decode(errors="replace")
        except TimeoutError:
            return ""
        finally:
            watching.cancel()
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
            kill_group(keeper)
            clean_up()

    return Channel(process.stdout, stdin.write, close)


def new_keeper() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        KEEPER, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env={}, cwd="/", process_group=0
    )


def kill_group(keeper: subprocess.Popen[bytes]) -> None:
    if keeper.returncode is None:
        keeper.communicate(b"now\n")
