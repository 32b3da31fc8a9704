"""Read what a file's targets mean: one answer, several, a set of labels, or checks to pass."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from regraft.datasets.assertions import assertions_in, written_in
from regraft.datasets.cells import as_text, objects_in
from regraft.datasets.chat import reply_in
from regraft.datasets.columns import Columns, named, plain
from regraft.datasets.table import Table
from regraft.datasets.task import Suggestion
from regraft.datasets.turns import are_turns
from regraft.progress.figures import counted

NAMES_OF_ALTERNATIVES = re.compile(r"answer|ideal|reference|alias|ground truths")
NAMES_OF_LABELS = re.compile(r"label|intent|tag|categor|topic|class|genre|emotion")
PLURALS = ("labels", "intents", "tags", "categories", "topics")
WORKED = re.compile(r"\n\s*#### *(.+)$")
BOXED = re.compile(r"\\boxed\s*\{")
ANY_ONE = "the right answers, of which any one counts"
UNANSWERABLE = "unanswerable"


class Targets(NamedTuple):
    answers: Sequence[tuple[str, ...]]  # for each row: those that are right, with the target first
    meaning: str = "the target"
    suggestion: Suggestion | None = None
    instruction: str = ""  # that each task needs, to be answered in the targets' form
    warning: str | None = None


def read_targets(table: Table, names: list[str], columns: Columns) -> Targets:
    """Your own scorer gets each target as the file has it, unless --lists says otherwise."""
    texts = table.texts(*names)
    as_written = Targets([(text,) for text in texts])
    if columns.has_own_scorer and not columns.lists:
        return as_written
    if replies := _replies(table, names, texts):
        return Targets([(text,) for text in replies], "the target, as the text of its reply")
    is_plural = columns.scorer is None and plain(names[0]) in PLURALS
    is_typed = is_plural and any(re.match(r"[^\[{].*[,;|]", text) for text in texts)
    if (columns.scorer == "set" or is_typed) and not columns.lists:
        columns = replace(columns, lists="all")
    if any(text.startswith(("[", "{")) for text in texts) or columns.lists in ("any", "all"):
        return _lists(table, names, columns) or as_written
    if all(WORKED.search(text) for text in texts if text):
        finals = [(found[1].strip() if (found := WORKED.search(t)) else "",) for t in texts]
        why = "the targets are worked solutions that end in #### N"
        return Targets(finals, "the target, after its ####", Suggestion("numeric", why))
    if columns.scorer is None and sum(bool(BOXED.search(t)) for t in texts) > 0.9 * len(texts):
        why = "the targets are worked solutions with a boxed answer"
        return as_written._replace(suggestion=Suggestion("math", why))
    return as_written


def read_assertions(table: Table, columns: Columns) -> Targets:
    targets = [("\n".join(written_in(row)),) for row in table.rows]
    found = [(n, each) for n, row in enumerate(table.rows) for each in assertions_in(row)]
    if columns.scorer not in (None, "judge", "promptfoo") and not columns.has_own_scorer:
        if all(each.kind == "equals" and not each.is_negated for _, each in found):
            values = [tuple(each.value for each in assertions_in(row)) for row in table.rows]
            return Targets([own or ("",) for own in values])
        raise table.fault(found[0][0], "`__expected` holds promptfoo's assertions. Drop --scorer")
    for index, each in found:
        is_usable = each.can_be_checked if columns.scorer == "promptfoo" else each.can_be_judged
        if not is_usable and not columns.has_own_scorer:
            raise table.fault(
                index,
                f"promptfoo's `{each.kind}` cannot be checked here. Delete or rewrite that "
                "assertion, or give a --scorer FILE.py of your own, which gets it as the target",
            )
    suggestion = Suggestion("promptfoo", "the targets are promptfoo's assertions")
    if not all(each.can_be_checked for _, each in found):
        suggestion = Suggestion("judge", "some of promptfoo's assertions need a model")
    return Targets(targets, "promptfoo's assertions", suggestion)


def refuse_unmarkable(
    table: Table, inputs: list[str], names: list[str], targets: Targets, columns: Columns
) -> None:
    """Refuse the forms of target for which a built-in comparison would give a wrong score."""
    if columns.has_own_scorer or columns.scorer == "judge":
        return
    if named(table.names, "function", "functions", "tools"):
        calls = [n for n, value in enumerate(table.structures(*names)) if _are_calls(value)]
        if calls:
            raise table.fault(
                calls[0],
                "the target is function calls with lists of allowed values, as in BFCL, which no "
                "built-in scorer compares. Give a --scorer FILE.py, or --scorer judge",
            )
    if inputs and targets.meaning == ANY_ONE and not columns.lists:
        pairs = zip(table.structures(*inputs), table.structures(*names), strict=True)
        are_paired = all(
            are_turns(asked) and isinstance(answers, list) and len(asked) == len(answers)
            for asked, answers in pairs
        )
        if are_paired and any(own[1:] for own in targets.answers):
            raise table.fault(
                0,
                "the input is a list with a target for each item. If those are the turns of a "
                "conversation, call the column `turns`. Else add --lists whole, or --lists any",
            )


def _are_calls(value: object) -> bool:
    """They look like [{"tide": {"port": ["Avon", "avon"]}}]."""
    calls = [
        arguments for call in objects_in(value) if len(call) == 1 for arguments in call.values()
    ]
    allowed = [each for arguments in objects_in(calls) for each in arguments.values()]
    return bool(allowed) and all(isinstance(each, list) for each in allowed)


def _replies(table: Table, names: list[str], texts: list[str]) -> list[str]:
    """Return each target's text, if some are logged as an assistant's message."""
    if not any(text.startswith(("[", "{")) for text in texts):
        return []
    replies = list(map(reply_in, table.structures(*names)))
    if all(reply is None for reply in replies):
        return []
    return [text if reply is None else reply for reply, text in zip(replies, texts, strict=True)]


def _lists(table: Table, names: list[str], columns: Columns) -> Targets | None:
    """Return None if each target is to be compared as a whole."""
    name, values = plain(names[0]), table.structures(*names)
    lists = [_items(value, name) for value in values]
    meaning = columns.lists or _meaning_of_lists(table, name, lists, columns.scorer)
    if meaning == "whole":
        return None
    answers = []
    for value, items in zip(values, lists, strict=True):
        if items is None:  # A spreadsheet has "a; b" for a list.
            text = as_text(value)
            separator = ";|\n" if meaning == "any" else ",;|\n"
            items = re.split(f"[{separator}]", text) if columns.lists else [text]
        answers.append(tuple(dict.fromkeys(filter(None, map(as_text, items)))))
    if meaning == "all":
        return _label_sets(answers)
    suggestion = None
    if name == "answers" and any(isinstance(v, dict) or _has_objects(v) for v in values):
        suggestion = Suggestion("token_f1", "the answers are spans of a passage, as in SQuAD")
    targets = Targets(answers, ANY_ONE, suggestion)
    if suggestion and () in answers:
        instruction = f"If the text does not say, answer: {UNANSWERABLE}"
        answers = [own or (UNANSWERABLE,) for own in answers]
        return targets._replace(answers=answers, instruction=instruction)
    return targets._replace(answers=[own or ("",) for own in answers])


def _label_sets(labels: list[tuple[str, ...]]) -> Targets:
    warning = None
    if empty := labels.count(()):
        warning = f"For {counted(empty, 'row')} with no labels, the right answer is an empty list."
    sets = [(json.dumps(sorted(own), ensure_ascii=False),) for own in labels]
    suggestion = Suggestion("set", "each target is a list of labels")
    return Targets(sets, "the labels, all of which are needed", suggestion, warning=warning)


def _meaning_of_lists(
    table: Table, name: str, lists: list[list[object] | None], scorer: str | None
) -> str:
    items = [item for own in lists for item in own or ()]
    are_texts = all(isinstance(item, str) for item in items)
    if not items or any(isinstance(item, list | dict) for item in items) or scorer == "json":
        return "whole"
    has_repeats = any(len(set(map(as_text, own))) < len(own) for own in lists if own)
    if NAMES_OF_LABELS.search(name) and not has_repeats:  # With those, it is a tag for each word.
        return "all"
    if NAMES_OF_ALTERNATIVES.search(name) and (are_texts or name.endswith("s")):
        return "any"
    if scorer in ("exact", "judge") or (scorer is None and not are_texts):
        return "whole"
    longer = [index for index, own in enumerate(lists) if own and own[1:]]
    if scorer or not longer:
        return "any"
    raise table.fault(
        longer[0],
        f"the target is a list, {as_text(lists[longer[0]])[:60]}. Add --lists any if any one item "
        "is a right answer, --lists all if they are labels that are all needed, or --lists whole "
        "if the list itself is the answer",
    )


def _items(value: object, name: str) -> list[object] | None:
    """SQuAD's answers are objects with a `text`, and TriviaQA's have `aliases`."""
    if isinstance(value, dict) and NAMES_OF_ALTERNATIVES.fullmatch(name.removesuffix("s")):
        if isinstance(value.get("aliases"), list):
            return [value.get("value", ""), *value["aliases"]]
        value = value.get("text")
    if _has_objects(value) and name == "answers":
        assert isinstance(value, list)
        return [item["text"] for item in value]
    return value if isinstance(value, list) else None


def _has_objects(value: object) -> bool:
    items = value if isinstance(value, list) else []
    return bool(items) and all(isinstance(item, dict) and "text" in item for item in items)
