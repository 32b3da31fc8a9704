"""An agent on Google's own SDK, and a scorer that reads its files and the agent's calls."""

import json

from tests.conftest import make_repo, regraft, run_on, status, write
from tests.scripted import write_sums

BOT = '''
import pydantic
from google import genai
from google.genai import types

class Sum(pydantic.BaseModel):
    total: int

def add(first: int, second: int) -> int:
    """Add two numbers."""
    return first + second

def answer(question: str) -> str:
    client, name = genai.Client(), "gemini-2.5-flash"
    config = types.GenerateContentConfig(system_instruction="Use the tool.", tools=[add])
    said = client.models.generate_content(model=name, contents=question, config=config).text
    shaped = {"response_mime_type": "application/json", "response_schema": Sum}
    (piece,) = client.models.generate_content_stream(model=name, contents=said, config=shaped)
    assert client.models.count_tokens(model=name, contents=said).total_tokens
    return str(Sum.model_validate_json(piece.text).total)
'''
SCORER = """
import json, pathlib
from helpers import is_a_call
ALLOWED = json.loads((pathlib.Path(__file__).parent / "fixtures" / "tools.json").read_text())

def score(prediction, target, trace):
    used = [call["function"]["name"] for turn in filter(is_a_call, trace) for call in turn["tool_calls"]]
    return prediction == target and used == ALLOWED
"""


def model(request):
    last = request["messages"][-1]
    if form := request.get("response_format"):
        assert form["json_schema"]["schema"]["properties"]["total"]["type"] == "integer"
        return json.dumps({"total": int(last["content"])})
    if last["role"] == "tool":
        return str(json.loads(last["content"])["result"])
    if not request.get("tools"):
        return "OK"
    assert request["messages"][0] == {"role": "system", "content": "Use the tool."}
    return [("add", {"first": int(last["content"].split()[2]), "second": 1000})]


def test_google_genai_is_served_and_a_scorer_sees_its_calls(endpoint, tmp_path):
    endpoint.script = model
    project = (
        "entry: bot:answer\nrequirements: [google-genai]\nmodels: {gemini-2.5-flash: openai/x}"
    )
    make_repo("repo", {"bot.py": BOT, "regraft.yaml": project})
    beside = {
        "helpers.py": "is_a_call = lambda turn: turn.get('tool_calls')",
        "unnamed.txt": "PRIVATE",
    }
    write("marking", {"grade.py": SCORER, "fixtures/tools.json": '["add"]', **beside})
    data = write_sums(tmp_path / "few.jsonl", 3, 3, 3)
    assert "FAIL" not in regraft("domains", "check", data, "--scorer=marking/grade.py").output
    regraft(*run_on(data, 0), "--repo=repo", "--scorer=marking/grade.py")
    assert status()["test"]["best"] == 1
    assert b"UFJJVkFURQ" not in (tmp_path / "run/run.db").read_bytes()
    (tmp_path / "marking/fixtures/tools.json").unlink()
    regraft("replay", "run")
