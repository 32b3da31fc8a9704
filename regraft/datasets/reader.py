"""Make tasks of a table's rows, and keep an account of what each column was taken for."""

from collections.abc import Callable, Sequence
from pathlib import Path
from string import ascii_uppercase as LETTERS

from regraft.datasets import chat, turns
from regraft.datasets.assertions import holds_assertions
from regraft.datasets.attachments import read_attachments
from regraft.datasets.cells import as_text
from regraft.datasets.columns import CONTEXTS, QUESTIONS, Columns, lacking, named, plain
from regraft.datasets.exports import read_export
from regraft.datasets.options import multiple_choice, shown
from regraft.datasets.table import SPLIT_NAMES, Table, read_table
from regraft.datasets.targets import Targets, read_assertions, read_targets, refuse_unmarkable
from regraft.datasets.task import Dataset, Suggestion, Task
from regraft.datasets.warnings import names_files, warnings_about
from regraft.errors import InputError
from regraft.progress.figures import counted
from regraft.records import Attachment, Json, Split

SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"}
MAX_CELL = 1_000_000  # characters


def read_dataset(
    path: Path, columns: Columns, encoding: str | None, say: Callable[[str], None]
) -> Dataset:
    table = read_table(path, None if columns.no_header else columns.is_header, encoding, say)
    if not columns.no_header:
        columns = read_export(table, columns, say)
        if not columns.is_header(table.rows[0]) and any(map(_has_a_list, table.rows)):
            table.flatten(columns.is_header)
    return _Reader(table, columns).read()


class _Reader:
    """Each step takes some columns, and fills in one part of every task."""

    def __init__(self, table: Table, columns: Columns) -> None:
        self.table, self.columns, self.dataset = table, columns, Dataset([])
        self.count = len(table.rows)
        self.chats: list[list[Json]] = []
        self.last_turns = [""] * self.count  # where a chat ends in the reply that is wanted
        self.needs_targets = not columns.has_rubric
        self.ignored = self._named_by(columns.ignored, "--ignore-column")
        self.file_columns = self._named_by(columns.files, "--file-column")
        self.extra_columns = self._named_by(columns.extra, "--extra-column")
        named_target = [columns.target] if columns.target else table.names
        self.has_assertions = any(map(holds_assertions, named_target))
        takes_all = self.has_assertions and not columns.input
        self.input_columns = [] if takes_all else columns.choose(table, "input")
        self.target_columns = [] if self.has_assertions else columns.choose(table, "target")

    def read(self) -> Dataset:
        table, dataset = self.table, self.dataset
        if set(self.input_columns) & set(self.target_columns):
            raise InputError(
                f"{table.path}: the input and the target are the same column. Name two."
            )
        self._use(self.input_columns, "the input")
        self._use(self.target_columns, "the target")
        self._unwrap()
        self._join_turns()
        ids, splits, extras, files = self._ids(), self._splits(), self._extras(), self._files()
        inputs = self._inputs()
        inputs, targets = self._with_options(inputs, self._targets())
        if targets.instruction:
            inputs = [f"{text}\n\n{targets.instruction}" for text in inputs]
        dataset.suggestion = targets.suggestion
        incomplete, withheld = [], _splits_with_no_labels(splits, targets)
        for index, row in enumerate(table.rows):
            text, (target, *others) = inputs[index], targets.answers[index]
            if len(text) > MAX_CELL or len(target) > MAX_CELL:
                raise table.fault(index, f"a cell is over {MAX_CELL:,} characters. Shorten it")
            fault = self._what_is_lacking(index, bool(text or files[index]), target)
            if splits[index] in withheld:
                fault = f"every {splits[index]} row has the label -1, which stands for a hidden one"
            if fault:
                incomplete.append(f"{table.place(index)}: {fault}")
                continue
            task = Task(
                id=ids[index] or str(index + 1),
                input=text,
                target=target,
                split=splits[index],
                extra=extras[index],
                messages=tuple(self.chats[index]) if self.chats else (),
                files=files[index],
                other_answers=tuple(others),
                columns=row,
            )
            dataset.tasks.append(task)
        self._account_for(incomplete)
        dataset.used = {name.strip(): use for name, use in dataset.used.items()}
        unused = [name for name in table.names if name.strip() not in dataset.used]
        dataset.ignored = [name.strip() for name in unused if not table.is_empty(name)]
        dataset.warnings += [
            *filter(None, [targets.warning]),
            *warnings_about(table, self.columns, dataset, self.target_columns),
        ]
        return dataset

    def _unwrap(self) -> None:
        """LangSmith exports a row as {"inputs": {"question": ...}, "outputs": {"answer": ...}}."""
        for name in named([*self.input_columns, *self.target_columns], "inputs", "outputs"):
            cells = self.table.structures(name)
            if all(isinstance(cell, dict) and len(cell) == 1 for cell in cells):
                self.table.add_column(name, [next(iter(cell.values())) for cell in cells])

    def _join_turns(self) -> None:
        if len(self.input_columns) != 1:
            return
        name, table = self.input_columns[0], self.table
        is_a_turn_list = turns.are_turns if named([name], "turns") else turns.has_several_chats
        if any(map(is_a_turn_list, table.structures(name))):
            reference = next(iter(self.target_columns), None)
            turns.read_turns(table, name, reference, self.columns.skip_incomplete)
            if any(len(messages) > 2 for messages in table.cells([name])):
                self.dataset.warnings.append(
                    "Only the last turn of a conversation is scored. The references of the "
                    "earlier turns are shown to the agent as its own replies."
                )

    def _ids(self) -> list[str]:
        names = named(self.table.names, "id")[:1]
        self._use(names, "the id")
        return self.table.texts(*names) if names else [""] * self.count

    def _splits(self) -> list[Split | None]:
        table = self.table
        if table.splits[0] or not (names := named(self._free(), "split")[:1]):
            return table.splits
        self._use(names, "the split")
        texts = [text.lower() for text in table.texts(*names)]
        for index, text in enumerate(texts):
            if text and text not in SPLIT_NAMES:
                raise table.fault(index, f"the split is {text[:30]!r}. Make it train, val or test")
            if bool(text) != bool(texts[0]):
                problem = "some rows have a split and some have none. Give all or none one"
                raise table.fault(index, problem)
        if set(map(SPLIT_NAMES.get, texts)) in ({"test"}, {"val"}):
            self.dataset.warnings.append(
                f"Every row is marked {texts[0]}, so they are split afresh."
            )
            return table.splits
        return list(map(SPLIT_NAMES.get, texts))

    def _extras(self) -> list[tuple[tuple[str, str], ...]]:
        # An agent's inputs have these keys already.
        own_keys = ["id", "input", "files"] if self.file_columns else ["id", "input"]
        shown_as = {}
        for given, name in zip(self.columns.extra, self.extra_columns, strict=True):
            if name in self.dataset.used or plain(name) in ("domain", "target"):
                raise InputError(
                    f"The agent may not be given a column {given!r}. Drop or rename it."
                )
            shown_as[name] = f"more {given}" if plain(name) in own_keys else given
        self._use(self.extra_columns, "shown to the agent")
        if not shown_as:
            return [()] * self.count
        return [
            tuple((label, as_text(row.get(name))) for name, label in shown_as.items())
            for row in self.table.rows
        ]

    def _files(self) -> list[tuple[Attachment, ...]]:
        if not (names := self.file_columns):
            return [()] * self.count
        self._use(names, "the task's file")
        return read_attachments(self.table, names, self.columns.folders, self.dataset.attachments)

    def _inputs(self) -> list[str]:
        table, names = self.table, self.input_columns
        if self.has_assertions and not self.columns.input:
            return self._variables()
        if not names:
            if self.file_columns:
                return [""] * self.count
            raise self._lacks_an_input()
        values = table.structures(*names)
        if any(map(chat.messages_in, values)):
            return self._chats(values)
        if all(isinstance(value, dict) and "stem" in value for value in values):  # as ARC has it
            table.add_column("choices", [value.get("choices") for value in values])
            return [as_text(value["stem"]) for value in values]
        texts = table.texts(*names)
        if self.columns.input:
            return texts
        before = named(self._free(), "instruction") if named(names, "input") else []
        if named(names, *QUESTIONS, "input"):
            before += named(self._free(), *CONTEXTS)
        if not before:
            return texts
        self._use(before, "put before the input")
        parts = zip(
            *(map(_as_passage, table.structures(name)) for name in before), texts, strict=True
        )
        return ["\n\n".join(filter(None, own)) for own in parts]

    def _variables(self) -> list[str]:
        """All of promptfoo's other columns go into its prompt."""
        names = [name for name in self._free() if not name.strip().startswith(("__", "(column "))]
        names = [name for name in names if not self.table.is_empty(name)]
        if not names:
            raise self._lacks_an_input()
        self._use(names, "the input")
        if not names[1:]:
            return self.table.texts(*names)
        rows = self.table.rows
        return ["\n".join(f"{n.strip()}: {as_text(row.get(n))}" for n in names) for row in rows]

    def _chats(self, values: list[object]) -> list[str]:
        """The inputs are transcripts. A row that is plain text is a chat of one message."""
        self._use(self.input_columns, "the messages")
        for index, value in enumerate(values):
            said = [{"role": "user", "content": as_text(value)}] if value else []
            self.chats.append(chat.messages_in(value) or said)
            if odd := [m["role"] for m in self.chats[-1] if m["role"] not in chat.KNOWN_ROLES]:
                known = ", ".join(chat.KNOWN_ROLES)
                raise self.table.fault(index, f"the role {odd[0][:30]!r} is unknown. Use {known}")
        for index, messages in enumerate(self.chats):
            if not self.target_columns and messages and messages[-1]["role"] == "assistant":
                self.last_turns[index] = chat.text_of(messages.pop())
        return list(map(chat.transcript, self.chats))

    def _targets(self) -> Targets:
        table, columns = self.table, self.columns
        if self.has_assertions:
            targets = read_assertions(table, columns)
            self._use(list(filter(holds_assertions, table.names)), targets.meaning)
        elif self.target_columns:
            targets = read_targets(table, self.target_columns, columns)
            refuse_unmarkable(table, self.input_columns, self.target_columns, targets, columns)
            self._use(self.target_columns, targets.meaning)
        elif any(self.last_turns):
            targets = Targets([(text,) for text in self.last_turns])
            self._use(self.input_columns, "the messages, whose last reply is the target")
        elif columns.has_rubric or columns.has_own_scorer:
            targets, self.needs_targets = Targets([("",)] * self.count), False
        else:
            ways = " If there are no right answers, say what a good one is with --rubric."
            raise lacking(table, "target", "--target-column", ways)
        if self.chats and any('"function"' in own[0] for own in targets.answers):
            warning = "Some targets are tool calls. To compare those, give a --scorer FILE.py."
            return targets if columns.has_own_scorer else targets._replace(warning=warning)
        return targets

    def _with_options(self, inputs: list[str], targets: Targets) -> tuple[list[str], Targets]:
        """The options join the input, and the target becomes the right one's letter."""
        written = [own[0] for own in targets.answers]
        free = [] if self.chats else self._free()
        if not (found := multiple_choice(self.table, free, written, self.columns.no_header)):
            return inputs, targets
        self._use(found.columns, "the options")
        pairs = zip(inputs, map(shown, found.options), strict=True)
        can_be_empty = bool(self.file_columns)
        inputs = [f"{text}\n\n{own}".strip() if text or can_be_empty else "" for text, own in pairs]
        if self.columns.has_own_scorer or not any(written):
            return inputs, targets
        answers = list(targets.answers)
        for index, right in enumerate(found.right):
            if right is not None:
                text = found.options[index][right].text
                is_a_letter = len(text) == 1 and text.isalpha()
                answers[index] = (LETTERS[right],) if is_a_letter else (LETTERS[right], text)
        self.dataset.warnings += filter(None, [found.warning])
        unclear = [n for n, right in enumerate(found.right) if right is None and found.options[n]]
        if unclear:
            self.dataset.warnings.append(
                f"In {counted(len(unclear), 'row')}, the target names no single option, and is "
                f"left as it is. The first is {self.table.place(unclear[0])}."
            )
        if len(unclear) == self.count:
            return inputs, targets
        suggestion = Suggestion("choice", "each target is one of its row's options")
        return inputs, targets._replace(answers=answers, suggestion=suggestion)

    def _what_is_lacking(self, index: int, has_input: bool, target: str) -> str | None:
        if has_input and target not in SPREADSHEET_ERRORS and (target or not self.needs_targets):
            return None
        names = self.target_columns if has_input else self.input_columns
        if names and not any(name in self.table.rows[index] for name in names):
            return f"this row has no {names[0].strip()}"
        if has_input and self.chats and not names:
            return "this chat does not end in a reply, as others do, and there is no --rubric"
        return f"the target is {target or 'empty'}" if has_input else "the input is empty"

    def _account_for(self, incomplete: list[str]) -> None:
        if not incomplete:
            return
        rows = counted(len(incomplete), "incomplete row")
        if not self.dataset.tasks:
            raise InputError(f"{incomplete[0]}. No row is complete: fill them in.")
        if not self.columns.skip_incomplete:
            raise InputError(
                f"{incomplete[0]}. Fill it in, or add --skip-incomplete to drop {rows}."
            )
        self.dataset.warnings.append(f"Left out {rows}. The first is {incomplete[0]}.")

    def _lacks_an_input(self) -> InputError:
        for name in self.table.names:
            if names_files(self.table, name):
                return lacking(
                    self.table, "input", f"--input-column, or add --file-column {name!r}"
                )
        ways = " If it names files, use --file-column. If there is no header row, add --no-header."
        return lacking(self.table, "input", "--input-column", ways)

    def _named_by(self, given: Sequence[str], flag: str) -> list[str]:
        for name in given:
            if not named(self.table.names, name):
                raise lacking(self.table, name, flag)
        return [named(self.table.names, name)[0] for name in given]

    def _free(self) -> list[str]:
        taken = {*self.dataset.used, *self.ignored, *self.extra_columns}
        return [name for name in self.table.names if name not in taken]

    def _use(self, names: list[str], use: str) -> None:
        self.dataset.used |= dict.fromkeys(names, use)


def _splits_with_no_labels(splits: list[Split | None], targets: Targets) -> set[Split | None]:
    """Hugging Face gives the rows of a split whose labels are secret the label -1."""
    rows = list(zip(splits, targets.answers, strict=True)) if splits[0] else []
    marked = {split for split, answers in rows if answers == ("-1",)}
    labelled = {split for split, answers in rows if answers != ("-1",)}
    return set() if "train" in marked else marked - labelled


def _has_a_list(row: Json) -> bool:
    return list in map(type, row.values())


def _as_passage(value: object) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n\n".join(map(as_text, value))
    return as_text(value)
