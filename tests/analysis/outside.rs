//! What other programs make of Downbeat's files.

use downbeat_core::record::Verdict::*;

use crate::fixture::{FORMULA, Night, SCRIPT};
use crate::python::{check, have};
use crate::support::{Desk, needs_command};

/// `runs/full`, and `runs/empty`, which has no test.
fn two_runs() -> Desk {
    let desk = Desk::new();
    Night { seed: u64::MAX, verdicts: vec![Passed, Degraded, Failed], ..Night::default() }
        .write(&desk.path("runs/full"));
    Night { verdicts: Vec::new(), ..Night::default() }.write(&desk.path("runs/empty"));
    desk
}

#[test]
fn pyarrow_duckdb_and_polars_open_every_table_and_the_manual_names_every_column() {
    if have("pyarrow, duckdb, polars") {
        check(&two_runs(), "", "tables.py", &[]);
    }
}

#[test]
fn percentiles_agree_with_numpy() {
    if have("numpy, pyarrow") {
        check(&two_runs(), "", "percentiles.py", &["runs/full"]);
    }
}

#[test]
fn exports_hold_what_the_tables_do_and_formulas_stay_text() {
    if have("pyarrow, hdrh") {
        let desk = two_runs();
        for format in ["csv", "JSONL", "hdr"] {
            desk.run(&format!("export runs/full --format {format}"), 0);
        }
        check(&desk, "runs/full", "exports.py", &[FORMULA]);
    }
}

#[test]
fn junit_agrees_with_the_exit_code_and_the_tables_for_every_verdict() {
    if have("junitparser, pyarrow") {
        let desk = Desk::new();
        for (verdict, allow_losses) in
            downbeat_core::record::Verdict::ALL.iter().flat_map(|&it| [(it, false), (it, true)])
        {
            let night = Night { verdicts: vec![Passed, verdict], allow_losses, ..Night::default() };
            night.write(&desk.path(&format!("{verdict}-{allow_losses}")));
        }
        check(&desk, "", "junit.py", &[]);
    }
}

#[test]
fn in_a_browser_text_stays_text_and_plots_can_be_saved() {
    if have("playwright") && needs_command(&["chromium", "--version"]) {
        let desk = two_runs();
        for arguments in ["report runs/full", "report runs/empty", "report runs", "compare runs/full runs/full"] {
            desk.run(arguments, 0);
        }
        let pages = ["runs/empty/report.html", "runs/report.html", "compare.html", "runs/full/report.html"];
        check(&desk, "", "browser.py", &[&[SCRIPT][..], &pages].concat());
    }
}
