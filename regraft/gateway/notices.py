"""What the gateway did to agents' calls that the user should hear of: said once, and counted."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

Kind = Literal["cut", "refused", "left_out", "image_changed"]
NOT_COUNTED = ("left_out", "image_changed")
MOST_OF_A_KIND = 20  # An agent chooses some of the words, so it could make any number of them.
OTHERS = "There were more of other kinds, which are not listed."


class Notice(NamedTuple):
    kind: Kind
    text: str
    times: int | None  # None for a kind that is not counted.

    def line(self) -> str:
        if self.kind in NOT_COUNTED:
            return self.text
        if self.times == 1:
            subject = "1 reply was" if self.kind == "cut" else "1 request was"
        else:
            subject = f"{self.times:,} {'replies' if self.kind == 'cut' else 'requests'} were"
        return f"{subject} {self.kind}: {self.text}"


class Notices:
    def __init__(
        self,
        say: Callable[[str], None],
        save: Callable[[list[Notice]], None],
        earlier: Iterable[Notice],
    ) -> None:
        self._say, self._save = say, save
        self._all = {(notice.kind, notice.text): notice for notice in earlier}

    def add(self, kind: Kind, text: str) -> None:
        text = " ".join(text.split())[:500]
        is_full = sum(other == kind for other, _ in self._all) >= MOST_OF_A_KIND
        if is_full and (kind, text) not in self._all:
            text = OTHERS
        before = self._all.get((kind, text))
        times = None if kind in NOT_COUNTED else 1 + ((before.times or 0) if before else 0)
        notice = self._all[kind, text] = Notice(kind, text, times)
        if not before:
            self._say(notice.line())
        if notice != before:
            self._save(list(self._all.values()))

    def counted(self) -> list[Notice]:
        return [notice for notice in self._all.values() if notice.times]
