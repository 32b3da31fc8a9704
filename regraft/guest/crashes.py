"""Find a crash in what a command printed, whatever its exit code was."""

import re

LONGEST = 2000  # characters
SIGNS = ("Traceback", "Error", "fault", "dumped", "panic", "Exception")  # They are quick to seek.
CRASH = re.compile(
    r"Traceback \(most recent call last\):\n(?:[ \t].*\n)+(?P<python>\S.*)"
    r"|^(?P<node>\w*Error\b.*)\n\s+at "
    r"|^(?:.{0,80}(?:Segmentation fault|\(core dumped\))|thread '.{0,80} panicked at|panic: ).*"
    r"|^Exception in thread \".*"
    r"|^.{0,80}\b(?:Name|Type|Attribute|Index|Key|Value|ZeroDivision|Recursion|Memory)Error[:(].*",
    re.M,
)


def crash_in(output: str) -> str | None:
    """Return the line that says what went wrong."""
    found = CRASH.search(output)
    return found and (found["python"] or found["node"] or found[0])


def report_of_a_crash(output: str) -> str:
    """Return enough of the output for `crash_in` to find the crash there too."""
    found = CRASH.search(output) if any(sign in output for sign in SIGNS) else None
    text = found[0] if found else ""
    return text if len(text) < LONGEST else f"{text[: LONGEST // 2]}\n  …{text[-LONGEST // 2 :]}"
