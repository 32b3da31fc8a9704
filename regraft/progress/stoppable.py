"""Stop a run from another thread, which no signal can do."""

import asyncio
import threading

from regraft.progress import Progress
from regraft.records import Generation, Usage


class Stoppable(Progress):
    """It passes all on to another watcher. After `stop`, the run ends as it does on Ctrl-C."""

    def __init__(self, watcher: Progress) -> None:
        self._watcher, self._is_to_stop = watcher, threading.Event()

    def stop(self) -> None:
        self._is_to_stop.set()

    def totals(self, spent: Usage, seconds_left: float | None, waiting_because: str | None) -> None:
        if self._is_to_stop.is_set() and (task := asyncio.current_task()):
            task.cancel()
        self._watcher.totals(spent, seconds_left, waiting_because)

    def say(self, text: str) -> None:
        self._watcher.say(text)

    def stage(self, generation: int, name: str) -> None:
        self._watcher.stage(generation, name)

    def tasks(self, generation: int, done: int, total: int, score: float) -> None:
        self._watcher.tasks(generation, done, total, score)

    def leave(self, generation: int) -> None:
        self._watcher.leave(generation)

    def finished(self, generation: Generation) -> None:
        self._watcher.finished(generation)

    async def ask(self, question: str) -> str:
        return await self._watcher.ask(question)

    async def confirm(self, question: str) -> bool:
        return await self._watcher.confirm(question)
