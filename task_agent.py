"""The task agent answers one task. It is built from agent/config.yaml."""

from functools import partial
from pathlib import Path
from typing import Any

from agent import config, domain, small_model
from agent.base_agent import DEFAULT_HISTORY_FILE, AgentSystem
from agent.content import parts_for
from agent.files import parse_ahead
from agent.llm import DEFAULT_MODEL, MAX_TOOL_CALLS, SMALL_MODEL, Message
from agent.llm_withtools import chat_with_agent
from agent.memory import MEMORIES
from agent.planners import PLANNERS
from agent.tools import load_tools
from agent.tools.bash import IN_TASK_ENVIRONMENT

parse_ahead(config.FILE, *domain.DOMAINS.glob("*/domain.yaml"))


class TaskAgent(AgentSystem):
    def __init__(
        self, model: str = DEFAULT_MODEL, chat_history_file: str | Path = DEFAULT_HISTORY_FILE
    ) -> None:
        super().__init__(model, chat_history_file)
        self.config = config.load()
        load_tools(self.config.tools)  # Fail now if one is missing, not on every task.

    def forward(self, inputs: dict[str, Any]) -> tuple[str, list[Message]]:
        """`inputs` has the task's text as "input", and perhaps "messages" or paths of "files".

        Returns the prediction and the history.
        """
        settings = self.config
        memory = MEMORIES[settings.memory]()
        system = f"{settings.instructions()}\n\n{domain.goal(inputs.get('domain'))}".strip()
        lists = {k: inputs[k] for k in ("messages", "files") if isinstance(inputs.get(k), list)}
        task, chat = inputs["input"], list(lists.get("messages", []))
        while chat and chat[0]["role"] == "system" and isinstance(chat[0]["content"], str):
            system = f"{system}\n\n{chat.pop(0)['content']}".strip()
        history: list[Message] = [{"role": "system", "content": system}] if system else []
        for example in settings.few_shot_examples + memory.recall(inputs, settings.memory_size):
            history.append({"role": "user", "content": str(example["input"])})
            history.append({"role": "assistant", "content": str(example["output"])})
        if "messages" in lists:
            asks = chat and chat[-1]["role"] == "user" and isinstance(chat[-1]["content"], str)
            task = chat.pop()["content"] if asks else "Reply now."
            history += chat
        if files := lists.get("files"):
            history.append({"role": "user", "content": parts_for(files)})
            task = task or "Do the task for this file."
        for name, value in inputs.items():  # extra columns, or a terminal task's environment
            task += "" if name in ("id", "domain", "input", *lists) else f"\n\n{name}:\n{value}"
        planner = PLANNERS[settings.planner]
        history = planner(task, history, self.chat, memory, settings.max_steps)
        return (history[-1].get("content") or "").strip(), history

    def chat(self, message: str, history: list[Message]) -> list[Message]:
        tools, limit = self.config.tools, min(self.config.max_steps, MAX_TOOL_CALLS)
        if IN_TASK_ENVIRONMENT:
            tools, limit = tools if tools == "all" else [*tools, "bash"], MAX_TOOL_CALLS
        ask = partial(
            chat_with_agent,
            model=self.model,
            logging=self.log,
            tools_available=tools,
            max_tool_calls=limit,
            temperature=self.config.temperature,
        )
        if tools and SMALL_MODEL and not IN_TASK_ENVIRONMENT:
            history = small_model.use_one_tool(ask, message, history)
        else:
            history = ask(message, msg_history=history)
        if history[-1]["role"] == "tool":
            last_call = "Now give your answer, with no more tool calls."
            history = ask(last_call, msg_history=history, tool_choice="none", max_tool_calls=0)
        return history
