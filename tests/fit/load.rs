//! Far beyond the load that a fit has seen, nothing passes on its word.

use crate::support::assert_has;
use crate::{calibrate_on_classes, desk, read_fit};

const ACTIONS: &str = "action Job() { exec('x') }\naction Other() { sleep(1s) }\naction Outer() { Job }\n";
const FIT: &str = "[[action]]\nname = 'Job'\nduration = '1s'\n";
const UNCHECKED: &str = "Verdict: passed, but not checked at this load";

fn play(score: &str, fit: &str, count: u32, code: i32) -> String {
    let desk = desk(&format!("{ACTIONS}{score}")).with("fit.toml", format!("{FIT}{fit}"));
    desk.run(&format!("sim s.score --lab lab.toml --fit fit.toml --set lab.pc.count={count}"), code)
}

#[test]
fn whatever_rests_on_the_time_is_not_checked_above_twice_the_load() {
    for score in [
        "[students] Job\nexpect(durations('Job').p95 < 2s)",
        "[students] Outer\nexpect(durations('Outer').max < 2s)",
        "let began = now()\n[students] Job\nexpect(now() - began < 2s)",
        "[students] { let began = now(); Job; record('took', now() - began) }\nexpect(recorded('took').max < 2s)",
        "test 'inner' { [students] Job }\nexpect(durations('Job').max < 2s)",
        "[students] <timelimit = 2s> Job",
    ] {
        assert!(!play(score, "load = 10", 20, 0).contains("not checked"), "{score}");
        assert_has(
            &play(score, "load = 10", 21, 0),
            &[UNCHECKED, "`Job` had more than 20 calls at once; the fit saw 10"],
        );
        assert_has(&play(score, "load = 10\nslows = true", 11, 0), &[UNCHECKED]);
        // As in a fit from before loads were recorded.
        assert!(!play(score, "", 500, 0).contains("not checked"), "{score}");
    }
}

#[test]
fn the_rest_is_checked_and_a_time_that_is_too_long_already_still_fails() {
    for score in [
        "[students] { Job; Other }\nexpect(durations('Other').max < 2s)",
        "[students] <ramp = 100s> Job\nexpect(durations('Job').max < 2s)",
        "test 'a' { [students] Job }\ntest 'b' { [server] Job\nexpect(now() < 9s && durations('Job').max < 2s) }",
        "[students] Job\nlet n = 0\nwhile now() < 500s { sleep(1s); n += 1 }\nexpect(n == 499)",
    ] {
        assert!(!play(score, "load = 10", 50, 0).contains("not checked"), "{score}");
    }
    assert_has(&play("[students] Job\nexpect(durations('Job').max < 1s)", "load = 10", 50, 1), &["Verdict: failed ("]);
}

#[test]
fn a_limit_that_was_seen_holds_at_any_load() {
    let (score, served) = ("[students] Job\nexpect(durations('Job').max < 1h)", "load = 10\nserver = 'db'\n[[server]]");
    assert!(!play(score, &format!("{served}\nname = 'db'\nworkers = 2"), 500, 0).contains("not checked"));
    assert_has(&play(score, &format!("{served}\nname = 'db'\nworkers = 100"), 500, 0), &[UNCHECKED]);
}

#[test]
fn calibration_records_the_load_and_find_max_stops_at_twice_that() {
    let desk = desk(&format!("{ACTIONS}[students] Job\nexpect(durations('Job').p95 < 10s)"));
    desk.write("truth.toml", "[[action]]\nname = 'Job'\nduration = 'lognormal(1s, 0.2)'");
    calibrate_on_classes(&desk, "--fit truth.toml", |_| {});
    assert_eq!(read_fit(&desk).timings["Job"][0].load.map(|load| (load.calls, load.slows)), Some((20, false)));
    let sweep = "sweep s.score --lab lab.toml --fit fit.toml --seeds 2 --find-max lab.pc.count";
    assert_has(
        &desk.run(sweep, 0),
        &["passes on 2 seeds at 40, and is not checked from 41 on", "Not checked in 2 of 2"],
    );
    assert_has(&desk.run(&format!("{sweep} --vary lab.pc.count=50,60"), 1), &["count is not checked from 50 on"]);
}

#[test]
fn calls_that_slow_one_another_without_a_queue_hold_only_at_the_load_that_was_seen() {
    let score = |body: &str| format!("action Job() {{ {body} }}\n[students] Job");
    // Every call takes as much longer as there are calls, as on a processor that they share.
    let desk = desk(&score("real { exec('x') } model { sleep(count(students) * normal(100ms, 1ms)) }"));
    calibrate_on_classes(&desk, "", |run| {
        desk.write(&format!("{run}/s.score"), score("real { exec('x') } model { sleep(1ms) }"))
    });
    let fit = read_fit(&desk);
    assert_eq!((fit.servers.len(), fit.timings["Job"][0].load.map(|load| load.limit())), (0, Some(20)));
}
