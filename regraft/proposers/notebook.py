"""The run's notebook: notes and scripts that editors leave for each other, outside any patch.

Each generation writes one page. An editor is given the pages of the generations that it may depend
on, in order, so what it reads does not depend on timing.
"""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence

from regraft.files.tree import File, Tree
from regraft.guest.file_list import EXECUTABLE, FILE, Entry
from regraft.progress.figures import some_of
from regraft.progress.text import cut_at_a_word
from regraft.records import Generation, Page
from regraft.workspace.rules import NOTEBOOK

NOTES, SCRIPTS = f"{NOTEBOOK}/notes.md", f"{NOTEBOOK}/scripts/"
LONGEST_ENTRY, LONGEST_NOTES = 2_000, 16_000  # characters
MOST_SCRIPTS, LARGEST_SCRIPT, LARGEST_FILE = 20, 32_000, 1 << 20  # The sizes are in bytes.
SCRIPT_NAME = re.compile(r"\w[\w.-]{0,79}", re.ASCII)
GIT_EXCLUDE = {"info/exclude": File(f"/{NOTEBOOK}/\n".encode())}
GUIDE = (
    f"Add what you learn to `{NOTES}`, in up to {LONGEST_ENTRY:,} characters, and keep scripts "
    f"that others could use in `{SCRIPTS}`. Later editors get both, even if your edit loses. "
    "Neither is part of the edit, or there when it is measured."
)


class Notebook:
    def __init__(self, pages: Mapping[int, Page], known: Sequence[Generation]) -> None:
        written = [(each, pages[each.id]) for each in known if each.id in pages]
        self._entries = [
            f"## Generation {each.id} ({each.status.replace('_', ' ')})\n\n{page.notes}\n"
            for each, page in written
            if page.notes
        ]
        scripts: dict[str, str | None] = {}
        for _, page in written:
            scripts = {n: text for n, text in scripts.items() if n not in page.scripts}
            scripts |= page.scripts
        kept = [(name, text) for name, text in scripts.items() if text is not None]
        self.scripts = dict(sorted(kept[-MOST_SCRIPTS:]))

    def notes(self, room: int = LONGEST_NOTES) -> str:
        """Return the latest entries that fit, and say how many do not."""
        shown: list[str] = []
        for entry in reversed(self._entries):
            if (room := room - len(entry)) < 0:
                shown.append(
                    f"Older entries that are left out: {len(self._entries) - len(shown)}\n"
                )
                break
            shown.append(entry)
        return "\n".join(reversed(shown))

    def files(self) -> Tree:
        scripts = {SCRIPTS + n: File(text.encode(), EXECUTABLE) for n, text in self.scripts.items()}
        return {NOTES: File(self.notes().encode()), f"{SCRIPTS}.keep": File(b"")} | scripts

    def summary(self) -> str:
        """Return what a briefing says of it."""
        names = ", ".join(f"`{name}`" for name in self.scripts)
        parts = [self.notes(LONGEST_NOTES // 3), names and f"Scripts in `{SCRIPTS}`: {names}"]
        return "\n".join(filter(None, parts))


async def collect_page(
    list_files: Callable[[], Awaitable[list[Entry]]],
    read_files: Callable[[list[Entry]], Awaitable[list[bytes]]],
    given: Tree,
    say: Callable[[str], None],
) -> Page:
    """Return what the editor added to the `given` notebook. None of its files is trusted."""
    try:
        listed = [e for e in await list_files() if e[0].startswith(f"{NOTEBOOK}/")]
        listed = [entry for entry in listed if entry[0] != f"{SCRIPTS}.keep"]
        wanted = [entry for entry in listed if _may_be_kept(entry)][: 2 * MOST_SCRIPTS + 1]
        found = dict(zip((entry[0] for entry in wanted), await read_files(wanted), strict=True))
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        say(f"{NOTEBOOK}/ could not be read, so nothing is added to the notebook.")
        return Page()
    notes = _new_lines(given.get(NOTES, File(b"")).data, found.get(NOTES, b""))
    changed = [p for p, data in found.items() if p != NOTES and _is_new_text(given.get(p), data)]
    scripts: dict[str, str | None] = {
        path.removeprefix(SCRIPTS): found[path].decode(errors="replace")
        for path in changed[:MOST_SCRIPTS]
    }
    present = {entry[0] for entry in listed}
    if present:  # `git clean` removes the whole folder, and says nothing of its scripts.
        gone = [p.removeprefix(SCRIPTS) for p in given if p not in present and p != NOTES]
        scripts |= dict.fromkeys(filter(SCRIPT_NAME.fullmatch, gone))
    unchanged = {path for path, data in found.items() if path in given and given[path].data == data}
    dropped = sorted(present - unchanged - {*changed[:MOST_SCRIPTS], *found.keys() & {NOTES}})
    if len(notes) > LONGEST_ENTRY:
        dropped.append(f"the notes past {LONGEST_ENTRY:,} characters")
    if dropped:
        say(
            f"The notebook leaves out {some_of(dropped)}. Besides notes.md, it keeps up to "
            f"{MOST_SCRIPTS} text files of up to {LARGEST_SCRIPT:,} bytes, directly in scripts/."
        )
    return Page(cut_at_a_word(notes, LONGEST_ENTRY), scripts)


def _may_be_kept(entry: Entry) -> bool:
    path, mode, size = entry
    is_script = SCRIPT_NAME.fullmatch(path.removeprefix(SCRIPTS)) and 0 <= size <= LARGEST_SCRIPT
    is_the_notes = path == NOTES and 0 <= size <= LARGEST_FILE
    return mode in (FILE, EXECUTABLE) and bool(is_script or is_the_notes)


def _is_new_text(before: File | None, data: bytes) -> bool:
    is_text = b"\0" not in data and len(data) <= LARGEST_SCRIPT
    return is_text and not (before and before.data == data)


def _new_lines(before: bytes, after: bytes) -> str:
    """An editor may append to the file, or write it anew. No earlier entry changes either way."""
    old, new = (data.decode(errors="replace") for data in (before, after))
    if new.startswith(old):
        return new.removeprefix(old).strip()
    known = set(old.splitlines()) - {""}
    return "\n".join(line for line in new.splitlines() if line not in known).strip()
