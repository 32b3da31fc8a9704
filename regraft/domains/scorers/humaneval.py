"""Score a Python function by its tests, with the two in different sandboxes.

Each call that the tests make is carried to the candidate, and only plain data comes back. So
the candidate cannot read the tests, end them early, or return an object that equals everything.
"""

import json
import re
from pathlib import Path

from regraft.domains.base import DomainSpec, Grade, ScoringContext
from regraft.gateway.request import json_response
from regraft.records import Row

SOURCE = Path(__file__).with_name("humaneval_sides.py").read_text()
CALL_TIMEOUT, TESTS_TIMEOUT = 10, 300  # seconds


async def score(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
    name, tests = json.loads(row.hidden)
    blocks = re.findall(r"```[\w+]*[ \t]*\r?\n(.*?)(?:```|\Z)", prediction, re.S) or [prediction]
    code = next((block for block in reversed(blocks) if f"def {name}" in block), blocks[0])

    async def call_candidate(_: str, body: bytes) -> tuple[int, str, bytes]:
        arguments = [row.input, code, name, body.decode()]
        outcome = await context.run_apart("candidate", SOURCE, "call", arguments, CALL_TIMEOUT)
        return json_response({"value": outcome.value, "error": outcome.error})

    arguments = [row.input, tests, name]
    outcome = await context.run_apart(
        "tests", SOURCE, "check", arguments, TESTS_TIMEOUT, call_candidate
    )
    return Grade(float(outcome.value is True), outcome.error)
