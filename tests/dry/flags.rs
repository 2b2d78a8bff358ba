//! The flags of `check` and `sim`.

use downbeat_core::Nanos;
use downbeat_core::record::Verdict;
use downbeat_store::rows::{EventRow, NetworkRow, TestRow};

use crate::support::{Desk, assert_has};
use crate::{SIM, desk};

const ROLES: &str = "param n = 1\nparam word = 'x'\ngroup lead = pick(laptops, 1)\nlog(lead + ' ' + n + ' ' + word + ' ' + count(students))";

fn logged(desk: &Desk, run: &str) -> Vec<String> {
    desk.rows(run, |row: EventRow, _| Some(row.message))
}

#[test]
fn set_and_group_change_the_score_and_the_lab() {
    let desk = desk(ROLES);
    desk.run(
        &format!("{SIM} --out out --set n=2*3 --set 'word=a b' --set lab.student.count=9 --group lead=student-007"),
        0,
    );
    assert_eq!(logged(&desk, "out"), ["student-007 6 a b 9"]);
    assert_eq!(
        desk.json("out/run.json")["parameters"],
        serde_json::json!({"n": "6", "word": "a b", "lab.student.count": "9"})
    );
}

#[test]
fn rotate_gives_each_machine_or_each_kind_its_turn() {
    let desk = desk(ROLES);
    desk.run(&format!("{SIM} --out each --rotate lead"), 0);
    for member in ["teacher", "student-001", "student-004"] {
        assert_eq!(logged(&desk, &format!("each/{member}")), [format!("{member} 1 x 4")]);
    }
    let text = desk.run(&format!("{SIM} --out kinds --rotate lead --by vars.model"), 0);
    assert_eq!(text.matches("lead = ").count(), 2, "{text}");
    assert_has(&desk.run(&format!("{SIM} --rotate students"), 2), &["`students` is none"]);
}

#[test]
fn intervals_have_their_length_and_are_cut_at_tests() {
    let desk = desk("sleep(300ms)\ntest 't' { sleep(600ms) }");
    desk.run(&format!("{SIM} --out out --interval 250ms"), 0);
    let intervals = desk.rows("out", |row: NetworkRow, _| row.channel.map(|_| (row.test_id, row.interval_ns)));
    assert_eq!(
        intervals,
        [(0, 250), (0, 50), (1, 250), (1, 250), (1, 100)].map(|(test, ms)| (test, Nanos::millis(ms)))
    );
}

#[test]
fn tests_can_be_listed_and_selected() {
    let (desk, score) = (Desk::new(), "@/scenarios/learn/7-suites.score --set lab.student.count=2");
    let listed = desk.run(&format!("check {score} --list"), 0);
    assert_eq!(listed, "classroom/joining/join\nclassroom/sharing/hand in 10KB\nclassroom/sharing/hand in 1MB\n");
    desk.run(&format!("sim {score} --only sharing --skip '*1MB' --out out"), 0);
    assert_eq!(
        desk.rows("out", |row: TestRow, _| Some(row.verdict)),
        [Verdict::Skipped, Verdict::Passed, Verdict::Skipped]
    );
    assert_has(&desk.run(&format!("sim {score} --only sharng"), 2), &["did you mean `sharing`?"]);
}

#[test]
fn each_run_gets_a_folder_of_its_own_and_a_used_one_is_refused() {
    let desk = desk("sleep(1s)").with("used/notes.txt", "mine");
    (0..2).for_each(|_| drop(desk.run(SIM, 0)));
    assert_eq!(std::fs::read_dir(desk.path("runs")).unwrap().count(), 2);
    desk.run(&format!("{SIM} --out used"), 2);
    assert_eq!(
        (desk.read("used/notes.txt").as_str(), std::fs::read_dir(desk.path("used")).unwrap().count()),
        ("mine", 1)
    );
    desk.run(&format!("{SIM} --out used/notes.txt/run"), 4);
}

#[test]
fn a_dry_run_touches_no_file_and_runs_no_command() {
    let desk = desk(
        "shell('touch conductor')\n[server] { exec('touch', 'member'); copy('s.score', 'copied'); collect('s.score') }",
    );
    assert_has(&desk.run(&format!("{SIM} --out out"), 0), &["assumed", "exec"]);
    assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 3);
    assert!(!desk.path("out/files").exists());
}
