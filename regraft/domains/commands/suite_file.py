"""What one test of a pytest suite consists of, apart from the other tests in its file."""

import ast
import textwrap
from collections.abc import Iterator

from regraft.workspace.imports import statements_in

Function = ast.FunctionDef | ast.AsyncFunctionDef
Table = ast.List | ast.Tuple | ast.Set | ast.Dict
SMALLEST_TABLE = 3  # items


class SuiteFile:
    def __init__(self, content: bytes) -> None:
        self._lines = content.splitlines(keepends=True)
        self._body = statements_in(content)
        self._functions = dict(_functions_in(self._body))

    def source_of(self, test_id: str) -> str:
        """Return the test, with the file's imports and the helpers that it names.

        Code that serves other tests too may hold their cases, so its tables are left out.
        """
        if not (test := self._functions.get(_function_name(test_id))):
            return ""
        named = {getattr(node, "id", None) or getattr(node, "arg", "") for node in ast.walk(test)}
        helpers = [f for name, f in self._functions.items() if name in named and f is not test]
        imports = [node for node in self._body if isinstance(node, ast.Import | ast.ImportFrom)]
        parts = [self._text(node, is_shared=True) for node in [*imports, *helpers]]
        return "\n".join([*parts, self._text(test, is_shared="[" in test_id)])

    def texts_in(self, test_id: str) -> list[str]:
        """Return the strings in a test that has a function to itself."""
        if not (test := self._functions.get(_function_name(test_id))) or "[" in test_id:
            return []
        nodes = [node for statement in test.body for node in ast.walk(statement)]
        return [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]

    def _text(self, node: ast.stmt, *, is_shared: bool) -> str:
        """A function's decorators come before its first line, so they are no part of this."""
        lines = self._lines[node.lineno - 1 : node.end_lineno]
        tables = list(_tables_in(node)) if is_shared else []
        for table in sorted(tables, key=lambda each: (-each.lineno, -each.col_offset)):
            first, last = table.lineno - node.lineno, (table.end_lineno or 0) - node.lineno
            joined = lines[first][: table.col_offset] + b"..." + lines[last][table.end_col_offset :]
            lines[first : last + 1] = [joined]
        return textwrap.dedent(b"".join(lines).decode(errors="replace")).strip()


def is_only_data(content: bytes, items: int) -> bool:
    """Say whether a module defines no function, and has a table of at least so many items."""
    module = ast.Module(statements_in(content), [])
    has_code = any(isinstance(node, Function | ast.Lambda) for node in ast.walk(module))
    return not has_code and any(_size_of(table) >= items for table in _tables_in(module))


def _function_name(test_id: str) -> str:
    return test_id.partition("[")[0].partition("::")[2]


def _functions_in(body: list[ast.stmt], prefix: str = "") -> Iterator[tuple[str, Function]]:
    for node in body:
        if isinstance(node, Function):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _functions_in(node.body, f"{prefix}{node.name}::")


def _tables_in(node: ast.AST) -> Iterator[Table]:
    decorators = getattr(node, "decorator_list", [])
    for child in ast.iter_child_nodes(node):
        is_read = not isinstance(getattr(child, "ctx", None), ast.Store)
        if isinstance(child, Table) and is_read and _size_of(child) >= SMALLEST_TABLE:
            yield child
        elif child not in decorators:
            yield from _tables_in(child)


def _size_of(table: Table) -> int:
    return len(table.keys if isinstance(table, ast.Dict) else table.elts)
