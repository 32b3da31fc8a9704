"""What a task agent gets of a task's environment: a snapshot to start from, and a shell."""

from collections.abc import Awaitable, Callable

from regraft.gateway.request import Refusal, json_response, parse_json
from regraft.sandbox.session import Handler
from regraft.sandbox.shell import KILLED, Ran, ShellBroken

LONGEST_COMMAND = 600  # seconds
MOST_COMMANDS = 10  # for each tool call allowed, since evolved tools may run several
SNAPSHOT = r"""
found() { for name in "$@"; do command -v "$name" >/dev/null && printf '%s ' "$name"; done; echo; }
echo "Folder: $PWD"
echo "Files:"; find . -mindepth 1 -maxdepth 2 -not -path './.git/*' | LC_ALL=C sort | head -n 50
echo "Languages: $(found python3 node gcc g++ go rustc java ruby perl)"
echo "Package managers: $(found pip pip3 uv apt-get apk dnf npm cargo)"
"""

Run = Callable[[str, float], Awaitable[Ran]]  # a command, and its time


async def snapshot(run: Run, memory_mb: int | None) -> str:
    memory = f"Memory: {memory_mb} MB" if memory_mb else ""
    return f"{(await run(SNAPSHOT, 30)).output}{memory}".strip()


def shell_handler(run: Run, tool_calls: int) -> Handler:
    """Serves POST /v1/shell with {"command", "timeout"}, and replies {"code", "output"}."""
    left = tool_calls * MOST_COMMANDS

    async def handle(_: str, body: bytes) -> tuple[int, str, bytes]:
        nonlocal left
        try:
            asked = parse_json(body)
            command, timeout = asked.get("command"), asked.get("timeout", LONGEST_COMMAND)
            if not isinstance(command, str) or "\0" in command or len(command.encode()) > 100_000:
                raise Refusal("invalid_request", "The command must be text, of 100 kB at most.")
            if type(timeout) not in (int, float) or not 0.1 <= timeout <= LONGEST_COMMAND:
                raise Refusal("invalid_request", f"The timeout is from 0.1 to {LONGEST_COMMAND} s.")
            if (left := left - 1) < 0:
                raise Refusal("step_limit", "This task has used up its commands.", 403)
            ran = await run(command, timeout)
        except ShellBroken as broken:
            return Refusal("environment_broken", f"The environment is gone: {broken}.").response()
        except Refusal as refusal:
            return refusal.response()
        note = f"\n[killed: out of memory, or over {timeout:g} s]" if ran.code == KILLED else ""
        return json_response({"code": ran.code, "output": ran.output + note})

    return handle
