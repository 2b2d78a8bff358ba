"""Has simulated laptops load nginx on loopback, and k6 do the same. The machine must be quiet. Needs nginx and k6.

    cargo build --release && python3 benches/load.py [cost] [hold]

`cost` gives the CPU time of 100,000 calls from 200 wired laptops, and `hold` the model's lag while 2,000 wireless
laptops keep their connections. Both run by default, in about two minutes. It exits 1 if nginx's counts differ from the
table's. DOWNBEAT, K6 and NGINX name the programs, and ROUNDS how often `cost` runs.
"""

import csv
import os
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DOWNBEAT = os.environ.get("DOWNBEAT", str(ROOT / "target/release/downbeat"))
K6, NGINX = os.environ.get("K6", "k6"), os.environ.get("NGINX", "nginx")
ROUNDS = int(os.environ.get("ROUNDS", "3"))
CLIENTS, CALLS = 200, 100_000
HOLDERS, HELD_SECONDS = 2000, 20

CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ worker_connections 8192; }}
http {{
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  log_format connection $connection;
  access_log access.log connection buffer=64k;
  server {{
    listen 127.0.0.1:{port} backlog=4096;
    location / {{ default_type application/json; return 200 '{{"ok":true}}'; }}
  }}
}}
"""
SERVER = "[[server]]\nname = 'server'\nagent = 'server.invalid'\n"

# The same work for each: a call whose response is not looked at, and one whose status and body are checked.
CASES = {
    "calls alone": ("http(url)", "true", "http.get(url)"),
    "each response checked": (
        'let r = http(url); expect(r.status == 200 && contains(r.body, "ok"))',
        "false",
        "check(http.get(url), { ok: r => r.status === 200 && r.body.includes('ok') })",
    ),
}


@dataclass
class Served:
    """nginx's own counts are there once it has stopped."""

    folder: Path
    port: int
    calls: int = 0
    connections: int = 0


@contextmanager
def nginx(folder: Path) -> Iterator[Served]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        served = Served(Path(tempfile.mkdtemp(dir=folder)), probe.getsockname()[1])
    (served.folder / "nginx.conf").write_text(CONFIG.format(port=served.port))
    with subprocess.Popen([NGINX, "-e", "stderr", "-p", served.folder, "-c", "nginx.conf"]) as process:
        try:
            while not (served.folder / "nginx.pid").exists():
                if process.poll() is not None:
                    sys.exit("nginx did not start")
                time.sleep(0.01)
            yield served
        finally:
            process.terminate()
    lines = (served.folder / "access.log").read_text().split()
    served.calls, served.connections = len(lines), len(set(lines))


def cpu_seconds(words: list[str], folder: Path) -> float:
    """Of a program and all its children, in the kernel too."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(words, cwd=folder, check=True, stdout=subprocess.DEVNULL, timeout=150)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def table(served: Served, name: str) -> list[dict[str, str]]:
    with (served.folder / "out/export" / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def play(folder: Path, laptops: str, score: str) -> tuple[float, Served]:
    with nginx(folder) as served:
        (served.folder / "lab.toml").write_text(SERVER + laptops)
        (served.folder / "load.score").write_text(f'let url = "http://server:{served.port}/"\n{score}\n')
        words = [DOWNBEAT, "run", "load.score", "--lab", "lab.toml", "--mixed", "--local", "--out", "out"]
        seconds = cpu_seconds(words, served.folder)
    subprocess.run([DOWNBEAT, "export", "out"], cwd=served.folder, check=True, stdout=subprocess.DEVNULL)
    rows = table(served, "requests")
    counts = len(rows), sum(row["status"] == "200" for row in rows), sum(row["connect_ns"] != "" for row in rows)
    if counts != (served.calls, served.calls, served.connections):
        sys.exit(f"nginx counted {served}, but the table has these calls, answers and connections: {counts}")
    return seconds, served


def k6(folder: Path, discards: str, call: str) -> tuple[float, Served]:
    with nginx(folder) as served:
        scenario = f"{{ executor: 'per-vu-iterations', vus: {CLIENTS}, iterations: {CALLS // CLIENTS} }}"
        (served.folder / "load.js").write_text(
            "import http from 'k6/http'; import { check } from 'k6';\n"
            f"export const options = {{ discardResponseBodies: {discards}, scenarios: {{ load: {scenario} }} }};\n"
            f"const url = 'http://127.0.0.1:{served.port}/';\n"
            f"export default function () {{ {call} }}\n"
        )
        return cpu_seconds([K6, "run", "--quiet", "--no-usage-report", "--address=", "load.js"], served.folder), served


def cost(folder: Path) -> None:
    laptops = f"[[laptop]]\nname = 'pc'\ncount = {CLIENTS}\nwired = true\n"
    for case, (ours, discards, theirs) in CASES.items():
        score = f"[pc] for n in 1..{CALLS // CLIENTS} {{ {ours} }}"
        rounds = [(play(folder, laptops, score), k6(folder, discards, theirs)) for _ in range(ROUNDS)]
        if any(served.calls != CALLS for pair in rounds for _, served in pair):
            sys.exit(f"nginx did not count {CALLS:,} calls in each of {rounds}")
        own, other = (
            statistics.median(seconds for seconds, _ in side) / CALLS * 1e6 for side in zip(*rounds, strict=True)
        )
        print(f"{case}: {own:.1f} µs of CPU a call, and k6 {other:.1f} µs: {own / other:.2f} of k6's")
    print(f"  nginx and requests.parquet both counted {CALLS:,} calls in each of {ROUNDS} rounds; times are medians")


def hold(folder: Path) -> None:
    laptops = f"[[access_point]]\nname = 'ap'\ncount = 20\n[[laptop]]\nname = 'pc'\ncount = {HOLDERS}\n"
    score = f"[pc] {{ sleep(uniform(0s, 1s)); for n in 1..{HELD_SECONDS} every 1s {{ http(url) }} }}"
    seconds, served = play(folder, laptops, score)
    lags = ", ".join(f"{row['name']} {float(row['value']) / 1e6:.2f} ms" for row in table(served, "metrics"))
    print(f"{HOLDERS:,} laptops: {served.calls:,} calls on {served.connections:,} connections, {seconds:.1f} s of CPU")
    print(f"  {lags}")


def main() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or ["cost", "hold"]:
            {"cost": cost, "hold": hold}[name](Path(folder))


if __name__ == "__main__":
    main()
