"""Run a user's command line so that a failure anywhere in a pipe fails it.

Bash's own `pipefail` would also fail `yes | head`, and so skip whatever follows it after `&&`.
It would miss a pipe that `;` follows, too. So a trap looks at each pipe once it has ended.
"""

from .startup import CLOSED_PIPE

UNFLUSHED = 120  # what Python exits with if it finds that out in its last flush
# The trap's last argument keeps `$_` as it was. A subshell has to set its own EXIT trap.
WATCH_PIPES = f"""
regraft_look='regraft_pipe "${{PIPESTATUS[@]}}" "$_"'
regraft_pipe() {{
  [ "$BASH_SUBSHELL" = "${{regraft_depth:-0}}" ] || trap "$regraft_look" EXIT
  regraft_depth=$BASH_SUBSHELL
  while [ $# -gt 2 ]; do
    case $1 in 0 | {CLOSED_PIPE} | {UNFLUSHED}) shift; continue ;; esac
    trap - DEBUG EXIT RETURN
    echo "A command in a pipe exited with code $1. If it may, write it as (COMMAND || true)." >&2
    exit "$1"
  done
}}
set -T
trap "$regraft_look" DEBUG RETURN
"""


def arguments_for(line: str) -> list[str]:
    """A line with no pipe is run as it is, so that bash can hand its process over to it."""
    return ["bash", "-c", f"{WATCH_PIPES}{line}\n\nexit" if "|" in line else line]
