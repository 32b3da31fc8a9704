"""Run an agent that is a command inside a task's environment, with its repository beside it.

The command runs in the environment's own shell, so that its user, files and servers are the ones
that the tests meet. Meanwhile a job holds its key and its clock, and does nothing else.
"""

import asyncio
import contextlib
import posixpath
import re
import shlex
from collections.abc import Awaitable, Callable

from regraft.domains.base import CommandAgent, Solve
from regraft.files.tree import File, Tree, parents, under
from regraft.gateway.request import json_response, parse_json
from regraft.guest.file_list import EXECUTABLE
from regraft.records import Json
from regraft.sandbox.environment import IMPORT_PATH
from regraft.sandbox.portable_python import HOME
from regraft.sandbox.session import Outcome, Session
from regraft.sandbox.shell import Ran, Shell, ShellBroken
from regraft.stats.faults import ENVIRONMENT_GONE

REPOSITORY = "/given/agent"
FILES = "/tmp/.regraft-visit"  # and a suffix for each
SECONDS = 60  # for each of the short commands below
FOR_MODELS = re.compile(r"(OPENAI|ANTHROPIC)_\w+")
FOR_THE_PROXY = re.compile(r"HTTPS?_PROXY|SSL_CERT_FILE|\w+_CA_(BUNDLE|CERTS)", re.I)
FOR_IMPORTS = ("PYTHONPATH", "REGRAFT_OWN_PACKAGES")  # The task's programs import their own.
WORD = re.compile(r"""(?<![^\s="'<(])[\w.][\w./@+-]*(?![^\s"';|&)])""")
# The command itself finds the agent's programs first. What it starts finds the task's first.
PRELUDE = f"""\
PATH=$PATH:{HOME}/bin
for program in {HOME}/bin/*; do hash -p "$program" "${{program##*/}}"; done
hash -p /given/bin/python python python3
"""
# The agent's Python takes nothing from the task's variables or folder, and leaves nothing in them.
PYTHON = f"""\
#!/bin/sh
safe=
for word; do case $word in -m) safe=-P; break;; -*) ;; *) break;; esac; done
{IMPORT_PATH}={{folders}} exec {HOME}/bin/python -B -E -X utf8 $safe "$@"
"""
START = f"""\
set -m
(bash -c {{script}} <{FILES}.in >{FILES}.out 2>{FILES}.err; echo $? >{FILES}.code) &>/dev/null &
echo $! >{FILES}.pid"""
WAIT = f"until [ -s {FILES}.code ] || [ $SECONDS -gt 1 ]; do sleep 0.05; done; cat {FILES}.code"
END = f"[ -s {FILES}.code ] || kill -9 -- -$(cat {FILES}.pid); rm -f {FILES}.*"

Run = Callable[[str, float, dict[str, str]], Awaitable[Ran]]  # a command, its time, its variables


def given_files(agent: CommandAgent) -> Tree:
    """Return the agent's repository, and the way to its Python, by path from /given."""
    named = [*filter(None, agent.env.get("PYTHONPATH", "").split(":")), ".", "src"]
    folders = ":".join(posixpath.normpath(posixpath.join(REPOSITORY, name)) for name in named)
    python = File(PYTHON.format(folders=shlex.quote(folders)).encode(), EXECUTABLE)
    return under(posixpath.basename(REPOSITORY), agent.files) | {"bin/python": python}


class Visit:
    def __init__(self, agent: CommandAgent, shell: Shell, run: Run, has_network: bool) -> None:
        self.agent, self.shell, self.run, self.has_network = agent, shell, run, has_network
        self._running: asyncio.Task[str] | None = None
        self._error: str | None = None

    async def make(
        self, instruction: str, solve: Solve, host: Session, timeout: float | None
    ) -> Outcome:
        """`host` is a sandbox that shares its loopback with the shell."""
        await self.shell.put({f"{FILES[1:]}.in": File(instruction.encode())})
        try:
            outcome = await solve({}, self._handle, timeout, host)
        finally:
            if self._running:
                self._running.cancel()
                await asyncio.gather(self._running, return_exceptions=True)
            with contextlib.suppress(ShellBroken):  # The verifier will say so.
                await self.run(END, SECONDS, {})
        return outcome._replace(error=outcome.error or self._error)

    async def _handle(self, _: str, body: bytes) -> tuple[int, str, bytes]:
        """The job sends its variables, and is answered when the command has ended."""
        self._running = self._running or asyncio.create_task(self._run_command(parse_json(body)))
        return json_response({"printed": await self._running})

    async def _run_command(self, of_job: Json) -> str:
        """Return what it printed, or nothing if it failed."""
        script = shlex.quote(PRELUDE + with_paths_in_repository(self.agent))
        try:
            await self.run(START.format(script=script), SECONDS, self._variables(of_job))
            while (ended := await self.run(WAIT, SECONDS, {})).code:
                pass
            printed = await self.run(f"tail -c 30000 {FILES}.out", SECONDS, {})
            if (code := ended.output.strip()[:10]) == "0":
                return printed.output
            said = await self.run(f"tail -c 800 {FILES}.err", SECONDS, {})
        except ShellBroken as broken:
            self._error = f"{ENVIRONMENT_GONE}: {broken}"
        else:
            last_words = (printed.output + said.output).strip()[-800:]
            self._error = f"exit code {code}: {last_words}".removesuffix(": ")
        return ""

    def _variables(self, of_job: Json) -> dict[str, str]:
        """A task that has a network needs no proxy, which would only block it."""
        kinds = [FOR_MODELS] if self.has_network else [FOR_MODELS, FOR_THE_PROXY]
        found = {n: str(v) for n, v in of_job.items() if any(k.fullmatch(n) for k in kinds)}
        found |= dict.fromkeys(("NO_PROXY", "no_proxy"), "localhost,127.0.0.1")
        found |= {name: value for name, value in self.agent.env.items() if name not in FOR_IMPORTS}
        return found | {"REGRAFT_REPO": REPOSITORY}


def with_paths_in_repository(agent: CommandAgent) -> str:
    """The command runs in the task's folder, so its words that name the agent's files are changed.

    A command that uses $REGRAFT_REPO says for itself which those are.
    """
    if "REGRAFT_REPO" in agent.command:
        return agent.command
    folders = {parent for path in agent.files for parent in parents(path)}

    def in_full(word: re.Match[str]) -> str:
        path = posixpath.normpath(word[0])
        looks_like_a_path = "/" in word[0] or ("." in word[0] and path in agent.files)
        is_agents = looks_like_a_path and (path in agent.files or path in folders)
        return f"{REPOSITORY}/{word[0].removeprefix('./')}" if is_agents else word[0]

    return WORD.sub(in_full, agent.command)
