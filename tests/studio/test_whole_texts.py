"""The studio cuts and loses nothing of the user's, and takes only a clear yes for a yes."""

import json
from pathlib import Path

import pytest

from tests.conftest import config, git, write
from tests.studio.test_studio import agent, create, current, model, plan  # noqa: F401

# ruff: noqa: F811
SCRIPT = "SELECT 'é';\n" * 3000 + "DROP TABLE users;"
SMALL = {"task": {"context": 9000}, "meta": {"context": 9000}}


def sent(endpoint):
    return "\n".join(str(m["content"]) for r in endpoint.requests for m in r["messages"])


@pytest.fixture
def reader(model):
    agent("create", "Answers questions", "--name", "reader", "--no-model")
    model.plain = lambda _: "1"


@pytest.mark.parametrize(
    ("who", "name", "encoding"),
    [
        ("reader", "m.sql", "utf-8"),
        ("reader", "m.csv", "utf-8"),
        ("reader", "m.sql", "utf-16"),
        ("coder", "m.sql", "utf-8"),
        ("calculator", "m.txt", "utf-8"),
    ],
)
def test_a_file_goes_whole(reader, endpoint, who, name, encoding):
    write(".", {name: SCRIPT.encode(encoding)})
    agent("ask", "Review it", "--agent", who, "--file", name)
    assert SCRIPT in sent(endpoint)


@pytest.mark.parametrize("who", ["reader", "coder"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [(SCRIPT, "has room for"), (bytes(range(256)), "not text")],
    ids=["long", "binary"],
)
def test_a_file_that_cannot_go_whole_is_refused(reader, endpoint, who, content, cause):
    write(".", {"m.sql": content})
    result = agent("ask", "Review it", "--agent", who, "--file", "m.sql", *config(**SMALL), code=1)
    assert cause in result.stderr and not result.stdout and endpoint.requests == []


def test_a_table_too_long_for_the_model_goes_to_a_tool_and_the_user_is_told(model, endpoint):
    agent("create", "Profiles CSV files", "--name", "tables", "--no-model")
    write(".", {"t.csv": "age\n" + "1\n" * 20_000})
    result = agent("ask", "Describe it", "--agent=tables", "--file=t.csv", *config(**SMALL))
    assert "t.csv is too long" in result.output and "It begins:\nage\n1" in sent(endpoint)


def test_a_long_request_reaches_the_router_each_part_and_the_next_turn_whole(
    reader, model, endpoint
):
    plan(model, ("genetics", "First", []), ("protein-structure", "Second", []))
    agent("ask", SCRIPT, "--thread=work")
    assert all(SCRIPT in request["messages"][-1]["content"] for request in endpoint.requests)
    endpoint.requests.clear()
    agent("ask", "And now?", "--agent=reader", "--thread=work")
    assert SCRIPT in sent(endpoint)
    said = agent("ask", "SELECT users", "--agent=reader", "--thread=work", *config(**SMALL)).output
    assert "too long to be recalled" in said


def test_no_job_of_a_request_and_no_part_of_a_summary_is_dropped(reader, model, endpoint):
    plan(model, *[("genetics", "One", [])] * 9)
    assert "9 jobs" in agent("ask", "Many", code=1).stderr
    write(".", {"long.txt": "word " * 4000})
    model.plain = lambda _: "x" * 5000 + " Ann must call."
    agent("ask", "Sum up", "--agent=summariser", "--file=long.txt")
    assert endpoint.requests[-1]["messages"][-1]["content"].count("Ann must call.") == 2


@pytest.mark.parametrize(
    ("reply", "code", "applies"),
    [
        ('{"lost_capabilities": []}', 0, True),
        ('```json\n{"lost_capabilities": []}\n```', 0, True),
        ('{"lost_capabilities": ["It no longer warns of fees"]}', 0, False),
        ('{"lost_capabilities": [], "missing": ["fees"]}', 1, False),
        ('It loses the fees. {"lost_capabilities": []}', 1, False),
        ("It loses the fees.", 1, False),
    ],
)
def test_only_a_clear_approval_applies_a_distillation(model, endpoint, reply, code, applies):
    create(model, "calculation loan-advice" + "." * 500)
    model.words("calculation loan-advice")
    replies = [reply]  # If it were asked again, it would approve.
    endpoint.script = lambda r: (
        replies.pop() if replies and "_Losses" in json.dumps(r) else model(r)
    )
    output = agent("distill", "loans", "--yes", code=code).output
    assert (current().version == 2, "fees" in output) == (applies, not applies)


def test_a_file_edited_by_hand_is_committed_before_it_is_replaced(model):
    create(model, "calculation loan-advice")
    file = Path("agents/loans/config.yaml")
    file.write_text(file.read_text() + "# My note.\n")
    agent("rollback", "loans", 1)
    assert git("agents", "show", "HEAD~:loans/config.yaml").endswith("# My note.")
