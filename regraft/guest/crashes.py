"""Find a crash in what a command printed, whatever its exit code was."""

import re
from itertools import islice

LONGEST = 2000  # characters
MOST_SIGNS = 10_000
# A line with none of these begins no crash. They are much quicker to seek.
SIGN = re.compile("Traceback|Error|Segmentation|dumped|panic|Exception")
CRASH = re.compile(
    r".{0,80}Traceback \(most recent call last\):\n(?:[ \t].*\n)+(?P<python>\S.*)"
    r"|^(?P<node>\w*Error\b.*)\n\s+at "
    r"|^(?:.{0,80}(?:Segmentation fault|\(core dumped\))|thread '.{0,80} panicked at|panic: ).*"
    r"|^Exception in thread \".*"
    r"|^.{0,80}\b(?:Name|Type|Attribute|Index|Key|Value|ZeroDivision|Recursion|Memory)Error[:(].*",
    re.M,
)


def crash_in(output: str) -> str | None:
    """Return the line that says what went wrong."""
    found = _first_crash(output)
    return found and (found["python"] or found["node"] or found[0])


def report_of_a_crash(output: str) -> str:
    """Return enough of the output for `crash_in` to find the crash there too."""
    found = _first_crash(output)
    text = found[0] if found else ""
    return text if len(text) < LONGEST else f"{text[: LONGEST // 2]}\n  …{text[-LONGEST // 2 :]}"


def _first_crash(output: str) -> re.Match[str] | None:
    signs = (sign.start() for sign in islice(SIGN.finditer(output), MOST_SIGNS))
    lines = (output.rfind("\n", max(place - LONGEST, 0), place) + 1 for place in signs)
    return next(filter(None, (CRASH.match(output, start) for start in lines)), None)
