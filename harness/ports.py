"""Loopback ports for the servers that tests start."""

import secrets
import socket
from contextlib import ExitStack, suppress

# Below the range from which the kernel hands ports out, so that no connection takes one before its server does.
# Each kind of server has its own, since several may be starting at once.
AIRFLOW = range(9_000, 10_000)
POSTGRES = range(10_000, 12_000)
S3 = range(12_000, 32_000)


def free_ports(among: range, count: int = 1) -> list[int]:
    ports: list[int] = []
    with ExitStack() as stack:
        while len(ports) < count:
            with suppress(OSError):
                port = secrets.choice(among)
                stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
                ports.append(port)
    return ports
