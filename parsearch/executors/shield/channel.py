"""Messages and open files, between a process and its child, over a private socket pair."""

import pickle
import socket
import struct
from collections.abc import Sequence
from typing import Any

_LENGTH = struct.Struct("Q")
_MOST_DESCRIPTORS = 250


def send(channel: socket.socket, message: Any, descriptors: Sequence[int] = ()) -> None:
    body = pickle.dumps(message, protocol=5)
    if descriptors:
        socket.send_fds(channel, [_LENGTH.pack(len(body))], descriptors)
        channel.sendall(body)
    else:
        channel.sendall(_LENGTH.pack(len(body)) + body)


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """Raises EOFError if the other end has gone."""
    head, descriptors, _, _ = socket.recv_fds(channel, _LENGTH.size, _MOST_DESCRIPTORS)
    if len(head) < _LENGTH.size:
        raise EOFError
    body = bytearray(_LENGTH.unpack(head)[0])
    view = memoryview(body)
    while view:
        received = channel.recv_into(view)
        if not received:
            raise EOFError
        view = view[received:]
    return pickle.loads(body), descriptors
