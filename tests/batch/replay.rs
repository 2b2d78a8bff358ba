//! The command that replays a robustness failure.
#![cfg(unix)]

use crate::support::{DOWNBEAT, Desk, assert_has};

const SCORE: &str = r#"
action Parse(n) { exec("sh", "parser.sh", n) }
test "install" { [server] copy("../build/parser.sh", "parser.sh") }
test "configure" <needs = "install"> { [server] shell("touch strict") }
test "other" { [server] ping() }
test "fuzz" <needs = "configure"> { [server] combine Parse(1..3) }"#;
const PARSER: &str = "if [ -e strict ] && [ $1 = 2 ]; then kill -s SEGV $$; fi";

fn desk(score: &str) -> Desk {
    let desk = Desk::new().with("project/scores/s.score", score).with("project/build/parser.sh", PARSER);
    desk.with("project/lab.toml", "[[server]]\nname = 'server'")
}

/// Runs the score from inside the project, and then moves that.
fn run_and_move(desk: &Desk, out: &str) {
    let mut run = desk.command(&format!("run scores/s.score --lab lab.toml --local --out {out}"));
    assert_eq!(run.current_dir(desk.path("project")).output().unwrap().status.code(), Some(1));
    std::fs::rename(desk.path("project"), desk.path("moved")).unwrap();
}

#[track_caller]
fn assert_replays_the_crash(desk: &Desk, run: &str) {
    let summary = desk.json(&format!("{run}/summary.json"));
    let replay = summary["robustness"][0]["faults"][0]["replay"].as_str().unwrap().strip_prefix("downbeat ").unwrap();
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &format!("\"$0\" {replay} --out \"$1\""), DOWNBEAT]).arg(desk.path("again"));
    let done = shell.current_dir(desk.path(run)).output().unwrap();
    assert_has(&String::from_utf8_lossy(&[done.stdout, done.stderr].concat()), &["signal 11"]);
    let again = downbeat_store::read_summary(&desk.path("again")).unwrap();
    let verdicts: Vec<_> = again.tests().filter(|test| test.test_id > 0).map(|test| test.verdict.as_str()).collect();
    assert_eq!((verdicts, again.robustness[0].calls()), (vec!["passed", "passed", "skipped", "failed"], 1));
}

#[test]
fn it_runs_the_tests_that_are_needed_wherever_the_score_has_gone() {
    let desk = desk(SCORE);
    run_and_move(&desk, "../out");
    assert_replays_the_crash(&desk, "out");
}

#[test]
fn a_build_too_large_to_keep_is_found_when_the_project_moves_with_its_runs() {
    let desk = desk(&SCORE.replace("ping()", "copy('large', 'large')"));
    std::fs::File::create(desk.path("project/scores/large")).unwrap().set_len(65 << 20).unwrap();
    run_and_move(&desk, "runs/out");
    assert!(!desk.path("moved/runs/out/copied").exists());
    assert_replays_the_crash(&desk, "moved/runs/out");
}

#[test]
fn it_runs_no_test_whose_name_only_looks_like_its_own() {
    for other in ["a2 b?/c", "a* b2/c", "A* B?/C"] {
        let score = SCORE.replace("\"fuzz\"", "'a* b?/c'").replace("\"other\"", &format!("'{other}'"));
        let desk = desk(&score);
        run_and_move(&desk, "../out");
        assert_replays_the_crash(&desk, "out");
    }
}
