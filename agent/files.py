"""Read YAML files. Parsing is slow, so each text is parsed once."""

from contextlib import suppress
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import yaml

_parsed = cache(yaml.safe_load)


def read_yaml(path: Path) -> Any:
    return deepcopy(_parsed(path.read_bytes()))


def parse_ahead(*paths: Path) -> None:
    """Call this at import, which all tasks share. A fault shows when the file is read."""
    for path in paths:
        with suppress(OSError, yaml.YAMLError):
            read_yaml(path)
