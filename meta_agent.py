"""The meta agent edits this codebase, itself included, to make the next generation."""

import contextlib
import os
import subprocess
from functools import partial
from pathlib import Path
from string import Template

from agent import domain, results
from agent.base_agent import DEFAULT_HISTORY_FILE, AgentSystem
from agent.llm import CONTEXT_TOKENS, DEFAULT_MODEL, MAX_TOOL_CALLS, SMALL_MODEL, Message
from agent.llm_withtools import chat_with_agent
from agent.snapshot import snapshot
from agent.tools import clip, load_tools

PROMPTS = Path(__file__).parent / "agent" / "prompts"
BARE_PROMPT = bool(os.environ.get("REGRAFT_BARE_PROMPT"))
COMMAND = os.environ.get("REGRAFT_META_COMMAND")  # somebody's coding tool, in our place
TRIAL_BY_COMMAND = (
    "\n\nYou have no `try_agent` tool. Run this in its place: "
    f"`PYTHONPATH={Path(__file__).parent} python -m agent.trial --rows 5`"
)


class MetaAgent(AgentSystem):
    def __init__(
        self, model: str = DEFAULT_MODEL, chat_history_file: str | Path = DEFAULT_HISTORY_FILE
    ) -> None:
        super().__init__(model, chat_history_file)
        load_tools("all")  # Fail now if one is broken, not when this agent becomes a parent.

    def forward(
        self, repo_path: str | Path, eval_path: str | Path, iterations_left: int | None = None
    ) -> None:
        """Edit the files in `repo_path`, given the results in `eval_path`."""
        os.environ["REGRAFT_EVAL_PATH"] = str(Path(eval_path).absolute())  # for the tools
        instruction = f"Modify any part of the codebase at `{repo_path}`."
        with contextlib.chdir(repo_path):
            if not BARE_PROMPT:
                instruction += f"\n\n{self.briefing(iterations_left)}"
            if COMMAND:
                if not BARE_PROMPT:
                    instruction += TRIAL_BY_COMMAND
                env = os.environ | {"REGRAFT_INSTRUCTION": instruction}
                subprocess.run(
                    ["bash", "-c", COMMAND], input=instruction.encode(), env=env, check=True
                )
            elif SMALL_MODEL and not BARE_PROMPT and Path("agent/config.yaml").exists():
                self.make_one_checked_edit(instruction)
            else:
                chat_with_agent(
                    instruction, self.model, None, self.log, "all", max_tool_calls=MAX_TOOL_CALLS
                )

    def briefing(self, iterations_left: int | None) -> str:
        template = _read(PROMPTS / ("meta_small.md" if SMALL_MODEL else "meta.md"))
        layout = _read(PROMPTS / ("borrowed.md" if domain.BORROWED else "own.md"))
        return Template(template.replace("$layout", layout)).safe_substitute(
            program=_read("program.md") or _read(domain.HOME / "program.md"),
            project=clip(_read("regraft.yaml"), 4000),
            goal=domain.goal() or "Not stated. Work it out from the training rows.",
            config=clip(_read("agent/config.yaml"), 800 if SMALL_MODEL else 4000),
            snapshot=snapshot(max_files=12 if SMALL_MODEL else 200),
            digest=results.digest(1400 if SMALL_MODEL else min(CONTEXT_TOKENS // 4, 24_000)),
            eval_path=results.folder(),
            iterations_left="unknown" if iterations_left is None else iterations_left,
            max_tool_calls=MAX_TOOL_CALLS,
        )

    def make_one_checked_edit(self, instruction: str) -> None:
        """Small models break whatever they edit by hand, so they start from the typed tool."""
        ask = partial(
            chat_with_agent,
            model=self.model,
            logging=self.log,
            tools_available="all",
            max_tool_calls=1,
            tool_choice={"type": "function", "function": {"name": "configure"}},
            temperature=1.0,
        )
        history: list[Message] = []
        for _ in range(min(3, MAX_TOOL_CALLS)):
            history = ask("Try again." if history else instruction, msg_history=history)
            if history[-1]["role"] == "tool" and not history[-1]["content"].startswith("Error"):
                return


def _read(name: str | Path) -> str:
    path = Path(name)
    return path.read_text(encoding="utf-8", errors="replace").strip() if path.is_file() else ""
