#!/usr/bin/env python3
"""Times the analysis commands on large inputs, and counts how often `compare` is wrong.

benches/report.py target/release/downbeat [long] [many] [alarms]
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SCORE = ROOT / "benches/report.score"
CLASSROOM = ROOT / "scenarios/classroom.score"


def timed(what: str, *command: object) -> None:
    start = time.perf_counter()
    child = subprocess.Popen([str(part) for part in command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"{what:44} {wall:6.2f} s, {cpu:6.2f} s of CPU, {usage.ru_maxrss / 1000:4.0f} MB", flush=True)


def simulate(binary: Path, score: Path, folders: dict[int, Path], *flags: str) -> None:
    """One run for each seed."""

    def one(seed: int) -> None:
        command = [str(binary), "sim", str(score), "--seed", str(seed), "--out", str(folders[seed]), *flags]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(one, folders))


def long(binary: Path) -> None:
    for hours in (8, 72):
        timed(f"sim, {hours} hours of 200 laptops", binary, "sim", SCORE, "--set", f"hours={hours}", "--out", hours)
        timed(f"report, {hours} hours", binary, "report", hours)
        print(f"  the page has {Path(f'{hours}/report.html').stat().st_size / 1e6:.2f} MB")
    for form in ("csv", "jsonl", "hdr"):
        timed(f"export to {form}, 8 hours", binary, "export", 8, "--format", form)


def many(binary: Path) -> None:
    simulate(binary, CLASSROOM, {seed: Path(f"many/{seed}") for seed in range(10)})
    timed("compare, 10 classrooms with 10", binary, "compare", "many", "many")
    for copy in range(10, 1000):
        shutil.copytree(f"many/{copy % 10}", f"many/{copy}", copy_function=os.link)
    timed("report, 1,000 classrooms", binary, "report", "many")
    print(f"  the page has {Path('many/report.html').stat().st_size / 1e6:.2f} MB")


def flagged(binary: Path, a: list[Path], b: list[Path]) -> list[str]:
    """The figures that are called better or worse."""
    with tempfile.TemporaryDirectory() as sides:
        for side, runs in (("a", a), ("b", b)):
            for run in runs:
                shutil.copytree(run, Path(sides, side, run.name), copy_function=os.link)
        changes = json.loads(subprocess.check_output([binary, "compare", "a", "b", "--json"], cwd=sides))["changes"]
    return [change["name"] for change in changes if change["judgement"] in ("worse", "better")]


def alarms(binary: Path) -> None:
    """Each comparison is of the next few seeds with the few after them."""
    slow = [Path(f"slow/{seed}") for seed in range(22)]
    simulate(binary, SCORE, dict(enumerate(slow, 1000)), "--set", "slowdown=1.1")
    for score in (SCORE, CLASSROOM):
        runs = [Path(f"{score.stem}/{seed}") for seed in range(105)]
        simulate(binary, score, dict(enumerate(runs)))
        for size in (1, 3):
            sets = [runs[first : first + size] for first in range(100 + size)]
            false = [names for a, b in zip(sets, sets[size:], strict=False) if (names := flagged(binary, a, b))]
            print(f"{score.name}, {size} a side: {len(false)} false alarms in 100 {false}", flush=True)
            if score == SCORE:
                found = sum("Answer" in flagged(binary, sets[n], slow[n : n + size]) for n in range(20))
                print(f"{score.name}, {size} a side: a 10% slowdown is flagged in {found} of 20", flush=True)


def main() -> None:
    parts = {"long": long, "many": many, "alarms": alarms}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=lambda text: Path(text).resolve())
    parser.add_argument("parts", nargs="*", default=list(parts))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for part in args.parts:
            parts[part](args.binary)


if __name__ == "__main__":
    main()
