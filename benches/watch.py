"""Times steps on 200 local agents with and without a watcher, and times the API. Needs Playwright and Chromium.

    cargo build --release && python3 benches/watch.py [steps] [api]

One run is watched and left alone in turns, so that whatever else the machine does falls on both alike.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import pairwise
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

DOWNBEAT = os.environ.get("DOWNBEAT", str(Path(__file__).resolve().parents[1] / "target/release/downbeat"))
PAIRS = int(os.environ.get("PAIRS", "20"))
TURN_SECONDS = 1.0
PAGE_PERIOD = 1.0


def call(*words: str) -> str:
    return subprocess.run([DOWNBEAT, *words], check=True, stdout=subprocess.PIPE, text=True).stdout


class Run:
    def __init__(self, out: str, link: str, pid: int) -> None:
        self.out, self.link, self.pid = out, link, pid
        self.address, self.token = link.removeprefix("http://").split("/#")

    def get(self, what: str) -> dict[str, Any]:
        connection = HTTPConnection(self.address)
        connection.request("GET", f"/api/{what}", headers={"Authorization": f"Bearer {self.token}"})
        answer: dict[str, Any] = json.load(connection.getresponse())
        return answer

    def mark(self) -> tuple[int, int]:
        """The run's clock, and the CPU time of the conductor and its server so far, in nanoseconds."""
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return self.get("status")["time_ns"], sum(int(path.read_text().split()[0]) for path in threads)

    def rows(self, table: str) -> list[dict[str, Any]]:
        call("export", self.out, "--format", "jsonl", "--table", table)
        return [json.loads(line) for line in Path(self.out, "export", f"{table}.jsonl").read_text().splitlines()]


@contextmanager
def live(score: str, members: int, *command: str) -> Iterator[Run]:
    Path("bench.score").write_text(score)
    Path("bench.toml").write_text(f"[[server]]\nname = 'm'\ncount = {members}\n")
    out = tempfile.mkdtemp(dir=".")
    words = [DOWNBEAT, *command, "bench.score", "--lab", "bench.toml", "--out", out]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        try:
            ask = [DOWNBEAT, "ctl", "link"]
            while not (link := subprocess.run(ask, check=False, capture_output=True, text=True).stdout):
                assert process.poll() is None
                time.sleep(0.2)
            yield Run(out, link.strip(), process.pid)
        finally:
            process.terminate()


Watcher = Callable[[], None]


@contextmanager
def from_afar(run: Run) -> Iterator[Watcher]:
    """The page's requests alone, as when the browser is on another machine."""

    def watch() -> None:
        for _ in range(round(TURN_SECONDS / PAGE_PERIOD)):
            for what in ["status", "utilization", "logs?last=20"]:
                run.get(what)
            time.sleep(PAGE_PERIOD)

    yield watch


@contextmanager
def in_chromium(run: Run) -> Iterator[Watcher]:
    """The page itself, on the cores that the conductor and all the agents share."""
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        page.goto(run.link)
        page.wait_for_selector("#busy *")
        session = page.context.new_cdp_session(page)
        session.send("Debugger.enable")
        paused: list[object] = []
        session.on("Debugger.paused", lambda event: paused.append(event))

        def pause() -> None:
            paused.clear()
            session.send("Debugger.pause")
            while not paused:
                page.wait_for_timeout(50)

        def watch() -> None:
            session.send("Debugger.resume")
            time.sleep(TURN_SECONDS)
            pause()

        pause()
        yield watch


def look_away() -> None:
    time.sleep(TURN_SECONDS)


def steps() -> None:
    for operation in ["ping()", 'exec("true")']:
        for watcher in [from_afar, in_chromium]:
            score = f"while true {{ [m] {operation}; log('a step is done') }}"
            with live(score, 200, "run", "--local") as run, watcher(run) as watch:
                marks = [run.mark()]
                for turn in [watch, look_away] * PAIRS:
                    turn()
                    marks.append(run.mark())
            spans = [(row["start_ns"], row["end_ns"]) for row in run.rows("steps")[:-1]]
            times, cpu = [], []
            for (start, used), (end, used_then) in pairwise(marks):
                # Steps follow each other without a gap, and one that straddles two turns counts partly in each.
                count = sum(max(0, min(end, b) - max(start, a)) / (b - a) for a, b in spans)
                times.append((end - start) / count)
                cpu.append((used_then - used) / count)
            print(
                f"{operation}, {watcher.__name__}: a step {added(times)}; its conductor's CPU {added(cpu)}", flush=True
            )


def added(turns: list[float]) -> str:
    """The mean when left alone, and what watching adds to it, with two standard errors."""
    usual = statistics.mean(turns[1::2])
    shares = [(watched - alone) / usual for watched, alone in zip(turns[::2], turns[1::2], strict=True)]
    error = 2 * statistics.stdev(shares) / len(shares) ** 0.5
    return f"{usual / 1e6:.1f} ms, {statistics.mean(shares):+.1%} ± {error:.1%}"


def show(what: str, work: Callable[[], object], rounds: int) -> None:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    print(f"{what}: median {statistics.median(times) * 1e3:.1f} ms of {rounds}")


def api() -> None:
    score = "for n in 1..10000 { [m] log('line ' + n) }\nlog('full', level = 'error')\nsleep(1h)"
    with live(score, 200, "sim", "--watch") as run:
        while not run.get("logs?level=error")["lines"]:
            time.sleep(0.5)
        show("GET /api/status, 200 members, dry run", lambda: run.get("status"), 50)
        for query in ["-n 100", "--level error", "--member m-007", "--json"]:
            show(f"ctl logs {query}, 2 million lines, live", lambda: call("ctl", "logs", *query.split()), 3)  # noqa: B023
    show("ctl logs --member m-007, afterwards", lambda: call("ctl", "logs", "--run", run.out, "--member", "m-007"), 3)
    loop = "for n in $(seq 300); do downbeat ctl record x 1; done"
    with live(f"[m-001] shell('{loop}')\nlog('done')\nsleep(1h)", 200, "run", "--local") as run:
        run.get("logs?wait=true")
        show("ctl status, 200 members", lambda: call("ctl", "status"), 50)
    times = [row["time_ns"] for row in run.rows("metrics")]
    print(f"ctl record from a shell script: {(times[-1] - times[0]) / (len(times) - 1) / 1e6:.1f} ms each")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_STATE_HOME"] = folder
        for name in sys.argv[1:] or ["steps", "api"]:
            {"steps": steps, "api": api}[name]()
