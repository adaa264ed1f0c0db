"""Messages and open files, between a process and its child, over a private socket pair."""

import pickle
import socket
import struct
from collections.abc import Sequence
from typing import Any

_HEADER = struct.Struct("Q")
_MAX_DESCRIPTORS = 250
# What is sure to fit in a socket's buffer, with the descriptors.
_FIRST_BYTES = 4096


def send(channel: socket.socket, message: Any, descriptors: Sequence[int] = ()) -> None:
    body = pickle.dumps(message, protocol=5)
    head = _HEADER.pack(len(body))
    first = [head, body[:_FIRST_BYTES]]
    sent = socket.send_fds(channel, first, descriptors) if descriptors else channel.sendmsg(first)
    if rest := memoryview(body)[sent - len(head) :]:
        channel.sendall(rest)


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """Raises EOFError if the other end has gone."""
    head, descriptors, _, _ = socket.recv_fds(channel, _HEADER.size, _MAX_DESCRIPTORS)
    if len(head) < _HEADER.size:
        raise EOFError
    (left,), parts = _HEADER.unpack(head), []
    while left:
        parts.append(channel.recv(left, socket.MSG_WAITALL))
        if not parts[-1]:
            raise EOFError
        left -= len(parts[-1])
    return pickle.loads(b"".join(parts)), descriptors
