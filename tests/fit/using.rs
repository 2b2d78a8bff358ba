//! What a fit changes in a dry run, and what it leaves alone.

use crate::support::assert_has;
use crate::{assert_near, desk, times};

const SIM: &str = "sim s.score --lab lab.toml --fit fit.toml";

#[test]
fn a_fitted_command_has_a_time_that_counts_and_an_output_that_does_not() {
    let desk = desk(
        "action Ask() { let said = exec('ask'); expect(said.stdout == 'yes', 'the output') }
         [server] Ask\nexpect(durations('Ask').max == 2s, 'the time')",
    );
    desk.write("fit.toml", "[[action]]\nname = 'Ask'\nduration = '2s'");
    desk.run(&format!("{SIM} --out out"), 0);
    let summary = desk.json("out/summary.json");
    assert!(summary["actions"].as_array().unwrap().iter().all(|action| action["assumed"] == 0));
    let unchecked = summary["unchecked_expects"].to_string();
    assert!(unchecked.contains("the output") && !unchecked.contains("the time"), "{unchecked}");
}

#[test]
fn a_fit_replaces_a_models_sleeps_but_not_the_scores_own_or_a_sized_copy() {
    let desk = desk(
        "action Own() { sleep(1s); exec('x'); copy('s.score', 'f', size = 117.7MB) }
         action Paced() { real { exec('x') } model { for n in 1..4 { sleep(9s); log('beat') } } }
         action Bare() { real { exec('x') } model { log('none') } }
         [server] { Own; Paced; Bare }",
    );
    let table = |name, more| format!("[[action]]\nname = '{name}'\nduration = '2s'\n{more}\n");
    desk.write("fit.toml", table("Own", "") + &table("Paced", "sleeps = 4") + &table("Bare", ""));
    desk.run(&format!("{SIM} --out out"), 0);
    for (action, expected) in [("Own", 4000.0), ("Paced", 2000.0), ("Bare", 2000.0), ("sleep", 500.0)] {
        assert_near(times(&desk, "out", action)[0], expected, 0.001);
    }
}

#[test]
fn set_holds_over_a_fit_and_the_runs_folder_plays_it_again() {
    let desk = desk("action Job() { exec('x') }\n[students, server] Job");
    let fit = "[[action]]\nname = 'Job'\nduration = 'uniform(1s, 1001ms)'\n[[machine]]\nname = 'all'\nspeed = 2";
    desk.write("fit.toml", fit);
    desk.run(&format!("{SIM} --set lab.server.speed=0.5 --out out"), 0);
    let first = times(&desk, "out", "Job");
    assert_near(first[0], 500.0, 0.002);
    assert_near(first[8], 2000.0, 0.002);
    let command: Vec<String> = serde_json::from_value(desk.json("out/run.json")["command"].clone()).unwrap();
    let again = desk.command(&format!("{} --out ../again", command.join(" "))).current_dir(desk.path("out")).output();
    assert!(again.unwrap().status.success());
    assert_eq!(times(&desk, "again", "Job"), first);
}

#[test]
fn sweep_and_rehearse_use_it() {
    let desk = desk("action Job() { exec('x') }\n[students] <timelimit = 1s> Job");
    desk.write("fit.toml", "[[action]]\nname = 'Job'\nduration = '2s'");
    let sweep = "sweep s.score --lab lab.toml --vary lab.pc.count=2,4 --seeds 2";
    assert!(!desk.try_run(&format!("{sweep} --out plain")).1.contains("--fit"));
    assert_has(&desk.try_run(&format!("{sweep} --out fitted --fit fit.toml")).1, &["--fit fit.toml"]);
    assert_has(&desk.run(&format!("{sweep} --out plain --fit fit.toml"), 2), &["the fit"]);
    assert_has(&desk.try_run("rehearse s.score --lab lab.toml --fit fit.toml").1, &["time limit of 1s"]);
}
