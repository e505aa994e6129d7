"""Which account holds the other end of a loopback connection. Only Linux can say."""

import os
import socket
import struct
import sys
from ipaddress import IPv6Address, ip_address
from pathlib import Path

Endpoint = tuple[str, int]

_TABLES = {4: Path("/proc/net/tcp"), 6: Path("/proc/net/tcp6")}


def is_own(client: Endpoint, server: Endpoint) -> bool:
    """Whether the client's socket is open, and belongs to this process's account."""
    return sys.platform == "linux" and _owner(client, server) == os.geteuid()


def can_tell(family: socket.AddressFamily, host: str) -> bool:
    """Whether `is_own` works here, going by a connection of this process to itself."""
    with socket.create_server((host, 0), family=family) as listener:
        server = listener.getsockname()[:2]
        with socket.create_connection(server) as client:
            return is_own(client.getsockname()[:2], server)


def _owner(client: Endpoint, server: Endpoint) -> int | None:
    for version, table in _TABLES.items():
        try:
            wanted = f": {_as_listed(client, version)} {_as_listed(server, version)} "
            with table.open() as lines:
                for line in filter(lambda line: wanted in line, lines):
                    uid, _, inode = line.split()[7:10]
                    if inode != "0":  # a closed socket lingers with no inode, and is listed as root's
                        return int(uid)
        except (OSError, ValueError):
            continue
    return None


def _as_listed(endpoint: Endpoint, version: int) -> str:
    """An address as 32-bit words in the machine's byte order. An IPv6 socket can hold an IPv4 address too."""
    address = ip_address(endpoint[0])
    packed = (IPv6Address(f"::ffff:{address}") if address.version < version else address).packed
    words = struct.unpack(f"={len(packed) // 4}I", packed)
    return "".join(f"{word:08X}" for word in words) + f":{endpoint[1]:04X}"
