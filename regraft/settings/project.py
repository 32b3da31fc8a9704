"""regraft.yaml: how to run, and what may change in, an agent that the user already has."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Literal
from urllib.parse import urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from regraft.errors import InputError
from regraft.settings.schema import Bounds, CommandLines, Names, Strict

# Only variables so named can go into a header, or a stranger's file could ask for your API key.
SECRET = re.compile(r"\$\{?(REGRAFT_SECRET_\w+)\}?")

# regraft sets these for each job.
RESERVED = re.compile(
    r"REGRAFT_.*|(OPENAI|ANTHROPIC)_(API_KEY|API_BASE|BASE_URL)|HTTPS?_PROXY|PATH|HOME|TMPDIR", re.I
)
DOCKERFILE = re.compile(r"(Docker|Container)file[^/]*$|\.dockerfile$")
IMAGE = r"^\w[\w./:@-]*$"


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError("must be the name of a variable")
    if RESERVED.fullmatch(name):
        raise ValueError("must be a variable that regraft does not set itself")
    return name


def _plain_value(value: object) -> object:
    if isinstance(value, str) and (SECRET.search(value) or "\0" in value):
        raise ValueError("must be plain text. A secret goes in a header, under allow_hosts")
    return str(value).lower() if isinstance(value, bool) else value


def _inside(path: str) -> str:
    if path.startswith("/") or ".." in path.split("/") or not path.strip("./"):
        raise ValueError("must be a path below the repository's root")
    return path


def _all_inside(paths: list[str]) -> list[str]:
    return list(map(_inside, paths))


def _image_or_dockerfile(image: str) -> str:
    is_path = DOCKERFILE.search(image) or image.startswith(".")
    if image.startswith("/") or ".." in image.split("/") or not (is_path or re.match(IMAGE, image)):
        raise ValueError("must be an image's name, or a Dockerfile's path within the repository")
    return image


def _metric_name(name: str) -> str:
    if not re.fullmatch(r"[^\s:=][^:=]{0,79}", name) or not name.isprintable():
        raise ValueError("must be the name before a number, such as val_loss, with no : or =")
    return name.strip()


def _pattern_with_a_group(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groups
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"must be a regular expression ({error})") from None
    if groups != 1:
        raise ValueError(r"must have one group, around the number, as in 'loss is (\S+)'")
    return pattern


def _command_or_none(line: str) -> str:
    if not line.strip() or "\0" in line:
        raise ValueError("must be a command, or none")
    return line


def _header(value: str) -> str:
    if "$" in SECRET.sub("", value) or not (value.isascii() and value.isprintable()):
        raise ValueError("must be plain text, with no variable but $REGRAFT_SECRET_...")
    return value


def _from_name(value: object) -> object:
    return {"host": value} if isinstance(value, str) else value


def _by_name(value: object) -> object:
    names = [value] if isinstance(value, str) else value
    return {str(name): name for name in names} if isinstance(names, list) else value


def _one_or_more(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


ExitCode = Annotated[int, Field(ge=1, le=255)]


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


def plain_requirement(line: str) -> str:
    """Paths, URLs and options are refused: installing from them would run code on the host."""
    try:
        requirement = Requirement(line)
        is_a_file = requirement.name.endswith((".txt", ".toml", ".lock", ".whl", ".gz", ".zip"))
        if not requirement.url and not is_a_file:
            return str(requirement)
    except InvalidRequirement:
        pass
    raise InputError(
        f"The requirement {line!r} is not a file in the repository, "
        "or a package such as openai>=1.0. Fix it."
    )


class Index(Strict):
    """A package index that the project's own files name."""

    url: str = Field(pattern=r"^(https?|file)://\S+$")
    packages: list[str] = []  # that come from it alone
    is_explicit: bool = False  # whether no other package may
    is_default: bool = False  # whether it takes the place of the usual index


class PackageSources(Strict):
    indexes: list[Index] = []
    # These are a lock's versions, for whichever of its packages are installed.
    pins: list[Annotated[str, Field(pattern=r"^\w[\w.-]*==[\w.+!-]+$")]] = []


class EvalKeys(Strict):
    """Those keys of regraft.yaml that flags can set too."""

    eval: CommandLines = []  # With these, there are no rows: the commands give the score.
    test_eval: CommandLines = []
    metric: Annotated[str, AfterValidator(_metric_name)] | None = None
    metric_pattern: Annotated[str, AfterValidator(_pattern_with_a_group)] | None = None
    minimize: bool | None = None  # If neither is given, the metric's name tells.
    maximize: bool | None = None
    require: Bounds = []
    allow_exit: Annotated[list[ExitCode], BeforeValidator(_one_or_more)] = []
    keep: Annotated[Names, AfterValidator(_all_inside)] = []  # of the files that an attempt writes
    profile: Annotated[str, AfterValidator(_command_or_none)] | None = None


class Project(EvalKeys):
    entry: str | None = Field(default=None, pattern=r"^[\w.]+:[\w.]+$")
    command: str | None = None
    editable: Names = ["."]
    protected: Names = []
    requirements: Names = []  # packages, and files that list them
    sources: PackageSources = PackageSources()  # It is read from those files.
    mount: Names = []
    own_packages: Annotated[Names, AfterValidator(_all_inside)] | None = None  # None: to be found
    models: Annotated[dict[str, str], BeforeValidator(_by_name)] = {}  # asked for -> served by
    env: dict[
        Annotated[str, AfterValidator(_variable)], Annotated[str, BeforeValidator(_plain_value)]
    ] = {}
    include: Annotated[Names, AfterValidator(_all_inside)] = []  # needed, though git ignores them
    writable: Annotated[Names, AfterValidator(_all_inside)] = []  # by each task, for itself
    hidden: Annotated[Names, AfterValidator(_all_inside)] = []  # for the last `eval` alone
    gpu: bool = False
    image: Annotated[str, AfterValidator(_image_or_dockerfile)] | None = None
    setup: str | None = None
    build: str | None = None
    check: str | None = None
    fork: bool = True  # Import the agent once in each sandbox, and fork for each task.
    allow_hosts: dict[
        Literal["task", "meta", "setup"], list[Annotated[Host, BeforeValidator(_from_name)]]
    ] = {}

    @property
    def command_lines(self) -> list[str]:
        others = self.check, self.build, self.command, self.setup
        return [*self.eval, *self.test_eval, *filter(None, others)]

    @property
    def dockerfile(self) -> str | None:
        """Return the path that `image` names, if it is one. `./docker` is a folder that has one."""
        if self.image and DOCKERFILE.search(self.image):
            return str(PurePosixPath(self.image))
        if self.image and self.image.startswith("."):
            return str(PurePosixPath(self.image, "Dockerfile"))
        return None

    @property
    def writable_folders(self) -> list[str]:
        """Return those to make for a task. A path with a suffix is a file, which the task makes."""
        paths = [(PurePosixPath(path), path.endswith("/")) for path in self.writable]
        return [str(path if slash or not path.suffix else path.parent) for path, slash in paths]

    @model_validator(mode="after")
    def _one_way_in(self) -> "Project":
        if self.entry and self.command:
            raise ValueError("must have an entry or a command, and only one")
        return self
