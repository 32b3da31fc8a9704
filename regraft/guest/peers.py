"""Ask the kernel which process holds the other end of a connection on loopback."""

import contextlib
import os
import socket
import struct
import sys
from collections.abc import Iterable

Address = tuple[str, int]
# See sock_diag(7). Unlike /proc/net/tcp, it finds one socket without listing them all.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _REQUEST = 4, 20, 1
_HEADER = struct.Struct("=IHHII")
_ANY_STATE, _NO_COOKIE = 0xFFFFFFFF, b"\xff" * 8
_INODE_OFFSET = _HEADER.size + 68


def client_socket(client: Address, server: Address) -> str | None:
    """Return the client's socket as /proc names it, or None if it cannot be found."""
    query = struct.pack("=BBxxI", socket.AF_INET, socket.IPPROTO_TCP, _ANY_STATE)
    hosts = socket.inet_aton(client[0]), socket.inet_aton(server[0])
    query += struct.pack("!HH16s16s4x", client[1], server[1], *hosts) + _NO_COOKIE
    header = _HEADER.pack(_HEADER.size + len(query), _SOCK_DIAG_BY_FAMILY, _REQUEST, 0, 0)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(header + query)
            reply = kernel.recv(4096, socket.MSG_DONTWAIT)
    except OSError:
        return None
    if _HEADER.unpack_from(reply)[1] != _SOCK_DIAG_BY_FAMILY:
        return None
    return f"socket:[{struct.unpack_from('=I', reply, _INODE_OFFSET)[0]}]"


def held_by(name: str, pids: Iterable[int]) -> bool:
    """Tell whether any of these processes has the socket open."""
    for pid in pids:
        with contextlib.suppress(OSError):
            for number in os.listdir(f"/proc/{pid}/fd"):
                with contextlib.suppress(OSError):
                    if os.readlink(f"/proc/{pid}/fd/{number}") == name:
                        return True
    return False


def can_be_found() -> bool:
    """Try it on a connection of our own. Other systems than Linux cannot, nor can every kernel."""
    if sys.platform != "linux":
        return False
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
    ):
        expected = f"socket:[{os.fstat(client.fileno()).st_ino}]"
        return client_socket(client.getsockname(), server.getsockname()) == expected
