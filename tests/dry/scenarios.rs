//! The scenarios that users copy.

use downbeat_store::rows::{ActionRow, NetworkRow};

use crate::support::{Desk, files_in, source};

#[test]
fn each_small_score_passes() {
    let scores = files_in(&source("scenarios/learn"), "score");
    assert!(scores.len() >= 8);
    for score in scores {
        let (desk, score) = (Desk::new(), format!("@/scenarios/learn/{}", score.file_name().unwrap().display()));
        assert!(!desk.run(&format!("sim {score}"), 0).contains("warning:"));
    }
}

#[test]
fn the_classroom_is_an_hour_of_two_million_frames_and_a_hundred_thousand_operations() {
    let desk = Desk::new();
    desk.run("sim @/scenarios/classroom.score --out out", 0);
    let minutes = desk.json("out/run.json")["duration_ns"].as_f64().unwrap() / 60e9;
    let frames: u64 = desk.rows("out", |row: NetworkRow, _| row.channel.and(row.frames)).iter().sum();
    let operations = desk.rows("out", |row: ActionRow, _| row.operation.then_some(())).len();
    assert!(
        (55.0..65.0).contains(&minutes) && frames >= 2_000_000 && operations >= 100_000,
        "{minutes} {frames} {operations}"
    );
}

#[test]
fn the_stress_test_runs_every_subtest() {
    let desk = Desk::new();
    desk.run("sim @/scenarios/file-server-stress.score --lab @/scenarios/file-server-stress.toml --set length=5min --out out", 0);
    let actions = desk.rows("out", |row: ActionRow, names| (!row.operation).then(|| names[row.action].to_owned()));
    assert_eq!(
        actions.into_iter().collect::<std::collections::BTreeSet<_>>(),
        ["Exclusive", "List", "Read", "Write"].map(String::from).into()
    );
}
