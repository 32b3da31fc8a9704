"""Read a conversation that is given as the user's turns, with a reference reply for each."""

from typing import Any

from regraft.datasets.cells import as_text
from regraft.datasets.chat import messages_in
from regraft.datasets.table import Table
from regraft.records import Json


def are_turns(value: object) -> bool:
    """A turn is a text, as in MT-Bench, or a list of messages, as in BFCL."""
    return isinstance(value, list) and bool(value) and all(map(_is_a_turn, value))


def has_several_chats(value: object) -> bool:
    return isinstance(value, list) and len(value) > 1 and all(map(messages_in, value))


def read_turns(table: Table, name: str, reference: str | None, skip_incomplete: bool) -> None:
    """Make each row a chat up to its last turn, whose reference becomes the only target.

    The earlier references stand in for the agent's replies. They cannot be tasks of their own,
    since a later turn's task would show them, perhaps in another split.
    """
    chats: list[list[Json]] = []
    targets: list[object] = []
    given: list[Any] = table.structures(reference) if reference else [None] * len(table.rows)
    for index, (turns, replies) in enumerate(zip(table.structures(name), given, strict=True)):
        turns = turns if are_turns(turns) else [as_text(turns)]
        has_one_each = isinstance(replies, list) and len(replies) == len(turns)
        if turns[1:] and not (has_one_each and all(map(as_text, replies[:-1]))):
            if not skip_incomplete:
                raise table.fault(
                    index,
                    f"this multi-turn conversation has {len(turns)} turns, and an agent answers "
                    "one. Give a `reference` list with a reply for each turn, or add "
                    "--skip-incomplete to drop such rows",
                )
            turns = []
        chat: list[Json] = []
        for number, turn in enumerate(turns):
            if number:
                chat.append({"role": "assistant", "content": as_text(replies[number - 1])})
            chat += messages_in(turn) or [{"role": "user", "content": turn}]
        chats.append(chat)
        targets.append(replies[-1] if has_one_each else replies)
    table.add_column(name, chats)
    if reference:
        table.add_column(reference, targets)


def _is_a_turn(value: object) -> bool:
    return isinstance(value, str) or bool(messages_in(value))
