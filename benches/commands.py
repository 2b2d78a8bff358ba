#!/usr/bin/env python3
"""Times the commands on ordinary and on very large input, and checks that cost follows size.

    cargo build --release && benches/commands.py [NAME...]

Each figure is for the whole process, and is the least of a few runs where those are short.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DOWNBEAT = os.environ.get("DOWNBEAT", str(ROOT / "target/release/downbeat"))
SCENARIOS = ROOT / "scenarios"


def measure(label: str, *arguments: object, out: bool = True) -> None:
    """Runs in the present folder, and prints the time and the peak memory."""
    best: list[tuple[float, float, float]] = []
    while len(best) < 5 and sum(wall for wall, _, _ in best) < 3:
        shutil.rmtree("out", ignore_errors=True)
        command = [DOWNBEAT, *map(str, arguments), *(["--out", "out"] if out else [])]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        best.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000))
        if status:
            sys.exit(f"{label}: exit {os.waitstatus_to_exitcode(status)}")
    wall, cpu, megabytes = min(best)
    print(f"{label:52} {wall:8.3f} s wall {cpu:8.3f} s CPU {megabytes:6.0f} MB", flush=True)


def score(text: str) -> str:
    Path("s.score").write_text(text)
    return "s.score"


def servers(count: int) -> str:
    Path("lab.toml").write_text(f'[[server]]\nname = "box"\ncount = {count}\n')
    return "lab.toml"


def ordinary() -> None:
    measure("--help", "--help", out=False)
    measure("check classroom.score", "check", SCENARIOS / "classroom.score", out=False)
    measure("sim classroom.score (goal: 1 s, 100 MB)", "sim", SCENARIOS / "classroom.score")


def lines() -> None:
    for count in (1_000, 10_000):
        pair = "action A{0}(n) {{ sleep(n * 1ms); log('x' + n) }}\n[instructor] <timelimit = 1min> A{0}({0})\n"
        path = score("".join(pair.format(n) for n in range(count // 2)))
        measure(f"check, {count:,} lines", "check", path, out=False)
        measure(f"sim, {count:,} lines", "sim", path)


def steps() -> None:
    for count in (100_000, 1_000_000):
        measure(f"sim, {count:,} steps", "sim", score(f"for n in 1..{count} {{ [instructor] sleep(1ms) }}"))


def laptops() -> None:
    for count in (1_000, 10_000):
        size = ["--set", f"lab.student.count={count}", "--set", f"lab.ap.count={count // 400}"]
        measure(f"check, {count:,} laptops", "check", SCENARIOS / "classroom.score", *size, out=False)
        path = score("for n in 1..10 { [students] { sleep(uniform(0s, 1min)); send(to = server, size = 20KB) } }")
        measure(f"sim, {count:,} laptops, ten uploads each", "sim", path, *size)


def stress() -> None:
    stem = SCENARIOS / "file-server-stress"
    measure("sim, 72 hours of stress (goal: 60 s)", "sim", f"{stem}.score", "--lab", f"{stem}.toml")


def robustness() -> None:
    for count in (1_000, 10_000):
        path = score(
            f"action A(a, b, c) {{ exec('true', a, b, c) }}\n[box] combine <calls = {count}> A(1..30, 1..30, 1..30)"
        )
        measure(f"run --local, {count:,} robustness calls on 4 agents", "run", path, "--lab", servers(4), "--local")


def copy() -> None:
    for megabytes in (100, 1_000):
        with open("build", "wb") as build:
            build.writelines(os.urandom(1_000_000) for _ in range(megabytes))
        path = score("[box] copy('build', 'build')")
        measure(f"run --local, a {megabytes:,} MB file to 20 agents", "run", path, "--lab", servers(20), "--local")


BENCHMARKS: list[Callable[[], None]] = [ordinary, lines, steps, laptops, stress, robustness, copy]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for benchmark in BENCHMARKS:
            if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                benchmark()
