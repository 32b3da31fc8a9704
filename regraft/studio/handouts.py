"""The user's text on its way to a model. It goes whole, or the user is told why it cannot."""

from collections.abc import Callable, Sequence
from pathlib import Path

from regraft.datasets.text import decode, read_bytes
from regraft.errors import InputError, RegraftError
from regraft.files.tree import File, Tree
from regraft.gateway.models import Model
from regraft.studio.router import Turn
from regraft.studio.specialist import CHARS_PER_TOKEN, Specialist

TABLES = (".csv", ".tsv")
TABLE_TOOLS = {"csv_profile", "bash"}  # These work through every row of a file.
SHOWN_ROWS, SHOWN_OF_ROW = 3, 300  # of a table that goes to a tool, and characters of each


def handed_files(paths: Sequence[Path]) -> Tree:
    files = {f"files/{path.name}": File(read_bytes(path)) for path in paths}
    if len(files) < len(paths):
        raise InputError("Two of the files have the same name. Rename one.")
    return files


def room_in(model: Model) -> int:
    """Return about how many characters a prompt may have."""
    return (model.context - min(model.max_tokens, model.context // 2)) * CHARS_PER_TOKEN


def require_room(model: Model, characters: int, what: str) -> None:
    if characters > (room := room_in(model)):
        raise RegraftError(
            f"{what} would make a prompt of {characters:,} characters, and {model.name} has room "
            f"for about {room:,}. Split the text, or choose a --model with a larger context"
        )


def text_in(path: str, data: bytes) -> str:
    try:
        return decode(Path(path), data, None, lambda _: None)
    except InputError:
        raise RegraftError(
            f"{path} is not text, so the model cannot read it. Save it as UTF-8 text"
        ) from None


def quoted(path: str, data: bytes) -> str:
    return f"The file at the path {path} holds:\n{text_in(path, data)}"


def with_files(
    specialist: Specialist,
    model: Model,
    texts: tuple[str, str],
    files: Tree,
    say: Callable[[str], None],
) -> str:
    """Return what the specialist is asked: the files, between the two `texts`."""
    shown = {}
    for path, file in files.items():
        try:
            shown[path] = quoted(path, file.data)
        except RegraftError:
            if "bash" not in specialist.tools:
                raise
            shown[path] = f"There is a file at the path {path}."

    def joined() -> str:
        return "\n\n".join(filter(None, [texts[0], *shown.values(), texts[1]]))

    own = specialist.tokens * CHARS_PER_TOKEN
    tables = [p for p in shown if p.lower().endswith(TABLES) and TABLE_TOOLS & {*specialist.tools}]
    for path in sorted(tables, key=lambda path: -len(shown[path])):
        if own + len(joined()) > room_in(model):
            say(f"{path} is too long for {model.name}, so it gets the table through its tools.")
            rows = [row[:SHOWN_OF_ROW] for row in shown[path].split("\n")[1 : 1 + SHOWN_ROWS]]
            heading = f"The table at the path {path} is too long to show. Use a tool. It begins:"
            shown[path] = "\n".join([heading, *rows])
    require_room(model, own + len(joined()), ", ".join(files) or "The request")
    return joined()


def recollection(turns: list[Turn], room: int, say: Callable[[str], None]) -> str:
    """Return as many of the latest turns as fit whole into `room` characters."""
    texts: list[str] = []
    for turn in reversed(turns):
        text = f"Earlier request: {turn.request}\nIts answer: {turn.answer}"
        if len(text) > room:
            say(f"The request of {turn.time} and its answer are too long to be recalled.")
        else:
            texts.insert(0, text)
            room -= len(text)
    return "\n".join(texts)
