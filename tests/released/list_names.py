"""Print the public names of the regraft on PYTHONPATH, with their parameters, as JSON.

released-names.json is this program's output for commit 57a3a28.
"""

import ast
import importlib
import inspect
import json
from pathlib import Path

import agent

EXPORTING = ["regraft.api", "regraft.workspace", "regraft.studio"]
DEFINING = ["regraft.progress", "meta_agent", "task_agent"]


def seed_modules():
    folder = Path(agent.__file__).parent
    files = sorted(folder.rglob("*.py"))
    names = [".".join(file.relative_to(folder.parent).with_suffix("").parts) for file in files]
    return [name.removesuffix(".__init__") for name in names]


def defined_in(module):
    for node in ast.parse(Path(module.__file__).read_text()).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for part in ast.walk(node):
                if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                    yield part.id


def parameters(value):
    if not (inspect.isfunction(value) or inspect.isclass(value)):
        return None
    try:
        return list(inspect.signature(value).parameters)
    except ValueError:  # An exception that adds no constructor has no signature.
        return None


def public_names():
    for name in [*EXPORTING, *DEFINING, *seed_modules()]:
        module = importlib.import_module(name)
        for member in module.__all__ if name in EXPORTING else defined_in(module):
            if member.startswith("_") or not hasattr(module, member):
                continue
            value = getattr(module, member)
            yield f"{name}:{member}", parameters(value)
            for method, function in vars(value).items() if inspect.isclass(value) else ():
                if inspect.isfunction(function) and not method.startswith(("_", "model_")):
                    yield f"{name}:{member}.{method}", parameters(function)


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(taken)}" for name, taken in public_names()]
    print("{\n" + ",\n".join(lines) + "\n}")
