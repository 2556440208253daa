"""A server that forks a supervisor for each request. Every process of a run starts here.

The control socket is standard input. A request is one byte that carries a socket, the lifeline, and
perhaps a second one to be the new process's standard input. The rest is said over the lifeline.
"""

from __future__ import annotations

import os
import signal
import socket
from typing import Any

from pinproof_cell._supervisor import supervise


def serve(greeting: str) -> dict[str, Any]:
    """Serve until the host hangs up. Returns only in a child that is to run its request in this process."""
    control = socket.socket(fileno=os.dup(0))
    control.sendall(greeting.encode() + b"\n")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps the supervisors.
    while True:
        try:
            message, descriptors, _, _ = socket.recv_fds(control, 1, 2)
        except ConnectionError:
            os._exit(0)
        if not message:
            os._exit(0)
        if os.fork() == 0:
            control.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            lifeline, *rest = descriptors
            os.dup2(rest[0] if rest else os.open(os.devnull, os.O_RDONLY), 0)
            for descriptor in rest:
                os.close(descriptor)
            return supervise(socket.socket(fileno=lifeline))
        for descriptor in descriptors:
            os.close(descriptor)
