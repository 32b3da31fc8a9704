"""What the back ends that start the guest as a process on this machine have in common."""

import asyncio
import contextlib
import shutil
import tempfile
from asyncio.subprocess import PIPE
from collections.abc import Callable
from pathlib import Path

from regraft.files.tree import write_tree
from regraft.sandbox.base import Channel, Spec


def make_stage(spec: Spec) -> Path:
    """Write the sandbox's files to a temporary folder, which only this user can enter."""
    stage = Path(tempfile.mkdtemp(prefix=f"regraft-{spec.owner}-")).resolve()
    for name in ("workspace", "given", "tmp"):
        (stage / name).mkdir()
        (stage / name).chmod(0o755)
    try:
        write_tree(spec.files(), stage)
    except BaseException:
        remove_stage(stage)
        raise
    return stage


def remove_stage(stage: Path) -> None:
    shutil.rmtree(stage, ignore_errors=True)


def sweep_stages(owner: str) -> None:
    for stage in Path(tempfile.gettempdir()).glob(f"regraft-{owner}-*"):
        remove_stage(stage)


async def spawn(argv: list[str], env: dict[str, str], clean_up: Callable[[], None]) -> Channel:
    """Start the guest. `clean_up` runs once it has ended, or if it cannot be started."""
    try:
        process = await asyncio.create_subprocess_exec(
            *argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=env, cwd="/", start_new_session=True
        )
    except BaseException:
        clean_up()
        raise
    assert process.stdin and process.stdout and process.stderr
    stdin, stderr = process.stdin, process.stderr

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
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
            clean_up()

    return Channel(process.stdout, stdin.write, close)
