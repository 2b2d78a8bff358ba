"""A small exam server. Logging in, saving and handing in each hold one of its workers. Downloads need none.

python3 server.py ADDRESS PORT WORKERS ACCOUNTS.json
"""

import json
import random
import secrets
import sys
import threading
import time
from http import HTTPStatus
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

# The usual seconds of work, which stand in for a password hash and a database.
WORK = {"/login": 0.15, "/save": 0.05, "/hand-in": 0.5}
FILLER = memoryview(bytes(1 << 20))


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, address: str, port: int, workers: int, accounts: list[dict[str, str]]) -> None:
        super().__init__((address, port), Handler)
        self.workers = threading.Semaphore(workers)
        self.passwords = {account["user"]: account["password"] for account in accounts}
        self.sessions: set[str] = set()
        self.handed_in: list[str] = []


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        size = parse_qs(url.query).get("bytes", [""])[0]
        if url.path == "/status":
            self.reply(HTTPStatus.OK, {"handed_in": len(self.server.handed_in)})
        elif url.path not in ("/pack", "/video") or not size.isdecimal():
            self.reply(HTTPStatus.NOT_FOUND, {})
        elif self.session() is None:
            self.reply(HTTPStatus.UNAUTHORIZED, {})
        else:
            self.begin(HTTPStatus.OK, int(size), {"Content-Type": "application/octet-stream"})
            for left in range(int(size), 0, -len(FILLER)):
                self.wfile.write(FILLER[:left])

    def do_POST(self) -> None:
        body, session = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.session()
        if self.path not in WORK:
            return self.reply(HTTPStatus.NOT_FOUND, {})
        with self.server.workers:
            time.sleep(WORK[self.path] * random.lognormvariate(0, 0.1))
        if self.path == "/login":
            return self.log_in(json.loads(body))
        if session is None:
            return self.reply(HTTPStatus.UNAUTHORIZED, {})
        if self.path == "/hand-in":
            self.server.handed_in.append(session)
        return self.reply(HTTPStatus.OK, {"bytes": len(body)})

    def log_in(self, account: dict[str, str]) -> None:
        if self.server.passwords.get(account["user"]) != account["password"]:
            return self.reply(HTTPStatus.UNAUTHORIZED, {})
        session = secrets.token_hex(16)
        self.server.sessions.add(session)
        return self.reply(HTTPStatus.OK, {"user": account["user"]}, {"Set-Cookie": f"session={session}"})

    def session(self) -> str | None:
        cookie = SimpleCookie(self.headers.get("Cookie", "")).get("session")
        return cookie.value if cookie and cookie.value in self.server.sessions else None

    def begin(self, status: HTTPStatus, length: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(length)}.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, status: HTTPStatus, value: object, headers: dict[str, str] | None = None) -> None:
        body = json.dumps(value).encode()
        self.begin(status, len(body), {"Content-Type": "application/json", **(headers or {})})
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


if __name__ == "__main__":
    address, port, workers, accounts = sys.argv[1:]
    Server(address, int(port), int(workers), json.loads(Path(accounts).read_text())).serve_forever()
