"""Run the user's coding tool on one job, through its plan's limits, and keep what it reports."""

import asyncio
import math
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, NamedTuple

from regraft.editors.confinement import Confinement
from regraft.editors.logins import without_logins
from regraft.editors.programs import Job, Program
from regraft.editors.reports import Report
from regraft.editors.workplace import POLL, Tries, Workplace
from regraft.errors import Outage, OutOfBudget
from regraft.execution.clock import Clock
from regraft.progress.figures import duration
from regraft.progress.text import one_line
from regraft.sandbox.process import kill_group, new_keeper

FIRST_WAIT, LONGEST_WAIT = 5, 900  # seconds, when a tool does not say when its limit ends
LONGEST_LIMIT = 8 * 24 * 3600  # seconds. A weekly limit has ended by then.
PASSING_FAULTS = 5  # that are waited out in one job
MOST_OUTPUT, KEPT_OUTPUT = 64 << 20, 20_000  # bytes, and characters
NOT_PASSED_ON = re.compile(
    r"REGRAFT_SECRET_.*|SSH_AUTH_SOCK|DOCKER_HOST|CLAUDECODE|GIT_\w*(DIR|TREE|FILE)"
)
# Claude Code would give up on a try after two minutes, and update itself in the middle of a run.
DEFAULTS = {
    **dict.fromkeys(("BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS"), "7200000"),
    **dict.fromkeys(("DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_AUTO_MEMORY"), "1"),
}
OUT_OF_TIME = "the time budget left no room for more"
CUT_SHORT = "\n\nAn earlier session was cut short in this folder. `git status` shows what it left."


class Session(NamedTuple):
    """One start of the tool, in a fresh context."""

    prompt: str
    report: Report
    output: str  # the end of what it printed
    seconds: float
    was_ended: str | None  # by the runner, and why


@dataclass(frozen=True)
class Order:
    job: Job
    prompt: str
    place: Workplace
    keep: Callable[[Session], None]  # It gets every session, the failed ones too.
    limit: float  # on the tool's own seconds, which do not count its tries and waits
    seconds_left: float = math.inf  # of the time budget, which counts all
    tries: Tries | None = None


@dataclass
class CodingTool:
    program: Program
    confinement: Confinement | None
    owner: str  # of its temporary folders, by which a resume finds those that a kill has left
    say: Callable[[str], None]

    def notice(self) -> str:
        name = self.program.title
        if not self.confinement:
            return (
                f"Editor: {name}, with your own login. Without bubblewrap it can read the whole "
                "machine, so its generations are marked as edited outside."
            )
        return (
            f"Editor: {name}, with your own login and the network. It cannot see the run, the data "
            "or your repository, and writes only to its checkout and its own settings."
        )

    async def work(self, order: Order) -> Session:
        """Return its last session. Raises Outage, or OutOfBudget if a limit outlasts the time."""
        name, clock, prompt = self.program.title, Clock(), order.prompt
        deadline, wait, faults, waited = time.monotonic() + order.seconds_left, FIRST_WAIT, 0, 0.0
        while True:
            session = await self._start(order, prompt, clock, deadline)
            if session.was_ended or not (report := session.report).failure:
                return session
            cause, faults = one_line(report.failure, 400), faults + (not report.is_limited)
            is_worth_a_wait = report.is_limited or (report.may_pass and faults <= PASSING_FAULTS)
            if not is_worth_a_wait or waited > LONGEST_LIMIT:
                raise Outage(f"{name} failed in its {order.job}: {cause}\n{self.program.advice}")
            pause = max(min((report.resets_at or 0) - time.time(), LONGEST_LIMIT), wait)
            if time.monotonic() + pause > deadline:
                raise OutOfBudget(
                    "time_budget", f"The time budget ends before {name} can go on ({cause})."
                )
            self.say(f"Waiting {duration(pause)} for {name}: {cause}")
            with clock.paused():
                await self._pause(pause)
            wait, waited = min(2 * wait, LONGEST_WAIT), waited + pause
            prompt = order.prompt + (CUT_SHORT if order.job in ("edit", "draft") else "")

    async def _pause(self, seconds: float) -> None:
        """A limit ends by the time of day, which goes on while a laptop sleeps."""
        until = time.time() + seconds
        while (left := until - time.time()) > 0:
            await asyncio.sleep(min(left, FIRST_WAIT))

    async def _start(self, order: Order, prompt: str, clock: Clock, deadline: float) -> Session:
        """Its streams are files, since a child that it strands would hold a pipe open for ever."""
        began = time.monotonic()
        with ExitStack() as stack:
            given, printed, errors = (stack.enter_context(tempfile.TemporaryFile()) for _ in "ioe")
            given.write(prompt.encode(errors="replace"))
            given.seek(0)
            stack.callback(kill_group, keeper := new_keeper())
            process = subprocess.Popen(
                self._arguments(order),
                stdin=given,
                stdout=printed,
                stderr=errors,
                cwd=order.place.checkout,
                env=_variables(order),
                process_group=keeper.pid,
            )
            ending: str | None = "it was interrupted"
            try:
                ending = await _watch(process, order, clock, deadline, [printed, errors])
            finally:
                kill_group(keeper)
                code, (output, complaints) = process.wait(), map(_text_of, (printed, errors))
                report = self.program.read(output, complaints, code)
                report.failure = ending or report.failure
                both = "\n".join(filter(None, [complaints.strip(), output.strip()]))
                kept = both if self.program.command or report.failure else report.answer
                session = Session(
                    prompt, report, kept[-KEPT_OUTPUT:], time.monotonic() - began, ending
                )
                order.keep(session)
        return session

    def _arguments(self, order: Order) -> list[str]:
        arguments = self.program.arguments(order.job, is_confined=bool(self.confinement))
        if not self.confinement:
            return arguments
        place, settings = order.place, self.program.own_settings()
        return self.confinement.around(
            arguments, settings, [place.checkout, place.asked], [place.answered]
        )


async def _watch(
    process: subprocess.Popen[bytes],
    order: Order,
    clock: Clock,
    deadline: float,
    streams: list[IO[bytes]],
) -> str | None:
    """Answer its tries until it exits. If it is to be ended instead, return why."""

    async def try_it(pick: str, rows: str) -> str:
        with clock.paused():
            return await order.tries(pick, rows) if order.tries else "There is nothing to try."

    answering = asyncio.create_task(order.place.answer(try_it))
    try:
        while process.poll() is None:
            if answering.done():
                answering.result()
            if time.monotonic() > deadline:
                return OUT_OF_TIME
            if clock.elapsed > order.limit:
                return f"it timed out after {order.limit:g} s (--meta-timeout)"
            if sum(os.fstat(stream.fileno()).st_size for stream in streams) > MOST_OUTPUT:
                return f"it printed over {MOST_OUTPUT >> 20} MB"
            await asyncio.sleep(POLL)
        return None
    finally:
        answering.cancel()
        await asyncio.gather(answering, return_exceptions=True)


def _variables(order: Order) -> dict[str, str]:
    own = {name: value for name, value in os.environ.items() if not NOT_PASSED_ON.fullmatch(name)}
    place = order.place
    ours = {"REGRAFT_JOB": order.job, "REGRAFT_TRIES": str(place.stage), "PWD": str(place.checkout)}
    return DEFAULTS | own | ours


def _text_of(stream: IO[bytes]) -> str:
    stream.seek(max(os.fstat(stream.fileno()).st_size - MOST_OUTPUT, 0))
    return without_logins(stream.read(MOST_OUTPUT).decode(errors="replace"))
