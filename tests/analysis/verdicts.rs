//! `compare` puts verdicts first, and passes a limit only on evidence.

use serde_json::{Value, json};

use crate::support::{Desk, assert_has};

const LAB: &str = "[[server]]\nname = 'server'\n[[laptop]]\nwired = true\nname = 'pc'\ncount = 3";
const LESSON: &str = r#"
param broken = false
param lossy = false
param pace = 1s
group class = pc min 1
action Answer(time) { sleep(time) }
test "join" { for n in 1..20 { [class] Answer(pace) } }
test "quiz" {
  for n in 1..20 { [class] Answer(1ms) }
  if broken { fail("the quiz <b>crashed") }
  [class] if lossy { if computername == "pc-001" { fail("gone") } }
  for n in 1..20 { [class] Answer(60s) }
}"#;

/// Each run is its folder, its flags and its exit code.
fn runs(score: &str, runs: &[(&str, &str, i32)]) -> Desk {
    let desk = Desk::new().with("s.score", score).with("lab.toml", LAB);
    for (out, flags, code) in runs {
        desk.run(&format!("sim s.score --lab lab.toml --out {out} {flags}"), *code);
    }
    desk
}

#[track_caller]
fn compare(desk: &Desk, arguments: &str, code: i32) -> Value {
    serde_json::from_str(&desk.run(&format!("compare {arguments} --json"), code)).unwrap()
}

#[track_caller]
fn figure<'a>(comparison: &'a Value, name: &str) -> &'a Value {
    comparison["changes"].as_array().unwrap().iter().find(|change| change["name"] == name).unwrap()
}

#[test]
fn a_run_that_failed_early_is_worse_and_gives_only_its_whole_tests_times() {
    let desk = runs(LESSON, &[("a", "", 0), ("b", "--set broken=true --set lab.pc.count=4", 1)]);
    for limit in ["time=10%", "actions=5%", "errors=1000", "drops=1000", "action:Answer=50%"] {
        desk.run(&format!("compare a b --fail-on {limit}"), 1);
    }
    let text = desk.run("compare a b", 0);
    let order = [
        "quiz: passed in A, failed in B",
        "broken: false in A, true in B",
        "lab.pc.count: 3 in A, 4 in B",
        "lab time",
        "B has worse verdicts: quiz (failed).",
    ];
    assert_has(&text, &order);
    assert!(order.map(|part| text.find(part)).is_sorted() && !text.contains("better"), "{text}");
    let page = desk.read("compare.html");
    assert_has(
        &page,
        &[r#"B against A <span class="badge failed">worse"#, "lab.pc.count", "the quiz &lt;b&gt;crashed"],
    );

    let found = compare(&desk, "a b", 0);
    assert_eq!((&found["tests"][0]["b"], &found["compared"]["cut_short"]), (&json!({"failed": 1}), &json!(["quiz"])));
    for (name, seconds) in [("lab time", 20.0), ("Answer", 1.0)] {
        for side in ["a", "b"] {
            assert!((figure(&found, name)[side].as_f64().unwrap() / 1e9 - seconds).abs() < 0.1, "{found}");
        }
    }
    assert_has(&desk.run("compare b a --fail-on time=10%", 5), &["B has better verdicts", "not compared"]);
    assert_has(&desk.run("compare b b --fail-on actions=5%", 5), &["Some tests were cut short"]);
}

#[test]
fn a_score_without_tests_that_fails_early_has_no_times_to_compare() {
    let score = "param broken = false\n[pc] ping()\nif broken { fail('no') }\nsleep(45min)";
    let desk = runs(score, &[("a", "", 0), ("b", "--set broken=true", 1)]);
    let found = compare(&desk, "a b --fail-on time=10%", 1);
    let topics: Vec<_> = found["changes"].as_array().unwrap().iter().map(|change| &change["topic"]).collect();
    assert_eq!(topics, ["drops", "errors"]);
}

#[test]
fn one_failure_among_many_runs_costs_only_that_runs_times() {
    let desk = runs(LESSON, &[("a/1", "", 0), ("a/2", "", 0), ("b/1", "", 0), ("b/2", "--set broken=true", 1)]);
    let found = compare(&desk, "a b --fail-on time=10%", 1);
    assert_eq!((&found["compared"]["runs"], &figure(&found, "lab time")["change"]), (&json!([2, 1]), &json!(0.0)));
}

#[test]
fn a_skipped_test_is_no_gain_and_hides_no_slowdown() {
    let desk = runs(LESSON, &[("a", "", 0), ("b", "--only join --set pace=2s", 0)]);
    assert_has(&desk.run("compare a b --fail-on time=10%", 1), &["quiz: passed in A, not run in B", "lab time breaks"]);
}

#[test]
fn a_newly_degraded_test_breaks_any_limit_unless_its_losses_are_allowed() {
    let lossy = [("a", "", 0), ("b", "--set lossy=true", 3), ("allowed", "--set lossy=true --allow-losses", 0)];
    let desk = runs(LESSON, &lossy);
    for (arguments, code) in [
        ("b --fail-on errors=9", 1),
        ("b --fail-on drops=1", 0),
        ("b --fail-on drops=0", 1),
        ("allowed --fail-on errors=9", 0),
    ] {
        desk.run(&format!("compare a {arguments}"), code);
    }
}

/// The intervals are those of scipy's `ttest_ind(b / mean(b), a / mean(a))` at 99%, and the numbers of runs are the
/// least n with `t.ppf(0.995, 2 * n - 2) * s * sqrt(2 / n)` below the distance to the answer.
#[test]
fn a_named_figure_is_judged_alone_and_says_how_many_runs_would_settle_it() {
    let others: String = (1..40).map(|n| format!("action Other{n}() {{ sleep(1s) }}\n[server] Other{n}()\n")).collect();
    let score = format!("param time = 1s\naction HandIn() {{ sleep(time) }}\n[server] HandIn()\n{others}");
    let desk = runs(&score, &[]);
    let make = |side: &str, times: [f64; 3]| {
        for time in times {
            desk.run(&format!("sim s.score --lab lab.toml --out {side}/{time} --set time={time}s"), 0);
        }
    };
    make("a", [3.21, 3.15, 3.19]);
    for (side, times, code, interval, needed) in [
        ("slow", [4.23, 3.80, 4.13], 1, [0.0962, 0.4790], None),
        ("over", [4.4, 3.1, 3.6], 5, [-0.2749, 0.8630], Some(12)),
        ("under", [3.5, 3.1, 3.3], 5, [-0.1194, 0.2203], Some(10)),
        ("same", [3.22, 3.17, 3.2], 0, [-0.0284, 0.0379], None),
    ] {
        make(side, times);
        let found = compare(&desk, &format!("a {side} --fail-on action:HandIn=10%"), code);
        for (end, wanted) in interval.into_iter().enumerate() {
            assert!((figure(&found, "HandIn")["interval"][end].as_f64().unwrap() - wanted).abs() < 1e-3, "{side}");
        }
        assert_eq!(found["limits"][0]["doubts"][0]["runs_needed"].as_u64(), needed, "{side}");
    }
    assert_has(&desk.run("compare a over --fail-on action:HandIn=10%", 5), &["inconclusive", "About 12 runs a side"]);
    assert_has(&desk.read("compare.html"), &["inconclusive", "About 12 runs a side"]);
    desk.run("compare a over --fail-on actions=10%", 5);
    assert_has(&desk.run("compare a/3.21 same/3.2 --fail-on time=10%", 5), &["About 3 runs a side"]);
}

#[test]
fn a_test_that_b_did_not_run_leaves_every_limit_inconclusive() {
    let desk = runs(LESSON, &[("a", "", 0), ("skipped", "--skip quiz", 0)]);
    desk.write("s.score", LESSON.split("test \"quiz\"").next().unwrap());
    desk.run("sim s.score --lab lab.toml --out deleted", 0);
    for side in ["skipped", "deleted"] {
        for limit in ["time=10%", "actions=5%", "action:Answer=5%", "errors=0"] {
            assert_has(&desk.run(&format!("compare a {side} --fail-on {limit}"), 5), &["B did not run quiz"]);
            desk.run(&format!("compare {side} a --fail-on {limit}"), 0);
        }
    }
}

#[test]
fn an_assumed_time_is_not_judged_against_a_measured_one() {
    let score = "action Get() { exec('sleep', '0.1') }\n[pc] for n in 1..3 { Get() }";
    let desk = runs(score, &[("dry", "", 0)]);
    desk.run("run s.score --lab lab.toml --local --out real", 0);
    for sides in ["real dry", "dry real"] {
        for limit in ["action:Get=5%", "actions=5%", "time=5%"] {
            let found = compare(&desk, &format!("{sides} --fail-on {limit}"), 5);
            assert_eq!(found["limits"][0]["doubts"][0]["cause"], "assumed");
            assert!(["Get", "exec", "lab time"].iter().all(|name| figure(&found, name)["change"].is_null()), "{found}");
        }
    }
    desk.run("compare dry dry --fail-on action:Get=5%", 0);
}

#[test]
fn the_times_of_the_few_calls_that_did_not_fail_prove_nothing() {
    let score = "param fault = 'none'\nparam time = 1s
        action W(n) { if n > 2 && fault == 'error' { fail('x') }; sleep(n > 2 && fault == 'hang' ? 100s : time) }
        test 'a' { [pc] for n in 1..20 try <timelimit = 3s> { W(n) } catch (local_exception) {} }";
    let made = [
        ("a", "", 0),
        ("errors", "--set fault=error --set time=500ms", 0),
        ("hangs", "--set fault=hang", 0),
        ("slower", "--set fault=error --set time=2s", 0),
    ];
    let desk = runs(score, &made);
    for sides in ["a errors", "a hangs", "hangs hangs"] {
        for limit in ["action:W=5%", "actions=5%"] {
            let found = compare(&desk, &format!("{sides} --fail-on {limit}"), 5);
            assert_eq!(figure(&found, "W")["judgement"], "more calls fail");
        }
    }
    assert_has(&desk.run("compare a errors --fail-on time=5%", 5), &["so many calls failed in B that lab time"]);
    desk.run("compare a slower --fail-on action:W=5%", 1);
}

#[test]
fn a_run_that_has_lost_its_run_json_is_refused_by_name() {
    let desk = runs(LESSON, &[("a", "", 0), ("b/1", "", 0), ("b/2", "--set broken=true", 1)]);
    let sweep = "sweep s.score --lab lab.toml --seeds 2 --out swept";
    desk.run(sweep, 0);
    for run in ["b/2", "swept/seed-2"] {
        std::fs::remove_file(desk.path(run).join("run.json")).unwrap();
    }
    for command in ["compare a b --fail-on drops=0", "compare b a", "report b", "calibrate b", sweep] {
        assert_has(&desk.run(command, 2), &["2 is not a run's folder: it has no run.json"]);
    }
}
