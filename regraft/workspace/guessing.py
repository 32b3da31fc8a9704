"""Guess a regraft.yaml from the code of an agent that has none."""

import ast
import re

from regraft.files.tree import Tree

DRAFT = """\
# How regraft runs this agent. This is a guess: check it. All but the entry is optional.
entry: {entry}  # text in, text out. Or `command: ...`, which reads stdin and prints the answer.
requirements: [{requirements}]  # installed once, from wheels
models: [{models}]  # that it may call, by litellm's names
protected: [{protected}]  # there to read, and reset after every edit
# editable: [src, prompts]  # by default, all the rest
{check}check: python -m pytest -q  # that a child must pass
# allow_hosts:
#   task:
#     - host: https://api.example.com
#       headers: {{Authorization: Bearer $REGRAFT_SECRET_API}}
"""


def draft_project(tree: Tree) -> str:
    sources = {
        p: f.data.decode(errors="replace")
        for p, f in tree.items()
        if p.endswith(".py") and not re.search(r"(^|/)(tests?[/_]|conftest|setup)", p)
    }
    text = "\n".join(sources.values())
    prefixes = {
        "claude": "anthropic",
        "gpt": "openai",
        "gemini": "gemini",
        "text-embedding": "openai",
    }
    found = re.findall(r"""["']((claude|gpt|gemini|text-embedding)-[\w.-]+)["']""", text)
    tested = any(path.startswith("tests/") for path in tree)
    listed = [name for name in ("requirements.txt", "pyproject.toml") if name in tree][:1]
    sdks = [name for name in ("openai", "anthropic") if re.search(rf"(import|from) {name}\b", text)]
    return DRAFT.format(
        entry=_likeliest_entry(sources),
        requirements=", ".join((listed or sdks) + (["pytest"] if tested else [])),
        models=", ".join(dict.fromkeys(f"{prefixes[family]}/{name}" for name, family in found)),
        protected="tests" if tested else "",
        check="" if tested else "# ",
    )


def _likeliest_entry(sources: dict[str, str]) -> str:
    """Find a public function of one argument, in a file that calls a model, that nothing there
    calls.
    """
    guesses = [((False, False, 0), "module:function")]
    for path, source in sources.items():
        module = re.sub(r"^src/|(/__init__)?\.py$", "", path).replace("/", ".")
        uses_model = bool(re.search("openai|anthropic|litellm", source, re.I))
        functions = _functions_in(source)
        nodes = [node for function in functions for node in ast.walk(function)]
        called = {getattr(node.func, "id", "") for node in nodes if isinstance(node, ast.Call)}
        for function in functions:
            required = len(function.args.args) - len(function.args.defaults)
            if required == 1 and not function.name.startswith("_"):
                rank = (uses_model, function.name not in called, function.lineno)
                guesses.append((rank, f"{module}:{function.name}"))
    return max(guesses)[1]


def _functions_in(source: str) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError):
        return []
    return [s for s in statements if isinstance(s, ast.FunctionDef | ast.AsyncFunctionDef)]
