"""What the user says, by a flag or in the --config file. Planning makes a RunSpec of it."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from regraft.errors import InputError
from regraft.records import Json
from regraft.settings.project import EvalKeys
from regraft.settings.schema import Count, Names, Strict, Whole, read_yaml, validated
from regraft.settings.spec import RunOptions

ROWS = "rows"  # the name of a domain whose rows were given in memory


class Reading(Strict):
    """How to read and sample a data file: in domain.yaml, or for the whole run."""

    input_column: str | None = None
    target_column: str | None = None
    extra_column: Names = []
    file_column: Names = []
    ignore_column: Names = []
    lists: Literal["any", "all", "whole"] | None = None  # what a target that is a list means
    no_header: bool = False
    skip_incomplete: bool = False
    rubric: str | None = None  # the text, or a file that holds it
    slice: Names = []
    encoding: str | None = None
    keep_near_copies: bool = False
    train_size: Count | None = None
    val_size: Count | None = None
    test_size: Count | None = None


class Settings(Reading, EvalKeys, RunOptions):
    domain: Names = ["helpdesk"]
    rows: list[Json] | None = Field(default=None, exclude=True, repr=False)  # given as `domain`
    goal: str | None = None
    split_seed: Whole = 0
    generations: Whole | None = None
    editable: Names = []
    check: str | None = None
    mount: Names = []
    gpu: bool | None = None
    project: str | None = None  # a file that takes the place of regraft.yaml
    meta_requirement: Names = []
    agents_dir: str = "agents"
    out: str | None = None
    dry_run: bool = False

    @model_validator(mode="before")
    @classmethod
    def _take_rows_from_domain(cls, values: Any) -> Any:
        """`domain` may be the rows themselves: a list of dicts, or a pandas or polars DataFrame."""
        given: Any = values.get("domain") if isinstance(values, dict) else None
        if isinstance(given, list) and len(given) == 1 and hasattr(given[0], "columns"):
            given = given[0]
        if hasattr(given, "to_dicts"):
            given = given.to_dicts()
        elif hasattr(given, "to_json"):  # This makes null of NaN, and text of dates.
            given = json.loads(
                given.to_json(orient="records", date_format="iso", double_precision=15)
            )
        if isinstance(given, list) and any(isinstance(row, dict) for row in given):
            return values | {"domain": [ROWS], "rows": given}
        return values


def load_settings(config: Path | None, flags: Json) -> Settings:
    """Flags that were given win over the file."""
    values = read_yaml(config) if config else {}
    if isinstance(values.get("project"), dict):
        raise InputError(
            f"In {config}: project belongs in the repository's regraft.yaml, or in a file that it "
            "names."
        )
    values = {"from_" if name == "from" else name: value for name, value in values.items()}
    validated(Settings, values, str(config))
    given = {k: v for k, v in flags.items() if v is not None and v is not False and v != ()}
    if "model" in given:
        values = {k: v for k, v in values.items() if k not in ("meta_model", "task_model")}
    return validated(Settings, values | given, "the options")
