"""Small agents as teams build them, from `regraft init` to a branch. Only regraft.yaml is edited."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.conftest import column, git, make_repo, regraft, run_on, status, write
from tests.scripted import Raw, bash, is_meta, sums, write_sums


def to_a_branch(endpoint, file, additions="", script=None):
    """Return what `init` said. The edit raises the level in `file`."""
    said = regraft("init", "repo").stdout
    with open("repo/regraft.yaml", "a") as project:
        project.write(additions)
    edits = sums([bash(f"sed -i 's/level 1/level 9/' {file}")])
    endpoint.script = (lambda request: script(request, edits)) if script else edits
    regraft(*run_on(Path("sums.jsonl"), 1), "--repo=repo")
    state = status()
    assert (column(state, "val"), state["test"]["best"]) == ([0, 1], 1)
    regraft("export", "run", "best", "better", "--as", "branch")
    assert git("repo", "diff", "--name-only", "HEAD", "better") == file
    return said


@pytest.fixture(autouse=True)
def few_rows(clean_slate):
    return write_sums(Path("sums.jsonl"), 2, 1, 1)


PYDANTIC_AI = """
import os
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel

class Sum(BaseModel):
    total: str
    region: str = os.environ["SHOP_REGION"]

adder = Agent(OpenAIChatModel("gpt-6-luna"), output_type=Sum, instructions="Work at level 1.")

async def add(question: str) -> Sum:
    return (await adder.run(question)).output

@adder.tool_plain
def look_up(topic: str) -> str:
    return "Nothing."
"""
PYPROJECT = """
[project]
name = "adder"
version = "1"
requires-python = ">=3.11"
dependencies = ["pydantic-ai-slim[openai]>=1,<2"]
[dependency-groups]
dev = ["pytest"]
"""


def test_pydantic_ai_with_a_lock_a_src_layout_and_a_model_for_an_answer(endpoint, few_rows):
    test = "from adder.agent import Sum\ndef test_it(): assert Sum(total='1').region == 'north'\n"
    files = {
        "src/adder/agent.py": PYDANTIC_AI,
        "pyproject.toml": PYPROJECT,
        "tests/test_a.py": test,
    }
    write("repo", files)
    subprocess.run([find_uv_bin(), "lock", "--quiet"], cwd="repo", check=True)
    make_repo("repo", {})
    rows = [json.loads(line) for line in few_rows.read_text().splitlines()]
    rows = [row | {"target": {"region": "north", "total": str(row["target"])}} for row in rows]
    few_rows.write_text("\n".join(map(json.dumps, rows)))

    def script(request, plain):
        if is_meta(request) or "tools" not in request:
            return plain(request)
        return [("final_result", {"total": plain(request)})]

    said = to_a_branch(endpoint, "src/adder/agent.py", "env: {SHOP_REGION: north}\n", script)
    assert "Could not guess the value of SHOP_REGION" in said


GRAPH = """
from typing import TypedDict
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langgraph.graph import START, StateGraph

embeddings = OpenAIEmbeddings(model="text-embedding-3-small", check_embedding_ctx_length=False)
chat = ChatOpenAI(model="gpt-6-luna")

class State(TypedDict):
    text: str

def solve(question):
    return graph.invoke({"text": question})["text"]

def reply(state):
    [note] = InMemoryVectorStore.load("index/notes.json", embeddings).similarity_search(state["text"], k=1)
    return {"text": chat.invoke([("system", note.page_content), ("user", state["text"])]).content}

graph = StateGraph(State).add_node(reply).add_edge(START, "reply").compile()
"""
MAKE_INDEX = """
from graph import InMemoryVectorStore, embeddings
InMemoryVectorStore.from_texts([open("note.md").read()], embeddings).dump("index/notes.json")
"""


@pytest.mark.slow
def test_langgraph_with_an_index_of_embeddings_that_each_child_builds(endpoint):
    files = {"graph.py": GRAPH, "make_index.py": MAKE_INDEX, "note.md": "Work at level 1."}
    make_repo("repo", files | {"requirements.txt": "langgraph\nlangchain-openai\nnumpy\n"})

    def script(request, plain):
        if not request["path"].endswith("/embeddings"):
            return plain(request)
        vectors = [{"index": n, "embedding": [1.0, 0.5]} for n in range(len(request["input"]))]
        return Raw(200, {"data": vectors, "usage": {"prompt_tokens": 5, "total_tokens": 5}})

    to_a_branch(endpoint, "note.md", "build: python make_index.py\n", script)


TYPESCRIPT = """
import { readFileSync } from "node:fs";
import OpenAI from "openai";
const client = new OpenAI();
const reply = await client.chat.completions.create({ model: "gpt-6-luna", messages: [
  { role: "system", content: "Work at level 1." }, { role: "user", content: readFileSync(0, "utf8") }] });
console.log(reply.choices[0].message.content);
"""
PACKAGE = {
    "type": "module",
    "scripts": {
        "build": "tsc --noCheck --module nodenext --outDir out main.ts",
        "start": "node out/main.js",
    },
    "dependencies": {"openai": "^6"},
    "devDependencies": {"typescript": "~5.9"},
}


@pytest.mark.skipif(not shutil.which("npm", path=os.defpath), reason="the system has no npm")
def test_typescript_with_npm_ci_and_tsc(endpoint):
    write("repo", {"main.ts": TYPESCRIPT, "package.json": json.dumps(PACKAGE)})
    subprocess.run(["npm", "install", "--package-lock-only", "--no-audit"], cwd="repo", check=True)
    make_repo("repo", {".gitignore": "node_modules\nout\n"})
    assert "Could not guess" not in to_a_branch(endpoint, "main.ts")
    assert "node_modules" not in git("run/archive.git", "ls-tree", "-r", "gen_1")
