"""Time the calls that a benchmark makes into some files, to tell its first pass from its repeats.

This runs in the benchmark's own process, for a challenge. No measurement is taken from such a run.
"""

import atexit
import functools
import os
import pickle
import sys
import time
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import FunctionType, ModuleType
from typing import Any

REPORT = "regraft-passes:"
MOST_CALLS, MOST_SECONDS = 400_000, 10  # that are noted, and that noting them may take
WINDOW, MOST_PERIODS = 6, 20
SHARE_REPEATED = 0.9


class CallLog:
    """It notes the outermost calls: who was called with what, and how long that took."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = {os.path.realpath(path) for path in paths}
        self._keys: list[int] = []
        self._seconds: list[float] = []
        self._is_inside, self._overhead = False, 0.0

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        atexit.register(self._report)

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        spec, watch = PathFinder.find_spec(name, path), self._watch_inside
        if not spec or not spec.origin or os.path.realpath(spec.origin) not in self._paths:
            return None

        class Loader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                super().exec_module(module)
                watch(module, name)

        spec.loader = Loader(name, spec.origin)
        return spec

    def _watch_inside(self, holder: object, module: str) -> None:
        for name, value in list(vars(holder).items()):
            if getattr(value, "__module__", None) != module or name.startswith("_"):
                continue
            if isinstance(value, type) and isinstance(holder, ModuleType):
                self._watch_inside(value, module)
            elif isinstance(value, FunctionType) or hasattr(value, "cache_info"):
                setattr(holder, name, self._watched(value, isinstance(holder, type)))

    def _watched(self, function: Callable[..., Any], is_a_method: bool) -> Callable[..., Any]:
        def call(*arguments: Any, **named: Any) -> Any:
            if self._is_inside or len(self._keys) >= MOST_CALLS or self._overhead > MOST_SECONDS:
                return function(*arguments, **named)
            self._is_inside, noted = True, time.perf_counter()
            key = _key_of((function.__qualname__, arguments[is_a_method:], named))
            began = time.perf_counter()
            try:
                return function(*arguments, **named)
            finally:
                self._seconds.append(time.perf_counter() - began)
                self._keys.append(key)
                self._is_inside, self._overhead = False, self._overhead + began - noted

        watched = functools.wraps(function)(call)
        for name in ("cache_clear", "cache_info"):
            if hasattr(function, name):
                setattr(watched, name, getattr(function, name))
        return watched

    def _report(self) -> None:
        if found := passes_in(self._keys, self._seconds):
            print(f"\n{REPORT}", *found, file=sys.stderr)


def passes_in(keys: list[int], seconds: list[float]) -> tuple[int, float, float] | None:
    """Return how many passes there were, the time of the first, and the mean time of the others.

    A pass is a series of calls that is made again, in the same order. Inputs that merely recur, as
    they do in real work, make none.
    """
    start = len(keys) // 4
    window = keys[start : start + min(WINDOW, len(keys) // 4 or 1)]
    periods = (
        n - start for n in range(start + 1, len(keys)) if keys[n : n + len(window)] == window
    )
    for _, period in zip(range(MOST_PERIODS), periods, strict=False):
        again = [seconds[n] for n in range(period, len(keys)) if keys[n] == keys[n - period]]
        if len(again) >= SHARE_REPEATED * max(len(keys) - period - 2, period):
            later = sum(again) * period / len(again)
            return 1 + round(len(again) / period), sum(seconds) - sum(again), later
    return None


def _key_of(call: tuple[str, tuple[Any, ...], dict[str, Any]]) -> int:
    try:
        return hash(pickle.dumps(call))
    except Exception:  # Whatever an argument's own code raises, it is then known by its identity.
        return hash((call[0], *map(id, call[1])))
