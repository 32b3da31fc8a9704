"""Small files that stand for more than a machine can hold."""

import csv
import gzip
import io
import json
import zipfile
from functools import partial

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from regraft.datasets import delimited
from regraft.errors import InputError
from regraft.settings import allowance
from regraft.settings.allowance import MB, Allowance, Amount
from regraft.settings.schema import parse_yaml
from tests.datasets.test_data import read

LONG = "word " * 2000


@pytest.fixture
def low_limits(monkeypatch):
    """They let the files below be small, and quick to make."""
    monkeypatch.setattr(allowance, "FOR_EACH_MB", Amount(size=MB, rows=1000, values=20_000))


def packed(text):
    return gzip.compress(text.encode(), 1)


def parquet(rows, context, **options):
    columns = {"question": [f"Q{n}" for n in range(rows)], "answer": ["a"] * rows}
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns | {"context": context}), content, **options)
    return content.getvalue()


def workbook(sheet):
    """Return one whose rows are this XML."""
    empty, content = io.BytesIO(), io.BytesIO()
    openpyxl.Workbook().save(empty)
    with zipfile.ZipFile(empty) as old, zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b"<sheetData>", b"<sheetData>" + sheet.encode())
            )
    return content.getvalue()


def aliases(levels, merged=False):
    def level(n):
        items = ", ".join([f"*a{n}"] * 9)
        return f"a{n + 1}: &a{n + 1} " + (f"{{<<: [{items}]}}\n" if merged else f"[{items}]\n")

    return "a0: &a0 {x: y}\n" + "".join(map(level, range(levels)))


DELTA = {"use_dictionary": False, "column_encoding": {"context": "DELTA_BYTE_ARRAY"}}
QUESTIONS = [{"question": "Q", "answer": "a"}] * 200
EXPANDING = {
    "bytes.csv.gz": (lambda: packed("input,target\n" + f"{LONG},a\n" * 200), "1 MB"),
    "rows.csv.gz": (lambda: packed("input,target\n" + "a,b\n" * 2000), "1,000 rows"),
    "cells.csv.gz": (lambda: packed("input;target\na;b" + ";" * 30_000), "20,000 values"),
    "rows.jsonl.gz": (lambda: packed('{"input": "a"}\n' * 2000), "1,000 rows"),
    "one-line.jsonl.gz": (lambda: packed('{"input": "a"}' * 2000), "1,000 rows"),
    "rows.json.gz": (lambda: packed(json.dumps(QUESTIONS * 10)), "1,000 rows"),
    "lists.json.gz": (lambda: packed(json.dumps([{"input": [[]] * 30_000}])), "20,000 values"),
    "nested.json": (lambda: json.dumps([{"context": LONG, "qas": QUESTIONS}]), "1 MB"),
    "sparse.json": (lambda: json.dumps([{f"c{n}": 1} for n in range(200)]), "20,000 values"),
    "rows.parquet": (lambda: parquet(2000, [None] * 2000), "1,000 rows"),
    "shared.parquet": (lambda: parquet(200, [LONG] * 200), "1 MB"),
    "typed.parquet": (
        lambda: parquet(200, pyarrow.array([LONG] * 200).dictionary_encode()),
        "1 MB",
    ),
    "in-a-list.parquet": (lambda: parquet(1, [[{"text": LONG}] * 200]), "1 MB"),
    "delta.parquet": (lambda: parquet(200, [LONG] * 200, **DELTA), "1 MB"),
    "nulls.parquet": (lambda: parquet(1, [[None] * 30_000]), "20,000 values"),
    "spaces.xlsx": (lambda: workbook(" " * 2 * MB), "1 MB"),
    "cells.xlsx": (lambda: workbook("<row>" + "<c/>" * 10_000 + "</row>"), "20,000 values"),
    "gaps.xlsx": (lambda: workbook('<row><c r="XFD1"/></row>' * 3), "20,000 values"),
    "far.xlsx": (lambda: workbook('<row r="2000000000"><c/></row>'), "1,000 rows"),
    "aliases.yaml": (lambda: aliases(5), "20,000 values"),
    "texts.yaml": (lambda: f"a: &a {LONG}\nb: [{'*a, ' * 200}]", "1 MB"),
}


@pytest.mark.parametrize("name", EXPANDING)
def test_a_file_that_expands_is_refused_with_the_limit(low_limits, name):
    make, limit = EXPANDING[name]
    with pytest.raises(InputError, match=f"^{name} unpacks to over {limit}.*random sample"):
        read(name, make())


def test_what_is_shared_or_has_many_lines_is_read_within_the_limits(low_limits):
    assert len(read("a.parquet", parquet(50, [LONG] * 50))) == 50
    assert len(read("a.parquet", parquet(50, [LONG] * 50, **DELTA))) == 50
    assert len(read("a.csv.gz", packed("input,target\n" + '"a\nb\nc",d\n' * 900))) == 900


def test_the_limits_grow_with_the_file_and_allow_a_million_rows_in_any():
    Allowance("a", 1).check(size=100 * MB, rows=1_000_000, values=4_000_000)
    Allowance("a", 40 * MB).check(size=512 * MB, rows=5_000_000, values=50_000_000)
    with pytest.raises(InputError, match="over 512 MB"):
        Allowance("a", 500 * MB).check(size=513 * MB)


@pytest.mark.parametrize("depth", [200, 900, 100_000])
@pytest.mark.parametrize("name", ["a.jsonl", "a.yaml"])
def test_deep_nesting_is_refused(name, depth):
    with pytest.raises(InputError, match=r"nested over 100 deep|maximum nesting depth"):
        read(name, '{"input": "a", "target": ' + "[" * depth + "]" * depth + "}")


def test_a_cell_of_many_brackets_is_only_text():
    brackets = "[" * 900 + "]" * 900
    assert read("a.csv", f"input,target\n{brackets},{brackets}\n")[0][1:3] == (brackets, brackets)


@pytest.mark.parametrize("cell", ["word " * 30, '"' + "word\n" * 30 + '"'], ids=["line", "cell"])
def test_a_huge_row_is_refused_before_it_is_copied(monkeypatch, request, cell):
    monkeypatch.setattr(delimited, "LONGEST", 100)
    request.addfinalizer(partial(csv.field_size_limit, csv.field_size_limit()))
    with pytest.raises(InputError, match="line 42: this row is over 100 characters"):
        read("a.csv", "input,target,note\n" + "a,b,c\n" * 40 + f"d,e,{cell}\n")


def test_a_table_of_endless_columns_is_refused():
    with pytest.raises(InputError, match="over 5,000 columns"):
        read("a.csv", "input,target" + ",c" * 6000 + "\na,b\n")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (aliases(12), "over 5,000,000 values.*aliases"),
        (aliases(12, merged=True), "over 5,000,000 values.*aliases"),
        ("a: &a [*a]", "nested over 100 deep"),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), "nested"),
        ("a: 1" + ":1" * 2000, "too long"),
        ("a: !!bool maybe", "not valid YAML"),
        ("a: 1\n---\nb: 2", "several YAML documents"),
    ],
    ids=range(7),
)
def test_settings_are_bounded_too(content, words):
    with pytest.raises(InputError, match=f"^regraft.yaml.*{words}"):
        parse_yaml(content.encode(), "regraft.yaml")


def test_settings_may_use_anchors():
    content = b"a: &shared {x: [1, 2]}\nb: *shared\nc: {<<: *shared, y: yes}\n"
    shared = {"x": [1, 2]}
    assert parse_yaml(content, "a") == {"a": shared, "b": shared, "c": shared | {"y": True}}
