"""A run's progress on stderr: a live panel on a terminal, plain lines in a log."""

import asyncio
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from regraft.errors import Stopped
from regraft.progress import Progress
from regraft.progress.figures import duration, outcome, spend
from regraft.progress.text import one_line, printable
from regraft.records import Generation, Usage

LOG_EVERY = 20  # seconds, when there is no terminal
BAR = 20  # characters
COLOURS = {
    "evaluated": "green",
    "invalid": "red",
    "failed": "red",
    "over_budget": "yellow",
    "unscored": "yellow",
    "suspect": "yellow",
}


@contextmanager
def terminal_progress(*, shows_results: bool = True) -> Iterator[Progress]:
    """A command that prints a generation's result itself turns `shows_results` off."""
    progress = _Terminal(shows_results)
    try:
        yield progress
    finally:
        progress.live.stop()


class _Terminal(Progress):
    def __init__(self, shows_results: bool) -> None:
        self.shows_results = shows_results
        self.console = Console(
            stderr=True,
            force_jupyter=False,
            force_terminal=False if "ipykernel" in sys.modules else None,  # It has no cursor.
            markup=False,
            highlight=False,
            emoji=False,
        )
        self.live = Live(
            console=self.console, transient=True, auto_refresh=False, redirect_stdout=False
        )
        self.stages: dict[int, str] = {}
        self.counts: dict[int, tuple[int, int, float]] = {}
        self.footer = ""
        self.began = self.logged = time.monotonic()
        self.asking = False

    def say(self, text: str) -> None:
        self.console.print(printable(text), soft_wrap=True)

    def stage(self, generation: int, name: str) -> None:
        self.stages[generation] = name
        self.counts.pop(generation, None)
        self._draw()

    def tasks(self, generation: int, done: int, total: int, score: float) -> None:
        self.counts[generation] = (done, total, score)
        if self.stages and not self.footer:  # No run is there to call `totals`.
            self._draw()

    def leave(self, generation: int) -> None:
        self.stages.pop(generation, None)

    def finished(self, generation: Generation) -> None:
        self.leave(generation.id)
        if not self.shows_results:
            return
        origin = "seed" if generation.parent is None else f"from {generation.parent}"
        line = f"gen {generation.id} ({origin}): {one_line(outcome(generation), 600)}"
        colour = COLOURS.get(generation.status, "dim")
        self.console.print(line, style=colour, soft_wrap=not self.console.is_terminal)

    def totals(self, spent: Usage, seconds_left: float | None, waiting_because: str | None) -> None:
        parts = [
            spend(spent.cost, spent.tokens),
            f"{duration(time.monotonic() - self.began)} so far",
        ]
        if seconds_left:
            parts.append(f"about {duration(seconds_left)} left")
        if waiting_because:
            parts.append(one_line(waiting_because))
        self.footer = " · ".join(parts)
        self._draw()

    async def ask(self, question: str) -> str:
        self.asking = True
        self.live.stop()
        try:
            self.console.print(f"{printable(question)} ", end="", soft_wrap=True)
            if not (answer := await _read_line()):
                raise Stopped("A question needs your answer, and the input has ended.")
            return answer.strip()
        finally:
            self.asking = False

    def _draw(self) -> None:
        if self.asking:
            return
        lines = [self._line(generation) for generation in sorted(self.stages)]
        if self.console.is_terminal:
            self.live.start()
            self.live.update(Text("\n".join(lines[:10] + [self.footer])), refresh=True)
        elif time.monotonic() - self.logged > LOG_EVERY:
            self.logged = time.monotonic()
            self.say("  " + " · ".join(filter(None, [*lines, self.footer])))

    def _line(self, generation: int) -> str:
        line = f"gen {generation}: {self.stages[generation]}"
        if generation not in self.counts:
            return line
        done, total, score = self.counts[generation]
        bar = f" {'━' * (BAR * done // total):─<{BAR}}" if self.console.is_terminal else ""
        return f"{line}{bar} {done}/{total} tasks, score {score:.2f}"


async def _read_line() -> str:
    """Read on a daemon thread, so that Ctrl-C need not wait for Enter."""
    loop, stdin = asyncio.get_running_loop(), sys.stdin.buffer
    line: asyncio.Queue[str] = asyncio.Queue()

    def read() -> None:
        # A buffered read would hold a lock that the interpreter needs in order to exit.
        text = getattr(stdin, "raw", stdin).readline().decode(errors="replace")
        loop.call_soon_threadsafe(line.put_nowait, text)

    threading.Thread(target=read, daemon=True).start()
    return await line.get()
