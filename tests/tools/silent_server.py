# SPDX-License-Identifier: GPL-2.0-or-later
"""Listens on loopback and never answers. Prints its port, then a line for each connection."""
import socket


def main() -> None:
    server = socket.create_server(("127.0.0.1", 0))
    print(server.getsockname()[1], flush=True)
    clients = []
    while True:
        clients.append(server.accept())
        print("connection", flush=True)


main()
