use serde_json::{Value, json};

use crate::support::{Desk, assert_has};

const LAB: &str = "[[access_point]]\nname = 'ap'\nstandard = 'g'\n[[server]]\nname = 'server'
[[laptop]]\nname = 'teacher'\n[[laptop]]\nname = 'pc'\ncount = 12";

fn rehearse(desk: &Desk, flags: &str, code: i32) -> Value {
    serde_json::from_str(&desk.run(&format!("rehearse s.score --lab lab.toml --json {flags}"), code)).unwrap()
}

fn listed(findings: &Value) -> Vec<Value> {
    findings.as_array().unwrap().iter().map(|it| json!([it["place"], it["member"], it["faults"]])).collect()
}

#[test]
fn it_names_who_cannot_be_lost_and_which_waits_have_no_limit() {
    let score = r#"test "one" {
        for n in 1..30 { [teacher] <timelimit = 5s> sleep(1s) }
        [pc] <timelimit = 5s> sleep(1s)
        [pc] <factor = 2> sleep(1s)
        [pc] sleep(1s)
    }
    test "two" <timelimit = 1min> { [pc] sleep(1s) }"#;
    let desk = Desk::new().with("lab.toml", LAB).with("s.score", score);
    let found = rehearse(&desk, "", 0);
    assert_eq!((&found["faults"], &found["repeats"]), (&json!(15), &json!(29)));
    let fatal =
        [json!(["s.score:2", "teacher", ["crash", "stall", "disconnect"]]), json!(["s.score:7", "pc-001", ["stall"]])];
    assert_eq!(listed(&found["single_points_of_failure"]), fatal);
    assert_eq!(listed(&found["unbounded_waits"]), [json!(["s.score:5", "pc-001", ["stall"]])]);
    assert_eq!(found["tight_deadlines"], json!([]));
    assert_eq!(rehearse(&desk, "--every-round", 0)["faults"], 102);
}

#[test]
fn the_factor_that_it_prints_keeps_everyone_and_a_smaller_one_does_not() {
    let score = "param f = 1.01\ngroup class = pc min 10
        for n in 1..2 { [class] <factor = f> { sleep(uniform(1s, 3s)); fetch(from = server, size = 200KB) } }";
    let desk = Desk::new().with("lab.toml", LAB).with("s.score", score);
    let found = rehearse(&desk, "--seeds 3", 0);
    let [deadline] = &found["tight_deadlines"].as_array().unwrap()[..] else { panic!("{found}") };
    assert!(deadline["verified"] == true && deadline["dropped"].as_u64() > Some(2), "{deadline}");
    assert_eq!(found["single_points_of_failure"], json!([]));
    let needed = deadline["needed_factor"].as_f64().unwrap();
    let sweep = |factor: f64| desk.try_run(&format!("sweep s.score --lab lab.toml --seeds 3 --set f={factor}")).0;
    assert!(sweep(needed) == 0 && sweep(needed - 0.01) != 0, "{needed}");
}

#[test]
fn a_score_that_fails_by_itself_is_said_to() {
    let desk = Desk::new().with("lab.toml", LAB).with("s.score", "[pc] <timelimit = 1s> sleep(2s)");
    let text = desk.run("rehearse s.score --lab lab.toml", 1);
    assert_has(&text, &["fail with no fault", "drops 12 members", "Single points of failure: none"]);
}

#[test]
fn a_failure_with_a_later_seed_counts_too() {
    let desk = Desk::new().with("lab.toml", LAB).with("s.score", "[teacher] ping()\nif chance(50%) { fail('luck') }");
    let code = |seed: u64| desk.try_run(&format!("sim s.score --lab lab.toml --seed {seed}")).0;
    let seed = (1..50).find(|&seed| (code(seed), code(seed + 1)) == (0, 1)).unwrap();
    let found = rehearse(&desk, &format!("--seed {seed} --seeds 2"), 1);
    assert_has(found["failing_anyway"][0][1].as_str().unwrap(), &[&format!("with seed {}", seed + 1), "luck"]);
}
