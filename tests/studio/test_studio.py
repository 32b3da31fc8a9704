"""Specialists, with a scripted model: every threshold and rule."""

import itertools
import json
import threading
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml

from agent.config import Config
from agent.tools import calc, csv_profile, text_stats
from regraft.studio import consensus, repository
from regraft.studio.consensus import Point
from regraft.studio.library import Library
from regraft.studio.router import Turn, Weights, bids
from regraft.studio.specialist import Specialist
from tests.conftest import column, config, git, regraft, status, write
from tests.scripted import bash, is_meta

pytestmark = [
    pytest.mark.any_sandbox,
    pytest.mark.filterwarnings("ignore:The agent's tools are unsandboxed"),
]
EXAMPLES = [{"input": "q", "output": "a"}] * 3


def wording(prompt):
    return {"role_definition": "You help.", "system_prompt": prompt, "few_shot_examples": EXAMPLES}


def point(action="add", topic="format", veto=False):
    return {"topic": topic, "action": action, "suggestion": f"{action} it", "safety_veto": veto}


class Model:
    """Replies by the name of the form asked for. An agent passes a check if its prompt names the capability."""

    def __init__(self):
        self.numbers, self.asked = itertools.count(), []
        self.forms = {
            "_Questions": lambda system, _: {"questions": [f"Question {next(self.numbers)}?"]},
            "_Answers": lambda *_: {"answers": ["From the notes."] * 3},
            "Requirements": lambda *_: {
                "capabilities": ["Loan Advice"],
                "constraints": ["Be brief."],
                "safety_rules": ["No lies."],
                "tools": [],
                "planner": "react",
                "memory": "scratchpad",
            },
            "Wording": lambda *_: wording("calculation loan-advice"),
            "_Cases": lambda system, _: {
                "cases": [
                    {
                        "request": f"case {next(self.numbers)}",
                        "must_contain": system.split("skill at ")[1].split(".")[0],
                    }
                    for _ in range(3)
                ]
            },
            "grade": lambda _, text: {
                "feedback": "Seen.",
                "score": float(json.loads(text)["reference"] in json.loads(text)["answer"]),
            },
            "_Critique": lambda *_: {"points": [point()]},
            "_Stance": lambda *_: {"action": "add", "suggestion": "persuaded"},
            "_Losses": lambda *_: {"lost_capabilities": []},
        }
        self.plain = lambda request: request["messages"][0]["content"]

    def __call__(self, request):
        if "response_format" not in request:
            return self.plain(request)
        form = request["response_format"]["json_schema"]["name"]
        self.asked.append(form)
        return json.dumps(self.forms[form](*(m["content"] for m in request["messages"][:2])))

    def words(self, *prompts):
        remaining = itertools.chain(prompts, itertools.repeat(prompts[-1]))
        self.forms["Wording"] = lambda *_: wording(next(remaining))


@pytest.fixture
def model(endpoint):
    endpoint.script = Model()
    return endpoint.script


def agent(*args, **options):
    return regraft("agent", *args, **options)


def current(name="loans"):
    return Library(Path("agents")).get(name)


def create(model, *prompts, flags=("--yes",), **options):
    model.words(*prompts)
    return agent("create", "Works out loan payments", "--name", "loans", *flags, **options)


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("round(12000 * (0.08/12) / (1 - (1 + 0.08/12)^-36), 2)", "376.04"),
        ("round(loan_payment(12000, 0.08, months=36), 2)", "376.04"),
        ("-2**70 // 3", "-393530540239137101142"),
        ("mean(1, 2) + sqrt(4)", "3.5"),
    ],
)
def test_calc(expression, result):
    assert calc.tool_function(expression) == result


@pytest.mark.parametrize(
    "expression",
    [
        "__import__('os')",
        "9**9**9",
        "(9**300)**1000",
        "1/0",
        "loan_payment(9, 8, 36)",
        "'a' * 9",
        "(1).real",
        "1e999",
        "(-8)**0.5",
        "-" * 999 + "1",
        "1+" * 600 + "1",
        "1 << 9",
    ],
    ids=lambda e: e[:12],
)
def test_calc_is_parsed_and_bounded(expression):
    assert calc.tool_function(expression).startswith("Error")


def test_text_stats_and_csv_profile():
    assert "Words: 5. Sentences: 2." in text_stats.tool_function("It's 3.5 now. Go go!")
    write(".", {"t.csv": "\ufeffage;town\r\n1;Oslo\r\nNA;Oslo\r\n5;\r\n"})
    assert csv_profile.tool_function("t.csv").splitlines()[1:] == [
        "age: 1 missing, numbers from 1 to 5, mean 3, median 3",
        "town: 1 missing, text, 1 different values, commonest 'Oslo' (2)",
    ]


def test_creation_interviews_follows_up_and_refines_until_good_enough(model):
    output = create(
        model,
        "nothing",
        "calculation",
        "calculation loan-advice",
        "never",
        flags=(),
        input="Retirees\n" * 6,
    ).output
    assert "After 2 rounds it scores 1.00" in output and "reaches 0.85" in output
    needs = yaml.safe_load(Path("agents/loans/agent_requirements.yaml").read_text())
    assert [entry["interviewer"] for entry in needs["interview"]] == [
        "domain",
        "design",
        "evaluation",
    ] * 2
    assert {entry["answer"] for entry in needs["interview"]} == {"Retirees"}
    made = current()
    assert (made.version, made.tools, made.capabilities) == (
        1,
        ["calc"],
        ["loan-advice", "calculation"],
    )
    assert set(git("agents", "show", "--name-only", "--format=").split()) >= {
        f"loans/{n}" for n in ("config.yaml", "feedback.jsonl", "versions.jsonl")
    }
    assert git("agents", "status", "--porcelain") == ""


def test_interviewers_ask_at_once_and_creation_says_when_the_rounds_ran_out(model):
    meeting = threading.Barrier(3, timeout=20)
    model.forms["_Questions"] = lambda *_: {"questions": [f"Why {meeting.wait()}?"]}
    write(".", {"notes.txt": "For retirees."})
    output = create(
        model, "x" * 17_000, "calculation", flags=["--answers", "notes.txt", "--rounds", 1]
    ).output
    assert "scores 0.50" in output and "ran out" in output and current().tokens <= 4000
    assert "From the notes." in Path("agents/loans/agent_requirements.yaml").read_text()


def test_a_judge_that_passes_anything_is_set_aside(model):
    model.forms["grade"] = lambda *_: {"feedback": "Splendid.", "score": 1}
    output = create(model, "calculation", flags=["--yes", "--rounds", 0]).output
    assert "gave 1.00 to an irrelevant answer" in output and "scores 0.50" in output


def test_a_small_model_sees_examples_and_only_the_tags_that_tell_specialists_apart(model, endpoint):
    plan(model, ("genetics", "", []))
    for context, small in ((8192, True), (8193, False)):
        endpoint.requests.clear()
        agent("ask", "Why?", *config(meta={"context": context}))
        system, *others = endpoint.requests[0]["messages"]
        assert "genetics" in system["content"]
        assert ("molecular-biology" not in system["content"], len(others) > 1) == (small, small)


def test_a_small_models_draft_ends_at_a_sentence_and_its_tools_follow_the_description(model):
    needs = model.forms["Requirements"]() | {"tools": ["bash"], "planner": "plan_execute"}
    model.forms["Requirements"] = lambda *_: needs
    rambling = 'Do "calculation".\nBe exact. And then'.ljust(280, "n")
    create(model, rambling, flags=["--yes", *config(meta={"context": 8192})])
    made = current()
    assert made.system_prompt == 'Do "calculation".\nBe exact.'
    assert (made.capabilities, made.tools, made.planner) == (["calculation"], ["calc"], "react")


def test_a_specialist_for_tables_is_checked_on_files_that_its_tool_can_read(model):
    model.forms["Requirements"] = lambda *_, needs=model.forms["Requirements"]: (
        needs() | {"capabilities": ["data-profiling"]}
    )
    cases = [
        {"request": "Mean?", "must_contain": f"mean {n + 1},", "table": f"x\n{n}\n{n + 2}"}
        for n in range(4)
    ]
    model.forms["_TableCases"] = lambda *_: {"cases": cases}
    model.plain = lambda r: (
        last["content"]
        if (last := r["messages"][-1])["role"] == "tool"
        else [("csv_profile", {"path": last["content"].split()[-1]})]
    )
    assert "After 0 rounds it scores 1.00" in agent("create", "Profiles CSV files", "--yes").stdout


def test_critics_are_told_what_an_earlier_round_said_in_vain(model):
    create(model, "calculation loan-advice")
    model.forms["_Critique"] = lambda _, text: {
        "points": [point(topic="scope" if "add (format)" in text else "format")]
    }
    output = agent("train", "loans", "--rounds", 2, "--yes").output
    assert output.index("add (format)") < output.index("Round 2") < output.index("add (scope)")


def test_an_agreed_addition_that_a_small_model_leaves_out_is_appended_once(model):
    create(model, "calculation loan-advice")
    model.forms["Wording"] = lambda *_: wording(current().system_prompt)
    agent("train", "loans", "--rounds", 2, "--yes", *config(meta={"context": 8192}))
    assert (current().version, current().system_prompt) == (2, "calculation loan-advice add it")


def test_no_model_designs_from_keywords_and_bad_input_is_named():
    agent("create", "Plans multi-step triage of CSV exports", "--no-model")
    made = current("plans-multi-step")
    assert (made.tools, made.planner, made.memory, len(made.few_shot_examples)) == (
        ["csv_profile"],
        "plan_execute",
        "retrieval_tfidf",
        2,
    )
    assert "already" in agent("create", "x", "--name", made.name, "--no-model", code=2).stderr
    assert "will not do" in agent("create", "x", "--name", "../up", "--no-model", code=2).stderr
    assert "no specialist" in agent("history", "../up", code=2).stderr
    for rating in (6, "nan"):
        assert "rating should be" in agent("rate", made.name, rating, code=2).stderr
    path = Path("agents", made.name, "config.yaml")
    good = path.read_text()
    for field, value in (
        ("temperature", 9),
        ("planner", "dream"),
        ("tools", ["laser"]),
        ("capabilities", []),
        ("version", "x"),
        ("colour", 1),
    ):
        path.write_text(yaml.safe_dump(yaml.safe_load(good) | {field: value}))
        assert field in agent("history", made.name, code=2).stderr
    assert "geneticist" in agent("list").stdout


def specialist(name, *capabilities):
    return Specialist(
        name=name, description="d", system_prompt="p", capabilities=list(capabilities)
    )


def test_the_panel_follows_similarity_and_ratings():
    assert [consensus.standing(s) for s in (0.149, 3 / 20, 7 / 20, 0.351)] == [
        "objective",
        "relevant",
        "relevant",
        "excluded",
    ]
    own = specialist("own", "a", "b", "c")
    others = [
        own,
        specialist("twin", "a", "b"),
        specialist("near", "a"),
        specialist("far", "z"),
        specialist("distant", "y"),
        specialist("prompt-critic", "a", "b", "c"),
    ]
    panel = consensus.choose_panel(own, others, {"near": 4.5, "far": 4.49}.get)
    assert [(s.critic.name, s.standing, s.weight) for s in panel] == [
        ("prompt-critic", "design", 1),
        ("near", "relevant", 2),
        ("far", "objective", 1),
    ]


@pytest.mark.parametrize(
    ("points", "fates"),
    [
        (["a domain add", "b domain add"], {"add": "act"}),
        (["a domain add", "a domain add"], {"add": "evaluate"}),
        (["a domain add 2"], {"add": "act"}),
        (["a domain add", "b domain rewrite"], {"add": "evaluate", "rewrite": "evaluate"}),
        (
            ["a domain add", "b domain add", "c design remove"],
            {"add": "overruled", "remove": "evaluate"},
        ),
        (["you user add", "b domain keep"], {"add": "overruled", "keep": "keep"}),
        (["c design add 2", "you user remove 1 veto"], {"add": "overruled", "remove": "act"}),
    ],
)
def test_consensus(points, fates):
    def parse(voice, kind, action, weight=1, veto=False):
        return Point(voice, kind, int(weight), "format", action, "", bool(veto))

    assert {
        d.points[0].action: d.fate for d in consensus.decide([parse(*p.split()) for p in points])
    } == fates


def test_critique_deliberates_on_conflicts_only_and_waits_for_approval(model):
    create(model, "calculation", flags=["--yes", "--rounds", 0])
    model.words("calculation loan-advice")
    output = agent("critique", "loans", input="n\n").output
    assert "+system_prompt: calculation loan-advice" in output and "0.50 → 1.00" in output
    assert current().version == 1 and "_Stance" not in model.asked
    model.forms["_Critique"] = lambda system, _: {
        "points": [point("remove" if "geneticist" in system else "add"), point(topic="scope")]
    }
    agent("critique", "loans", input="y\n")
    assert current().version == 2 and model.asked.count("_Stance") == 2
    assert git("agents", "log", "-1", "--format=%s") == "loans v2: critique"


def test_a_single_voice_must_raise_the_score_and_no_capability_may_be_lost(model):
    create(model, "calculation", flags=["--yes", "--rounds", 0])
    model.words("loan-advice")
    assert "loses calculation" in agent("critique", "loans", "--yes").output
    model.forms["_Critique"] = lambda system, _: {
        "points": [point()] * ("their point: Mention advice" in system)
    }
    model.words("calculation, reworded", "calculation loan-advice", "calculation, again")
    agent("train", "loans", "--rounds", 3, "--yes", "--feedback", "Mention advice")
    assert (current().version, current().system_prompt) == (2, "calculation loan-advice")


def test_single_points_are_tried_one_by_one_and_may_keep_a_perfect_score(model, endpoint):
    create(model, "calculation loan-advice")
    points = [point(topic="format"), point(topic="scope")]
    model.forms["_Critique"] = lambda system, _: {"points": points * ("their point" in system)}
    model.words("calculation alone", "calculation loan-advice, in scope")
    output = agent("critique", "loans", "--yes", "--feedback", "Two things.").output
    assert "one vote and scores 0.50, against 1.00 without it: add (format)" in output
    assert current().system_prompt == "calculation loan-advice, in scope"
    forms = [(r["response_format"]["json_schema"]["name"], str(r["messages"])) for r in endpoint.requests if "response_format" in r]  # fmt: skip
    told = [text for form, text in forms if form in ("_Cases", "_Critique", "Wording")]
    assert all("Be brief." in text and "No lies." in text for text in told)


def test_with_yes_a_change_that_lowers_the_score_does_not_land(model):
    create(model, "calculation loan-advice")
    model.words("calculation loan-advice, but worse")
    model.forms["grade"] = lambda _, text: {
        "feedback": "Seen.",
        "score": 0.0 if "herons" in text else 0.75 if "worse" in text else 1.0,
    }
    output = agent("critique", "loans", "--yes").output
    assert "1.00 → 0.75" in output and "it lowers the score" in output and current().version == 1
    agent("critique", "loans", input="y\n")
    assert current().version == 2


@pytest.mark.parametrize("other", ["__init__.py", ".env", ".github/ci.yml"])
def test_a_folder_of_source_code_does_not_become_the_agents_folder(model, other):
    write("agents", {other: "", "researcher/config.yaml": "a: b"})
    assert "--agents-dir" in create(model, "calculation", code=2).stderr
    assert "--agents-dir" in agent("rate", "profiler", 5, code=2).stderr
    assert model.asked == [] and not Path("agents/.git").exists()


def test_what_an_earlier_question_or_a_crash_left_does_not_block_the_first_specialist(model):
    write("agents", {".threads/default.jsonl": "", ".partial-1": "", "README.md": "Ours."})
    create(model, "calculation")
    assert current().version == 1


def test_the_studio_and_the_agent_have_the_same_settings_and_defaults():
    specialist = Specialist(name="a", description="b", system_prompt="c", capabilities=["d"])
    given = specialist.model_dump(exclude_unset=True)
    assert asdict(Config(**given)) == specialist.model_dump()


def test_an_answer_about_another_file_is_not_recalled(model, endpoint):
    agent("create", "Answers questions", "--name", "reader", "--no-model")
    for content, thread, recalled in (
        ("1", [], False),
        ("2", [], False),
        ("3", ["--thread=default"], False),
        ("1", [], True),
    ):
        write(".", {"t.txt": content})
        agent("ask", "What number does this file hold?", "--agent=reader", "--file=t.txt", *thread)
        assert ("Earlier request" in json.dumps(endpoint.requests[-1]["messages"])) == recalled


def test_the_generator_always_needs_approval(model):
    model.words("prompt-design, improved")
    agent("critique", "generator", "--yes", code=3)
    assert current("generator").version == 1
    agent("critique", "generator", "--yes", input="y\n")
    assert "as shipped" in agent("history", "generator").stdout
    model.forms["Wording"] = lambda system, _: wording(
        "calculation loan-advice" if "improved" in system else "x"
    )
    assert "After 0 rounds" in agent("create", "loans", "--yes").stdout


def test_distilling_is_proposed_above_5000_tokens_verified_and_can_be_rolled_back(model):
    able = "calculation loan-advice"
    create(model, able)
    model.words(able.ljust(19_900, "."))
    assert (
        "Distilling" not in agent("critique", "loans", "--yes").output and current().tokens <= 5000
    )
    model.forms["_Losses"] = lambda *_: {"lost_capabilities": ["Loan advice"]}
    model.words(able.ljust(20_100, "."), able.ljust(16_100, "."), able)
    output = agent("critique", "loans", "--yes").output
    assert "Distilling" in output and "finds that the short version loses Loan advice" in output
    model.forms["_Losses"] = lambda *_: {"lost_capabilities": []}
    model.words("calculation")
    assert "loses loan-advice" in agent("distill", "loans", "--yes").output
    model.words(able)
    agent("distill", "loans", "--yes")
    assert (current().version, len(current().few_shot_examples), current().safety_rules) == (
        4,
        2,
        ["No lies."],
    )

    log = Path("agents/loans/versions.jsonl").read_text()
    agent("rollback", "loans")
    assert (current().version, current().tokens > 5000) == (5, True)
    assert Path("agents/loans/versions.jsonl").read_text().startswith(log)
    assert "no such version" in agent("rollback", "loans", 9, code=2).stderr


def test_a_rollback_undoes_an_edit_by_hand_and_loses_nothing():
    agent("create", "Works out loan payments", "--name=loans", "--no-model")
    config = Path("agents/loans/config.yaml")
    assert "no earlier version" in agent("rollback", "loans", code=2).stderr
    first = current().behaviour()
    config.write_bytes(current().with_(temperature=1.5).as_yaml())
    assert "back to v1: loans is now v3" in agent("rollback", "loans").stdout
    assert current().behaviour() == first

    config.write_text("tools: [calculator]\n")
    assert "back to v2: loans is now v4" in agent("rollback", "loans", "v2").stdout
    assert current().temperature == 1.5
    assert git("agents", "show", "HEAD~:loans/config.yaml") == "tools: [calculator]"
    assert "such as 2 or v2" in agent("rollback", "loans", "last", code=2).stderr
    assert "written in code" in agent("history", "calculator", code=2).stderr


def test_evaluation_marks_its_feedback_and_compares_versions(model):
    create(model, "calculation", flags=["--yes", "--rounds", 0])
    model.words("calculation loan-advice")
    agent("critique", "loans", "--yes")
    output = agent("evaluate", "loans").stdout
    assert (
        "v1 scores 0.50. Difference +0.50" in output
        and "better" in output
        and "within 5,000" in output
    )
    library = Library(Path("agents"))
    entries = [entry for entry in library.feedback("loans") if entry.source == "model"]
    assert len(entries) >= 30 and {entry.capability for entry in entries} == {
        "calculation",
        "loan-advice",
    }
    assert library.rating("loans") is None


@pytest.mark.parametrize("writes", range(6))
def test_a_crash_never_leaves_half_a_version(monkeypatch, writes):
    agent("create", "loans", "--no-model")
    library, real, count = Library(Path("agents")), repository.write_atomically, itertools.count()

    def failing(path, content):
        if next(count) == writes:
            raise SystemExit
        real(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(repository, "write_atomically", failing)
        try:
            library.save(current(), current().with_(system_prompt="new"), "change")
        except SystemExit:
            assert writes < 5
    version = 2 if writes else 1
    assert (
        current().version
        == len(library.versions("loans"))
        == int(git("agents", "rev-list", "--count", "HEAD"))
        == version
    )
    assert git("agents", "status", "--porcelain") == ""


def test_a_run_evolves_a_specialist_and_its_winner_can_be_adopted(model):
    create(model, "calculation", flags=["--yes", "--rounds", 0])
    agent("evaluate", "loans")
    edit = [
        bash(
            "sed -i 's/^system_prompt: .*/system_prompt: calculation loan-advice/' agent/config.yaml"
        )
    ]
    model.plain = lambda r: (
        (edit if len(r["messages"]) == 1 else "Done")
        if is_meta(r)
        else " ".join(m["content"] for m in r["messages"])
    )
    regraft("run", "--agent", "loans", "--generations", 1, "--out", "run")
    assert column(status(), "val") == [0.5, 1]
    agent("adopt", "loans", "run", "--yes")
    assert (current().version, current().system_prompt) == (2, "calculation loan-advice")


def test_routing_weighs_match_recency_and_feedback():
    able = {"both": ["a", "b"], "recent": ["a"], "loved": ["b"], "unrelated": ["z"]}
    turns = [
        Turn(request="", answer="", specialists=[name])
        for name in ("recent", "unrelated", "unrelated", "unrelated")
    ]
    found = bids(["a", "b"], able, turns, {"loved": 5, "unrelated": 5}.get, Weights())
    assert {bid.name: bid.total for bid in found} == pytest.approx(
        {"both": 0.4 + 0.125, "recent": 0.2 + 0.175 + 0.125, "loved": 0.2 + 0.25}
    )
    assert bids(["a", "b"], able, turns, {"loved": 5}.get, Weights(feedback=1))[0].name == "loved"


@pytest.mark.parametrize("tags", [["summarisation", "writing"], ["writing", "summarisation"], ["summarisation"]])  # fmt: skip
def test_a_broad_tag_that_was_used_lately_takes_nobodys_work(tags):
    able = {"minutes": ["summarisation"], "letters": ["writing"], "poems": ["verse", "writing"]}
    able["reviews"] = ["literature", "writing", *tags[:1] * (len(tags) == 1)]
    for latest in ("letters", "reviews"):
        turns = [Turn(request="", answer="", specialists=[latest])]
        assert bids(tags, able, turns, lambda _: None, Weights())[0].name == "minutes"


def plan(model, *parts):
    model.forms["Plan"] = lambda *_: {
        "parts": [
            {"tags": [tag], "request": request, "after": after} for tag, request, after in parts
        ]
    }


def test_a_compound_request_runs_in_parallel_and_in_order_and_reports_failures(model):
    meeting = threading.Barrier(2, timeout=30)

    def plain(request):
        system, text = (request["messages"][n]["content"] for n in (0, -1))
        if "Combine" in system:
            return f"MERGED {text}"
        if "expression" in system:
            return f"{text.split(': ')[1].split()[0]} * 2"
        meeting.wait()
        return "21" if "geneticist" in system else "a fold"

    model.plain = plain
    plan(
        model,
        ("genetics", "Which chromosome?", []),
        ("protein-structure", "Shape?", [2, 9]),
        ("calculation", "Double it", [1]),
        ("data-profiling", "Profile", []),
        ("coding", "Plot that", [4]),
        ("other", "Bake a cake", []),
    )
    result = agent("ask", "Many things", "--explain", code=1)
    assert (
        result.stdout.startswith("MERGED")
        and "21 * 2 = 42" in result.stdout
        and "a fold" in result.stdout
    )
    for words in (
        "Hand it one with --file",
        "needs the result",
        "no specialist fits",
        "agent create",
        "0.4 × match 1.00 + 0.35 × recency 0.00 + 0.25 × feedback 0.50 = 0.525",
    ):
        assert words in result.stderr


def test_a_specialist_uses_its_tools_on_a_file_and_a_thread_recalls(model, endpoint):
    agent("create", "Profiles CSV files", "--name", "tables", "--no-model")
    write(".", {"t.csv": "age\n1\n3\n"})
    model.plain = lambda r: (
        last["content"]
        if (last := r["messages"][-1])["role"] == "tool"
        else [("csv_profile", {"path": "files/t.csv"})]
    )
    assert (
        "mean 2"
        in agent(
            "ask", "Describe it", "--agent", "tables", "--file", "t.csv", "--thread", "work"
        ).stdout
    )
    assert model.asked == []
    plan(model, ("data-profiling", "", []))
    for thread, recalled in (("work", True), ("other", False)):
        assert (
            "tables: And now?"
            in agent("ask", "And now?", "--file", "t.csv", "--thread", thread).stderr
        )
        assert (
            "Earlier request: Describe it" in json.dumps(endpoint.requests[-1]["messages"])
        ) == recalled
    agent("rate", "profiler", 5)
    write("agents", {"routing.yaml": "recency: 0"})
    assert "profiler: Again" in agent("ask", "Again", "--file", "t.csv", "--thread", "work").stderr


def test_the_summariser_splits_long_text_and_the_coder_checks_syntax(model, endpoint):
    write(".", {"long.txt": "word " * 6000})
    model.plain = lambda _: "short"
    agent("ask", "Sum up", "--agent", "summariser", "--file", "long.txt")
    assert len(endpoint.requests) == 4
    replies = iter(["```python\ndef (\n```", "```python\nx = 1\n```"])
    model.plain = lambda _: next(replies)
    said = agent("ask", "Write", "--agent", "coder", "--file", "long.txt").stdout
    assert "x = 1" in said


def test_a_package_registers_a_specialist_by_entry_point(model, monkeypatch, tmp_path):
    source = "from regraft.studio import BaseSpecialist\nclass Echo(BaseSpecialist):\n    name, capabilities = 'echo', ['Echoing']\n    async def execute(self, request, context): return request[::-1]"
    entries = "[regraft.specialists]\necho = echoing:Echo\nbroken = echoing:Missing"
    write(
        "site",
        {
            "echoing.py": source,
            "echoing-1.dist-info/METADATA": "Name: echoing\nVersion: 1",
            "echoing-1.dist-info/entry_points.txt": entries,
        },
    )
    monkeypatch.syspath_prepend(tmp_path / "site")
    plan(model, ("echoing", "", []))
    result = agent("ask", "abc")
    assert result.stdout == "cba\n" and "Skipping the specialist echoing:Missing" in result.stderr
