"""Text and errors on their way to the terminal."""

import contextlib
import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from typing import Any

import click

from regraft.errors import RegraftError
from regraft.progress.text import printable


def show(text: str = "", *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def show_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def command_line(*words: object) -> str:
    """Return a regraft command as this user would have to type it."""
    own = os.path.join(os.path.dirname(sys.executable), "regraft")
    on_path = shutil.which("regraft")
    if not os.path.exists(own) or (on_path and os.path.samefile(on_path, own)):
        own = "regraft"
    elif own.startswith(os.getcwd() + os.sep):
        own = os.path.relpath(own)
    return shlex.join([own, *map(str, words)])


@contextlib.contextmanager
def short_errors() -> Iterator[None]:
    try:
        yield
    except RegraftError as error:
        _exit(f"Error: {error}", error.exit_code)
    except KeyboardInterrupt as interrupt:
        _exit(f"Interrupted. {interrupt}".strip(), 130)
    except BrokenPipeError:
        raise
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _exit(
            f"Error: {place}{error.strerror or error}. Check the path, "
            "its permissions and the free space.",
            2,
        )


def _exit(message: str, code: int) -> None:
    show(message.replace(": regraft resume", f": {command_line('resume')}"), err=True)
    sys.exit(code)


class Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        with short_errors():
            return super().invoke(ctx)


class Group(Command, click.Group):
    pass
