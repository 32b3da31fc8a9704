"""Whether a run is going, stopped or finished, and why. Nothing else writes that."""

import contextlib
import errno
import shlex
import sqlite3
from collections.abc import Iterator

from regraft.archive.directory import RunDirectory
from regraft.errors import InputError, OutOfBudget, Stopped, TooManyUnscored

WAITING = "waiting_for_editor"  # why a run has stopped that an outside editor is to go on with


class Lifecycle:
    def __init__(self, directory: RunDirectory) -> None:
        self._directory, self._store = directory, directory.store

    @property
    def search_ended_by(self) -> str | None:
        ending: str | None = self._store.note("search_ended_by")
        return ending

    def begin(self) -> None:
        self._store.set_notes(state="running", stop_reason=None, no_verdict=None)

    def end_search(self, reason: str) -> None:
        self._store.set_notes(search_ended_by=reason)

    def reopen_search(self) -> None:
        """Editors who were out of ideas before now may have new ones, or be others."""
        reopenings = sorted({*self._store.note("reopenings", []), len(self._store.generations())})
        self._store.set_notes(search_ended_by=None, reopenings=reopenings)

    def wait_for_an_editor(self) -> None:
        self._store.set_notes(state="stopped", stop_reason=WAITING)

    def finish(self, why_no_verdict: str | None) -> None:
        ending = self.search_ended_by
        self._store.set_notes(state="finished", stop_reason=ending, no_verdict=why_no_verdict)

    @contextlib.contextmanager
    def working_for_an_editor(self) -> Iterator[None]:
        self._store.set_notes(state="running", search_ended_by=None, no_verdict=None)
        try:
            yield
        finally:
            self.wait_for_an_editor()

    @contextlib.contextmanager
    def trying_a_change(self) -> Iterator[None]:
        """If the change is refused, the run is as it was."""
        before = {name: self._store.note(name) for name in ("state", "stop_reason")}
        self._store.set_notes(state="running")
        try:
            yield
        except InputError:
            self._store.set_notes(**before)
            raise

    @contextlib.contextmanager
    def recording_stops(self, *flags: str) -> Iterator[None]:
        """Record why the work inside stops, and say how to go on, with these `flags` again."""
        try:
            yield
        except KeyboardInterrupt:
            raise KeyboardInterrupt(self._stop("interrupted", flags)) from None
        except OutOfBudget as error:
            advice = f"{self._stop(error.cap, flags)} {error.flag} MORE"
            raise Stopped(f"{error} There is no test score yet.\n{advice}") from None
        except TooManyUnscored as error:
            with contextlib.suppress(sqlite3.Error):
                self._store.set_notes(no_verdict=str(error))
            advice = "" if self._directory.spec.project.eval else f"{error.advice}\n"
            raise TooManyUnscored(f"{error}\n{advice}{self._stop('unscored', flags)}") from None
        except Stopped as error:
            raise type(error)(f"{error}\n{self._stop('outage', flags)}") from None
        except (OSError, sqlite3.OperationalError) as error:
            no_room = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            problem = "A file could not be used"
            if no_room or "disk" in str(error):
                problem = "The disk is full, or cannot be written to. Free some space"
            raise Stopped(f"{problem} ({error}).\n{self._stop('disk', flags)}") from None
        except Exception:
            if self._store.note("state") == "running":
                self._stop("error", flags)
            raise

    def _stop(self, reason: str, flags: tuple[str, ...]) -> str:
        with contextlib.suppress(sqlite3.Error):
            # An error before any work began, such as a missing key, leaves a finished run so.
            if self._store.note("state") != "finished":
                self._store.set_notes(state="stopped", stop_reason=reason)
        command = shlex.join([str(self._directory.path), *flags])
        return f"Nothing is lost. Continue with: regraft resume {command}"
