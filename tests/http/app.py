"""A small application, with a path for each way to go wrong.

It listens at the address and the port that it is given. Without them it prints its port, and ends when its input does.
"""

import contextlib
import json
import socket
import struct
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

NOTES: dict[str, float] = {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: object) -> None:
        pass

    def reply(self, body: bytes, status: int = 200, **headers: str) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def answer(self) -> None:
        began = time.monotonic()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        _, verb, argument, *_ = [*self.path.split("?")[0].split("/"), ""]
        match verb:
            case "echo":
                headers = {name.lower(): value for name, value in self.headers.items()}
                said = {"method": self.command, "path": self.path, "headers": headers, "body": body.decode()}
                self.reply(json.dumps(said).encode(), X_Path=self.path, Content_Type="application/json")
            case "login":
                self.reply(b"", 303, Set_Cookie=f"user={json.loads(body)['user']}; Path=/", Location="/whoami")
            case "whoami":
                self.reply(self.headers.get("Cookie", "nobody").encode())
            case "status":
                self.reply(body, int(argument))
            case "upload":
                NOTES["upload"] = time.monotonic() - began
                self.reply(str(len(body)).encode())
            case "blob":
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 32 << 10)
                self.reply(b"x" * int(argument))
                NOTES["blob"] = time.monotonic() - began
            case "work":
                time.sleep(float(argument))
                self.reply(b"")
            case "notes":
                self.reply(json.dumps(NOTES).encode())
            case "redirect":
                self.reply(b"", 302, Location=unquote(self.path.partition("?")[2]) or self.path)
            case "reset":
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self.rfile.close()
                self.connection.close()
                self.close_connection = True
            case "hang":
                self.rfile.read()
            case "endless":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                while True:
                    self.wfile.write(b"x" * (1 << 20))

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            super().handle()

    do_GET = do_POST = do_PUT = do_DELETE = answer


class Server(ThreadingHTTPServer):
    request_queue_size = 512


if len(sys.argv) > 1:
    Server((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
server = Server(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
