"""Times `send` across a lossy link: in sim, with `degrade` on real agents, and across a bridge that loses the packets.

Usage, as root: benches/loss.py target/release/downbeat
It needs `ip`, `tc` and `nft`, and takes about eleven minutes, nearly all of it waiting.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

DOWNBEAT = Path(sys.argv[1]).resolve()
CASES = [(5, "2MB"), (10, "2MB"), (20, "2MB"), (35, "10KB")]
LIMIT = 600
LAB = "".join(
    f"[[server]]\nname = '{name}'\nagent = '10.77.0.{host}:7470'\nlink_rate = '10Gbps'\nlink_delay = '10us'\n"
    for name, host in [("a", 2), ("b", 3)]
)
SENDS = """[a] {{
  for n in 1..60 {{
    start {{
      try <timelimit = {limit}s> {{ send(to = b, size = {size}) }} catch (local_exception) {{ log(error) }}
      put("done", n)
    }}
    sleep(500ms)
  }}
  for n in 1..60 {{ take("done") }}
}}
"""


def run(line: str, folder: Path | None = None) -> None:
    subprocess.run(["sh", "-ec", line], cwd=folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def namespaces(hub: str, folder: Path, bridge_loss: int) -> Iterator[None]:
    """Two agents on a bridge. With a loss there, the hosts send single packets, as a wire would carry them."""
    agents = []
    try:
        run(f"ip netns add {hub}; ip -n {hub} link set lo up; ip -n {hub} link add name air up type bridge")
        run(f"ip -n {hub} address add 10.77.0.1/24 dev air; {DOWNBEAT} lab keys", folder)
        for host in (2, 3):
            own = f"{hub}-{host}"
            run(f"""ip netns add {own}; ip -n {own} link set lo up
                ip -n {hub} link add name to-{host} up master air type veth peer name eth0 netns {own}
                ip -n {own} link set eth0 up {"gso_max_segs 1" if bridge_loss else ""}
                ip -n {own} address add 10.77.0.{host}/24 dev eth0
                ip -n {own} route replace 10.77.0.0/24 dev eth0 congctl cubic
                ip netns exec {own} sysctl -q net.ipv4.tcp_no_metrics_save=1""")
            agent = f"ip netns exec {own} {DOWNBEAT} agent --dir work-{host} --reboot-command false"
            agents.append(subprocess.Popen(agent.split(), cwd=folder, stdout=subprocess.DEVNULL))
        rule = f"type filter hook forward priority 0; ether type ip numgen random mod 100 < {bridge_loss} drop;"
        if bridge_loss:
            run(f"ip netns exec {hub} nft 'table bridge t {{ chain c {{ {rule} }}; }}'")
        time.sleep(2)
        yield
    finally:
        for process in agents:
            process.terminate()
            process.wait()
        run(f"for name in {hub} {hub}-2 {hub}-3; do ip netns delete $name || true; done")


def measure(case: tuple[int, str, str]) -> str:
    loss, size, how = case
    with tempfile.TemporaryDirectory() as name:
        folder, hub = Path(name), f"loss-{os.getpid()}-{loss}-{how}"
        degrade = "" if how == "bridge" else f"[a] degrade(loss = {loss}%)\n"
        (folder / "lab.toml").write_text(LAB)
        (folder / "s.score").write_text(degrade + SENDS.format(limit=LIMIT, size=size))
        play = "s.score --lab lab.toml --out out --allow-losses"
        if how == "sim":
            run(f"{DOWNBEAT} sim {play}", folder)
        else:
            with namespaces(hub, folder, loss if how == "bridge" else 0):
                run(f"ip netns exec {hub} {DOWNBEAT} run {play}", folder)
        run(f"{DOWNBEAT} export --format jsonl out", folder)
        rows = [json.loads(line) for line in (folder / "out/export/transfers.jsonl").read_text().splitlines()]
    low, median, high = statistics.quantiles([(row["end_ns"] - row["start_ns"]) / 1e9 for row in rows])
    counts = {outcome: sum(row["outcome"] == outcome for row in rows) for outcome in ("ok", "error", "cancelled")}
    return f"{loss}% {size:>4} {how:>7}: median {median:.2f} s, quartiles {low:.2f} and {high:.2f}; {counts}"


if __name__ == "__main__":
    cases = [(loss, size, how) for loss, size in CASES for how in ("sim", "degrade", "bridge")]
    with ThreadPoolExecutor(len(cases)) as pool:
        print("\n".join(pool.map(measure, cases)))
