"""Follow a Python file's imports through a tree, without running any."""

import ast
import posixpath
from collections.abc import Iterable, Iterator

ROOTS = ("", "src")  # from which an absolute import is looked for, besides the file's own folder


def statements_in(source: str | bytes) -> list[ast.stmt]:
    """There are none if it is for another Python, or is not Python."""
    try:
        return ast.parse(source).body
    except (SyntaxError, ValueError):
        return []


def imports_of(
    path: str, source: str, *, top_level: bool = False
) -> Iterator[tuple[str, list[str]]]:
    """Yield each module that it imports, and its parents, with the paths where each could be.

    A relative import has no name. Those below the `top_level` may be optional.
    """
    folder, statements = posixpath.dirname(path), statements_in(source)
    nodes = statements if top_level else [node for each in statements for node in ast.walk(each)]
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, start = getattr(node, "level", 0), getattr(node, "module", None)
            homes = [posixpath.join(folder, *[".."] * (level - 1))] if level else [folder, *ROOTS]
            for alias in node.names:
                for module in with_parents(f"{start}.{alias.name}" if start else alias.name):
                    yield "" if level else module, files_of(module, homes)


def with_parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts) + 1)]


def files_of(
    module: str, homes: Iterable[str] = ROOTS, in_package: str = "__init__.py"
) -> list[str]:
    stems = [posixpath.normpath(posixpath.join(home, *module.split("."))) for home in homes]
    return [path for stem in stems for path in (f"{stem}.py", f"{stem}/{in_package}")]
