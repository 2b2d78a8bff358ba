#!/usr/bin/env python3
"""Times `downbeat sim` on loads that strain the network model, and checks how its cost scales. Needs pyarrow.

    benches/network.py target/release/downbeat [--only REGEX] [--runs 3]

Each figure is the least of the runs, for the whole process with Parquet and report. Exits 1 if a goal is missed.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

LESSON = """for minute in 1..{minutes} every 1min {{
  par {{
    [server] multicast(to = laptops, rate = 64kbps, payload = 160, duration = 20s)
    [laptops] stream(to = server, rate = 3200bps, payload = 200, duration = 50s, gaps = "poisson")
    [laptops] {{ sleep(uniform(0s, 40s)); fetch(from = server, size = 40KB); send(to = server, size = 4KB) }}
  }}
}}"""
FLOOD = "[laptops] stream(to = server, rate = max, duration = 5min)"
UPLOAD = "for round in 1..10 { [laptops] send(to = server, size = 1MB) }"
DOWNLOAD = "for round in 1..10 { [laptops] fetch(from = server, size = 1MB) }"
MULTICAST = "[server] multicast(to = laptops, rate = 4Mbps, duration = 1h)"


def lab(laptops: int, access_points: int = 1, cell: str = "", signal: int = -58) -> str:
    return (
        f'[[server]]\nname = "server"\nlink_rate = "10Gbps"\n'
        f'[[access_point]]\nname = "ap"\ncount = {access_points}\n{cell}\n'
        f'[[laptop]]\nname = "student"\ncount = {laptops}\nsignal = {{ mean = {signal}, sd = 5 }}\n'
    )


CASES = {
    "g, saturated, adaptive with noise": (FLOOD, lab(200, cell='standard = "g"', signal=-72)),
    "ac, saturated, aggregated": (FLOOD, lab(200, cell="width = 80")),
    "ac, TCP uploads": (UPLOAD, lab(200)),
    "ax, TCP downloads, airtime fairness": (DOWNLOAD, lab(200, cell='standard = "ax"\nqueue = "airtime"')),
    "lossy multicast to 200": (MULTICAST, lab(200, cell="multicast_rate = 54", signal=-72)),
    "20 access points, TCP downloads": (DOWNLOAD, lab(200, 20)),
    "20 access points, one channel": (LESSON.format(minutes=30), lab(200, 20, "channel = 36\nbackground = 0.3")),
    "idle, no time": ("sleep(1s)", lab(200, 3)),
    "idle hour": ("sleep(1h)", lab(200, 3, "background = 0.3")),
    "scale: 200 on 3": (LESSON.format(minutes=30), lab(200, 3)),
    "scale: 2,000 on 30": (LESSON.format(minutes=30), lab(2000, 30)),
    "scale: 10,000 on 150": (LESSON.format(minutes=3), lab(10_000, 150)),
    "length: 8 hours": (LESSON.format(minutes=8 * 60), lab(30, 3)),
    "length: 72 hours": (LESSON.format(minutes=72 * 60), lab(30, 3)),
}


@dataclass(order=True)
class Cost:
    cpu_seconds: float
    megabytes: float
    frames: int


def measure(binary: Path, score: str, lab_text: str) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "case.score").write_text(score)
        (folder / "case.toml").write_text(lab_text)
        # A child of this process would start from its peak memory, so GNU time stands between.
        timed = ["/usr/bin/time", "--output=cost", "--format=%U %S %M", str(binary)]
        command = [*timed, "sim", "case.score", "--lab", "case.toml", "--out", "run", "--allow-losses"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        user, system, kibibytes = map(float, (folder / "cost").read_text().split())
        air = pq.read_table(folder / "run/network.parquet", columns=["frames"], filters=[("kind", "=", "wifi")])
        return Cost(user + system, kibibytes * 1024 / 1e6, pc.sum(air["frames"]).as_py())


def goals(costs: dict[str, Cost]) -> list[tuple[str, float, float]]:
    found = []
    if (small := costs.get("scale: 200 on 3")) and (large := costs.get("scale: 2,000 on 30")):
        found.append(("time of 2,000 laptops over that of 200", large.cpu_seconds / small.cpu_seconds, 12.0))
    if huge := costs.get("scale: 10,000 on 150"):
        found.append(("MB for 10,000 laptops", huge.megabytes, 1000.0))
    if (day := costs.get("length: 8 hours")) and (days := costs.get("length: 72 hours")):
        found.append(("memory for 72 hours over that for 8", days.megabytes / day.megabytes, 1.2))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    costs = {}
    for name, (score, lab_text) in CASES.items():
        if re.search(args.only, name):
            cost = costs[name] = min(measure(args.binary.resolve(), score, lab_text) for _ in range(args.runs))
            each = f"{cost.cpu_seconds / cost.frames * 1e9:6.0f} ns a frame" if cost.frames else ""
            print(
                f"{name:38}{cost.cpu_seconds:7.2f} s{cost.megabytes:6.0f} MB{cost.frames:13,} frames{each}", flush=True
            )
    results = goals(costs)
    for name, value, most in results:
        print(f"{name}: {value:.2f}, goal {most:g}{'  MISS' if value > most else ''}")
    sys.exit(any(value > most for _, value, most in results))


if __name__ == "__main__":
    main()
