"""Exchanges on one connection of the kernel's own TCP. The client prints the milliseconds that each took.

Usage: kept.py serve ADDRESS, or kept.py ask ADDRESS UP,DOWN,PAUSE...
"""

import socket
import struct
import sys
import time

SIZES = struct.Struct("II")


def main(role: str, address: str, *calls: str) -> None:
    connection = socket.socket()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"cubic")
    if role == "serve":
        connection.bind((address, 9000))
        connection.listen()
        connection, _ = connection.accept()
        while header := connection.recv(SIZES.size, socket.MSG_WAITALL):
            up, down = SIZES.unpack(header)
            connection.recv(up - SIZES.size, socket.MSG_WAITALL)
            connection.sendall(bytes(down))
        return
    start = time.monotonic()
    connection.connect((address, 9000))
    for call in calls:
        up, down, pause = map(int, call.split(","))
        connection.sendall(SIZES.pack(up, down).ljust(up))
        connection.recv(down, socket.MSG_WAITALL)
        print(round((time.monotonic() - start) * 1000))
        time.sleep(pause)
        start = time.monotonic()


main(*sys.argv[1:])
