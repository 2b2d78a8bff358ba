"""Measures mixed runs on the wall clock, so the machine must be quiet. Needs Linux, iperf3, ping and ss.

    cargo build --release && python3 benches/mixed.py [lag] [iperf]

`lag` runs 3 agents among 197 models. `iperf` sets iperf3 and ping on emulated components beside `sim`.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
DOWNBEAT = os.environ.get("DOWNBEAT", str(ROOT / "target/release/downbeat"))
SEEDS = int(os.environ.get("SEEDS", "3"))

Rows = list[dict[str, Any]]


def play(command: str, scenario: str, tables: str) -> list[Rows]:
    stem = ROOT / "scenarios/mixed" / scenario
    with tempfile.TemporaryDirectory() as out:
        words = [DOWNBEAT, *command.split(), f"{stem}.score", "--lab", f"{stem}.toml", "--out", out]
        subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
        subprocess.run([DOWNBEAT, "export", out, "--format", "jsonl"], check=True, stdout=subprocess.DEVNULL)
        texts = (Path(out, "export", f"{table}.jsonl").read_text() for table in tables.split())
        return [[json.loads(line) for line in text.splitlines()] for text in texts]


def lag() -> None:
    metrics, transfers, network = play("run --mixed --local --set rounds=8", "class", "metrics transfers network")
    print("3 agents and 197 models:", ", ".join(f"{row['name']} {row['value'] / 1e6:.2f} ms" for row in metrics))
    for end, column, sampled in ("receiver", "bytes_received", "rx_bytes"), ("sender", "bytes_sent", "tx_bytes"):
        own = sum(row[sampled] for row in network if row["link"] == "server")
        rows = [row for row in transfers if row[end] == "server"]
        # A multicast has a row for each listener. It is sent to each real one, and once for all the others.
        once = [row for row in rows if row["kind"] != "multicast" or row["receiver"] == "student-001"]
        copies = [row for row in rows if row["kind"] == "multicast" and row["receiver"] == "real-001"]
        print(f"  {column}: the server's own count {own:,}, the table's {sum(row[column] for row in once + copies):,}")


def iperf() -> None:
    for busy, size in (0, 20_000_000), (5, 5_000_000), (20, 3_000_000):
        flags = f"--set busy={busy} --set size={size}B"
        modelled, real, pings = [], [], []
        for seed in range(1, 10 * SEEDS + 1):
            (transfers,) = play(f"sim {flags} --seed {seed}", "iperf", "transfers")
            row = next(row for row in transfers if row["sender"] == "mine")
            modelled.append(size * 8e3 / (row["end_ns"] - row["start_ns"]))
        for seed in range(1, SEEDS + 1):
            (events,) = play(f"run --mixed {flags} --seed {seed}", "iperf", "events")
            ping, report = (row["message"] for row in events if row["kind"] == "log")
            real.append(json.loads(report)["end"]["sum_received"]["bits_per_second"] / 1e6)
            pings.append(float(re.findall(r"= [\d.]+/([\d.]+)/", ping)[0]))
        ours, theirs = statistics.mean(modelled), statistics.mean(real)
        print(
            f"{busy:2} busy: sim {ours:.2f} Mbit/s (sd {statistics.stdev(modelled):.2f}), iperf3 {theirs:.2f}",
            f"({' '.join(f'{each:.2f}' for each in real)}), {theirs / ours - 1:+.1%}; ping {statistics.mean(pings):.2f} ms",
            flush=True,
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["lag", "iperf"]:
        {"lag": lag, "iperf": iperf}[part]()
