"""Record why a run has stopped, and tell the user how to go on."""

import contextlib
import errno
import shlex
import sqlite3
from collections.abc import Iterator

from regraft.archive.directory import RunDirectory
from regraft.errors import OutOfBudget, Stopped, TooManyUnscored

WAITING = "waiting_for_editor"  # why a run has stopped that an outside editor is to go on with


@contextlib.contextmanager
def recording_how_it_ends(run: RunDirectory, *flags: str) -> Iterator[None]:
    """`flags` are those that a resume would have to be given again."""

    def stopped(reason: str) -> str:
        with contextlib.suppress(sqlite3.Error):
            # An error before any work began, such as a missing key, leaves a finished run so.
            if run.store.note("state") != "finished":
                run.store.set_notes(state="stopped", stop_reason=reason)
        return (
            f"Nothing is lost. Continue with: regraft resume {shlex.join([str(run.path), *flags])}"
        )

    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt(stopped("interrupted")) from None
    except OutOfBudget as error:
        raise Stopped(
            f"{error} There is no test score yet.\n{stopped(error.cap)} {error.flag} MORE"
        ) from None
    except TooManyUnscored as error:
        with contextlib.suppress(sqlite3.Error):
            run.store.set_notes(no_verdict=str(error))
        advice = "" if run.settings.project.eval else f"{error.advice}\n"
        raise TooManyUnscored(f"{error}\n{advice}{stopped('unscored')}") from None
    except Stopped as error:
        raise type(error)(f"{error}\n{stopped('outage')}") from None
    except (OSError, sqlite3.OperationalError) as error:
        no_room = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        problem = "A file could not be used"
        if no_room or "disk" in str(error):
            problem = "The disk is full, or cannot be written to. Free some space"
        raise Stopped(f"{problem} ({error}).\n{stopped('disk')}") from None
    except Exception:
        if run.store.note("state") == "running":
            stopped("error")
        raise
