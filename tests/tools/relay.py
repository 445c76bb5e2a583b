"""A bad network in front of a server on loopback: relay.py PORT DIRECTORY

Writes its own port to DIRECTORY/port, and each statement to DIRECTORY/log. If DIRECTORY/fault says
"KIND TABLE", the next insert into that table meets that fault, and the file is removed:

    refuse  the request is lost
    forget  the answer is lost
    hold    the request waits, and arrives once DIRECTORY/release exists; then that is removed
"""

from __future__ import annotations

import sys
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

PORT, HOME = int(sys.argv[1]), Path(sys.argv[2])


def take_fault(sql: str) -> str:
    fault = HOME / "fault"
    kind, table = fault.read_text().split() if fault.exists() else ("", "")
    if not kind or not sql.startswith("INSERT") or f".{table} " not in sql:
        return ""
    fault.unlink()
    return kind


class Relay(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        sql = parse_qs(urlsplit(self.path).query)["query"][0]
        with (HOME / "log").open("a") as log:
            print(sql, file=log)
        fault = take_fault(sql)
        if fault == "refuse":
            return
        while fault == "hold" and not (HOME / "release").exists():
            time.sleep(0.01)
        server = HTTPConnection("127.0.0.1", PORT)
        server.request("POST", self.path, body, dict(self.headers))
        answer = server.getresponse()
        rows = answer.read()
        if fault == "hold":
            (HOME / "release").unlink()
        if not fault:
            self.send_response(answer.status)
            self.send_header("Content-Length", str(len(rows)))
            self.end_headers()
            self.wfile.write(rows)

    def log_message(self, *_: object) -> None:
        pass


relay = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
(HOME / "port").write_text(f"{relay.server_port}\n")
relay.serve_forever()
