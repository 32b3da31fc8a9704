"""A quick stand-in for bubblewrap, for tests that are not about isolation.

Most of a short run's time goes on starting Python in each new sandbox. Here the guest is forked
from a Python that has started already. The guest, the agent and its commands are the real ones.
They are laid out as by `--sandbox none`, and all run inside one bubblewrap, which leaves them no
network and nowhere to write but the temporary folder.
"""

import asyncio
import functools
import socket
import subprocess
import tempfile

import pytest

from regraft.sandbox import SANDBOXES, Channel, environment
from regraft.sandbox.unconfined import Unconfined

FORK_GUESTS = """
import gc, http.client, os, pkgutil, runpy, signal, socket, sys, yaml
import regraft_guest.measurement, regraft_guest.supervisor

control = socket.socket(fileno=0)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
gc.freeze()
while pipes := socket.recv_fds(control, 2, 2)[1]:
    if not os.fork():
        control.detach()
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for number, pipe in enumerate(pipes):
            os.dup2(pipe, number)
            os.close(pipe)
        runpy.run_module("regraft_guest", run_name="__main__")
    for pipe in pipes:
        os.close(pipe)
"""


def pytest_addoption(parser):
    parser.addoption("--real-sandboxes", action="store_true", help="Ignore the any_sandbox mark.")


@pytest.fixture(autouse=True)
def warm_sandbox(request, monkeypatch):
    marked = request.node.get_closest_marker
    needs_the_real_one = marked("real_sandbox") or request.config.getoption("--real-sandboxes")
    if marked("any_sandbox") and not needs_the_real_one:
        monkeypatch.setitem(SANDBOXES._loaded, "bubblewrap", WarmSandbox)


class WarmSandbox(Unconfined):
    name, isolates = "bubblewrap", True

    def prepare(self, say):
        self.bin = environment.virtual_environment(self.requirements, say) / "bin"

    async def start_guest(self, spec, clean_up):
        """The guest's input is a socket, so its end shows when the guest has gone."""
        (to_guest, its_input), (from_guest, its_output) = socket.socketpair(), socket.socketpair()
        with its_input, its_output:
            socket.send_fds(
                fork_server(self.bin), [b"go"], [its_input.fileno(), its_output.fileno()]
            )
        has_ended, writer = await asyncio.open_unix_connection(sock=to_guest)
        reader, unused = await asyncio.open_unix_connection(sock=from_guest)

        async def close():
            writer.write_eof()
            unused.close()
            await has_ended.read()
            writer.close()
            clean_up()
            return ""

        return Channel(reader, writer.write, close)


@functools.cache
def fork_server(bin):
    """Return the socket of a process that forks guests. It ends when this process does."""
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    tmp = tempfile.gettempdir()
    walls = ["--unshare-all", "--cap-drop", "ALL", "--as-pid-1", "--new-session", "--chdir", "/"]
    walls += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--bind", tmp, tmp]
    with theirs:
        subprocess.Popen(
            ["bwrap", *walls, bin / "python", "-u", "-c", FORK_GUESTS],
            stdin=theirs,
            env=environment.variables(str(bin)),
        )
    return ours
