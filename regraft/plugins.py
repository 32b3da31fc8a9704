"""Find parts by name, through entry points. Ours are registered as any other package's are.

A plugin is trusted code: it runs in the runner, with the user's rights.
"""

import inspect
import tomllib
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, TypeVar

from regraft.errors import InputError

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """A part is imported only when it is asked for, so a broken one harms no other."""

    def __init__(self, group: str, adapt: Callable[[Any], T]) -> None:
        """`adapt` makes a part of what an entry point names, or raises TypeError."""
        self.group, self._adapt = f"regraft.{group}", adapt
        self._loaded: dict[str, T] = {}

    def __getitem__(self, name: str) -> T:
        if name not in self._loaded:
            entry = self._entries[name]
            try:
                self._loaded[name] = self._adapt(entry.load())
            except Exception as error:
                raise InputError(
                    f"{entry.value}, which is {name!r} in {self.group}, cannot be used: "
                    f"{type(error).__name__}: {error}. Mend that package, or uninstall it."
                ) from None
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    @cached_property
    def _entries(self) -> dict[str, EntryPoint]:
        """No package can take a name of ours, which would change what a stored run means."""
        found = sorted(entry_points(group=self.group), key=lambda entry: entry.name)
        ours = [entry for entry in found if entry.module.startswith("regraft.")]
        declared = _declared_in_the_clone().get(self.group, {}).items()
        ours += [EntryPoint(name, value, self.group) for name, value in declared]
        return {entry.name: entry for entry in found + ours}


@cache
def _declared_in_the_clone() -> dict[str, dict[str, str]]:
    """A clone can be run with only its requirements installed, and so with no metadata."""
    file = Path(__file__).parent.parent / "pyproject.toml"
    project = tomllib.loads(file.read_text("utf-8")).get("project", {}) if file.is_file() else {}
    return dict(project["entry-points"]) if project.get("name") == "regraft" else {}


def subclass_of(base: type) -> Callable[[Any], Any]:
    def checked(found: Any) -> Any:
        if not inspect.isclass(found) or base not in found.__mro__:
            raise TypeError(f"it is no subclass of {base.__name__}")
        return found

    return checked


def must_take(function: Callable[..., object], *parameters: str) -> None:
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError:
        raise TypeError(f"it is no function of ({', '.join(parameters)})") from None


def summary_of(part: object) -> str:
    """Return the first paragraph of its own docstring, on one line."""
    return " ".join(inspect.cleandoc(part.__doc__ or "").partition("\n\n")[0].split())
