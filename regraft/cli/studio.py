"""What the `regraft agent` commands share."""

import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from regraft.cli import options
from regraft.cli.output import show

if TYPE_CHECKING:
    from regraft.studio.library import Library
    from regraft.studio.session import StudioSession

T = TypeVar("T")
warn = functools.partial(show, err=True)


@dataclass
class SharedOptions:
    library: "Library"
    config: Path | None
    flags: dict[str, Any]

    def work(self, task: Callable[["StudioSession"], Awaitable[T]]) -> T:
        from regraft.progress.terminal import terminal_progress
        from regraft.settings import load_settings
        from regraft.studio.session import in_studio

        with terminal_progress() as progress:
            return in_studio(load_settings(self.config, self.flags), self.library, progress, task)


def with_shared_options(*, models: bool) -> options.Decorator:
    """Adds the shared options, and hands the command a SharedOptions in their place."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(agents_dir: str | None, config: Path | None = None, **given: Any) -> None:
            from regraft.studio.library import Library

            flags: dict[str, Any] = {
                k: given.pop(k)
                for k in ("model", "sandbox", "budget", "token_budget")
                if k in given
            }
            folder = agents_dir or click.get_current_context().obj or "agents"
            command(SharedOptions(Library(Path(folder)), config, flags), **given)

        shared = (
            [options.model, options.sandbox, options.spending, options.config] if models else []
        )
        return options.all_of(options.agents_dir, *shared)(run)

    return decorate
