use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{DOWNBEAT, Desk, assert_has, files_in, needs_command, source};
use crate::wait_until;

const LAB: &str = "[[access_point]]\nname = 'ap'\n[[server]]\nname = 'server'\n[[laptop]]\nname = 'pc'\ncount = 4";
const SCORE: &str = r#"
param risk = 0%
param most = 11
group class = laptops min 3
test "hand in" {
  [class] { sleep(uniform(1s, 9s)); send(to = server, size = 20KB) }
  expect(!chance(risk), "bad luck")
  expect(count(class) <= most, "too many")
}"#;
const SWEEP: &str = "sweep s.score --lab lab.toml";
const GRID: &str = "--seeds 3 --vary lab.pc.count=3..7:2 --vary lab.ap.standard=g,ac";

fn desk() -> Desk {
    Desk::new().with("s.score", SCORE).with("lab.toml", LAB)
}

fn json(desk: &Desk, flags: &str, code: i32) -> Value {
    serde_json::from_str(&desk.run(&format!("{SWEEP} {flags} --json"), code)).unwrap()
}

/// The bytes of every table but runs.parquet, which holds the time of day.
fn tables(desk: &Desk, dir: &str) -> BTreeMap<std::path::PathBuf, Vec<u8>> {
    let files = files_in(&desk.path(dir), "parquet").into_iter().filter(|path| !path.ends_with("runs.parquet"));
    files.map(|path| (path.strip_prefix(desk.path(dir)).unwrap().into(), std::fs::read(path).unwrap())).collect()
}

#[test]
fn threads_and_shards_give_the_same_tables() {
    let desk = desk();
    desk.run(&format!("{SWEEP} {GRID} --threads 1 --out one"), 0);
    desk.run(&format!("{SWEEP} {GRID} --threads 2 --out two"), 0);
    let start = |n| desk.command(&format!("{SWEEP} {GRID} --shard {n}/4 --out four")).stdout(Stdio::null()).spawn();
    [1, 2, 3, 4].map(start).into_iter().for_each(|shard| assert!(shard.unwrap().wait().unwrap().success()));
    let one = tables(&desk, "one");
    assert_eq!(one.keys().filter(|path| path.ends_with("actions.parquet")).count(), 18);
    assert!(one == tables(&desk, "two") && one == tables(&desk, "four"));
    assert_has(&desk.read("four/report.html"), &["18 runs", "lab.pc.count"]);
}

#[test]
fn the_estimate_agrees_with_the_runs_and_its_command_replays_a_failure() {
    let desk = desk();
    let estimate = &json(&desk, "--seeds 21 --set 'risk=30% + 0%' --out out", 1)["estimates"][0];
    let runs: Vec<_> = (1..=21).map(|seed| desk.json(&format!("out/seed-{seed}/run.json"))).collect();
    let failed: Vec<_> = runs.iter().filter(|run| run["verdict"] == "failed").collect();
    assert_eq!(estimate["tests"][0]["failed"]["times"], failed.len());
    let whole = (1..=21)
        .filter(|seed| !downbeat_store::read_summary(&desk.path(&format!("out/seed-{seed}"))).unwrap().stopped_early());
    let mut times: Vec<_> = whole.map(|seed| &runs[seed - 1]).map(|run| run["duration_ns"].as_f64().unwrap()).collect();
    times.sort_by(f64::total_cmp);
    for (figure, share) in [("median_ns", 0.5), ("p95_ns", 0.95)] {
        let rank = (share * times.len() as f64).ceil() as usize - 1;
        assert!((estimate[figure].as_f64().unwrap() / times[rank] - 1.0).abs() < 1e-3, "{figure}");
    }
    let command = estimate["first_failure"]["command"].as_str().unwrap().strip_prefix("downbeat ").unwrap();
    assert_has(&desk.run(&format!("{command} --out again"), 1), &["bad luck"]);
    assert_eq!(desk.json("again/run.json")["duration_ns"], failed[0]["duration_ns"]);
}

#[test]
fn the_time_to_book_leaves_out_runs_that_failed_early_and_the_page_agrees() {
    let score = "param risk = 80%\nparam luck = uniform(0, 1)\nsleep(60s)\nif chance(risk) { fail('early') }
        test 'lesson' { sleep(44min) }";
    let desk = desk().with("s.score", score);
    let text = desk.run(&format!("{SWEEP} --seeds 20 --out out"), 1);
    let failed = (1..=20).filter(|seed| desk.json(&format!("out/seed-{seed}/run.json"))["exit_code"] == 1).count();
    assert!((11..20).contains(&failed), "{failed}");
    let chance = format!("{}% ({failed} of 20", failed * 5);
    assert_has(
        &text,
        &["median 45 min 00 s", &format!("Chance of failure: {chance}"), &format!("\"s\" fails in {chance}")],
    );
    assert_has(
        &desk.read("out/report.html"),
        &[
            &format!(">{}%</span>", failed * 5),
            &format!("fails in {failed} of 20"),
            ">45 min 00 s</td><td class=\"n\">45 min 00 s",
        ],
    );

    assert_has(&desk.run(&format!("{SWEEP} --seeds 2 --set risk=100%"), 1), &["Lab time: unknown"]);
    assert_eq!(json(&desk, "--seeds 2 --set risk=100%", 1)["estimates"][0]["p95_ns"], Value::Null);
}

#[test]
fn a_degraded_run_is_a_failure_in_the_terminal_as_on_the_page() {
    let desk = desk().with("s.score", "group few = pc min 1\n[few] if computername == 'pc-001' { fail('x') }");
    assert_has(
        &desk.run(&format!("{SWEEP} --seeds 4 --out out"), 3),
        &["Chance of failure: 100% (4 of 4; 95% interval 40 to 100%)"],
    );
    assert_has(&desk.read("out/report.html"), &[">100%</span>", "(40 to 100%)"]);
}

#[test]
fn a_killed_sweep_resumes_but_not_with_other_inputs() {
    let (desk, sweep) = (desk(), format!("{SWEEP} --seeds 60 --out out"));
    let mut killed = desk.command(&format!("{sweep} --threads 1")).stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| desk.path("out/seed-2").exists());
    killed.kill().and_then(|()| killed.wait()).unwrap();
    desk.write("out/seed-1/mark", "");
    desk.run(&sweep, 0);
    desk.run(&format!("{SWEEP} --seeds 60 --out whole"), 0);
    assert!(tables(&desk, "out") == tables(&desk, "whole"));
    assert!(desk.path("out/seed-1/mark").exists() && !desk.path("out/unfinished").exists());

    assert_has(&desk.run(&format!("{sweep} --set most=9"), 2), &["the flags differed"]);
    desk.write("s.score", SCORE.replace("20KB", "30KB"));
    assert_has(&desk.run(&sweep, 2), &["the score or one of its imports differed"]);
    assert_has(&desk.run(&format!("{SWEEP} --out ."), 2), &["already holds files"]);
}

#[test]
fn find_max_finds_the_largest_class() {
    let desk = desk();
    let found = json(&desk, "--seeds 2 --find-max lab.pc.count --vary most=2,3,11", 1);
    let passes: Vec<_> = found["largest"].as_array().unwrap().iter().map(|each| each["passes"].as_str()).collect();
    assert_eq!(passes, [None, Some("3"), Some("11")]);
    let text = desk.run(&format!("{SWEEP} --seeds 2 --find-max lab.pc.count --vary lab.pc.count=2..20:2"), 0);
    assert_has(&text, &["The largest lab.pc.count that passes on 2 seeds is 10.", "too many"]);
}

#[test]
fn a_mistake_in_any_value_stops_the_sweep_before_it_starts() {
    let desk = desk();
    for (flags, why) in [
        ("--vary lab.ap.standard=g,z", "standard"),
        ("--vary mots=1,2", "did you mean `most`"),
        ("--find-max lab.pc.cuont", "did you mean `count`"),
        ("--vary most=1 --set most=2", "both --set and --vary"),
        ("--vary most=1..9000", "at most 100000"),
        ("--shard 0/4 --out runs", "from 1 to N"),
    ] {
        assert_has(&desk.run(&format!("{SWEEP} {flags}"), 2), &[why]);
    }
    assert!(!desk.path("runs").exists());
}

#[test]
fn the_job_array_runs_on_slurm() {
    if !needs_command(&["slurmctld", "-V"]) || !needs_command(&["unshare", "--net", "ip", "link"]) {
        return;
    }
    let desk = desk();
    let path = format!("{}:{}", DOWNBEAT.trim_end_matches("/downbeat"), std::env::var("PATH").unwrap());
    let done = Command::new("unshare")
        .args(["--net", "sh"])
        .args([source("tests/batch/slurm.sh"), source("scenarios/slurm/sweep.sbatch")])
        .args(format!("s.score --lab lab.toml {GRID} --out cluster").split(' '))
        .env("PATH", path)
        .current_dir(desk.path(""))
        .output()
        .unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&[done.stdout, done.stderr].concat()));
    desk.run(&format!("{SWEEP} {GRID} --out here"), 0);
    assert!(tables(&desk, "cluster") == tables(&desk, "here") && desk.path("cluster/report.html").exists());
}
