"""Reads results with pyarrow and the standard library alone, and gives each thing in them that cannot be right."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pyarrow.parquet as pq
from generate import Case

Row = dict[str, Any]
Complaints = Iterator[str]


def table(run: Path, name: str) -> list[Row]:
    return pq.read_table(run / f"{name}.parquet").to_pylist()


def is_acceptable(verdict: str, allow_losses: bool) -> bool:
    return verdict in ("skipped", "passed") or (verdict == "degraded" and allow_losses)


def false_passes(run: Path) -> Complaints:
    """From the tables alone: a test that passed although a transfer, process, member or expect in it did not."""
    events, actions, transfers, calls = (table(run, name) for name in ["events", "actions", "transfers", "calls"])
    students = {row["component"] for row in table(run, "components") if "students" in json.loads(row["groups"])}
    for test in table(run, "tests"):
        if test["verdict"] == "passed":
            own = (
                [row for row in rows if row["test_id"] == test["test_id"]]
                for rows in [events, actions, transfers, calls]
            )
            yield from (f"{test['test']} passed, although {what}" for what in unanswered(*own))
            earlier = [row for row in events if row["test_id"] < test["test_id"] and row["time_ns"] <= test["start_ns"]]
            changes = {row["component"]: row["kind"] for row in earlier if row["kind"] in ("dropped", "returned")}
            out = students & {member for member, kind in changes.items() if kind == "dropped"}
            steps = [row for row in table(run, "steps") if row["test_id"] == test["test_id"]]
            if out and any("students" in step["label"] for step in steps):
                yield f"{test['test']} passed without {sorted(out)}"


def unanswered(events: list[Row], actions: list[Row], transfers: list[Row], calls: list[Row]) -> Complaints:
    """What went wrong in one test, and was neither planned nor caught."""
    caught = [row for row in events if row["kind"] == "log" and row["message"] == "caught"]

    def was_caught(member: str, time: int) -> bool:
        return any(row["component"] in (member, "conductor") and row["time_ns"] >= time for row in caught)

    for row in events:
        if row["kind"] == "dropped" and row["cause"] != "crash" and not was_caught("conductor", row["time_ns"]):
            yield f"{row['component']} was dropped: {row['message']}"
        elif row["level"] == "error":
            yield f"it has the event {row['kind']}: {row['message']}"
    for row in actions:
        if row["outcome"] in ("error", "timeout") and not was_caught(row["component"], row["end_ns"]):
            yield f"{row['action']} on {row['component']} ended in {row['outcome']}"
    crashes = {row["component"] for row in events if row["cause"] == "crash"}
    for row in transfers:
        # A planned crash cuts off the datagrams that are still on their way.
        if row["kind"] != "tcp" and row["receiver"] in crashes and row["bytes_received"] != 0:
            continue
        least = row["bytes_asked"] if row["kind"] == "tcp" else 1
        if (row["outcome"] != "ok" or (row["bytes_received"] or 0) < least) and not was_caught(
            row["sender"], row["start_ns"]
        ):
            yield f"{row['receiver']} got {row['bytes_received']} of {row['bytes_asked']} bytes from {row['sender']}"
    yield from (f"the call {row['call']} failed" for row in calls if row["failure"])


def lost_faults(run: Path, case: Case) -> Complaints:
    """Against what the generator planted, which finds a fault that left no trace, and a false alarm."""
    found = [row for row in table(run, "tests") if row["test_id"] > 0]
    expected = case.expected()
    if [row["test"] for row in found] != [test.name for test in expected]:
        yield f"the tests are {[row['test'] for row in found]}"
        return
    least = [(row["test_id"], row["value"]) for row in table(run, "metrics") if row["name"] == "least"]
    yield from (f"test {test} read a delivery of {share} for a peer that got nothing" for test, share in least if share)
    drops = {(row["test_id"], row["component"]) for row in table(run, "events") if row["kind"] == "dropped"}
    for row, test in zip(found, expected, strict=True):
        if spared := sorted(victim for victim in test.victims if (row["test_id"], victim) not in drops):
            yield f"{test.name} has no trace of what was planted on {spared}, among {test.planted}"
        if row["verdict"] != test.verdict or row["cause"] not in (test.causes or {None}):
            got = f"{row['verdict']} ({row['cause']}: {row['message']})"
            yield f"{test.name} is {got}, but with {test.planted} planted it must be {test.verdict} {sorted(test.causes)}"
        elif json.loads(row["absent"]) != test.absent:
            yield f"{test.name} says that it ran without {row['absent']}, not {test.absent}"


def junit_faults(path: Path, code: int) -> Complaints:
    cases = list(ElementTree.parse(path).iter("testcase"))
    troubles = [trouble for case in cases for trouble in case if trouble.tag in ("failure", "error")]
    if bool(troubles) != (code != 0):
        yield f"{path.name} has {len(troubles)} failures, and the exit code is {code}"
    if len({(case.get("classname"), case.get("name")) for case in cases}) < len(cases):
        yield f"two tests in {path.name} share a name"
    if not all((trouble.text or "").strip() for trouble in troubles):
        yield f"a failure in {path.name} has no text"


def disagreements(run: Path, code: int) -> Complaints:
    """Among the exit code, the tables, run.json, summary.json and junit.xml."""
    (row,), tests = table(run, "runs"), table(run, "tests")
    verdicts = {test["verdict"] for test in tests}
    due = 1 if verdicts & {"failed", "blocked"} else 3 if "degraded" in verdicts and not row["allow_losses"] else 0
    summary, manifest = (json.loads((run / name).read_text()) for name in ["summary.json", "run.json"])
    codes = [code, due, row["exit_code"], summary["exit_code"], manifest["exit_code"]]
    if len(set(codes)) > 1:
        yield f"the process, tests.parquet, runs.parquet, summary.json and run.json give the codes {codes}"

    stored = {test["test_id"]: (test["verdict"], test["cause"]) for test in tests}
    told = [test for suite in summary["suites"] for usecase in suite["usecases"] for test in usecase["tests"]]
    if {test["test_id"]: (test["verdict"], test["cause"]) for test in told} != stored:
        yield "summary.json and tests.parquet give other verdicts"
    for suite in summary["suites"]:
        own = [test["verdict"] for test in tests if test["suite"] == suite["name"] or test["test_id"] == 0]
        if suite["build"] == "accepted" and not all(is_acceptable(it, row["allow_losses"]) for it in own):
            yield f"the suite {suite['name']} accepts the build with {own}"
    for kind in summary["delivery"]:
        own = [it for it in table(run, "transfers") if (it["kind"], it["origin"]) == (kind["kind"], kind["origin"])]
        share = sum(it["bytes_received"] for it in own) / sum(it["bytes_asked"] for it in own)
        if abs(kind["share"] - share) > 1e-9:
            yield f"summary.json says that {kind['share']} of {kind['kind']} arrived, and the table {share}"

    yield from junit_faults(run / "junit.xml", code)
    shown = {}
    for case in ElementTree.parse(run / "junit.xml").iter("testcase"):
        (test_id,) = (int(it.get("value", "")) for it in case.iter("property") if it.get("name") == "test_id")
        shown[test_id] = case.find("failure") is None and case.find("error") is None
    if shown != {test_id: is_acceptable(verdict, row["allow_losses"]) for test_id, (verdict, _) in stored.items()}:
        yield "junit.xml and tests.parquet give other verdicts"


def night_faults(night: Row, junit: Path, code: int, case: Case) -> Complaints:
    # A night does not accept a build that some machine never tried, even where losses are allowed.
    due = case.exit_code() or 3 * any(test.absent for test in case.expected())
    if (code, night["exit_code"]) != (due, due) or (night["build"] == "accepted") != (code == 0):
        yield f"it exits {code} and says {night['exit_code']}, {night['build']}, but {due} is due"
    yield from junit_faults(junit, code)
    unsound = {test.name for test in case.expected() if test.verdict != "passed"}
    for test in (test for job in night["jobs"] for test in job["tests"]):
        if test["name"] in unsound and (test["reused"] or test["verdict"] == "passed"):
            yield f"{test['name']} is {'reused' if test['reused'] else 'passed'}"
