//! Whatever sums dry runs up says which expects they did not check.

use serde_json::{Value, json};

use crate::nightly::{desk, night};
use crate::support::{Desk, assert_has};

const MESSAGE: &str = "too slow (s.score:3)";

/// Its one `expect` is on the time of this call.
fn timing(call: &str) -> Desk {
    let score =
        format!("action Up() {{ {call} }}\ntest 'up' {{ [pc] Up; expect(durations('Up').p95 < 8s, 'too slow') }}");
    desk("simulated", &score)
}

fn as_json(desk: &Desk, command: &str) -> Value {
    serde_json::from_str(&desk.run(&format!("{command} --json"), 0)).unwrap()
}

#[test]
fn a_sweep_a_search_a_rehearsal_and_a_comparison_name_them() {
    let desk = timing("exec('upload')");
    let line = format!("Not checked in 2 of 2, in \"up\": {MESSAGE}");
    let listed = json!([{ "test": "up", "message": MESSAGE, "runs": 2, "of": 2 }]);
    for (command, key, more) in [
        ("sweep s.score --lab lab.toml --seeds 2 --out a", "/estimates/0", "in what was checked"),
        (
            "sweep s.score --lab lab.toml --seeds 2 --out b --find-max lab.pc.count --vary lab.pc.count=2,3",
            "/largest/0",
            "That leaves 1 expect not checked",
        ),
        ("rehearse s.score --lab lab.toml --seeds 2", "", "Expects not checked"),
        ("compare a a", "/b", "B: Not checked"),
    ] {
        assert_has(&desk.run(command, 0), &[&line, more]);
        assert_eq!(as_json(&desk, command).pointer(key).unwrap()["not_checked"], listed, "{command}");
    }
    for page in ["a/report.html", "b/report.html"] {
        assert_has(&desk.read(page), &["Not checked in 2 of 2", MESSAGE]);
    }
}

#[test]
fn a_nightly_names_them_and_so_does_a_pass_that_it_reuses() {
    let desk = timing("exec('upload')");
    let said = desk.run("nightly plan.toml", 0);
    assert_has(&said, &["1 with expects not checked", &format!("not checked: {MESSAGE}")]);
    let test = &night(&desk, "", 0)["jobs"][0]["tests"][0];
    assert_eq!((&test["reused"], &test["not_checked"]), (&json!(true), &json!([MESSAGE])));
}

#[test]
fn nothing_is_said_when_all_was_checked() {
    let desk = timing("sleep(1s)");
    for command in ["sweep s.score --lab lab.toml --seeds 2", "rehearse s.score --lab lab.toml", "nightly plan.toml"] {
        assert!(!desk.run(command, 0).contains("checked"), "{command}");
    }
}
