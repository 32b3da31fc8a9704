"""Users' files as they really save them, and the splits made from them."""

import csv
import io
import json
from collections import Counter
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regraft.datasets.columns import Columns
from regraft.datasets.reader import read_dataset
from regraft.datasets.sources import PUBLISHED
from regraft.datasets.text import read_text
from regraft.domains.loader import load_tasks
from regraft.errors import InputError
from regraft.files.spreadsheet import spreadsheet
from regraft.settings import Settings
from tests.conftest import regraft, run_on, write
from tests.scripted import Raw

PAIRS = [("Café, or tea; which?", "tea"), ('Say "two\nlines"', "42"), ("Half", "0.5")]


def table(delimiter=",", header=("input", "target"), above="", rows=PAIRS):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([header, *rows])
    return above + text.getvalue()


def workbook(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Tasks")
    for row in rows:
        sheet.append(row)
    book.save(content)
    return content.getvalue()


NUMERIC = [PAIRS[0], (PAIRS[1][0], 42.0), ("Half", 0.5)]
OBJECTS = [{"Question": text, "Answer": target, "note": "x"} for text, target in NUMERIC]
SAVED = {
    "clean.csv": table(),
    "semicolons.csv": table(";"),
    "tabs.tsv": table("\t"),
    "pipes.txt": table("|"),
    "hint.csv": table(";", above="sep=;\r\n"),
    "bom.csv": table().encode("utf-8-sig"),
    "windows.csv": table().encode("cp1252"),
    "unicode.txt": table("\t").encode("utf-16"),
    "no-mark.csv": table().encode("utf-16-le"),
    "old-mac.csv": table().replace("\r\n", "\r"),
    "case.csv": table(header=(" TEXT ", "Category")),
    "title.csv": table(above='"My tasks, 2024",\n\n,\n'),
    "blank.csv": table(rows=[(), PAIRS[0], ("", " "), *PAIRS[1:], ()]),
    "joined.csv": table(rows=[PAIRS[0], ("input", "target"), *PAIRS[1:]]),
    "index.csv": table(
        header=("", "prompt", "completion", ""), rows=[(n, *p, "") for n, p in enumerate(PAIRS)]
    ),
    "sheet.xlsx": workbook(
        [["Title"], [], [None, "Input", "Target"], *([None, *pair] for pair in NUMERIC)]
    ),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, OBJECTS)),
    "array.json": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"canary": "x", "examples": OBJECTS}),
    "misnamed.csv": json.dumps(OBJECTS),
}


def read(name, content, encoding=None, **columns):
    write(".", {name: content})
    return read_dataset(Path(name), Columns(**columns), encoding, print).tasks


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_tasks(name):
    assert [task[:3] for task in read(name, SAVED[name])] == [
        (str(n), *p) for n, p in enumerate(PAIRS, 1)
    ]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "input,target\n", "no rows"),
        ("a.csv", "mail;team\na;b\n", "among 'mail', 'team'. Name one with --input-column"),
        ("a.csv", "text,label,category\na,b,c\n", "could be 'label' or 'category'"),
        ("a.csv", "input,target,target\na,b,c\n", "could be 'target' or 'target'"),
        ("a.csv", 'input,target\n"a\nb",c\nd,e,f\n', "line 4: 3 cells"),
        ("a.csv", 'input,target\na,b\n"c,d\ne,f\n', "line 3: a quotation mark"),
        ("a.csv", "input,target\na,b\nTotal\n", "line 3: this row has no target"),
        ("a.csv", "input,target\na,#N/A\n", "line 2: the target is #N/A"),
        ("a.csv", "input,target,split\na,b,tset\n", "line 2: the split is 'tset'"),
        ("a.csv", "input,target,split\na,b,test\nc,d,\n", "line 3: some rows have a split"),
        ("a.csv", "input,target\né,b\n".encode() + b"\xe9\n", "line 3: this is not UTF-8"),
        ("a.jsonl", '{"input": "a", "target": "b"}\n\n{"input": "c"\n{}', "line 3: not valid JSON"),
        (
            "a.jsonl",
            '{"input": "a", "target": "b"}\n{"input": "c", "target": NaN}',
            "line 2: the target is empty",
        ),
        ("a.json", "[1]", "expected an object"),
        ("a.xlsx", b"PK\x03\x04junk", "XLSX workbook"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(name, content, words):
    with pytest.raises(InputError, match=words):
        read(name, content)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be", "utf-32"]
)
@pytest.mark.parametrize("text", ["€5", "£5", "it’s", "ñ", "Ærø på øen", "crème brûlée à côté"])
@pytest.mark.parametrize("plain_rows", [5, 20_000])
def test_one_unusual_character_is_read_rightly_wherever_it_is(capsys, encoding, text, plain_rows):
    rows = "".join(f"question {n},answer\r\n" for n in range(plain_rows))
    Path("a.csv").write_bytes(f"input,target\r\n{rows}about {text},b\r\n".encode(encoding))
    assert read_text(Path("a.csv")).endswith(f"answer\nabout {text},b\n")
    assert ("was read as" in capsys.readouterr().err) == (not encoding.startswith("utf-8"))


def test_control_characters_do_not_make_utf_8_unreadable():
    assert (
        read("a.csv", "input,target\n\x1b[31m é \x01,b\n\x1a".encode())[0].input
        == "\x1b[31m é \x01"
    )


def test_another_alphabet_is_shown_as_it_was_read_with_the_fix(capsys):
    read("a.csv", "input,target\nа,привет\n".encode("cp1251"))
    assert (
        "read as Windows-1251, which gives 'а,привет'. If that is wrong, use --encoding"
        in capsys.readouterr().out
    )


@pytest.mark.parametrize(
    ("encoding", "text", "label"),
    [
        ("cp1251", "Когда придёт моя посылка", "доставка"),
        ("koi8-r", "Когда придёт моя посылка", "доставка"),
        ("gbk", "我的包裹什么时候到", "物流"),
        ("big5", "我的包裹什麼時候到", "物流"),
        ("shift_jis", "荷物はいつ届きますか", "配達"),
        ("cp949", "택배는 언제 도착하나요", "배송"),
        ("cp1250", "Kiedy przyjdzie moja przesyłka", "wysyłka już"),
    ],
)
def test_a_file_in_its_languages_own_encoding_is_read_rightly(encoding, text, label):
    rows = [(f"{text} {n}", label) for n in range(10)]
    assert [task[1:3] for task in read("a.csv", table(rows=rows).encode(encoding))] == rows


def test_columns_and_encodings_can_be_named():
    content = "Mail Body,team,tier,leak\nпривет,b,gold,b\n".encode("cp1251")
    (task,) = read("a.csv", content, "cp1251", input="mail_body", target="team", extra=("tier",))
    assert (task.input, task.target, task.extra) == ("привет", "b", (("tier", "gold"),))
    with pytest.raises(InputError, match="may not be given"):
        read("a.csv", table(), extra=("target",))


def test_a_huge_file_is_refused_unread():
    with open("big.csv", "wb") as file:
        file.truncate(600 << 20)
    with pytest.raises(InputError, match="limit is 512 MB"):
        read_dataset(Path("big.csv"), Columns(), None, print)


@pytest.mark.parametrize(
    "name", ["clean.csv", "unicode.txt", "sheet.xlsx", "lines.jsonl", "wrapped.json"]
)
@given(
    st.lists(
        st.tuples(
            st.floats(0, 1),
            st.integers(0, 9),
            st.binary(max_size=3) | st.sampled_from([b'"', b"\n", b",", b"{", b"\\ud800"]),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_a_damaged_file_loads_or_is_refused_clearly(name, damage):
    content = SAVED[name] if isinstance(SAVED[name], bytes) else SAVED[name].encode()
    for place, cut, added in damage:
        at = int(place * len(content))
        content = content[:at] + added + content[at + cut :]
    try:
        assert all(task.input.encode() and task.target.encode() for task in read(name, content))
    except InputError as error:
        assert name in str(error)


def load(rows, header=("input", "target"), **settings):
    write(".", {"t.csv": table(header=header, rows=rows)})
    return load_tasks(Settings(domain=["t.csv"], **settings), print).rows


LABELLED = [(f"task {n}", "rare" if n < 300 else "common") for n in range(3000)]


def test_splits_are_stratified_disjoint_and_follow_the_split_seed_alone():
    rows = load(LABELLED + [(" TASK  7", "rare")] * 500)
    counts = {split: Counter(row.target for row in rows[split]) for split in rows}
    assert [(c.total(), c["rare"]) for c in counts.values()] == [(1000, 100), (100, 10), (200, 20)]
    assert len({row.input for split in rows.values() for row in split}) == 1300
    assert rows == load(LABELLED, seed=5) != load(LABELLED, split_seed=1)
    assert [len(s) for s in load(LABELLED, train_size=5, val_size=6, test_size=7).values()] == [
        5,
        6,
        7,
    ]


@pytest.mark.parametrize("count", range(3, 12))
def test_a_small_file_is_used_whole(count):
    sizes = [len(split) for split in load(LABELLED[:count]).values()]
    assert min(sizes) > 0 and sum(sizes) == count


def test_too_few_rows_are_refused():
    for rows, sizes in ((LABELLED[:2], {}), (LABELLED[:50], {"test_size": 60})):
        with pytest.raises(InputError, match="Add rows"):
            load(rows, **sizes)


def test_a_files_own_splits_are_kept_less_leaks_and_completed():
    rows = [(*pair, "Test" if n < 400 else "train") for n, pair in enumerate(LABELLED)] + [
        ("task 1", "rare", "train")
    ]
    loaded = load(rows, header=("input", "target", "split"))
    assert [len(split) for split in loaded.values()] == [2500, 100, 400]


def test_no_holdout_uses_every_row_and_says_so(evolve):
    state = evolve(flags=["--no-holdout"])
    assert (state["test"]["n"], state["generations"][0]["val_n"], state["test"]["in_sample"]) == (
        60,
        60,
        True,
    )
    assert "In-sample score" in evolve.output


def test_other_columns_reach_the_agent_only_when_asked_for(endpoint):
    write(
        ".",
        {
            "t.csv": table(
                header=("input", "target", "tier", "leak"),
                rows=[(*p, "GOLD", "LEAK") for p in PAIRS],
            )
        },
    )
    regraft(*run_on("t.csv", 1), "--extra-column", "tier")
    sent = json.dumps([request["messages"] for request in endpoint.requests])
    assert "tier:\\nGOLD" in sent and "LEAK" not in sent


def test_no_text_in_a_spreadsheet_is_a_formula():
    cells = ["=1+1", "+x", "-x", "@x", "\t=x", " =x", "-3.5", "a;=b", -1.0]
    text = spreadsheet([["h"], cells]).decode()
    assert list(csv.reader(io.StringIO(text)))[1] == ["'" + c for c in cells[:6]] + [
        "-3.5",
        "a;=b",
        "-1.0",
    ]
    assert '"a;=b"' in text


def test_published_files_are_downloaded_once_or_given_by_path(endpoint, monkeypatch, tmp_path):
    def lines(name, count):
        return "\n".join(
            json.dumps({"question": f"{name} {n}?", "answer": f"So 1 + 1.\n#### {n}"})
            for n in range(count)
        )

    files = {"train.jsonl": lines("a", 1000), "test.jsonl": lines("b", 250)}
    endpoint.script = lambda r: (
        Raw(200, files[name]) if (name := r["path"].split("/")[-1]) in files else Raw(404)
    )
    monkeypatch.setenv("REGRAFT_DATA_HOST", endpoint.url)
    monkeypatch.setenv("REGRAFT_CACHE", str(tmp_path / "cache"))
    write("copies/gsm8k", files)
    first, *others = (
        load_tasks(Settings(domain=[d]), print).rows
        for d in ("gsm8k", "gsm8k", "gsm8k:copies/gsm8k", "copies/gsm8k")
    )
    assert others == [first] * 3 and len(endpoint.requests) == 2
    assert (
        all(row.input == f"b {row.target}?" for row in first["test"]) and len(first["test"]) == 200
    )
    assert "bbh/word_sorting" in regraft("domains", "check", "bbh", code=2).stderr
    assert "Could not download" in regraft("domains", "check", "bbh/nonsense", code=2).stderr


def test_reasoning_gym_generates_tasks():
    pytest.importorskip("reasoning_gym")
    assert (
        "600 of 600 right answers pass"
        in regraft("domains", "check", "reasoning-gym/leg_counting").stdout
    )
    assert "not registered" in regraft("domains", "check", "reasoning-gym/nonsense", code=2).stderr


def test_the_published_data_sets_are_fetched_from_their_own_repositories():
    assert [address.partition("/HEAD")[0] for address in PUBLISHED.values()] == [
        "openai/grade-school-math",
        "PolyAI-LDN/task-specific-datasets",
        "suzgunmirac/BIG-Bench-Hard",
    ]
