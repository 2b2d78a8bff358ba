//! Plans on simulated and throw-away labs.

use std::process::Stdio;

use serde_json::Value;

use crate::support::{Desk, assert_has, files_in, needs_command, source};
use crate::wait_until;

const PARTS: &str = "[[part]]\nname = 'core'\nversion = '1'\n
[[part]]\nname = 'quiz'\nversion = '1'\ndepends = 'core'\nparam = 'quiz'\n
[[part]]\nname = 'ink'\nversion = '1'\n";
const SCORE: &str = r#"param quiz = "dev"
suite "core" <covers = "core"> { test "join" { [pc] ping() } }
suite "quiz" <covers = "quiz"> { test "answer" { [pc] ping() } }
suite "ink" <covers = "ink"> { test "draw" { [pc] ping() } }"#;

pub fn desk(mode: &str, score: &str) -> Desk {
    let plan = format!("{PARTS}[[lab]]\nname = 'a'\nfile = 'lab.toml'\nmode = '{mode}'\n[[score]]\nfile = 's.score'\n");
    let score = if score.contains("param quiz") { score.into() } else { format!("param quiz = 'dev'\n{score}") };
    Desk::new()
        .with("plan.toml", plan)
        .with("lab.toml", "[[laptop]]\nwired = true\nname = 'pc'\ncount = 2")
        .with("s.score", score)
}

fn edit(desk: &Desk, file: &str, from: &str, to: &str) {
    assert_has(&desk.read(file), &[from]);
    desk.write(file, desk.read(file).replace(from, to));
}

#[track_caller]
pub fn night(desk: &Desk, flags: &str, code: i32) -> Value {
    let done = desk.command(&format!("nightly plan.toml --json {flags}")).output().unwrap();
    let text = String::from_utf8_lossy(&done.stdout);
    assert_eq!(done.status.code(), Some(code), "{text}{}", String::from_utf8_lossy(&done.stderr));
    serde_json::from_str(&text).unwrap()
}

/// The tests that were not skipped in the night's runs, as their own folders tell it.
pub fn ran(desk: &Desk, night: &Value) -> String {
    let attempts = night["jobs"].as_array().unwrap().iter().flat_map(|job| job["attempts"].as_array().unwrap());
    let runs = attempts.filter_map(|attempt| attempt["run"].as_str());
    let runs: Vec<_> = runs.map(|run| downbeat_store::read_summary(&desk.path("results").join(run)).unwrap()).collect();
    let tests =
        runs.iter().flat_map(|run| run.tests()).filter(|test| test.test_id > 0 && test.verdict.as_str() != "skipped");
    tests.map(|test| &*test.name).collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn runs(desk: &Desk, flags: &str, code: i32) -> String {
    ran(desk, &night(desk, flags, code))
}

#[test]
fn a_change_to_what_the_score_reads_reruns_it() {
    let desk =
        desk("simulated", "test 'a' { [pc] log(csv('a.csv')[0].user + env('SITE', 'x')) }").with("a.csv", "user\nada");
    assert_eq!([runs(&desk, "", 0), runs(&desk, "", 0)], ["a", ""]);
    desk.write("a.csv", "user\nben");
    assert_eq!([runs(&desk, "", 0), runs(&desk, "", 0)], ["a", ""]);
    let elsewhere = desk.command("nightly plan.toml --json").env("SITE", "york").output().unwrap();
    assert_eq!(ran(&desk, &serde_json::from_slice(&elsewhere.stdout).unwrap()), "a");
}

#[test]
fn a_change_reruns_exactly_what_it_reaches() {
    let desk = desk("simulated", SCORE);
    assert_eq!(runs(&desk, "--date 2027-01-02", 0), "join answer draw");
    assert_eq!(runs(&desk, "--date 2027-01-03", 0), "");
    assert_eq!(runs(&desk, "--part quiz=2", 0), "answer");
    assert_eq!(runs(&desk, "--part core=2", 0), "join answer");
    assert_eq!(runs(&desk, "--part ink=2", 0), "draw");
    assert_eq!(runs(&desk, "--all", 0), "join answer draw");
    for (file, from, to) in [
        ("lab.toml", "2", "3"),
        ("s.score", "dev", "trunk"),
        ("plan.toml", "[[part]]\nname = 'core'", "seed = 5\n[[part]]\nname = 'core'"),
        ("plan.toml", "seed = 5", "seed = 6"),
        ("plan.toml", "simulated", "local"),
    ] {
        edit(&desk, file, from, to);
        assert_eq!([runs(&desk, "", 0), runs(&desk, "", 0)], ["join answer draw", ""], "{to}");
    }
}

#[test]
fn needs_undeclared_tests_imports_and_coverage_files_all_count() {
    let score = "import 'more.score'\ntest 'join' <covers = 'core'> { Go }
        test 'draw' <covers = 'ink' needs = 'join'> { Go }\ntest 'any thing' { Go }";
    let desk = desk("simulated", score).with("more.score", "function Go() { [pc] ping() }");
    runs(&desk, "", 0);
    assert_eq!(runs(&desk, "--part ink=2", 0), "join draw any thing");
    assert_eq!(runs(&desk, "--part quiz=2", 0), "any thing");
    desk.write(
        "lcov.info",
        "TN:any_thing\nSF:/src/quiz/a.c\nDA:1,4\nend_of_record\nSF:/src/ink/b.c\nDA:1,0\nend_of_record",
    );
    for part in ["quiz", "ink"] {
        edit(&desk, "plan.toml", &format!("name = '{part}'"), &format!("name = '{part}'\nsources = '{part}/*'"));
    }
    edit(&desk, "plan.toml", "'s.score'", "'s.score'\ncoverage = 'lcov.info'");
    runs(&desk, "", 0);
    assert_eq!([runs(&desk, "--part ink=3", 0), runs(&desk, "--part quiz=3", 0)], ["join draw", "any thing"]);
    edit(&desk, "more.score", "ping()", "sleep(1s)");
    assert_eq!(runs(&desk, "", 0), "join draw any thing");
}

#[test]
fn only_a_clean_pass_is_reused_and_junit_agrees() {
    let score = "group few = pc min 1\ntest 'lossy' { [few] if computername == 'pc-001' { fail('x') } }
        test '<script>bad' { fail('no') }\ntest 'after' <needs = '<script>bad'> {}\ntest 'good' { [pc] ping() }";
    let desk = desk("simulated", score);
    let notify = "notify = ['sh', '-c', '(echo $DOWNBEAT_BUILD $DOWNBEAT_EXIT_CODE; cat) > told']\n";
    desk.write("plan.toml", notify.to_owned() + &desk.read("plan.toml"));
    runs(&desk, "", 1);
    assert_eq!(runs(&desk, "--junit ci/junit.xml", 1), "lossy <script>bad after");
    assert_has(&desk.read("told"), &["rejected 1", "1 failed, 1 blocked, 1 degraded, 1 reused"]);
    assert!(!desk.read("results/index.html").contains("<script>bad"));
    if needs_command(&["python3", "-c", "import junitparser"]) {
        let check = "from junitparser import JUnitXml; x = JUnitXml.fromfile('ci/junit.xml')
assert [case.is_passed for suite in x for case in suite] == [False, False, False, True] and x.failures == 3";
        assert!(
            std::process::Command::new("python3")
                .args(["-c", check])
                .current_dir(desk.path(""))
                .status()
                .unwrap()
                .success()
        );
    }
    desk.write("s.score", "param quiz = 'dev'\ntest 'good' { [pc] ping() }\nfail('after the tests')");
    assert_eq!([runs(&desk, "", 1), runs(&desk, "", 1)], ["good", "good"]);
}

#[test]
fn a_changed_copy_reruns_and_a_failure_withdraws_the_pass() {
    let desk = desk("local", "test 'go' { [pc] { copy('check.sh', 'check.sh'); exec('sh', 'check.sh') } }");
    desk.write("check.sh", "true");
    assert_eq!([runs(&desk, "", 0), runs(&desk, "", 0)], ["go", ""]);
    desk.write("check.sh", format!("test ! -e '{}'", desk.path("broken").display()));
    assert_eq!(runs(&desk, "", 0), "go");
    desk.write("broken", "");
    assert_eq!([runs(&desk, "--all", 1), runs(&desk, "", 1)], ["go", "go"]);

    desk.write("s.score", "param quiz = 'dev'\nshell('test -e ready')\ntest 'go' { [pc] ping() }");
    desk.write("ready", "");
    assert_eq!(runs(&desk, "", 0), "go");
    std::fs::remove_file(desk.path("ready")).unwrap();
    assert_eq!([runs(&desk, "--all", 1), runs(&desk, "", 1)], ["", ""]);
}

#[test]
fn a_killed_night_goes_on_from_the_test_that_it_was_in() {
    let score = "test 'one' { [pc] ping() }
        test 'two' { sleep(2s); shell('touch reached; for i in $(seq 600); do test -e go && break; sleep 0.1; done') }
        test 'three' { [pc] ping() }";
    let desk = desk("local", score);
    let mut killed = desk.command("nightly plan.toml --all").stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| desk.path("reached").exists());
    killed.kill().and_then(|()| killed.wait()).unwrap();
    assert_has(&desk.read("results/index.html"), &["build undecided", "has not ended"]);
    desk.write("go", "");
    let resumed = night(&desk, "--all", 0);
    assert_eq!(ran(&desk, &resumed), "two three");
    assert_eq!(resumed["jobs"][0]["tests"][0]["reused"], false);
    assert_eq!(std::fs::read_dir(desk.path("results/nights")).unwrap().count(), 1);
}

#[test]
fn nightlies_that_share_a_folder_or_die_in_it_damage_nothing() {
    let desk = desk("simulated", SCORE);
    edit(&desk, "plan.toml", "'s.score'", "'s.score'\nvary = { lab.pc.count = '1..8' }");
    let start = || desk.command("nightly plan.toml --all").stdout(Stdio::null()).spawn().unwrap();
    for round in 0..8 {
        let (mut killed, mut spared) = (start(), start());
        std::thread::sleep(std::time::Duration::from_millis(round * 25));
        killed.kill().and_then(|()| killed.wait()).unwrap();
        assert!(spared.wait().unwrap().success());
    }
    assert_eq!(runs(&desk, "", 0), "");
    for file in files_in(&desk.path("results"), "json") {
        assert!(serde_json::from_slice::<Value>(&std::fs::read(&file).unwrap()).is_ok(), "{file:?}");
    }
}

#[test]
fn mistakes_are_all_reported_before_any_lab_time_is_spent() {
    let desk = desk("simulated", SCORE);
    let plan = desk.read("plan.toml");
    let slips =
        plan.replace("depends = 'core'", "depends = 'cor'").replace("name = 'ink'", "name = 'ink'\nsorces = 'ink/*'");
    desk.write("plan.toml", slips.replacen("'1'", "1.10", 1) + "[[lab]]\nname = 'b'\nmode = 'local'");
    let hints = ["did you mean `core`", "did you mean `sources`", "write text in quotes", "cannot stand in for"];
    assert_has(&desk.run("nightly plan.toml", 2), &hints);
    desk.write("plan.toml", format!("{plan}[[score]]\nfile = 'bad.score'"));
    for (score, why) in [("[pcs] ping()", "did you mean `pc`"), ("test 'x' <covers = 'inc'> {}", "did you mean `ink`")]
    {
        desk.write("bad.score", score);
        assert_has(&desk.run("nightly plan.toml", 2), &[why]);
    }
    desk.write("bad.score", "fail('early')");
    desk.write(
        "plan.toml",
        format!("require_dry_run = true\n{}", desk.read("plan.toml").replace("simulated", "local")),
    );
    assert_has(&desk.run("nightly plan.toml", 2), &["fails in the dry run", "early"]);
    assert!(!desk.path("results").exists());
}

#[test]
fn a_refused_night_notifies_and_leaves_nothing_green() {
    let desk = desk("simulated", SCORE).with("build.bin", "1");
    let notify =
        "results = 'kept'\nnotify = ['sh', '-c',\n '(echo $DOWNBEAT_BUILD $DOWNBEAT_EXIT_CODE; cat) > told']\n";
    let plan = notify.to_owned() + &desk.read("plan.toml").replace("name = 'ink'", "name = 'ink'\nfiles = 'build.bin'");
    for (file, text, why) in [
        ("plan.toml", plan.replace("build.bin", "missing.bin"), "missing.bin"),
        ("plan.toml", plan.clone() + "[[score", "plan.toml"),
        ("plan.toml", plan.replace("told']\n", "told']\nwait = = 3\n"), "plan.toml"),
        ("s.score", "[pcs] ping()".into(), "did you mean `pc`"),
    ] {
        desk.write("plan.toml", &plan);
        desk.run("nightly plan.toml --junit ci.xml", 0);
        assert_has(&desk.read("kept/index.html"), &["plan: build accepted"]);
        desk.write(file, text);
        desk.run("nightly plan.toml --check", 2);
        assert_has(&desk.read("told"), &["accepted 0"]);
        desk.run("nightly plan.toml --junit ci.xml", 2);
        assert_has(&desk.read("told"), &["undecided 2", why]);
        assert_has(&desk.read("kept/index.html"), &["plan: build undecided", why]);
        assert_has(&desk.read("ci.xml"), &["<error", why]);
    }
}

#[test]
fn tests_of_one_name_stay_apart_in_junit_and_a_failure_has_text() {
    let desk = desk("simulated", "for n in 1..2 { test 'go' { if n == 2 { fail('second') } } }");
    night(&desk, "--junit ci.xml", 1);
    assert_has(&desk.read("ci.xml"), &[r#"name="go" "#, r#"name="go #2""#, ">failed: second"]);
}

#[test]
fn a_new_empty_folder_is_a_new_build() {
    let desk = desk("simulated", SCORE).with("build/ink", "1");
    edit(&desk, "plan.toml", "name = 'ink'", "name = 'ink'\nfiles = 'build'");
    assert_eq!([runs(&desk, "", 0), runs(&desk, "", 0)], ["join answer draw", ""]);
    std::fs::create_dir(desk.path("build/cache")).unwrap();
    assert_eq!(runs(&desk, "", 0), "draw");
}

/// Format 1 passed a test that had run short of a machine, and its results do not show which did.
#[test]
fn a_night_of_format_1_is_history_but_its_passes_are_not_reused() {
    let (desk, stored) = (Desk::new(), source("tests/batch/format-1"));
    for file in ["json", "toml", "score"].iter().flat_map(|extension| files_in(&stored, extension)) {
        desk.write(file.strip_prefix(&stored).unwrap().to_str().unwrap(), std::fs::read(&file).unwrap());
    }
    assert_eq!([runs(&desk, "", 0), runs(&desk, "", 0)], ["go", ""]);
    let page = desk.read("results/index.html");
    assert_eq!(page.split("id=\"nights\"").nth(1).unwrap().matches(">accepted<").count(), 3, "{page}");
}

#[test]
fn the_example_does_what_its_header_says() {
    let desk = Desk::new();
    for file in ["plan.toml", "bench.toml", "acceptance.score", "build/slides.sh"] {
        desk.write(file, std::fs::read(source("scenarios/nightly").join(file)).unwrap());
    }
    assert_has(&desk.run("nightly plan.toml", 0), &["build accepted"]);
    assert_eq!(runs(&desk, "", 0), "");
    assert_eq!(runs(&desk, "--part quiz=2.1", 0), ["fetch the questions hand in the answers"; 3].join(" "));
    desk.write("build/slides.sh", "echo nothing");
    assert_eq!(runs(&desk, "", 1), ["a slide reaches the class"; 3].join(" "));
    assert_has(&desk.read("messages.txt"), &["plan: build rejected (1 failed"]);
}
