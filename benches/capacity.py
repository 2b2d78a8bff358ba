"""Calibrates on `--local` runs of 10, 10 and 20 students, and predicts runs of 100 and 200. Needs curl.

    cargo build --release && python3 benches/capacity.py [--keep DIR] [--record] [SERVER...]

It takes about six minutes, and the machine must be quiet, since it starts 100 commands at once. It fails if the median
or the p95 at 100 is more than 15% off, or if the dry run of 200 passes where the real one fails. Real runs that are in
DIR already are used again.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
DOWNBEAT = os.environ.get("DOWNBEAT", str(HERE.parent / "target/release/downbeat"))
GOAL = 0.15
SEEDS = range(1, 6)
# The workers, where 0 is no limit, and the law of the service time in workers.py.
SERVERS = {
    "two": (2, "lognormal"),
    "five": (5, "uniform"),
    "unlimited": (0, "gamma"),
    "eight": (8, "shifted-exponential"),
}

Summary = dict[str, Any]


def play(out: Path, students: int, *words: str) -> Summary:
    if not (out / "summary.json").exists():
        files = [str(HERE / "capacity/hand-in.score"), "--lab", str(HERE / "capacity/lab.toml"), "--out", str(out)]
        command = [DOWNBEAT, *words, *files, f"--set=lab.student.count={students}"]
        if subprocess.run(command, check=False, stdout=subprocess.DEVNULL).returncode > 1:
            sys.exit(f"{' '.join(command)} could not run")
    summary: Summary = json.loads((out / "summary.json").read_text())
    return summary


def real(out: Path, students: int, server: str) -> Summary:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    workers, law = SERVERS[server]
    return play(out, students, "run", "--local", f"--set=port={port}", f"--set=workers={workers}", f"--set=law={law}")


def seconds(run: Summary, figure: str) -> float:
    return float(next(action for action in run["actions"] if action["name"] == "HandIn")["duration_ns"][figure]) / 1e9


def verdict(run: Summary) -> str:
    return str(run["verdict"]) + (", not checked" if run.get("beyond_fit") else "")


def judge(server: str, folder: Path, measured: dict[int, Summary]) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        fit = f"{scratch}/fit.toml"
        said = subprocess.run([DOWNBEAT, "calibrate", str(folder), "--out", fit], check=True, capture_output=True)
        print(server, SERVERS[server], said.stdout.decode().split("\n  delays")[0], sep="  ")
        dry = {
            count: [play(Path(scratch, f"{count}-{n}"), count, "sim", f"--fit={fit}", f"--seed={n}") for n in SEEDS]
            for count in measured
        }
    holds = True
    for figure in "p50", "p95":
        truth, each = seconds(measured[100], figure), [seconds(run, figure) for run in dry[100]]
        errors = [time / truth - 1 for time in (statistics.median(each), min(each), max(each))]
        print(f"  100: {figure} {truth:.2f} s, dry run {errors[0]:+.1%} (seeds {errors[1]:+.1%} to {errors[2]:+.1%})")
        holds &= abs(errors[0]) <= GOAL
    verdicts = {verdict(run) for run in dry[200]}
    print(f"  200: p95 {seconds(measured[200], 'p95'):.2f} s, {verdict(measured[200])};", end=" ")
    print(f"dry run {statistics.median(seconds(run, 'p95') for run in dry[200]):.2f} s, {' or '.join(verdicts)}")
    return holds and verdicts == {verdict(measured[200]) if SERVERS[server][0] else "passed, not checked"}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where the real runs are kept")
    parser.add_argument("--record", action="store_true", help="only make the real runs")
    parser.add_argument("servers", nargs="*", metavar="SERVER", default=list(SERVERS), help=", ".join(SERVERS))
    flags, holds = parser.parse_args(), True
    with tempfile.TemporaryDirectory() as scratch:
        for server in flags.servers:
            folder = (flags.keep or Path(scratch)) / server
            for at, students in enumerate([10, 10, 20]):
                real(folder / "small" / str(at), students, server)
            measured = {students: real(folder / str(students), students, server) for students in (100, 200)}
            holds &= flags.record or judge(server, folder / "small", measured)
    sys.exit(0 if holds else 1)


main()
