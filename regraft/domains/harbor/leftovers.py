"""End the processes that an agent left running, which could read the tests or forge a reward."""

from regraft.sandbox.shell import Shell, ShellBroken

SECONDS, ROUNDS = 60, 20
# This lists the living processes, each with its time of birth, but for the command's own line.
LIST = r"""
own=" $$ $PPID $(sed 's/.*) . //; s/ .*//' /proc/$PPID/stat) "
for file in /proc/[0-9]*/stat; do
  { read -r line <"$file"; } 2>/dev/null || continue
  set -- ${line##*) }
  case "$1 $own" in Z* | *" ${line%% *} "*) ;; *) echo "${line%% *}:${20}" ;; esac
done"""


async def processes(shell: Shell) -> set[str]:
    return set((await shell.run(LIST, SECONDS, {}, "0")).output.split())


async def end_all_but(shell: Shell, earlier: set[str]) -> None:
    """Raises ShellBroken if new ones keep coming."""
    for _ in range(ROUNDS):
        if not (found := await processes(shell) - earlier):
            return
        pids = [pid for each in found if (pid := each.partition(":")[0]).isdigit()]
        await shell.run(f"kill -9 {' '.join(pids)}", SECONDS, {}, "0")
    raise ShellBroken("the agent's processes could not be ended")
