"""Check settings and YAML files, with errors that name the field."""

import difflib
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from regraft.errors import InputError
from regraft.records import Json
from regraft.records.metric import Bound
from regraft.settings.allowance import Allowance
from regraft.settings.yaml_loader import load_yaml

SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _seconds(value: object) -> object:
    if not isinstance(value, str) or re.fullmatch(r"[\d.]+", value):
        return _not_boolean(value)
    if not re.fullmatch(r"(\d+(\.\d+)?[smhd]\s*)+", value):
        raise ValueError("must be a length of time such as 90s, 45m or 1h30m")
    return sum(float(n) * SECONDS_IN[unit] for n, unit in re.findall(r"([\d.]+)(\w)", value))


def _share(value: object) -> object:
    written = re.fullmatch(r"(\d*\.?\d+)\s*(%?)", str(value).strip())
    share = float(written[1]) / (100 if written[2] else 1) if written else 0
    if not 0 < share <= 1:
        raise ValueError("must be a score above 0 and up to 1, such as 0.9 or 90%")
    return share


def _score(value: object) -> object:
    """90% is 0.9."""
    written = re.fullmatch(r"(\d*\.?\d+)\s*%", str(value).strip())
    return float(written[1]) / 100 if written else _not_boolean(value)


def _bounds(rules: list[str]) -> list[str]:
    return [str(Bound.parse(rule)) for rule in rules]


def _commands(lines: list[str]) -> list[str]:
    if not all(line.strip() and "\0" not in line for line in lines):
        raise ValueError("must be a command, or a list of commands")
    return lines


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Whole = Annotated[int, BeforeValidator(_not_boolean), Field(ge=0, lt=2**63)]
Count = Annotated[int, BeforeValidator(_not_boolean), Field(gt=0, lt=2**63)]
Positive = Annotated[float, BeforeValidator(_not_boolean), Field(gt=0)]
Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0)]
Share = Annotated[float, BeforeValidator(_share)]
Score = Annotated[float, BeforeValidator(_score)]
Names = Annotated[list[str], BeforeValidator(_listed)]
Bounds = Annotated[Names, AfterValidator(_bounds)]
CommandLines = Annotated[Names, AfterValidator(_commands)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


Model = TypeVar("Model", bound=BaseModel)


def validated(kind: type[Model], values: Any, source: str) -> Model:
    """Build `kind`, or raise an InputError that names each bad field."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = []
        for detail in error.errors()[:5]:
            name = ".".join(map(str, detail["loc"])).removesuffix(".[key]")
            if detail["type"] == "extra_forbidden":
                known = _fields_at(kind, detail["loc"][:-1])
                close = difflib.get_close_matches(str(detail["loc"][-1]), known, n=1)
                hint = f" (did you mean {close[0]}?)" if close else ""
                problems.append(f"{name} is unknown{hint}")
            elif detail["type"] == "model_type" and name:
                keys = ", ".join(_fields_at(kind, detail["loc"]))
                problems.append(f"{name} must be a mapping, with the names {keys}")
            elif detail["type"] == "missing":
                problems.append(f"{name} is missing")
            else:
                rule = re.sub(r"^(Value error,|Input|String) ", "", detail["msg"])
                given = detail["input"]
                if isinstance(given, tuple):  # A flag that may be repeated comes as one.
                    given = list(given) if given[1:] else given[0]
                problems.append(f"{name} {rule}, not {repr(given)[:60]}".strip())
        raise InputError(f"In {source}: {'; '.join(problems)}.") from None


def _fields_at(kind: Any, path: tuple[int | str, ...]) -> list[str]:
    """Return the names that are allowed at this place inside `kind`."""
    for step in path:
        fields = getattr(kind, "model_fields", {})
        # A step that names no field is a list's position or a mapping's key.
        kind = fields[step].annotation if step in fields else (get_args(kind) or [None])[-1]
        if get_origin(kind) is Annotated:
            kind = get_args(kind)[0]
    return list(getattr(kind, "model_fields", {}))


def parse_yaml(content: bytes, source: str) -> Json:
    """Return a mapping of settings, with `some-name` read as `some_name`."""
    allowance = Allowance(source, len(content), "Use fewer YAML aliases (`*name`) in it.")
    values, *others = load_yaml(content, allowance) or [None]
    if others:
        raise InputError(f"{source} holds several YAML documents. Delete the `---` between them.")
    if not isinstance(values, dict | None):
        raise InputError(f"{source} must hold lines of the form `name: value`.")
    return {str(name).replace("-", "_"): value for name, value in (values or {}).items()}


def read_yaml(path: Path) -> Json:
    try:
        return parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
