"""What a run tells whoever is watching. This base class is the watcher who is not there."""

from regraft.errors import Stopped
from regraft.records import Generation, Usage


class Progress:
    def say(self, text: str) -> None:
        """Something that the user should know."""

    def stage(self, generation: int, name: str) -> None:
        """A generation has begun the next piece of its work."""

    def tasks(self, generation: int, done: int, total: int, score: float) -> None:
        """That piece of work has come this far."""

    def leave(self, generation: int) -> None:
        """There is no more work on this generation, for now."""

    def finished(self, generation: Generation) -> None:
        """A generation has its final status."""

    def totals(self, spent: Usage, seconds_left: float | None, waiting_because: str | None) -> None:
        """Called several times a second."""

    async def ask(self, question: str) -> str:
        raise Stopped("A question needs your answer, and there is nobody to ask.")

    async def confirm(self, question: str) -> bool:
        while True:
            if (answer := (await self.ask(f"{question} [y/n]")).lower()) in ("y", "yes", "n", "no"):
                return answer.startswith("y")
