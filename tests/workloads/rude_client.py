"""Keeps a control socket busy, or prints how it is greeted: rude_client.py SOCKET [listen]."""

import os
import socket
import sys


def connect():
    client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    client.connect(sys.argv[1])
    return client


if len(sys.argv) > 2:
    polite = connect()
    print(polite.recv(4096)[2:].decode())
    sys.exit()

silent = [connect() for _ in range(100)]
open("ready", "w").close()
for number in range(1000000):
    if os.path.exists("enough"):
        break
    with connect() as rude:
        try:
            rude.send([b"status", b"", b"\xff" * 5000, b"save", b"dump"][number % 5])
        except OSError:
            pass
