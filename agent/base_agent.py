"""What the task agent and the meta agent share."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from agent.llm import DEFAULT_MODEL

DEFAULT_HISTORY_FILE = "./outputs/chat_history.md"


class AgentSystem(ABC):
    def __init__(
        self, model: str = DEFAULT_MODEL, chat_history_file: str | Path = DEFAULT_HISTORY_FILE
    ) -> None:
        self.model = model
        self.chat_history_file = Path(chat_history_file).absolute()

    def log(self, text: str) -> None:
        """Append to the chat history file."""
        self.chat_history_file.parent.mkdir(parents=True, exist_ok=True)
        with self.chat_history_file.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{text}\n\n")

    @abstractmethod
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Do the agent's job."""
