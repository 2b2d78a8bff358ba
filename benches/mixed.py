"""Measures mixed runs on the wall clock, so the machine must be quiet. Needs Linux, iperf3, ping and ss.

    cargo build --release && python3 benches/mixed.py [lag] [iperf] [overflow] [newcomer]

`lag` runs 3 agents among 197 models. The others set iperf3 and ping on emulated components beside `sim`.
By default it runs the first three, in three to five minutes.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
DOWNBEAT = os.environ.get("DOWNBEAT", str(ROOT / "target/release/downbeat"))
PATIENCE = "200s"

Rows = list[dict[str, Any]]


def play(command: str, scenario: str, tables: str) -> list[Rows]:
    stem = ROOT / "scenarios/mixed" / scenario
    with tempfile.TemporaryDirectory() as out:
        words = [DOWNBEAT, *command.split(), f"{stem}.score", "--lab", f"{stem}.toml", "--out", out]
        if subprocess.run(words, check=False, stdout=subprocess.DEVNULL).returncode > 1:
            sys.exit(f"{command} could not run")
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


def modelled(flags: str, seed: int) -> float:
    """Mbit/s, or 0 if the upload failed."""
    (transfers,) = play(f"sim {flags} --seed {seed}", "iperf", "transfers")
    row = next(row for row in transfers if row["sender"] == "mine")
    return float(row["bytes_received"] * 8e3 / (row["end_ns"] - row["start_ns"]))


def emulated(flags: str, seed: int) -> tuple[float, float | None]:
    """iperf3's Mbit/s, or 0 if it did not end in time, and ping's mean in ms."""
    (events,) = play(f"run --mixed {flags} --seed {seed} --max-lab-time {PATIENCE}", "iperf", "events")
    logs = [row["message"] for row in events if row["kind"] == "log"]
    ping = re.search(r"= [\d.]+/([\d.]+)/", "".join(logs[1:]))
    rate = json.loads(logs[0])["end"]["sum_received"]["bits_per_second"] / 1e6 if logs else 0
    return rate, float(ping[1]) if ping else None


def compare(busy: int, load: str, megabytes: int, runs: int, timing: str = "") -> None:
    flags = f"--set busy={busy} --set load={load} --set size={megabytes}MB {timing}"
    dry = [modelled(flags, seed) for seed in range(1, 41)]
    with ThreadPoolExecutor(runs) as pool:
        real, pings = zip(*pool.map(partial(emulated, flags), range(1, runs + 1)), strict=True)
    ours, theirs = statistics.median(dry), statistics.median(real)
    low, _, high = statistics.quantiles(dry)
    print(
        f"{busy:2} busy by {load}: sim {ours:.2f} Mbit/s (quartiles {low:.2f} and {high:.2f}),",
        f"iperf3 {theirs:.2f} ({' '.join(f'{each:.2f}' for each in sorted(real))}), {theirs / ours - 1:+.1%};",
        f"ping {statistics.median(filter(None, pings)):.2f} ms",
        flush=True,
    )


def iperf() -> None:
    compare(0, "tcp", 20, 1)
    compare(5, "tcp", 10, 3)
    compare(20, "udp", 4, 7)


def overflow() -> None:
    """Twenty TCP uploads overflow the access point with ACKs. They begin just after iperf3 has connected."""
    compare(20, "tcp", 8, 11, "--set upload_from=0s --set busy_from=100ms")


def newcomer() -> None:
    """The same, but they begin first. A new connection may then starve, and iperf3 needs two."""
    compare(20, "tcp", 6, 21)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["lag", "iperf", "overflow"]:
        {"lag": lag, "iperf": iperf, "overflow": overflow, "newcomer": newcomer}[part]()
