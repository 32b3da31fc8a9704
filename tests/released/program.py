"""Use the released library as its docs describe."""

import asyncio
import sys
from pathlib import Path

from agent.llm import get_response_from_llm
from agent.llm_withtools import chat_with_agent
from agent.tools import calc, load_tools
from meta_agent import MetaAgent
from regraft.api import InputError, RegraftError, RunResult, Settings, Stopped, run
from regraft.progress import Progress
from regraft.studio import BaseSpecialist, Context
from regraft.workspace import diff_versus_commit, reset_paths_to_commit
from task_agent import TaskAgent

MODEL = "openai/x"


class Watcher(Progress):
    def __init__(self):
        self.generations, self.tokens = [], 0

    def finished(self, generation):
        self.generations.append((generation.id, generation.parent, generation.val))
        assert generation.val_n == 20

    def totals(self, spent, seconds_left, waiting_because):
        self.tokens = spent.tokens


class Shouter(BaseSpecialist):
    name, capabilities = "shouter", ("shouting",)

    async def execute(self, request, context):
        return await context.ask_model("Shout.", request)


async def shout(instructions, text):
    return text.upper()


watcher = Watcher()
settings = Settings(domain=[sys.argv[1]], model=MODEL, generations=1, out="run")
result = run(settings, progress=watcher)
assert isinstance(result, RunResult) and (result.best, result.score, result.gain) == (1, 1, True)
assert result.path.name == "run" and result.baseline < result.score and result.ci95[0] > 0
assert result.cost_usd is None and result.tokens >= watcher.tokens > 0
assert watcher.generations == [(0, None, 0.2), (1, 0, 1)]

try:
    run(Settings(domain=["missing.csv"], model=MODEL))
except InputError as error:
    assert isinstance(error, RegraftError) and issubclass(Stopped, RegraftError)
else:
    raise AssertionError("A missing file was accepted.")

Path("checkout/kept.txt").write_text("new\n")
Path("checkout/domains/reset.txt").write_text("new\n")
reset_paths_to_commit("checkout", "HEAD", ["domains/"])
patch = diff_versus_commit("checkout", "HEAD")
assert "kept.txt" in patch and "reset.txt" not in patch

assert asyncio.run(Shouter().execute("hi", Context({}, "", shout, shout))) == "HI"

assert get_response_from_llm("Say done.", MODEL)[0] == "Done."
assert chat_with_agent("Say done.", MODEL, logging=str)[-1]["content"] == "Done."
assert "376.0" in calc.tool_function("loan_payment(12000, 0.08, 36)")
assert len(load_tools(["calc", "configure"])) == 2
assert TaskAgent(MODEL, "task.md").forward({"input": "Say done."})[0] == "Done."
MetaAgent(MODEL, "meta.md").forward("checkout", "results", iterations_left=1)
assert "Done." in Path("meta.md").read_text()
print("Every part worked.")
