from pathlib import Path

from triage import write_prompt


def test_the_prompt_lists_the_teams():
    assert "billing: money" in write_prompt({"billing": "money"}, Path("prompt.md").read_text())
