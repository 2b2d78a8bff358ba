"""Times real agents beside bare processes, SSH, scp and iperf3. Needs root, sshd and iperf3.

    cargo build --release && python3 benches/agents.py [steps] [ssh] [idle] [tcp] [copy]

It moves into a network namespace of its own, so all traffic stays on that namespace's loopback.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

DOWNBEAT = os.environ.get("DOWNBEAT", str(Path(__file__).resolve().parents[1] / "target/release/downbeat"))
MEMBERS = 200
SSH = ["-F", "ssh_config"]


def call(*words: str) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def running(*words: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def play(score: str, members: int, table: str) -> list[dict[str, Any]]:
    """Runs a score on throw-away agents named m-001 and so on, and gives one of its tables."""
    Path("bench.score").write_text(score)
    Path("bench.toml").write_text(f"[[server]]\nname = 'm'\ncount = {members}\n")
    out = tempfile.mkdtemp(dir=".")
    call(DOWNBEAT, "run", "bench.score", "--lab", "bench.toml", "--local", "--out", out)
    call(DOWNBEAT, "export", out, "--format", "jsonl", "--table", table)
    return [json.loads(line) for line in Path(out, "export", f"{table}.jsonl").read_text().splitlines()]


def seconds(rows: list[dict[str, Any]]) -> list[float]:
    return [(row["end_ns"] - row["start_ns"]) / 1e9 for row in rows]


def timed(work: Callable[[], object], rounds: int) -> list[float]:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return times


def all_at_once(commands: list[list[str]]) -> None:
    for pid in [os.posix_spawnp(words[0], words, os.environb) for words in commands]:
        assert os.waitpid(pid, 0)[1] == 0


def show(what: str, times: list[float]) -> None:
    p95 = sorted(times)[int(0.95 * len(times))]
    print(f"{what}: median {statistics.median(times) * 1e3:.1f} ms, p95 {p95 * 1e3:.1f} ms, of {len(times)}")


def steps() -> None:
    for operation, rounds in [("ping()", 300), ('exec("true")', 40)]:
        rows = play(f"for n in 1..{rounds} {{ [m] {operation} }}", MEMBERS, "steps")
        show(f"{operation} on {MEMBERS} agents", seconds(rows))
    show(f"{MEMBERS} bare processes", timed(lambda: all_at_once([["true"]] * MEMBERS), 40))


@contextmanager
def sshd() -> Iterator[None]:
    here = Path.cwd()
    if not Path("key").exists():
        call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
    Path("known_hosts").write_text("127.0.0.1 " + Path("key.pub").read_text())
    Path("ssh_config").write_text(f"HostName 127.0.0.1\nIdentityFile {here}/key\nUserKnownHostsFile {here}/known_hosts")
    # An empty home, so that no shell start-up file slows SSH down.
    settings = (
        f"HostKey {here}/key\nAuthorizedKeysFile {here}/key.pub\nStrictModes no\nPidFile none\nSetEnv HOME={here}"
    )
    Path("sshd_config").write_text(settings + "\nSubsystem sftp internal-sftp\n")
    Path("/run/sshd").mkdir(exist_ok=True)
    with running("/usr/sbin/sshd", "-D", "-f", f"{here}/sshd_config"):
        time.sleep(1)
        yield


def ssh() -> None:
    with sshd(), ExitStack() as masters:
        for n in range(MEMBERS):
            master = masters.enter_context(running("ssh", *SSH, "-N", "-M", "-S", f"mux{n}", "host"))
            while master.poll() is None and not Path(f"mux{n}").exists():
                time.sleep(0.005)
        commands = [["ssh", *SSH, "-n", "-S", f"mux{n}", "host", "true"] for n in range(MEMBERS)]
        show(f"true over {MEMBERS} open SSH connections", timed(lambda: all_at_once(commands), 7))


def idle() -> None:
    def cost(what: str, pid: int, period: float = 20) -> None:
        def cpu() -> float:
            return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9

        time.sleep(2)
        before = cpu()
        time.sleep(period)
        resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        print(f"{what}: {resident / 1e6:.1f} MB resident, {(cpu() - before) / period:.3%} of a core")

    call(DOWNBEAT, "lab", "keys")
    Path("idle.toml").write_text("[[server]]\nname = 'm'\nagent = '127.0.0.1:7470'\ninterface = 'lo'\n")
    Path("idle.score").write_text('[m] exec("true")\nsleep(1min)')
    with running(DOWNBEAT, "agent", "--listen", "127.0.0.1:7470", "--reboot-command", "false") as agent:
        cost("a free agent", agent.pid)
        with running(DOWNBEAT, "run", "idle.score", "--lab", "idle.toml"):
            cost("an agent that a run holds and samples", agent.pid)


def tcp() -> None:
    for link, size in [("1gbit", 250_000_000), ("unlimited", 8_000_000_000)]:
        if link != "unlimited":
            call("tc", "qdisc", "add", "dev", "lo", "root", "tbf", "rate", link, "burst", "512k", "latency", "20ms")
        rows = play(f"for n in 1..5 {{ [m-001] send(to = m-002, size = {size}) }}", 2, "transfers")
        ours = size * 8 / statistics.median(seconds(rows))
        with running("iperf3", "--server", "--bind", "127.0.0.1"):
            rates = []
            for _ in range(5):
                time.sleep(0.3)
                result = json.loads(call("iperf3", "--client", "127.0.0.1", "--json", "--bytes", str(size)))
                rates.append(result["end"]["sum_received"]["bits_per_second"])
        theirs = statistics.median(rates)
        print(f"send, {link}: {ours / 1e9:.2f} Gbit/s, iperf3 {theirs / 1e9:.2f} Gbit/s: {ours / theirs:.0%}")
        if link != "unlimited":
            call("tc", "qdisc", "delete", "dev", "lo", "root")


def copy() -> None:
    Path("big").write_bytes(os.urandom(500_000_000))
    Path("many").mkdir()
    for n in range(2000):
        Path(f"many/{n}").write_bytes(os.urandom(4000))
    for name, what in [("big", "500 MB"), ("many", "2,000 files of 4 KB")]:
        score = f'for n in 1..6 {{ [m] copy("{name}", "to" + ceil(n / 2)) }}'
        times = seconds(play(score, 1, "steps"))
        show(f"copy of {what}", times[::2])
        show("  when it is there already", times[1::2])
        with sshd():
            scp = ["scp", *SSH, "-qr", name]
            show("  scp", timed(lambda: call(*scp, f"host:{tempfile.mkdtemp(dir=Path.cwd())}"), 3))  # noqa: B023


def main() -> None:
    if os.environ.get("BENCH_NAMESPACE") != "own":
        os.execvp("unshare", ["unshare", "--net", "env", "BENCH_NAMESPACE=own", sys.executable, *sys.argv])
    assert not call("ip", "link", "show", "up"), "this is not a fresh namespace"
    call("ip", "link", "set", "dev", "lo", "up")
    parts = {part.__name__: part for part in [steps, ssh, idle, tcp, copy]}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
