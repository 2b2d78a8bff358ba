"""The files in export/ against the tables beside it."""

import csv
import json
import sys
from pathlib import Path

import pyarrow.parquet as pq
from hdrh.histogram import HdrHistogram

formula, guarded = sys.argv[1], set()
for path in Path().glob("*.parquet"):
    rows = pq.read_table(path).to_pylist()
    with open(f"export/{path.stem}.jsonl", encoding="utf-8") as lines:
        assert [json.loads(line) for line in lines] == rows, path
    with open(f"export/{path.stem}.csv", newline="", encoding="utf-8") as lines:
        for row, cells in zip(rows, csv.DictReader(lines), strict=True):
            assert list(row) == list(cells)
            for value, cell in zip(row.values(), cells.values(), strict=False):
                if not isinstance(value, str):
                    assert json.loads(cell or "null") == value
                elif value.startswith(("=", "+", "-", "@", "\t")):
                    assert cell == "'" + value
                    guarded.add(value)
                else:
                    assert cell == value
assert guarded >= {formula, "+1", "-1", "@a", "\t=1"}


def logged(table: str, tag: str) -> list[HdrHistogram]:
    lines = (line.split(",") for line in Path(f"export/{table}.hlog").read_text(encoding="utf-8").split("\n"))
    return [HdrHistogram.decode(line[-1]) for line in lines if line[0] == f"Tag={tag}"]


times = [r["end_ns"] - r["start_ns"] for r in pq.read_table("actions.parquet").to_pylist() if r["action"] == "Answer"]
minutes = logged("actions", "Answer")
assert len(minutes) == 3 and sum(minute.get_total_count() for minute in minutes) == len(times)
assert abs(max(minute.get_max_value() for minute in minutes) / max(times) - 1) < 0.001
assert sum(minute.get_total_count() for minute in logged("network", "ap-002")) == 180 * 10**9
