"""The shapes that evaluation files come in, each saved in every format that can hold it."""

import csv
import gzip
import io
import json
from pathlib import Path

import pandas
import pyarrow.parquet
import pytest
import yaml

from regraft.domains.loader import load_tasks
from regraft.errors import InputError
from regraft.settings import Settings
from tests.conftest import regraft, write


def chat(*turns):
    roles = ["user", "assistant"] * len(turns)
    return [{"role": role, "content": turn} for role, turn in zip(roles, turns, strict=False)]


# For each shape: a row, and then the input, the right answers and the scorer that it must give.
SHAPES = {
    "a chat that ends in its target": (
        {"messages": chat("Hi", "Hello", "Capital of Peru?", "Lima")},
        "user: Hi\n\nassistant: Hello\n\nuser: Capital of Peru?",
        ("Lima",),
        "exact",
    ),
    "ShareGPT": (
        {"conversations": [{"from": "human", "value": "Peru?"}, {"from": "gpt", "value": "Lima"}]},
        "Peru?",
        ("Lima",),
        "exact",
    ),
    "a chat as the input": ({"input": chat("Peru?"), "ideal": "Lima"}, "Peru?", ("Lima",), "exact"),
    "an instruction": (
        {"instruction": "Name its capital.", "input": "Peru", "output": "Lima"},
        "Name its capital.\n\nPeru",
        ("Lima",),
        "exact",
    ),
    "an instruction alone": (
        {"instruction": "Peru?", "input": "", "output": "Lima"},
        "Peru?",
        ("Lima",),
        "exact",
    ),
    "a passage, and a category that is no answer": (
        {"category": "maps", "question": "Where?", "context": "In Lima.", "response": "Lima"},
        "In Lima.\n\nWhere?",
        ("Lima",),
        "exact",
    ),
    "a logged output beside the expected one": (
        {"input": "Peru?", "output": "Quito", "expected_output": "Lima"},
        "Peru?",
        ("Lima",),
        "exact",
    ),
    "choices by index": (
        {"question": "Peru?", "choices": ["Lima", "Quito"], "answer": 0},
        "Peru?\n\nA. Lima\nB. Quito",
        ("A", "Lima"),
        "choice",
    ),
    "choices with their own labels": (
        {
            "question": "Peru?",
            "choices": {"text": ["Quito", "Lima"], "label": ["1", "2"]},
            "answerKey": "2",
        },
        "Peru?\n\nA. Quito\nB. Lima",
        ("B", "Lima"),
        "choice",
    ),
    "option columns by text": (
        {"question": "Peru?", "Option A": "Quito", "Option B": "Lima", "answer": "Lima"},
        "Peru?\n\nA. Quito\nB. Lima",
        ("B", "Lima"),
        "choice",
    ),
    "columns a and b that are no options": (
        {"question": "Add them.", "a": 3, "b": 4, "answer": "seven"},
        "Add them.",
        ("seven",),
        "exact",
    ),
    "several answers": (
        {"question": "Peru?", "answers": ["Lima", "Ciudad de los Reyes"]},
        "Peru?",
        ("Lima", "Ciudad de los Reyes"),
        "exact",
    ),
    "spans": (
        {
            "question": "Where?",
            "context": "In Lima.",
            "answers": {"text": ["Lima"], "answer_start": [3]},
        },
        "In Lima.\n\nWhere?",
        ("Lima",),
        "token_f1",
    ),
    "labels": (
        {"text": "Late card", "labels": ["late", "card"]},
        "Late card",
        ('["card", "late"]',),
        "set",
    ),
    "labels between commas": (
        {"text": "Late card", "tags": "late, card"},
        "Late card",
        ('["card", "late"]',),
        "set",
    ),
    "LangSmith": (
        {"inputs": {"question": "Peru?"}, "outputs": {"answer": "Lima"}},
        "Peru?",
        ("Lima",),
        "exact",
    ),
    "names in camelCase": (
        {"userInput": "Peru?", "actualOutput": "Quito", "groundTruth": "Lima"},
        "Peru?",
        ("Lima",),
        "exact",
    ),
    "a request and its reply": (
        {"input": {"model": "m", "messages": chat("Peru?")}, "output": chat("", "Lima")[1]},
        "Peru?",
        ("Lima",),
        "exact",
    ),
    "a chat in a list of turns": (
        {"question": [chat("Peru?")], "answer": "Lima"},
        "Peru?",
        ("Lima",),
        "exact",
    ),
    "one turn": ({"turns": ["Peru?"], "reference": ["Lima"]}, "Peru?", ("Lima",), "exact"),
    "a reference for each turn": (
        {"turns": ["Peru?", "And Chad?"], "reference": ["Lima", "N'Djamena"]},
        "user: Peru?\n\nassistant: Lima\n\nuser: And Chad?",
        ("N'Djamena",),
        "exact",
    ),
    "ragas": (
        {"question": "Peru?", "answer": "Quito", "ground_truths": ["Lima"]},
        "Peru?",
        ("Lima",),
        "exact",
    ),
    "a worked solution": (
        {"question": "2 + 2?", "answer": "Add 2 to 2.\n#### 4"},
        "2 + 2?",
        ("4",),
        "numeric",
    ),
    "promptfoo": (
        {
            "land": "Peru",
            "tone": "dry",
            "__expected1": "icontains:lima",
            "__expected2": "not-contains:Quito",
        },
        "land: Peru\ntone: dry",
        ("icontains:lima\nnot-contains:Quito",),
        "promptfoo",
    ),
}


def as_csv(rows):
    text = io.StringIO()
    cells = [[c if isinstance(c, str) else json.dumps(c) for c in row.values()] for row in rows]
    csv.writer(text, delimiter=";").writerows([["My tasks"], [], rows[0], *cells])
    return text.getvalue()


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


SAVE = {
    "a.jsonl": lambda rows, path: path.write_text(as_lines(rows)),
    "a.json": lambda rows, path: path.write_text(json.dumps(rows, indent=1)),
    "a.yaml": lambda rows, path: path.write_text(yaml.safe_dump(rows, sort_keys=False)),
    "a.jsonl.gz": lambda rows, path: path.write_bytes(gzip.compress(as_lines(rows).encode())),
    "a.csv": lambda rows, path: path.write_text(as_csv(rows), "utf-16"),
    "a.tsv": lambda rows, path: pandas.DataFrame(rows).to_csv(path, sep="\t", index=False),
    "a.txt": lambda rows, path: pandas.read_parquet(
        io.BytesIO(pandas.DataFrame(rows).to_parquet())
    ).to_csv(path, index=False),
    "a.xlsx": lambda rows, path: pandas.DataFrame(rows).to_excel(path, index=False),
    "a.parquet": lambda rows, path: pandas.DataFrame(rows).to_parquet(path),
}


def load(rows, name="a.jsonl", **settings):
    """Return the tasks, and all that was said."""
    if rows:
        SAVE[name](rows, Path(name))
    said = []
    tasks = load_tasks(Settings(**{"domain": [name], "no_holdout": True, **settings}), said.append)
    return tasks, "\n".join(said)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_reads_the_same_however_it_was_saved(shape):
    row, text, answers, scorer = SHAPES[shape]
    loaded = [load([row, row], name)[0] for name in SAVE]
    (first,) = loaded[0].rows["train"]
    assert (first.input, first.right_answers) == (text, answers)
    for tasks in loaded:
        (other,) = tasks.rows["train"]
        assert other._replace(columns={}) == first._replace(columns={})
        assert other.columns.keys() == row.keys() and tasks.specs[0].scorer == scorer


def test_nested_questions_get_their_passage_and_may_have_no_answer():
    questions = [
        {"id": "1", "question": "Where?", "answers": [{"text": "Lima"}, {"text": "in Lima"}]},
        {"id": "2", "question": "When?", "answers": [], "plausible_answers": [{"text": "May"}]},
    ]
    nested = {
        "data": [{"title": "Peru", "paragraphs": [{"context": "In Lima.", "qas": questions}]}]
    }
    write(".", {"squad.json": json.dumps(nested)})
    where, when = sorted(load(None, "squad.json")[0].rows["test"])
    assert where.right_answers == ("Lima", "in Lima") and when.target == "unanswerable"
    assert when.input == "In Lima.\n\nWhen?\n\nIf the text does not say, answer: unanswerable"


def test_a_request_with_more_in_it_than_a_chat_is_kept_whole():
    request = {"messages": chat("Peru?"), "tier": "gold"}
    (task,) = load([{"input": request, "output": "Lima"}] * 2)[0].rows["val"]
    assert json.loads(task.input) == request


def test_a_list_whose_meaning_is_unclear_is_asked_about():
    rows = [{"input": "Sort b, a", "output": ["a", "b"]}] * 2
    with pytest.raises(InputError, match=r"line 1: the target is a list.*--lists any"):
        load(rows)
    for lists, answers in {"any": ("a", "b"), "whole": ('["a", "b"]',)}.items():
        assert load(rows, lists=lists)[0].rows["val"][0].right_answers == answers
    assert load(rows, lists="all")[0].specs[0].scorer == "set"
    between_semicolons = load([{"input": "Peru?", "target": "Lima; Lima, Peru"}], lists="any")[0]
    assert between_semicolons.rows["val"][0].right_answers == ("Lima", "Lima, Peru")


def test_rows_with_one_question_and_different_passages_are_different_tasks():
    rows = [{"Body": f"Ann has {n} pears.", "Question": "How many?", "Answer": n} for n in range(4)]
    tasks, said = load(rows)
    assert len({row.key for row in tasks.rows["val"]}) == 4 and "--scorer numeric" in said
    tasks, said = load(rows, input_column="question")
    assert "does not see the column 'Body'" in said and "--extra-column 'Body'" in said
    assert "Body" not in load(rows, ignore_column="body")[1]


def test_a_column_is_not_offered_to_the_agent_if_it_holds_the_answer_or_an_image():
    row = {"instruction": "Capital?", "input": "Peru", "output": "Lima", "text": "Peru? ### Lima"}
    said = load([row | {"image": {"bytes": b"\x89PNG", "path": "lima.png"}}], "a.parquet")[1]
    assert "--file-column 'image'" in said and "--extra-column" not in said


def test_a_column_that_spells_the_target_another_way_is_not_offered_as_context():
    def row(n):
        sql = (
            f"SELECT title , year FROM film WHERE director = 'Director {n}' AND rating > 7 LIMIT 3"
        )
        schema = f"CREATE TABLE film (title, year, director, rating); CREATE TABLE cinema_{n} (town, seats, screens, owner)"
        parsed = {"select": [[3, [0, n, False]]], "from": {"table_units": [["table_unit", n]]}, "groupBy": []}  # fmt: skip
        others = {"pieces": sql.split(), "sql": parsed, "schema": schema}
        return {"question": f"Best films of director {n}?", "query": sql} | others

    rows = list(map(row, range(4)))
    said = load(rows, input_column="question", target_column="query")[1]
    assert said.count("--extra-column") == 1 and "--extra-column 'schema'" in said
    said = load(rows, input_column="question", rubric="Is it valid SQL?")[1]
    assert "--target-column 'query'" in said and "--extra-column 'query'" not in said


def test_calls_with_lists_of_allowed_values_need_a_scorer_that_understands_them():
    allowed = [{"weather": {"city": ["Lima", "lima"]}}]
    row = {"question": [chat("Rain in Lima?")], "ground_truth": allowed}
    with pytest.raises(InputError, match=r"function calls with lists.*--scorer FILE.py"):
        load([row | {"function": [{"name": "weather"}]}] * 2)
    write(".", {"own.py": "def score(prediction, target): return 1"})
    (task,) = load(None, scorer="own.py")[0].rows["val"]
    assert (task.input, json.loads(task.target)) == ("Rain in Lima?", allowed)
    assert json.loads(load([row] * 2)[0].rows["val"][0].target) == allowed


@pytest.mark.parametrize(
    "lines",
    [
        ["cat,noun", "dog,noun", "cow,noun", "", "run,verb", "sit,verb", "eat,verb"],
        ["Ann,O", "Bob,B-", "Cy,O", "Di,A+", "Ed,B-", "Flo,O"],
    ],
)
def test_tasks_of_one_word_are_not_taken_for_tokens(lines):
    write(".", {"a.csv": "\n".join(lines)})
    assert len(load(None, "a.csv", no_header=True)[0].rows["val"]) == 6


def test_yaml_keeps_what_was_typed_and_fills_in_its_anchors():
    typed = ["no", "007", "12:30", "2024-05-03", "0x1F", "1_000"]
    rows = "".join(f"- {{<<: *shared, input: Q{n}, target: {t}}}\n" for n, t in enumerate(typed))
    write(".", {"a.yml": f"defaults: &shared {{instruction: Be brief.}}\nrows:\n{rows}"})
    tasks = sorted(load(None, "a.yml")[0].rows["val"])
    assert [task.target for task in tasks] == typed and tasks[0].input == "Be brief.\n\nQ0"


def test_a_folders_yaml_is_its_data_only_if_it_has_no_other():
    write("set", {"train.yaml": "- {input: a, target: b}", "test.yaml": "- {input: c, target: d}"})
    assert {row.input for row in load(None, "set")[0].rows["val"]} == {"a", "c"}
    write("set", {"train.csv": "input,target\ne,f\n", "train.yaml": "epochs: 3"})
    assert {row.input for row in load(None, "set")[0].rows["val"]} == {"e"}


# As the `datasets` library describes a column in the files that it writes.
MOOD = {"names": ["joy", "anger", "fear"], "_type": "ClassLabel"}


def save_with_features(name, rows, features):
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows, metadata=metadata), name)


@pytest.mark.parametrize(
    ("feature", "saved", "read"),
    [
        (MOOD, 2, "fear"),
        (MOOD, 7, 7),
        ({"feature": MOOD, "_type": "List"}, [0, 2], ["joy", "fear"]),
        ([MOOD], [1], ["anger"]),
        ({"dtype": "int64", "_type": "Value"}, 2, 2),
    ],
)
def test_a_class_in_parquet_is_read_as_its_name(feature, saved, read):
    rows = [{"text": "Oh!", "labels": saved}] * 2
    save_with_features("a.parquet", rows, {"labels": feature, "dropped": MOOD})
    (task,) = load(None, "a.parquet")[0].rows["val"]
    (expected,) = load([{"text": "Oh!", "labels": read}] * 2)[0].rows["val"]
    assert task == expected


def test_a_hidden_class_in_parquet_is_not_given_the_last_name():
    Path("set").mkdir()
    for split, label in {"train": 0, "validation": 1, "test": -1}.items():
        rows = [{"text": split, "label": label}]
        save_with_features(f"set/{split}.parquet", rows, {"label": MOOD})
    with pytest.raises(InputError, match="every test row has the label -1"):
        load(None, "set")


def test_numbered_labels_beside_their_names_are_pointed_out():
    rows = [
        {"text": f"Note {n}", "label": n % 3, "label_text": MOOD["names"][n % 3], "by": "ab"[n % 2]}
        for n in range(12)
    ]
    rows[0] |= {"label": "0.0", "label_text": "JOY"}
    said = load(rows)[1]
    assert "--target-column 'label_text'" in said and "'by'" not in said
    assert "--target-column" not in load(rows, target_column="label_text")[1]


@pytest.mark.parametrize("column", ["question", "messages", "turns"])
def test_the_category_of_a_question_is_not_given_to_a_judge_as_its_answer(column):
    rows = [{column: "Capital of Peru?", "category": "maps"}] * 2
    assert "to sort the questions" in load(rows, input_column=column)[1]
    (task,) = load(rows, input_column=column, rubric="Is it true?")[0].rows["val"]
    assert task.target == ""


def test_a_list_of_categories_as_the_target_of_a_question_is_pointed_out():
    rows = [{"question": "Capital of Peru?", "category": ["maps", "cities"]}] * 2
    assert "to sort the questions" in load(rows, lists="all")[1]


def test_a_category_that_a_judge_is_given_is_pointed_out():
    rows = [{"text": "Capital of Peru?", "category": "maps"}] * 2
    assert "--ignore-column category" in load(rows, rubric="Is it true?")[1]
    tasks, said = load(rows, rubric="Is it true?", ignore_column="category")
    assert tasks.rows["val"][0].target == "" and "--ignore-column" not in said


def test_a_file_with_no_header():
    write(".", {"a.csv": "What is the capital of Peru?,Quito,Lima,B\nOf Chad?,Bata,N'Djamena,B\n"})
    with pytest.raises(InputError, match=r"no header row.*--no-header"):
        load(None, "a.csv")
    first = min(load(None, "a.csv", no_header=True)[0].rows["val"])
    assert (first.input, first.target) == ("What is the capital of Peru?\n\nA. Quito\nB. Lima", "B")


def test_incomplete_rows_are_counted_and_can_be_left_out():
    rows = [{"input": "a", "target": "x"}, {"input": "b"}, {"input": "", "target": "y"}]
    with pytest.raises(InputError, match=r"row 2: this row has no target.*drop 2 incomplete rows"):
        load(rows, "a.json")
    tasks, said = load(rows, "a.json", skip_incomplete=True)
    assert len(tasks.rows["val"]) == 1 and "Left out 2 incomplete rows" in said


def test_a_folder_has_a_file_or_several_for_each_split():
    names = ["train-00000-of-00002", "train-00001-of-00002", "Validation", "test", "test_hints"]
    write("set/data", {f"{n}.jsonl": as_lines([{"input": n, "target": "x"}]) for n in names})
    tasks, said = load(None, "set", no_holdout=False)
    inputs = {split: sorted(row.input for row in rows) for split, rows in tasks.rows.items()}
    assert inputs == {"train": names[:2], "val": ["Validation"], "test": ["test"]}
    assert "Not read: test_hints.jsonl" in said


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.jsonl.gz", gzip.compress(b"{}" * 99, mtime=0)[:-9], "damaged gzip"),
        ("a.parquet", b"PAR1 and no more", "damaged Parquet"),
        ("a.jsonl", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (
            "a.csv",
            "q,__expected\na,javascript:output.length < 5\n",
            "`javascript` cannot be checked",
        ),
        ("a.csv", "text,label,split\na,1,train\nb,-1,test\n", "every test row has the label -1"),
        ("a.jsonl", '{"text": "a b", "tags": ["O", "O"]}\n' * 2, "--lists whole"),
        ("a.csv", "question,A,B,answer\n,x,y,A\n", "the input is empty"),
        ("a.jsonl", '{"messages": [{"role": "usr", "content": "a"}]}\n' * 2, "'usr' is unknown"),
        ("a.jsonl", '{"turns": ["a", "b"], "reference": ["c"]}\n' * 2, "line 1: this multi-turn"),
        ("a.jsonl", '{"input": ["a", "b"], "answers": ["c", "d"]}\n' * 2, "a target for each item"),
        ("a.txt", "Ann B-person\nsings O\n\nHe O\nhums O\n", "token-per-line"),
        ("a.csv", "text,label\n" + "Ann,B-PER\nsings,O\n" * 9, "token-per-line"),
        ("a.tsv", "Ann\tNOUN\nsings\tVERB\n.\tPUNCT\n\n" * 3, "token-per-line"),
        ("a.yaml", "- input: a\n target: b\n", "not valid YAML.*line 2"),
        ("a.yaml", "- a\n- b\n", "row 1: expected an object"),
        ("a.csv", "prompt,topic\nWrite a poem,rain\n", "--rubric"),
        ("a.csv", "scan,expected\n1.png,a\n2.png,b\n", "--file-column 'scan'"),
    ],
)
def test_what_cannot_be_read_names_a_way_on(name, content, words):
    write(".", {name: content})
    with pytest.raises(InputError, match=words):
        load(None, name)


@pytest.mark.parametrize("path", ["../outside.png", ".env", "link.png", "absent.png"])
def test_a_data_file_cannot_name_just_any_file(path, monkeypatch):
    write(".", {"outside.png": "secret", "work/.env": "secret"})
    Path("work/link.png").symlink_to("../outside.png")
    monkeypatch.chdir("work")
    with pytest.raises(InputError, match=r"outside the data's folder|there is no file"):
        load([{"file": path, "target": "x"}], file_column="file")


LAX = "def score(prediction, target):\n    return float(target in prediction)"


def test_check_says_how_a_file_was_read_and_that_wrong_answers_pass():
    kinds = {"cat": 4, "big cat": 2}
    rows = [
        {"Text": f"Animal {kind} {n}", "Label": kind, "Keeper": "Ann"}
        for kind, count in kinds.items()
        for n in range(count)
    ]
    write(".", {"zoo.jsonl": as_lines(rows), "lax.py": LAX})
    command = ["domains", "check", "zoo.jsonl", "--scorer=lax.py"]
    (found,) = json.loads(regraft(*command, "--json").stdout)["domains"]
    assert found["columns"] == {
        "used": {"Text": "the input", "Label": "the target"},
        "ignored": ["Keeper"],
    }
    assert (found["labels"], found["passed"]) == (kinds, 6)
    assert "Another row's target gets full marks on 4 of 6 rows" in found["warnings"][0]
    output = regraft(*command).output
    assert f"| {found['example']['inputs']['input']}" in output and "cat 67%, big cat 33%" in output
    assert all(warning in output for warning in found["warnings"])
