"""Run a shell command, with bounds on its time and its output."""

import contextlib
import os
import select
import signal
import subprocess
import time
from typing import Any

from agent.llm import post
from agent.tools import clip, warn_if_unsandboxed

TIMEOUT = 120  # seconds
MAX_BYTES = 5_000_000
# On a terminal task, this tool and no other reaches the task's own environment.
IN_TASK_ENVIRONMENT = "REGRAFT_SHELL_KEY" in os.environ


def tool_info() -> dict[str, Any]:
    return {
        "name": "bash",
        "description": f"Run a command in a new shell in the working folder, for {TIMEOUT} s.",
        "input_schema": {
            "type": "object",
            "properties": {"command": {"type": "string"}},
            "required": ["command"],
        },
    }


def tool_function(command: str) -> str:
    if IN_TASK_ENVIRONMENT:
        ran = post("shell", {"command": command, "timeout": TIMEOUT}, key="REGRAFT_SHELL_KEY")
        return clip(ran["output"]) + (f"\n[exit code {ran['code']}]" if ran["code"] else "")
    return run(["bash", "-c", command], TIMEOUT)


def run(argv: list[str], timeout: float) -> str:
    warn_if_unsandboxed()
    deadline = time.monotonic() + timeout
    output, stopped = bytearray(), ""
    with subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as shell:
        assert shell.stdout
        while not stopped:
            # Watch the shell, not the pipe, which a background process may hold open.
            ended, chunk = shell.poll() is not None, b""
            if select.select([shell.stdout], [], [], 0 if ended else 0.05)[0]:
                chunk = os.read(shell.stdout.fileno(), 1 << 16)
                output += chunk
            if not chunk:
                if ended:
                    break
                time.sleep(0.0005)
            if time.monotonic() > deadline:
                stopped = f"timed out after {timeout} s"
            elif len(output) > MAX_BYTES:
                stopped = "stopped: too much output"
        if stopped:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    text = clip(output.decode(errors="replace"))
    if stopped or shell.returncode:
        text += f"\n[{stopped or f'exit code {shell.returncode}'}]"
    return text
