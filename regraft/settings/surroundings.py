"""What a run's sandboxes have of this machine and of the project, besides the project's files."""

from typing import Annotated

from pydantic import Field

from regraft.settings.schema import Strict

Absolute = Annotated[str, Field(pattern=r"^/[^\x00]+$")]
Relative = Annotated[str, Field(pattern=r"^[^/\x00][^\x00]*$")]
Name = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]


class Outside(Strict):
    """A folder or a file of this machine's, which sandboxes may read."""

    source: Absolute  # with no link in it
    place: Absolute  # in a sandbox
    in_home: Relative | None = None  # where a sandbox's ~ has a link to it
    in_workspace: Relative | None = None  # and where a workspace has one


class Distribution(Strict):
    """What installing the project would record of it."""

    name: Name
    version: Name
    entry_points: dict[str, dict[str, str]] = {}  # by group, and then by name


class Surroundings(Strict):
    outside: list[Outside] = []
    private: list[str] = []  # No mount shows these: the repository, and its `hidden` files.
    ticket: Name | None = None  # under which this machine remembers that its user allowed them
    path: list[str] = []  # folders that come first on the PATH
    variables: dict[str, str] = {}
    python: str | None = Field(default=None, pattern=r"^3(\.\d+)+$")  # if it is not the runner's
    distribution: Distribution | None = None
    runners: list[Name] = []  # which of `uv` and `poetry` stand for the sandbox's own environment
