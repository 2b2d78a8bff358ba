//! The exam of docs/exam.md, cut short, against its real server.

use std::collections::BTreeSet;

use downbeat_store::rows::ActionRow;

use crate::support::{Desk, assert_has, needs_command};

const EXAM: &str = "@/scenarios/exam/exam.score --lab @/scenarios/exam/lab.toml";

fn completed(desk: &Desk, run: &str) -> BTreeSet<String> {
    let done = |row: &ActionRow| !row.operation && row.outcome.as_str() == "ok";
    desk.rows(run, |row: ActionRow, names| done(&row).then(|| names[row.action].to_owned())).into_iter().collect()
}

fn every_action() -> BTreeSet<String> {
    ["Serve", "Login", "Pack", "Push", "Segment", "Autosave", "HandIn"].map(String::from).into()
}

#[test]
fn a_dry_run_does_everything_and_vouches_for_no_server() {
    let desk = Desk::new();
    assert_has(&desk.run(&format!("sim {EXAM} --out out"), 0), &["Expects not checked", "hand-in is too slow"]);
    assert_eq!(completed(&desk, "out"), every_action());
}

/// A stalled machine may hide the server's limit, and then the large class is not checked.
#[test]
fn it_runs_locally_and_mixed_and_its_fit_does_not_pass_a_large_class() {
    if !needs_command(&["python3", "--version"]) {
        return;
    }
    let desk = Desk::new();
    let run = |flags: &str, count: u32, out: &str| {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let short = "--set doors=1s --set length=8s --set pack=200KB --set patience=5min";
        let said = desk.run(
            &format!("run {EXAM} {flags} {short} --set port={port} --set lab.student.count={count} --out {out}"),
            0,
        );
        assert!(!said.contains("not checked"), "{said}");
        assert_eq!(completed(&desk, out), every_action());
    };
    run("--local", 12, "small/1");
    run("--local", 16, "small/2");
    run("--mixed --local", 20, "mixed");
    assert_has(&desk.run("calibrate small", 0), &["HandIn http: "]);
    let (_, said) = desk.try_run(&format!("sim {EXAM} --fit fit.toml --set length=4s"));
    assert!(said.contains("Failed expects") || said.contains("not checked at this load"), "{said}");
}
