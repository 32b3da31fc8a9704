"""Route a support ticket to a team, with the anthropic package and an internal API."""

from pathlib import Path

import requests
from anthropic import Anthropic

DIRECTORY = "http://localhost:8731"


def list_teams() -> dict[str, str]:
    response = requests.get(f"{DIRECTORY}/teams", timeout=10)
    response.raise_for_status()
    return dict(response.json())


def write_prompt(teams: dict[str, str], template: str) -> str:
    listed = "\n".join(f"{name}: {duties}" for name, duties in teams.items())
    return template.replace("{teams}", listed)


def triage(ticket: str) -> str:
    template = Path(__file__).with_name("prompt.md").read_text()
    reply = Anthropic().messages.create(
        model="claude-haiku-4-5",
        max_tokens=50,
        system=write_prompt(list_teams(), template),
        messages=[{"role": "user", "content": ticket}],
    )
    return "".join(block.text for block in reply.content if block.type == "text").strip()
