"""regraft.yaml: how to run, and what may change in, an agent that the user already has."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from regraft.settings.schema import Names, Strict

# Only variables so named can go into a header, or a stranger's file could ask for your API key.
SECRET = re.compile(r"\$\{?(REGRAFT_SECRET_\w+)\}?")


def _header(value: str) -> str:
    if "$" in SECRET.sub("", value) or not (value.isascii() and value.isprintable()):
        raise ValueError("must be plain text, with no variable but $REGRAFT_SECRET_...")
    return value


def _from_name(value: object) -> object:
    return {"host": value} if isinstance(value, str) else value


def _by_name(value: object) -> object:
    names = [value] if isinstance(value, str) else value
    return {str(name): name for name in names} if isinstance(names, list) else value


class Host(Strict):
    host: str = Field(
        pattern=r"^(https?://)?[A-Za-z0-9][A-Za-z0-9.-]*(:[1-5]?\d{1,4}|:6[0-4]\d{3})?$"
    )
    headers: dict[str, Annotated[str, AfterValidator(_header)]] = {}

    @property
    def name(self) -> str:
        return self.host.rpartition("/")[2].partition(":")[0].lower()

    def admits(self, scheme: str, name: str, port: int) -> bool:
        own = urlsplit(self.host if "//" in self.host else f"//{self.host}")
        schemes = [own.scheme] if own.scheme else ["http", "https"]
        return name == self.name and scheme in schemes and own.port in (None, port)


class Project(Strict):
    entry: str | None = Field(default=None, pattern=r"^[\w.]+:[\w.]+$")
    command: str | None = None
    editable: Names = ["."]
    protected: Names = []
    requirements: Names = []  # packages, and files that list them
    models: Annotated[dict[str, str], BeforeValidator(_by_name)] = {}  # asked for -> served by
    build: str | None = None
    check: str | None = None
    fork: bool = True  # Import the agent once in each sandbox, and fork for each task.
    allow_hosts: dict[
        Literal["task", "meta"], list[Annotated[Host, BeforeValidator(_from_name)]]
    ] = {}

    @model_validator(mode="after")
    def _one_way_in(self) -> "Project":
        if self.entry and self.command:
            raise ValueError("must have an entry or a command, and only one")
        return self
