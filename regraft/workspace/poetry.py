"""Read Poetry's way of listing packages as the standard one."""

import re
from collections.abc import Iterator, Sequence

from regraft.records import Json


def packages_of(poetry: Json, wanted: Sequence[str]) -> Iterator[str]:
    """Yield what `poetry install` would, with the `wanted` extras and optional groups."""
    extras = {name for each in wanted for name in poetry.get("extras", {}).get(each, [])}
    for table in tables_of(poetry, wanted):
        for name, written in table.items():
            for choice in written if isinstance(written, list) else [written]:
                terms = choice if isinstance(choice, dict) else {"version": choice}
                if name != "python" and (not terms.get("optional") or name in extras):
                    yield _requirement(name, terms)


def tables_of(poetry: Json, wanted: Sequence[str] = ()) -> list[Json]:
    groups = [
        g for name, g in poetry.get("group", {}).items() if name in wanted or not g.get("optional")
    ]
    own = [poetry.get(key, {}) for key in ("dependencies", "dev-dependencies")]
    return own + [group.get("dependencies", {}) for group in groups]


def pins_in(lock: Json) -> list[str]:
    """A package that is locked at several versions, for several Pythons, is left to its range."""
    locked = [(each["name"], each["version"]) for each in lock.get("package", [])]
    names = [name for name, _ in locked]
    return [f"{name}=={version}" for name, version in locked if names.count(name) == 1]


def _requirement(name: str, terms: Json) -> str:
    if place := terms.get("git") or terms.get("path") or terms.get("url"):
        return f"{name} @ {place}"
    extras = f"[{','.join(terms['extras'])}]" if terms.get("extras") else ""
    pythons = [re.match(r"([<>=!~]+)(.*)", each) for each in _bounds(terms.get("python", "*"))]
    markers = [f"python_full_version {each[1]} '{each[2]}'" for each in pythons if each]
    markers += [f"sys_platform == '{terms['platform']}'"] if "platform" in terms else []
    markers += [f"({terms['markers']})"] if "markers" in terms else []
    bounds = ",".join(_bounds(terms.get("version", "*")))
    return f"{name}{extras}{bounds}" + (f"; {' and '.join(markers)}" if markers else "")


def _bounds(written: str) -> list[str]:
    """The standard has no "or", so only a lock narrows such a choice."""
    bounds = []
    for sign, version in (
        [] if "|" in written else re.findall(r"([<>=!~^]*) *(\d[\w.*+!-]*)", written)
    ):
        if sign in ("^", "~"):
            numbers = [int(part) for part in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
            first_set = next((n for n, part in enumerate(numbers) if part), len(numbers) - 1)
            fixed = first_set if sign == "^" else min(1, len(numbers) - 1)
            limit = [*numbers[:fixed], numbers[fixed] + 1]
            bounds += [f">={version}", f"<{'.'.join(map(str, limit))}"]
        else:
            bounds.append(f"{'==' if sign in ('', '=') else sign}{version}")
    return bounds
