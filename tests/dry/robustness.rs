//! Robustness tests, on real programs.

use crate::support::{Desk, assert_has};

const EXAMPLE: &str = "run @/scenarios/robustness/parser.score --lab @/scenarios/robustness/parser.toml --local";

/// Each fault that a run found, as JSON.
fn faults(desk: &Desk, run: &str) -> Vec<serde_json::Value> {
    desk.json(&format!("{run}/summary.json"))["robustness"][0]["faults"].as_array().unwrap().clone()
}

#[test]
fn the_example_names_the_value_behind_its_crash_and_its_hang_and_replays_each() {
    let desk = Desk::new();
    assert_has(&desk.run(&format!("{EXAMPLE} --out out"), 1), &["signal 11", "size = \"-1\"", "name = \"\""]);
    let found = faults(&desk, "out");
    assert_eq!(found.len(), 2, "{found:?}");
    for (number, fault) in found.iter().enumerate() {
        let replay = fault["replay"].as_str().unwrap().strip_prefix("downbeat ").unwrap();
        let done =
            desk.command(&format!("{replay} --out ../again{number}")).current_dir(desk.path("out")).output().unwrap();
        assert_eq!(done.status.code(), Some(1), "{done:?}");
        let again = faults(&desk, &format!("again{number}"));
        assert_eq!((again.len(), &again[0]["class"]), (1, &fault["class"]));
    }
    desk.run("export out", 0);
    assert_eq!(desk.read("out/export/calls.csv").lines().count(), 1 + 4 * 4 * 3);
}

#[test]
fn a_watched_service_that_dies_is_blamed_on_the_call_and_restarted() {
    let score = r#"
        action Serve() {
          shell('rm -f pid')
          let service = start('sh', '-c', 'echo $$ > new; mv new pid; exec sleep 600')
          shell('until [ -e pid ]; do sleep 0.01; done')
          return service
        }
        action Ask(n) { shell('kill -0 $(cat pid) && if [ $1 = 3 ]; then kill -s SEGV $(cat pid); sleep 0.5; fi', n) }
        [server] combine <watch = Serve> Ask(1..6)"#;
    let desk = Desk::new().with("s.score", score).with("lab.toml", "[[server]]\nname = 'server'");
    assert_has(&desk.run("run s.score --lab lab.toml --local --out out", 1), &["1 of 6 calls", "service", "n = \"3\""]);
}
