"""Three readers see the same rows in runs/full and runs/empty, and docs/results.md names every column."""

import json
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq

TABLES = ["runs", "components", "tests", "steps", "actions", "transfers", "network", "events", "metrics", "calls"]
TABLES += ["requests", "queues"]
manual = (Path(__file__).parents[3] / "docs/results.md").read_text()

for table in TABLES:
    full, empty = (pq.read_table(f"runs/{run}/{table}.parquet") for run in ("full", "empty"))
    assert full.num_rows > 0 and full.schema == empty.schema, table
    rows = [tuple(row.values()) for row in empty.to_pylist() + full.to_pylist()]
    assert duckdb.sql(f"from read_parquet('runs/*/{table}.parquet')").fetchall() == rows, table
    assert pl.read_parquet(f"runs/*/{table}.parquet").rows() == rows, table

    section = manual.split(f"### {table}.parquet")[1].split("\n#")[0]
    for column in set(full.column_names) - {"run_id", "test_id", "test", "step", "origin"}:
        assert f"`{column}`" in section, f"docs/results.md lacks {table}.{column}"

(row,) = pq.read_table("runs/full/runs.parquet").to_pylist()
row |= {key: json.loads(row[key]) for key in ("parameters", "groups", "command")}
manifest = json.loads(Path("runs/full/run.json").read_text())
# It is `command` again, as fields.
del manifest["invocation"]
assert row == manifest
standards = duckdb.sql("select distinct origin, standard from 'runs/full/components.parquet' order by 1").fetchall()
assert standards == [("measured", None), ("simulated", "ac")]
assert duckdb.sql("select count(*) - count(utilization) from 'runs/full/network.parquet'").fetchall() == [(30,)]
