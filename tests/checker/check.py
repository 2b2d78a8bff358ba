"""Runs random scores with random faults, and judges their results. It shares no code with Downbeat.

python3 tests/checker/check.py target/debug/downbeat sim 0 300
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import judge
from generate import LAB, Case, case

PATIENCE_S = 300


class Desk:
    """A folder with one case's files in it."""

    def __init__(self, downbeat: Path, folder: Path, venue: str, seed: int) -> None:
        self.downbeat, self.folder, self.venue, self.seed = downbeat, folder, venue, seed

    def call(self, *words: str) -> subprocess.CompletedProcess[str]:
        command = [str(self.downbeat), *words]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=PATIENCE_S, check=False)

    def play(self, case: Case, name: str, faults: bool) -> subprocess.CompletedProcess[str]:
        (self.folder / "lab.toml").write_text(LAB)
        (self.folder / "case.score").write_text(case.score(faults))
        flags = ["--allow-losses"] * case.allow_losses + (["--skip", case.skip] if case.skip else [])
        verb = ["sim"] if self.venue == "sim" else ["run", "--local"]
        return self.call(*verb, "case.score", "--lab", "lab.toml", "--seed", str(self.seed), "--out", name, *flags)

    def check(self, case: Case) -> judge.Complaints:
        clean, done = self.play(case, "clean", faults=False), self.play(case, "run", faults=True)
        if not (self.folder / "run/run.json").exists():
            yield f"it left no results:\n{done.stderr}"
            return
        if done.returncode != case.exit_code():
            yield f"it exits {done.returncode}, not {case.exit_code()}"
        yield from judge.false_passes(self.folder / "run")
        yield from judge.lost_faults(self.folder / "run", case)
        yield from judge.disagreements(self.folder / "run", done.returncode)
        if any(test.verdict != "skipped" for test in case.expected()):
            yield from self.check_comparison(clean.returncode, done.returncode)
        yield from self.check_nights(replace(case, skip=None))

    def check_comparison(self, clean: int, code: int) -> judge.Complaints:
        """No figure can pass this limit, so only the verdicts can fail the gate."""
        gate = self.call("compare", "clean", "run", "--fail-on", "errors=1000000").returncode
        if clean != 0:
            yield f"without its faults it exits {clean}"
        elif (gate != 0) != (code != 0):
            yield f"compare with the same score less its faults exits {gate}, and the run {code}"

    def check_nights(self, case: Case) -> judge.Complaints:
        """The second night may reuse what passed in the first."""
        mode = "simulated" if self.venue == "sim" else "local"
        plan = f"seed = {self.seed}\nallow_losses = {json.dumps(case.allow_losses)}\n"
        plan += '[[part]]\nname = "app"\nversion = "1"\n'
        plan += f'[[lab]]\nname = "lab"\nfile = "lab.toml"\nmode = "{mode}"\n[[score]]\nfile = "case.score"\n'
        (self.folder / "plan.toml").write_text(plan)
        for night in ["first", "second"]:
            done = self.call("nightly", "plan.toml", "--json", "--junit", "night.xml")
            if not done.stdout:
                yield f"the {night} night exits {done.returncode} with no outcome:\n{done.stderr}"
                return
            faults = judge.night_faults(json.loads(done.stdout), self.folder / "night.xml", done.returncode, case)
            yield from (f"the {night} night: {fault}" for fault in faults)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("downbeat", type=Path)
    parser.add_argument("venue", choices=["sim", "local"])
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    cases = {seed: case(seed, options.venue) for seed in range(options.first, options.first + options.count)}

    def is_sound(seed: int) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            complaints = list(Desk(options.downbeat.resolve(), Path(folder), options.venue, seed).check(cases[seed]))
        if complaints:
            print("\n  ".join([f"\nseed {seed}:", *complaints]) + cases[seed].score(), flush=True)
        return not complaints

    with ThreadPoolExecutor(options.jobs) as pool:
        unsound = list(pool.map(is_sound, cases)).count(False)
    tests = [test for one in cases.values() for test in one.expected()]
    planted = Counter(name for test in tests for name in test.planted)
    print(
        f"{len(cases)} scores, {len(tests)} tests, {planted.total()} faults of {len(planted)} kinds: {unsound} scores wrong"
    )
    return 1 if unsound else 0


if __name__ == "__main__":
    sys.exit(main())
