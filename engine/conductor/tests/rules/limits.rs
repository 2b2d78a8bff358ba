use downbeat_core::Nanos;

use crate::harness::{check, play, story};

#[track_caller]
fn fails(score: &str, expected: &str) {
    let text = story(score).text();
    assert!(text.lines().last().unwrap().contains("file failed") && text.contains(expected), "{text}");
}

#[test]
fn a_loop_that_spins_on_assumed_output_is_stopped() {
    fails(
        "\n[a1] while !contains(exec('status').stdout, 'up') { sleep(1s) }",
        "spins on assumed output; give the command `assume =`, or its action a `model` body (s:2)",
    );
    fails("[a1] while true { let r = exec('status'); if r.stdout == 'up' { break } }", "spins on assumed output");
    check("[a1] { n = 0; while n < 1200 { if exec('x').code != 0 { break } n++ } }", "20min file passed");
}

#[test]
fn a_loop_that_never_lets_time_pass_is_stopped_past_any_handler() {
    fails("[groupA] try { while true { sleep(0) } } catch (local_exception) { }", "without letting time pass");
}

#[test]
fn recursion_and_growth_have_limits() {
    fails("function f(n) { return f(n + 1) + 1 }\nf(0)", "calls nest too deep in `f`");
    fails(&format!("function f() {{ {}f(){} }}\nf()", "try { ".repeat(90), " }".repeat(90)), "calls nest too deep");
    fails("function f() { par { f() f() } }\nf()", "branches and background blocks");
    fails("x = 'a'\nwhile true { x = x + x }", "limit of 16 MiB");
    fails("while true { test 'a' { } }", "100000 tests at most");
    fails("x = 'a'\nfor n in 1..20 { x = x + x }\nwhile true { put('q', x) }", "the queue `q` is full");
    fails("x = [1]\nwhile true { x = [x, x] }", "this list would pass the limit");
}

#[test]
fn a_run_that_never_ends_fails_at_its_limit() {
    play("while true { sleep(1min) }", |config| config.limit = Nanos::secs(3600), Vec::new())
        .is("1h file failed: the run is still going after 1h");
}
