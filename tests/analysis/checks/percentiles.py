"""A run's summary against numpy on its Parquet. Prints the worst relative error."""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

run = Path(sys.argv[1])
summary = json.loads((run / "summary.json").read_text())
errors: list[float] = []


def agree(ours: dict[str, float], values: np.ndarray, weights: np.ndarray) -> None:
    p50, p95, p99 = np.quantile(values, [0.5, 0.95, 0.99], weights=weights, method="inverted_cdf")
    mean = np.average(values, weights=weights)
    wanted = {"min": values.min(), "mean": mean, "p50": p50, "p95": p95, "p99": p99, "max": values.max()}
    for key, theirs in wanted.items():
        errors.append(abs(ours[key] - theirs) / (theirs or 1))
        assert errors[-1] <= 0.0005, (key, ours[key], theirs)


air = pq.read_table(run / "network.parquet").filter((pc.field("kind") == "wifi") & pc.field("utilization").is_valid())
agree(summary["utilization"], air["utilization"].to_numpy(), air["interval_ns"].to_numpy())
for link in summary["links"]:
    if link["kind"] == "wifi":
        rows = air.filter(pc.field("link") == link["link"])
        agree(link["utilization"], rows["utilization"].to_numpy(), rows["interval_ns"].to_numpy())

calls = pq.read_table(run / "actions.parquet").filter(pc.field("outcome") == "ok")
for action in summary["actions"]:
    rows = calls.filter((pc.field("action") == action["name"]) & (pc.field("origin") == action["origin"]))
    if rows.num_rows:
        agree(action["duration_ns"], rows["end_ns"].to_numpy() - rows["start_ns"].to_numpy(), np.ones(rows.num_rows))

assert len(errors) >= 18
print(f"{len(errors)} figures, the worst off by {max(errors):.4%}")
