"""Answers as models write them, marked as a person would."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regraft.domains.scorers import choices, numbers, structured, text
from tests.conftest import column, make_repo, regraft, status, write


@pytest.mark.parametrize(
    ("reply", "target"),
    [
        (r"So we get $\boxed{12{,}500}$ in 3 years.", "12500"),
        (r"\boxed{12,\!500}", "12,500"),
        ("12\u202f500", "12500"),
        ("1,25,000", "125000"),
        ("1.234,5", "1234.5"),
        ("2,5", "2.5"),
        (r"\boxed{\dfrac{2}{8}}", "0.25"),
        (r"-\frac12", "-0.5"),
        (r"\frac{-1}{2}", "-1/2"),
        (r"3\frac{1}{4}", "3.25"),
        ("3¼", "13/4"),
        ("3 1/4 cups", "3.25"),
        (r"\frac{\sqrt{12}}{2}", r"\sqrt3"),
        ("2√3", r"\sqrt{12}"),
        (r"\frac{\pi}{2}", "1.570796"),
        (r"\boxed{2^{10}}", "1024"),
        ("6.02 × 10²³", "6.02e23"),
        ("It covers 25 km².", "25"),
        (r"\boxed{25 \text{ cm}^2}", "25"),
        (r"\boxed{x = 4}", "4"),
        (r"\boxed{45^\circ}", "45"),
        (r"\boxed{15\%}", "15"),
        ("\u2212$7", "-7"),
        ("It lost -€7.", "-7"),
        ("pages 3\u20137", "7"),
        ("Total: **19**", "19"),
        ("USD19", "19"),
        ("Answer: 2.5 million", "2500000"),
        ("**Final Answer**\n\n72 clips in 2 months", "72"),
        ("一共是１９个", "19"),
        ("الجواب ١٩", "19"),
        ("The answer is 19, which took 4 steps.", "19"),
        ("**Final answer:** $19$ apples for 2 people", "19"),
        ("Answer: 3 + 4 = 7, and twice that is 14.", "14"),
        ("The answer is not 5 but 6", "6"),
        ("#### 1. Add\nThat gives 9.\n#### 2. Double\nThat gives 18.", "18"),
        ("<answer>19</answer> (checked 2 ways)", "19"),
        ("12345678901234567890", "12345678901234567890"),
    ],
)
def test_the_right_number_passes(reply, target):
    assert numbers.is_a_number(target) and numbers.numeric(reply, target) == 1


@pytest.mark.parametrize(
    ("reply", "target"),
    [
        (r"\frac{2}{9}", r"\frac{5}{9}"),
        ("9", r"\frac{5}{9}"),
        (r"7\sqrt{3}", r"2\sqrt{3}"),
        (r"\boxed{1+\sqrt{3}}", r"\sqrt{3}"),
        (r"\boxed{4x}", "4"),
        (r"\boxed{3, 4}", "4"),
        (r"3\pi", "3"),
        ("\u201312", "12"),
        ("1,5", "2,5"),
        ("3 million", "3"),
        ("The answer is 5 or 6", "5"),
        ("The answer is 5 or maybe 6", "6"),
        ("The answer is 19. Not 20.", "20"),
        ("12345678901234567891", "12345678901234567890"),
        ("9^999^999", "1"),
    ],
)
def test_a_wrong_number_fails(reply, target):
    assert numbers.numeric(reply, target) == 0


@pytest.mark.parametrize("target", ["(3, 4)", "x + 1", "3:30", r"1+\sqrt{2}", r"\sin 2", "many"])
def test_a_target_that_is_no_one_number_is_not_read_as_its_last(target):
    assert not numbers.is_a_number(target)


@pytest.mark.parametrize(
    ("reply", "letters"),
    [
        ("The answer is A since B is a gas.", "a"),
        ("Answer: A lot of them float, so (C).", "c"),
        ("I think it is D.", "d"),
        ("A is the correct one.", "a"),
        ("D. Vitamin C", "d"),
        ("(b) 20 J", "b"),
        ("**C**\n\nA metal conducts.", "c"),
        ("The correct option is (C), as f(a) is 0.", "c"),
        (r"\boxed{\text{B}}", "b"),
        ("答案：C。", "c"),
        ("정답은 C입니다", "c"),
        ("The answer is A. No, wait. The answer is D.", "d"),
        ("The answer is B, and C is too light.", "b"),
        ("The answer is A, B or C", "abc"),
        ("A/B", "ab"),
        ("A or B is correct", "ab"),
        ("A. salt\nB. sand", "ab"),
        ("It is hard to say.", ""),
        ("A is incorrect.", ""),
        ("It can't be A.", ""),
        ("The answer is not A. It is B.", "b"),
        ("<think>The answer is A? No.</think>\nC", "c"),
    ],
)
def test_the_options_that_a_reply_chooses(reply, letters):
    assert choices.letters_chosen(reply) == set(letters)


def test_a_stated_label_counts_whatever_follows_it():
    labels = ["billing", "sales"]
    assert choices.choice("The answer is billing, because sales is closed.", "billing", labels) == 1
    assert choices.choice("The answer is billing or sales.", "billing", labels) == 0


@pytest.mark.parametrize(
    ("scorer", "reply", "target", "score"),
    [
        (choices.final_answer, "We close both. So the answer is ] ).", "] )", 1),
        (choices.final_answer, "So the answer is **(B) Tuesday**.", "(B)", 1),
        (choices.final_answer, "Yes or no? So the answer is no.", "Yes", 0),
        (text.exact, "“Don’t” – ｏｋ", '"don\'t" - OK', 1),
        (text.exact, "2³", "23", 0),
        (text.contains, "เมืองหลวงคือกรุงเทพครับ", "กรุงเทพ", 1),
        (text.contains, "它叫Python语言", "python", 1),
        (text.contains, "वह काला है", "काल", 0),
        (text.contains, "It fell to \u22128", "8", 0),
        (text.contains, "pages 3-8", "8", 1),
        (text.token_f1, "上海市", "上海", 0.8),
        (text.token_f1, "दिन", "दान", 0),
        (text.token_f1, "-3.5", "35", 0),
    ],
)
def test_words_in_any_script(scorer, reply, target, score):
    assert scorer(reply, target) == score


@pytest.mark.parametrize(
    ("reply", "target", "score"),
    [
        ("Late, card", '["card", "late"]', 1),
        ("- card\n- late", '["card", "late"]', 1),
        ('Here: ```json\n["late", "card"]\n```', '["card", "late"]', 1),
        ("card, late, pin, fee, atm, loan", '["card", "late"]', 0.5),
        ("Labels: card, late", '["card", "late"]', 1),
        ("None", "[]", 1),
        ("card", "[]", 0),
    ],
)
def test_a_set_of_labels(reply, target, score):
    assert structured.label_set(reply, target).score == score


def test_each_field_of_an_object_is_a_metric():
    target = json.dumps({"shop": "Ana's", "total": 12.5, "place": {"zip": "01234"}, "tip": None})
    reply = 'Sure {ok}:\n```json\n{"Shop": "ana’s", "total": "12.50", "place": {"zip": 1234}}\n```'
    grade = structured.fields(reply, target)
    assert grade.metrics == {"shop": 1, "total": 1, "place.zip": 0, "tip": 1}
    assert (grade.score, structured.fields("I cannot.", target).score) == (0.75, 0)


PIECES = [
    r"\frac",
    r"\sqrt",
    r"\boxed",
    r"{",
    r"}",
    r"^",
    r"10",
    r"0",
    r",",
    r".",
    r"/",
    r"-",
    r"\pi",
    r"e999",
    r"(",
    r")",
    r"[",
    r"]",
    r"A",
    r"or",
    r"answer:",
    r"####",
    r"٣",
    r"²",
]


@given(st.lists(st.sampled_from([*PIECES, " ", "\n"]), max_size=30).map("".join))
def test_no_reply_makes_a_scorer_raise(reply):
    for scorer in (numbers.numeric, choices.final_answer, text.contains, text.token_f1):
        assert 0 <= scorer(reply, "10") <= 1
    assert 0 <= structured.label_set(reply, '["a"]').score <= 1
    choices.letters_chosen(reply)


def test_expressions_are_compared_by_math_verify_in_a_sandbox():
    replies = {r"\$(x+1)^2": r"So \boxed{x^2+2x+1}.", r"(-\infty, 3]": r"\boxed{(-\infty, 3)}"}
    splits = zip([*replies] * 2, ["val", "val", "train", "test"], strict=True)
    rows = [
        {"problem": f"{split}: {replies[answer]}", "answer": answer, "split": split}
        for answer, split in splits
    ]
    write(".", {"maths.json": json.dumps(rows)})
    make_repo("repo", {"a.py": "echo = lambda text: text", "regraft.yaml": "entry: a:echo"})
    run = ["run", "--manual", "--repo=repo", "--domain=maths.json", "--task-model=openai/x"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_API_KEY", "unused")
        patch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9")
        regraft(*run, "--scorer=math", "--out=run")
    assert column(status(), "val") == [0.5] and not status()["generations"][0]["flagged"]
