import random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regraft.files.tree import File
from regraft.progress.markdown import as_text
from regraft.stats.intervals import mean_interval, relative_change, trimmed_interval
from regraft.workspace.ideas import Ideas
from regraft.workspace.messages import in_the_style_of, message_from

OLD = """\
import os


def unused_now(text):
    return text


def find(text):
    found = []
    found.append(unused_now(text))
    return found


class Parser:
    def __init__(self):
        self.rules = []

    def add(self, rule):
        self.rules.append(rule)

    def parse(self, text):
        depth = 1
        text = text.strip()
        return slow(text, depth)
"""
NEW = """\
import os
import re

WORD = re.compile("w")

SPACE = re.compile(" ")


def find(text):
    found = []
    found.append(WORD.match(text))
    return found


class Parser:
    def __init__(self):
        self.rules = []
        self.cache = {}

    def add(self, rule):
        self.cache.clear()
        self.rules.append(rule)

    def parse(self, text):
        depth = 2
        text = text.strip()
        return self.cache.get(SPACE.sub("", text)) or slow(text, depth)
"""
TEXTS = st.lists(
    st.sampled_from([*OLD.splitlines(True), *NEW.splitlines(True), "é\r\n", "\0", "x"])
)
TREES = st.dictionaries(
    st.sampled_from(["a.py", "b", "c/d.txt"]),
    st.builds(
        File, TEXTS.map(lambda x: "".join(x).encode()), st.sampled_from([0o100644, 0o100755])
    ),
)


def test_an_idea_takes_its_imports_helpers_and_upkeep_with_it():
    ideas = Ideas({"a.py": File(OLD.encode())}, {"a.py": File(NEW.encode())})
    find, parse = (ideas.tree([idea])["a.py"].data.decode() for idea in ideas.all)
    assert list(map(ideas.name, ideas.all)) == ["find in a.py", "Parser.add, Parser.parse in a.py"]
    assert (
        "import re" in find
        and "WORD =" in find
        and "unused_now" not in find
        and "cache" not in find
    )
    assert "import re" in parse and "cache.clear" in parse and "def unused_now" in parse
    (loose,) = ideas.loose_parts(ideas.all[1])
    rest = ideas.tree([ideas.all[0], ideas.without(ideas.all[1], loose)])
    assert rest["a.py"].data.decode() == NEW.replace("depth = 2", "depth = 1")


@given(TREES, TREES)
def test_all_ideas_give_the_new_tree_and_none_the_old(before, after):
    ideas = Ideas(before, after)
    assert ideas.tree(ideas.all) == after and ideas.tree([]) == before


@pytest.mark.parametrize(
    "earlier, subject",
    [
        ([], "Cache the rules"),
        (["Add a rule.", "Mend it."], "Cache the rules."),
        (["fix: mend it", "docs(api): say so", "Release 2"], "perf: cache the rules"),
        (["🐛 FIX: Mend it", "👌 IMPROVE: Tidy it"], "👌 IMPROVE: Cache the rules"),
        (["lexer: mend it", "cli: add it"], "rules: cache the rules"),
    ],
)
def test_a_subject_follows_the_repositorys_own(earlier, subject):
    message = message_from(
        "Hypothesis: cache the rules. It is quicker. The time drops from 9 ms to 4 ms. Generation 3 was not.",
        "x",
    )
    assert in_the_style_of(earlier, message, ["src/rules.py"]) == f"{subject}\n\nIt is quicker.\n"


def test_a_models_text_makes_no_link_image_or_mention():
    from markdown_it import MarkdownIt

    text = "![a](http://x.y/z) <img src=x> `a<b` ``<i>` @you #1\n===\n# b \\`<u>\\` a_b"
    html = MarkdownIt().render(as_text(text))
    assert not any(f"<{tag}" in html for tag in ("a ", "img", "i>", "u>", "h1"))
    assert "<code>a&lt;b</code>" in html and "a_b" in html


def test_the_interval_of_a_percentage_covers_it_and_agrees_with_the_verdict():
    rng, covered = random.Random(0), []
    for ratio in [0.5, 1.0, 3.0] * 400:
        before, after = ([size * rng.gauss(1, 0.1) for _ in range(10)] for size in (1, ratio))
        _, low, high = relative_change(before, after)
        covered.append(low <= ratio - 1 <= high)
        plain = mean_interval([new - old for old, new in zip(before, after, strict=True)])
        assert (low > 0, high < 0) == (plain.low > 0, plain.high < 0)
    assert 0.93 < fmean(covered) < 0.97


def test_a_trimmed_interval_covers_the_usual_loss_and_stays_narrow_through_slow_spells():
    rng, found = random.Random(0), []
    for _ in range(1000):
        spells = rng.choices([0, 100, -100], [90, 5, 5], k=20)
        found.append(trimmed_interval([rng.gauss(3, 1) + spell for spell in spells]))
    assert 0.93 < fmean(low <= 3 <= high for _, low, high in found) < 0.98
    assert sorted(high - low for _, low, high in found)[900] < 2


def ideas_between(old, new):
    return Ideas(
        *({path: File(text.encode()) for path, text in side.items()} for side in (old, new))
    )


@pytest.mark.parametrize(
    "old, new",
    [
        ("def scale(xs, k):\n    return xs\n", "def scale(k, xs):\n    return xs\n"),
        ("def scale(a, b):\n    return a, b\n", "def scale(a, b):\n    return b, a\n"),
        ("def scale(a, b):\n    log(a)\n", "def scale(a, b):\n    log(b)\n"),
        ("scale = first_way\n", "scale = second_way\n"),
    ],
)
def test_a_caller_that_was_changed_with_its_callee_stays_with_it(old, new):
    caller = "def main(xs):\n    xs.sort()\n    print(xs)\n    run(scale({}))\n"
    edited = caller.format("2, xs").replace("sort()", "reverse()")
    ideas = ideas_between(
        {"a.py": old, "b.py": caller.format("xs, 2")}, {"a.py": new, "b.py": edited}
    )
    (idea,) = ideas.all
    assert [ideas.lines([part]) for part in ideas.loose_parts(idea)] == [
        {("b.py", "-    xs.sort()\n"), ("b.py", "+    xs.reverse()\n")}
    ]


def test_what_remains_has_no_stray_import_and_keeps_its_empty_lines():
    body = "\n\ndef total(xs):\n    return {}\n\n\ndef label(x):\n    return {}\n"
    helper = "\n\ndef _ordered(xs):\n    return fast_sum(xs)\n"
    old = "import os\nfrom old import slow_sum\n" + body.format("slow_sum(xs)", "x")
    new = "import os\nimport json\nfrom fast import fast_sum\nfrom text import fmt\n" + helper
    ideas = ideas_between({"a.py": old}, {"a.py": new + body.format("_ordered(xs)", "fmt(x)")})
    (total,) = [idea for idea in ideas.all if ideas.name(idea) == "total in a.py"]
    wanted = "import os\nfrom fast import fast_sum\n" + helper + body.format("_ordered(xs)", "x")
    assert ideas.tree([total])["a.py"].data.decode() == wanted


def test_a_helper_is_known_for_one_though_another_file_had_its_name():
    parser = "import re\n\n\ndef parse(text):\n    re.match('a', text)\n    {}\n"
    source = "import os\n{}\n\ndef peek():\n    pass\n{}"
    helper = "\n\ndef match(text):\n    return re.match('b', text)\n"
    old = {"parser.py": parser.format("pass"), "source.py": source.format("", "")}
    new = {
        "parser.py": parser.format("source.match(text)"),
        "source.py": source.format("import re\n", helper),
    }
    ideas = ideas_between(old, new)
    assert list(map(ideas.name, ideas.all)) == ["parse in parser.py"]
