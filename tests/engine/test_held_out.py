"""Held-out rows in the agent's own files."""

import bz2
import gzip
import html
import io
import json
import lzma
import pickle
import pprint
import zipfile
from pathlib import Path

import pandas
import pytest
import yaml

from regraft.domains.loader import load_tasks
from regraft.errors import InputError
from regraft.files.tree import File
from regraft.planning.held_out import without_held_out_rows
from regraft.settings import Settings
from tests.conftest import make_repo, regraft, run_on, write

SPLITS = ["train"] * 20 + ["val"] * 8 + ["test"] * 12


def ticket(n):
    return f'Ticket {n}: my "crème" jug isn\'t here & I ordered it long ago.\nWhere is it? Ref {n}'


PAIRS = [(ticket(n), f"depot_{n * 37}") for n in range(40)]
COPY = [{"q": text, "a": answer} for text, answer in PAIRS]
FRAME = pandas.DataFrame(COPY)
CSV = FRAME.to_csv(index=False)


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def screen(files, rows=None):
    """Return the paths that stay, the tasks, and all that was said."""
    rows = rows or [{"input": text, "target": answer} for text, answer in PAIRS]
    write(".", {"t.jsonl": lines(row | {"split": s} for row, s in zip(rows, SPLITS, strict=True))})
    tasks, said = load_tasks(Settings(domain=["t.jsonl"]), print), []
    tree = {p: File(c if isinstance(c, bytes) else c.encode()) for p, c in files.items()}
    return set(without_held_out_rows(tree, tasks, False, said.append)), tasks, "\n".join(said)


def workbook(frame):
    frame.to_excel(content := io.BytesIO(), index=False)
    return content.getvalue()


def zipped(data):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner", data)
    return content.getvalue()


COPIES = {
    "t.csv.bak": lambda: CSV,
    "no-suffix": lambda: CSV.replace("\n", "\r\n"),
    "utf-16.txt": lambda: CSV.encode("utf-16"),
    "windows.old": lambda: CSV.encode("cp1252"),
    "stray-byte.old": lambda: CSV.encode() + b"\x92",
    "wrapped.yaml": lambda: yaml.safe_dump(COPY, width=30),
    "json-in-json.log": lambda: json.dumps({"body": json.dumps(COPY)}),
    "page.html": lambda: "".join(f"<td>{html.escape(q)}</td><td>{a}</td>" for q, a in PAIRS),
    "tests/test_bot.py": lambda: f"CASES = {pprint.pformat(PAIRS, width=40)}",
    "two-lists.js": lambda: json.dumps(list(zip(*PAIRS, strict=True))),
    "t.csv.gz": lambda: gzip.compress(CSV.encode()),
    "t.xlsx": lambda: workbook(FRAME),
    "t.parquet": lambda: FRAME.assign(v=[[0.5]] * 40).to_parquet(compression="zstd"),
    "t.csv.bz2": lambda: bz2.compress(CSV.encode()),
    "t.csv.xz": lambda: lzma.compress(CSV.encode()),
    "t.zip": lambda: zipped(gzip.compress(CSV.encode())),
    "one-row.md": lambda: " | ".join(PAIRS[-1]),
    "inputs.json": lambda: json.dumps([ticket(39)]),
    "t.pickle": lambda: pickle.dumps([(f" {q} ", f" {a} ") for q, a in PAIRS]),
}


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_is_left_out_however_it_was_saved(name):
    kept, tasks, said = screen({name: COPIES[name](), "bot.py": "def answer(text): ..."})
    assert kept == {"bot.py"} and f"held-out answers: {name}" in said
    assert len(tasks.rows["test"]) == 12


SHAPES = {
    "an object": lambda text: {"input": {"lang": "en", "scenario": {"request": text}}},
    "a passage and a question": lambda text: {"context": f"Note: {text[::-1]}", "question": text},
    "options": lambda text: {"question": text, "choices": ["By the first van", "By post"]},
    "a chat": lambda text: {
        "messages": [{"role": "system", "content": "Help."}, {"role": "user", "content": text}]
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_copy_is_found_by_the_question_inside_a_larger_input(shape):
    rows = [SHAPES[shape](text) | {"target": answer} for text, answer in PAIRS]
    assert screen({"copy.bak": CSV}, rows)[0] == set()


@pytest.mark.parametrize("save", [pandas.DataFrame.to_csv, pandas.DataFrame.to_parquet, workbook])
def test_short_inputs_are_found_beside_their_answers_only(save):
    rows = [{"input": f"{n}+{n % 7}", "target": str(n + n % 7)} for n in range(40)]
    numbers = " ".join(f"{a} {b} {a + b}" for a in range(50) for b in range(9))
    files = {"copy.old": save(pandas.DataFrame(rows)), "numbers.csv": numbers}
    assert screen(files | {"inputs.csv": "\n".join(r["input"] for r in rows)}, rows)[0] == {
        "numbers.csv",
        "inputs.csv",
    }


def test_training_rows_and_a_corpus_of_passages_stay_without_a_word():
    """Each held-out question is the start of a training one."""
    rows = [
        {
            "context": f"Depot {n} is in town {n}.",
            "question": f"Where is depot {number}",
            "answer": n,
        }
        for n, number in enumerate([*range(200, 400, 10), *range(20, 40)])
    ]
    files = {
        "shots.json": json.dumps(rows[:20]),
        "corpus.txt": " ".join(r["context"] for r in rows),
    }
    kept, _, said = screen(files, rows)
    assert (kept, said) == (set(files), "")


@pytest.mark.parametrize(
    ("name", "use"),
    [("bot.py", ""), ("prompt.txt", "open('prompt.txt')"), ("shots/a.json", "glob('shots/*')")],
)
def test_a_few_rows_that_the_agent_quotes_are_trained_on_and_its_file_stays(name, use):
    quoted = [PAIRS[0], PAIRS[20], PAIRS[39]]
    kept, tasks, said = screen({name: json.dumps(quoted), "main.py": use})
    assert (
        name in kept and f"Moved 2 held-out rows to training, for being quoted in: {name}" in said
    )
    assert [len(rows) for rows in tasks.rows.values()] == [22, 7, 11]
    assert {row.input for row in tasks.rows["train"]} >= dict(quoted).keys()


def test_many_files_of_one_row_do_not_empty_the_held_out_splits():
    files = {f"cases/{n}.txt": " ".join(pair) for n, pair in enumerate(PAIRS)}
    kept, tasks, _ = screen(files | {"main.py": "Path('cases')"})
    held_out = {row.input for row in tasks.rows["val"] + tasks.rows["test"]}
    assert len(held_out) == 15
    assert not [path for path in kept & files.keys() if files[path].rpartition(" ")[0] in held_out]


def test_code_that_the_agent_imports_is_refused_if_it_holds_many_answers():
    with pytest.raises(InputError, match=r"app/known.py holds 20 held-out rows.*`hidden`"):
        screen({"app/known.py": repr(PAIRS), "bot.py": "from app import known"})


def test_a_file_that_the_agent_looks_inputs_up_in_stays_with_a_warning():
    files = {"faq.json": json.dumps(list(dict(PAIRS))), "bot.py": "open('faq.json')"}
    kept, _, said = screen(files)
    assert kept == set(files) and "many held-out inputs in faq.json" in said


def test_what_cannot_be_searched_is_left_out_and_named():
    large = gzip.compress(bytes(20 << 20) + CSV.encode())
    nested = gzip.compress(gzip.compress(zipped(gzip.compress(CSV.encode()))))
    files = {"a.gz": large, "b.gz": gzip.compress(CSV.encode())[:-20], "c.gz": nested}
    kept, _, said = screen(files | {"words.gz": gzip.compress(b"cat dog")})
    assert kept == {"words.gz"} and "to search for answers: a.gz, b.gz, c.gz" in said


def test_an_editor_gets_no_copy_and_the_run_holds_out_no_quoted_row(endpoint):
    rows = [{"input": q, "target": a, "split": s} for (q, a), s in zip(PAIRS, SPLITS, strict=True)]
    bot = f"EXAMPLE = {PAIRS[39]!r}\ndef answer(text): return 'no'\n"
    files = {"bot.py": bot, "regraft.yaml": "entry: bot:answer\n", "t.bak": CSV}
    make_repo("repo", files)
    write(".", {"t.jsonl": lines(rows)})
    output = regraft(*run_on("t.jsonl", 1), "--repo=repo", "--manual").output
    regraft("checkout", "run", "edit")
    assert "21 train, 8 val, 11 test" in output
    assert Path("edit/bot.py").read_text() == bot and not Path("edit/t.bak").exists()
