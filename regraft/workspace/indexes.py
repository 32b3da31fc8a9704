"""Find the package indexes that a project's own files name, and the versions that they pin."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from packaging.markers import Marker

from regraft.errors import InputError
from regraft.files.tree import Tree
from regraft.records import Json
from regraft.settings.project import PackageSources
from regraft.settings.schema import validated
from regraft.workspace import poetry
from regraft.workspace.distribution import toml_in

INDEX_OPTION = re.compile(r"^\s*(-i|--index-url|--extra-index-url)[ =]+(\S+).*$", re.M)


def sources_in(paths: Iterable[str], tree: Tree) -> PackageSources:
    """`paths` are the files that list the project's packages."""
    indexes: list[Json] = []
    pins: list[str] = []
    for path in dict.fromkeys(paths):
        try:
            if path.endswith("pyproject.toml"):
                tools = toml_in(tree, path).get("tool", {})
                indexes += [*_of_uv(tools.get("uv", {})), *_of_poetry(tools.get("poetry", {}))]
            elif posixpath.basename(path) == "poetry.lock":
                pins += poetry.pins_in(toml_in(tree, path))
            elif not path.endswith(".lock"):
                options = INDEX_OPTION.findall(tree[path].data.decode("utf-8-sig", "replace"))
                indexes += [
                    {"url": url, "is_default": "extra" not in flag} for flag, url in options
                ]
        except (ValueError, TypeError, AttributeError, KeyError) as error:
            raise InputError(
                f"{path} has an index or a package that cannot be read: {error}"
            ) from None
    return validated(PackageSources, {"indexes": indexes, "pins": pins}, "the project's packages")


def _of_uv(uv: Json) -> Iterator[Json]:
    pinned = [
        (name, choice.get("index"))
        for name, written in uv.get("sources", {}).items()
        for choice in (written if isinstance(written, list) else [written])
        if "extra" not in choice and ("marker" not in choice or Marker(choice["marker"]).evaluate())
    ]
    for index in uv.get("index", []):
        yield {
            "url": index["url"],
            "packages": [name for name, source in pinned if source and source == index.get("name")],
            "is_explicit": index.get("explicit", False),
            "is_default": index.get("default", False),
        }
    yield from ({"url": url} for url in uv.get("extra-index-url", []))
    yield from [{"url": uv["index-url"], "is_default": True}] if "index-url" in uv else []


def _of_poetry(settings: Json) -> Iterator[Json]:
    listed = {name: terms for table in poetry.tables_of(settings) for name, terms in table.items()}
    pinned = {
        name: terms.get("source") for name, terms in listed.items() if isinstance(terms, dict)
    }
    for source in settings.get("source", []):
        if "url" in source:
            yield {
                "url": source["url"],
                "packages": [name for name, own in pinned.items() if own == source["name"]],
                "is_explicit": source.get("priority") == "explicit",
            }
