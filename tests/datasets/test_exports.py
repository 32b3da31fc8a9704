"""What other tools export: Label Studio, Langfuse, OpenTelemetry and promptfoo."""

import asyncio
import csv
import json

import pytest
import yaml

from regraft.domains.scorers import promptfoo
from regraft.errors import InputError
from tests.conftest import write
from tests.datasets.test_shapes import chat, load


def read(name, content, **settings):
    """Return the rows in the file's order, and all that was said."""
    write(".", {name: content if isinstance(content, str) else json.dumps(content)})
    tasks, said = load(None, name, **settings)
    return sorted(tasks.rows["val"], key=lambda row: row.id), said


def pairs(name, content, **settings):
    return [(row.input, row.target) for row in read(name, content, **settings)[0]]


def annotation(*choices, control="tone", **flags):
    result = {"from_name": control, "to_name": "review", "type": "choices"}
    result["value"] = {"choices": list(choices)}
    return {"result": [result], "ground_truth": False, "was_cancelled": False} | flags


def studio(*annotations):
    return [
        {"id": n, "data": {"review": f"Review {n}", "shop": "Leeds"}, "annotations": own}
        for n, own in enumerate(annotations, 1)
    ]


@pytest.mark.parametrize("flags", [{}, {"input_column": "data"}, {"target_column": "tone"}])
def test_label_studios_target_is_what_was_chosen(flags):
    tasks = studio(
        [annotation("warm"), annotation("warm")],
        [annotation("warm", was_cancelled=True), annotation("cold")],
        [annotation("warm"), annotation("dry", ground_truth=True)],
    )
    expected = [("Review 1", "warm"), ("Review 2", "cold"), ("Review 3", "dry")]
    assert pairs("a.json", tasks, **flags) == expected


def test_several_choices_in_label_studio_are_all_needed():
    tasks = studio([annotation("warm", "brief")], [annotation("cold")])
    assert [target for _, target in pairs("a.json", tasks)] == ['["brief", "warm"]', '["cold"]']


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ([], "row 2: the target is empty"),
        ([annotation("a"), annotation("b")], "row 2: .* disagree"),
    ],
)
def test_a_label_studio_task_with_no_one_answer_is_named_and_can_be_skipped(second, words):
    tasks = studio([annotation("warm")], second)
    with pytest.raises(InputError, match=words):
        read("a.json", tasks)
    assert pairs("a.json", tasks, skip_incomplete=True) == [("Review 1", "warm")]


def test_label_studios_other_controls_are_asked_about_or_refused_by_name():
    span = {"from_name": "who", "type": "labels", "value": {"start": 0, "labels": ["PER"]}}
    tasks = studio([{"result": [*annotation("warm")["result"], span]}])
    with pytest.raises(InputError, match="could be Label Studio's 'tone' or 'who'"):
        read("a.json", tasks)
    with pytest.raises(InputError, match="Label Studio's regions"):
        read("a.json", tasks, target_column="who")
    assert pairs("a.json", tasks, target_column="tone") == [("Review 1", "warm")]


def test_langfuses_dataset_is_read_less_its_quotes_and_its_archived_items():
    with open("a.csv", "w", newline="") as file:
        rows = [
            ("ACTIVE", "Peru?", 'The "Lima"'),
            ("ARCHIVED", "Chad?", "x"),
            ("ACTIVE", "2+2?", 4),
        ]
        cells = [(status, json.dumps({"q": q}), json.dumps(a)) for status, q, a in rows]
        csv.writer(file).writerows([("Status", "input", "expectedOutput"), *cells])
    tasks, said = load(None, "a.csv")
    assert sorted(row[2:4] for row in tasks.rows["val"]) == [("2+2?", "4"), ("Peru?", 'The "Lima"')]
    assert "1 item archived" in said


def test_quotes_stay_in_a_file_that_is_not_langfuses():
    assert pairs("a.csv", 'input,expected_output\nQuote it,"""a"""\n') == [("Quote it", '"a"')]


def traces(*prompts):
    rows = [
        {
            "id": f"t{n}",
            "timestamp": "2025-01-01",
            "sessionId": None,
            "input": {"messages": [{"role": "system", "content": prompt}, *chat(f"Q{n}")]},
            "output": {"choices": [{"message": {"role": "assistant", "content": f"A{n}"}}]},
        }
        for n, prompt in enumerate(prompts)
    ]
    return {"data": rows, "meta": {"page": 1}}


def test_a_system_prompt_is_part_of_a_trace_only_if_the_traces_differ_in_it():
    rows, said = read("a.json", traces("Old", "Old"))
    assert [(list(r.messages), r.target) for r in rows] == [(chat("Q0"), "A0"), (chat("Q1"), "A1")]
    assert "is left out" in said and "right or wrong" in said
    assert pairs("a.json", traces("Of Ann", "Of Bob"))[1] == ("system: Of Bob\n\nuser: Q1", "A1")


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": attributes(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(any_value, value))}}
    return {"stringValue": value}


def attributes(values):
    return [{"key": key, "value": any_value(value)} for key, value in values.items()]


def otlp(*spans):
    spans = [{"spanId": str(n), "attributes": attributes(own)} for n, own in enumerate(spans)]
    return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"spans": spans}]}]}


ASKED = [{"role": "user", "parts": [{"type": "text", "content": "Peru?"}]}]
PARTS = [{"type": "reasoning", "content": "Hm."}, {"type": "text", "content": "Lima"}]
SAID = [{"role": "assistant", "parts": PARTS}]


@pytest.mark.parametrize(
    "span",
    [
        {"gen_ai.input.messages": json.dumps(ASKED), "gen_ai.output.messages": json.dumps(SAID)},
        {"gen_ai.input.messages": ASKED, "gen_ai.output.messages": SAID},
        {
            "gen_ai.prompt.0.role": "user",
            "gen_ai.prompt.0.content": "Peru?",
            "gen_ai.completion.0.content": "Lima",
        },
        {
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.content": "Peru?",
            "llm.output_messages.0.message.contents.0.message_content.text": "Lima",
        },
    ],
)
@pytest.mark.parametrize("lines", [1, 2])
def test_a_span_with_messages_is_a_chat(span, lines):
    (row,), said = read("a.jsonl", f"{json.dumps(otlp({'db.system': 'x'}, span))}\n" * lines)
    assert (list(row.messages), row.target) == (chat("Peru?"), "Lima")
    assert f"{lines} span" in said


def test_spans_with_no_messages_are_refused_by_name():
    with pytest.raises(InputError, match=r"OpenTelemetry .* no model's messages"):
        read("a.json", otlp({"http.method": "GET"}))


def config(*tests, **others):
    return yaml.safe_dump({"providers": ["echo"], "tests": list(tests)} | others, sort_keys=False)


def case(kind, value=None, **others):
    return {"vars": {"land": "Peru"}, "assert": [{"type": kind, "value": value} | others]}


@pytest.mark.parametrize(
    ("test", "right", "wrong"),
    [
        (case("equals", "contains:x"), "contains:x", "x"),
        (case("equals", 4), "4", "5"),
        (case("equals", {"a": 1, "b": [2]}), '{"b":[2],"a":1}', '{"a": 1}'),
        (case("contains-any", ["Lima, Peru", "Cusco"]), "In Lima, Peru", "Lima"),
        (case("not-icontains", " AI "), "It rains", "As an AI I"),
        (case("contains", "in {{ land }}"), "It is in Peru", "It is in {{ land }}"),
        (case("is-json"), "[]", "["),
    ],
)
def test_promptfoos_assertions_mean_in_yaml_what_they_mean_to_promptfoo(test, right, wrong):
    (row,), _ = read("a.yaml", config(test))
    scores = [asyncio.run(promptfoo.score(None, row, each, None)).score for each in (right, wrong)]
    assert (row.input, scores) == ("Peru", [1, 0])


@pytest.mark.parametrize("prompts", [None, ["Capital of {{land}}?"], ["file://prompt.txt"]])
def test_a_variable_that_holds_the_answer_is_kept_from_the_agent(prompts):
    write(".", {"prompt.txt": "Capital of {{ land | upper }}?"})
    default = {"assert": [{"type": "equals", "value": "{{city}}"}]}
    content = config(
        {"vars": {"land": "Peru", "city": "Lima"}}, defaultTest=default, prompts=prompts
    )
    assert pairs("a.yaml", content) == [("Peru", "equals:Lima")]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (config(case("javascript", "output.length")), "`javascript` cannot be checked"),
        (config(case("brand-new", "x")), "test 1: promptfoo's `brand-new`"),
        (config(case("equals", "x", transform="output.a")), "`transform`"),
        (config(case("equals", "x", weight=3), defaultTest=case("is-json")), "`weight`"),
        (config(case("equals", "{{land | upper}}")), "needs promptfoo"),
        (config(case("equals", "x") | {"vars": {"land": ["a", "b"]}}), "a test of each item"),
        (config(case("equals", "x") | {"vars": {"land": "file://a.txt"}}), "file:// variables"),
        (config("file://tests.csv", prompts=["a"]), "the file that holds them"),
    ],
)
def test_what_only_promptfoo_can_work_out_is_refused_by_name(content, words):
    with pytest.raises(InputError, match=words):
        read("a.yaml", content)
