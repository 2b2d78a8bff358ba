//! What `calibrate` will not do.

use crate::support::{assert_has, needs};
use crate::{desk, pass_off_as_real};

#[test]
fn dry_runs_one_run_and_a_few_calls_make_no_fit() {
    let desk = desk("action Rare() { exec('x') }\n[server] Rare");
    for run in ["a", "b"] {
        desk.run(&format!("sim s.score --lab lab.toml --out runs/{run}"), 0);
    }
    assert_has(&desk.run("calibrate runs", 2), &["a is a dry run", "too little data"]);
    pass_off_as_real(&desk, "runs/a");
    assert_has(&desk.run("calibrate runs/a runs/a", 2), &["needs 2 real runs"]);
    pass_off_as_real(&desk, "runs/b");
    assert_has(&desk.run("calibrate runs", 2), &["too little data", "Rare exec: 2 calls completed"]);
    assert_has(&desk.run("calibrate nowhere", 2), &["nowhere"]);
    assert!(!desk.path("fit.toml").exists());
}

/// A busy machine only makes a command longer, so there is no upper bound here.
#[test]
fn real_runs_are_fitted_and_an_edited_fit_is_not_overwritten() {
    if !needs("a `sleep` command", cfg!(unix)) {
        return;
    }
    let desk = desk(
        "action Nap() { exec('sleep', 0.1) }\naction Rare() { exec('true') }
         for n in 1..5 { [students] Nap }\n[server] Rare",
    );
    for run in ["a", "b"] {
        desk.run(&format!("run s.score --lab lab.toml --set lab.pc.count=4 --local --out runs/{run}"), 0);
    }
    assert_has(&desk.run("calibrate runs", 0), &["Nap exec: ", "(40 calls)", "Not fitted:", "Rare exec: 2 calls"]);
    let said = desk.run("sim s.score --lab lab.toml --fit fit.toml --out dry", 0);
    assert_has(&said, &["not modelled or measured", "Rare (1 call)"]);
    assert!(!said.contains("Nap (") && crate::times(&desk, "dry", "Nap")[20] > 50.0, "{said}");

    let said: serde_json::Value = serde_json::from_str(&desk.run("calibrate runs --json", 0)).unwrap();
    assert!(said["accuracy"][1]["total"]["real_ns"].as_f64().unwrap() > 5e8);
    let edited = desk.read("fit.toml").replace("\"0%\"", "\"1%\"");
    desk.write("fit.toml", &edited);
    assert_has(&desk.run("calibrate runs", 2), &["--force"]);
    assert_eq!(desk.read("fit.toml"), edited);
    desk.run("calibrate runs --force", 0);
    assert_has(&desk.run("run s.score --lab lab.toml --local --fit fit.toml", 2), &["--fit is for what is simulated"]);
}

#[test]
fn the_error_is_not_measured_on_a_run_that_was_cut_short() {
    let desk = desk("param broken = false\nif broken { fail('early') }\nfor n in 1..5 { [students] exec('x') }");
    desk.write("truth.toml", "[[action]]\noperation = 'exec'\nduration = '100ms'");
    for (run, broken) in [("a", false), ("b", false), ("cut", true)] {
        let sim = format!("sim s.score --lab lab.toml --fit truth.toml --set broken={broken} --out runs/{run}");
        desk.run(&sim, broken.into());
        pass_off_as_real(&desk, &format!("runs/{run}"));
    }
    let said: serde_json::Value = serde_json::from_str(&desk.run("calibrate runs --json", 0)).unwrap();
    assert_eq!(["runs", "accuracy"].map(|list| said[list].as_array().unwrap().len()), [3, 2], "{said}");
}
