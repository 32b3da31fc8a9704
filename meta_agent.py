"""The meta agent edits this codebase, itself included, to make the next generation."""

import contextlib
import os
import re
import subprocess
from pathlib import Path
from string import Template

from agent import domain, results, small_model, specialist, trial
from agent.base_agent import DEFAULT_HISTORY_FILE, AgentSystem
from agent.llm import (
    CONTEXT_TOKENS,
    DEFAULT_MODEL,
    MAX_TOOL_CALLS,
    SMALL_MODEL,
    LLMError,
    Message,
    complete,
)
from agent.llm_withtools import chat_with_agent
from agent.snapshot import snapshot
from agent.tools import clip, describe, load_tools

PROMPTS = Path(__file__).parent / "agent" / "prompts"
# The prompt's file, and how much it holds: characters of config, files, characters of results.
BRIEFING = ("meta.md", 4000, 200, min(CONTEXT_TOKENS // 4, 24_000))
NOT_FOR_EDITING = small_model.TOOLS + specialist.TOOLS  # Every other tool is offered.
BARE_PROMPT = bool(os.environ.get("REGRAFT_BARE_PROMPT"))
PACKAGES = os.environ.get("REGRAFT_PACKAGES")
LIMITS = os.environ.get("REGRAFT_EDIT_LIMITS")  # on time and trials, in words
COMMAND = os.environ.get("REGRAFT_META_COMMAND")  # somebody's coding tool, in our place
METRIC = os.environ.get("REGRAFT_METRIC")  # a number to improve, in place of tasks
ROWS = "" if METRIC else " --rows 20"
TRIAL_BY_COMMAND = f"`PYTHONPATH={Path(__file__).parent} python -m agent.trial{ROWS}`"
TRYING = f"- **Try it.** {TRIAL_BY_COMMAND if COMMAND else '`try_agent`'} " + (
    "measures your edit once, as an evaluation would. One attempt may be luck."
    if METRIC
    else "runs your edit beside its parent. Pick failing rows to see if a fix works, and fresh "
    "ones to see if it is general."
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
                env = os.environ | {"REGRAFT_INSTRUCTION": instruction}
                subprocess.run(
                    ["bash", "-c", COMMAND], input=instruction.encode(), env=env, check=True
                )
            elif SMALL_MODEL and not BARE_PROMPT and small_model.can_configure():
                self.make_one_checked_edit(instruction)
            else:
                left_out = NOT_FOR_EDITING + (() if trial.AVAILABLE else ("try_agent",))
                tools = [name for name in load_tools("all") if name not in left_out]
                history = chat_with_agent(
                    instruction, self.model, None, self.log, tools, max_tool_calls=MAX_TOOL_CALLS
                )
                if history[-1]["role"] == "tool" and not BARE_PROMPT:
                    self.ask_for_its_account(history, tools)

    def ask_for_its_account(self, history: list[Message], tools: list[str]) -> None:
        """It has used its last tool call, and later generations still need its hypothesis."""
        messages = [*history, {"role": "user", "content": "No tool calls are left. Finish now."}]
        with contextlib.suppress(LLMError):
            definitions = describe(load_tools(tools))
            reply, _ = complete(messages, self.model, tools=definitions, tool_choice="none")
            self.log(f"## Assistant\n\n{reply.get('content') or ''}")

    def briefing(self, iterations_left: int | None) -> str:
        prompt, config_size, files, digest_size = small_model.BRIEFING if SMALL_MODEL else BRIEFING
        template = _read(PROMPTS / ("meta_metric.md" if METRIC else prompt))
        if results.section("own_turn"):  # The steps for improving a task do not apply.
            template = re.sub(r"(?m)^- \*\*(Read|Make) .*\n", "", template)
        layout = _read(
            PROMPTS / ("own.md" if Path("agent/config.yaml").exists() else "borrowed.md")
        )
        project, more = clip(_read("regraft.yaml"), 4000), results.section("folder")
        left = "unknown" if iterations_left is None else iterations_left
        text = Template(template.replace("$layout", layout)).safe_substitute(
            facts=results.section("facts") or f"Goal: {domain.goal() or 'Not stated.'}",
            program=_read("program.md") or _read(domain.HOME / "program.md"),
            project=project and f"`regraft.yaml` says how it is run:\n```yaml\n{project}\n```",
            goal=domain.goal() or "Not stated. Work it out from the training rows.",
            config=clip(_read("agent/config.yaml"), config_size),
            snapshot=snapshot(max_files=files),
            source=results.section("source"),
            grader=results.section("grader"),
            profile=results.section("profile"),
            output=clip(results.section("output"), digest_size // 4),
            digest=results.digest(digest_size),
            notebook=(notes := results.section("notebook")) and f"# The notebook\n\n{notes}",
            folder=more and f"There is more in `{results.folder()}`:\n{more}",
            trying=TRYING if trial.AVAILABLE else "",
            iterations=""
            if iterations_left is None
            else f"Iterations left after this one: {left}.",
            iterations_left=left,
            max_tool_calls=MAX_TOOL_CALLS,
            limits=f", {LIMITS}" if LIMITS else "",
            packages=f"PyYAML, {PACKAGES}" if PACKAGES else "PyYAML",
            eval_path=results.folder(),
        )
        return text.strip()

    def make_one_checked_edit(self, instruction: str) -> None:
        small_model.make_one_checked_edit(instruction, self.model, self.log)


def _read(name: str | Path) -> str:
    path = Path(name)
    return path.read_text(encoding="utf-8", errors="replace").strip() if path.is_file() else ""
