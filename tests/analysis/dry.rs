//! The analysis of runs that `sim` has just made, notebooks included.

use std::process::Command;

use crate::python::{check, have};
use crate::support::{DOWNBEAT, Desk, source};

const NOTEBOOK_MODULES: &str = "nbclient, ipykernel, duckdb, polars, pyarrow, matplotlib";
const SCORE: &str = r#"
param slowdown = 1
action Answer() { sleep(lognormal(2s, 0.3) * slowdown); send(to = server, size = 20KB) }

test "quiz" { for question in 1..40 { [students] Answer() } }
test "film" { [instructor] multicast(to = students, rate = 300kbps, duration = 10500ms) }
"#;

/// `runs/1` and so on, for each seed and its flags.
fn dry_runs(runs: &[(u64, &str)]) -> Desk {
    let desk = Desk::new();
    desk.write("quiz.score", SCORE);
    for (seed, flags) in runs {
        let arguments = format!("sim quiz.score --set lab.student.count=30 --seed {seed} --out runs/{seed} {flags}");
        desk.run(&arguments, 0);
    }
    desk
}

#[test]
fn the_report_made_from_the_tables_is_the_one_that_the_run_wrote() {
    let desk = dry_runs(&[(1, "")]);
    desk.run("report runs/1 --out again.html", 0);
    assert!(desk.read("again.html") == desk.read("runs/1/report.html"));
    if have("numpy, pyarrow") {
        check(&desk, "", "percentiles.py", &["runs/1"]);
    }
}

#[test]
fn compare_tells_a_slowdown_from_another_seed() {
    let desk = dry_runs(&[(1, ""), (2, ""), (3, "--set slowdown=1.1")]);
    desk.run("compare runs/1 runs/2 --fail-on actions=5%,utilization=1%,delivery=1%", 0);
    assert!(desk.run("compare runs/1 runs/3 --fail-on actions=5%", 1).contains("Answer breaks"));
}

#[test]
fn the_notebooks_run_on_nightly_runs() {
    if have(NOTEBOOK_MODULES) {
        let desk = dry_runs(&[(1, ""), (2, "")]);
        check(&desk, "", "notebook.py", &["utilization", "DOWNBEAT_RUN=runs/1"]);
        check(&desk, "", "notebook.py", &["trends", "DOWNBEAT_RUNS=runs"]);
    }
}

#[test]
fn the_capacity_notebook_runs_on_its_study() {
    if cfg!(unix) && have(NOTEBOOK_MODULES) {
        let desk = Desk::new();
        let mut study = Command::new(source("notebooks/capacity/study.sh"));
        study.arg("study").envs([("DOWNBEAT", DOWNBEAT), ("SIZES", "5 10"), ("SEEDS", "1")]).current_dir(desk.path(""));
        assert!(study.status().unwrap().success());
        check(&desk, "", "notebook.py", &["capacity", "DOWNBEAT_RUNS=study"]);
        assert!(desk.read("capacity.ipynb").contains("shape: (4, 3)"));
    }
}
