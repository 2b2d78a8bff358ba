"""A server in which each POST holds one of WORKERS workers for a time drawn from LAW. With 0 there is no limit.

python3 workers.py PORT WORKERS LAW
"""

import random
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LAWS: dict[str, Callable[[], float]] = {
    "lognormal": lambda: 0.5 * random.lognormvariate(0, 0.1),
    "uniform": lambda: random.uniform(0.4, 1.2),
    # Long, since starting 100 commands on one machine takes half a second that no lab of 100 machines would.
    "gamma": lambda: random.gammavariate(40, 0.125),
    "shifted-exponential": lambda: 0.8 + random.expovariate(1 / 0.25),
}

port, count, law = int(sys.argv[1]), int(sys.argv[2]), LAWS[sys.argv[3]]
workers: AbstractContextManager[object] = threading.Semaphore(count) if count else nullcontext()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with workers:
            time.sleep(law())
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 512


Server(("127.0.0.1", port), Handler).serve_forever()
