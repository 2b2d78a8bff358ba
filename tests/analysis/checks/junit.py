"""junit.xml against run.json and tests.parquet, in each folder, which is named `<worst verdict>-<losses allowed>`."""

import json
from pathlib import Path

import pyarrow.parquet as pq
from junitparser import JUnitXml, Properties

CODES = {"skipped": 0, "passed": 0, "degraded": 3, "blocked": 1, "failed": 1, "interrupted": 130}
runs = list(Path().iterdir())
assert len(runs) == 2 * len(CODES)

for run in runs:
    verdict, allowed = run.name.split("-")
    code = 0 if (verdict, allowed) == ("degraded", "true") else CODES[verdict]
    assert json.loads((run / "run.json").read_text())["exit_code"] == code, run

    report = JUnitXml.fromfile(str(run / "junit.xml"))
    (suite,) = report
    assert (report.failures + report.errors > 0) == (code != 0), run
    told = {p.name: p.value for p in suite.properties()}
    assert told["build"] == {0: "accepted", 130: "undecided"}.get(code, "rejected"), run
    assert told["unreachable"].startswith("pc-020: ")

    for case, row in zip(suite, pq.read_table(run / "tests.parquet").to_pylist(), strict=True):
        told = {p.name: p.value for p in case.child(Properties)}
        assert (told["verdict"], told["requirement"]) == (row["verdict"], row["requirement"])
        assert ("dropped" in told) == (row["verdict"] == "degraded")
        assert case.classname == f"{row['suite']}.{row['usecase']}" and case.time == 60
        assert case.is_skipped == (row["verdict"] == "skipped")
        assert (case.is_passed or case.is_skipped) == (code == 0 or row["verdict"] == "passed")
