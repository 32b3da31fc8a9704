"""Specialists written in Python. They are trusted code: they run unsandboxed, and never evolve.

A package adds one under the entry point group `regraft.specialists`.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points


@dataclass(frozen=True)
class Context:
    files: dict[str, bytes]  # from --file, by the path that tools know them under
    earlier: str  # related earlier requests, and the results that this part depends on
    ask_model: Callable[[str, str], Awaitable[str]]  # (instructions, text), through the gateway
    use_tool: Callable[[str, str], Awaitable[str]]  # (tool, its one argument), in a sandbox


class BaseSpecialist(ABC):
    name: str
    capabilities: Sequence[str]
    description: str = ""

    @abstractmethod
    async def execute(self, request: str, context: Context) -> str:
        """Return the answer. An exception is reported as this part's failure."""


def installed(say: Callable[[str], None]) -> list[BaseSpecialist]:
    found = []
    for entry in sorted(entry_points(group="regraft.specialists"), key=lambda entry: entry.name):
        try:
            specialist = entry.load()()
            if (
                not isinstance(specialist, BaseSpecialist)
                or not specialist.name
                or not specialist.capabilities
            ):
                raise TypeError("it must be a BaseSpecialist with a name and capabilities")
        except Exception as error:  # One broken package must not take the others down.
            say(f"Skipping the specialist {entry.value}: {type(error).__name__}: {error}")
        else:
            found.append(specialist)
    return found
