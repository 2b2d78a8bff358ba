//! What a dry run judges, and what it lists as not checked.

use downbeat_core::Nanos;
use downbeat_core::record::{Record, kinds};
use downbeat_operations::{Answer, Command, Event, Exchange, Op, Outcome};

use crate::harness::{Story, play_against};

/// The server answers in a second, or says that its queue is full.
fn served(score: &str, refused: bool) -> Story {
    let time = Nanos::secs(1);
    let serve = |_, command: &Command| {
        let Command::Perform { id, op: Op::Request(_), .. } = *command else { return None };
        let (network, waiting) = (Nanos::ZERO, Nanos::ZERO);
        let exchange = Exchange { connect: None, first_byte: time, network, waiting, service: time, ahead: 0, refused };
        Some(vec![(time, Event::Finished { id, outcome: Outcome::ok(Answer::Exchange(Box::new(exchange))) })])
    };
    let calls = "function Get(assume = {}) { return http('http://boss/', check = false, assume = assume) }
        let known = { size = 2B, work = 1s }";
    play_against(&format!("{calls}\n{score}"), |_| {}, Vec::new(), serve)
}

#[track_caller]
fn passes_with_unchecked(score: &str, count: usize) {
    let story = served(score, false);
    let is_listed = |record: &&Record| matches!(record, Record::Incident(it) if it.kind == kinds::NOT_CHECKED);
    let (listed, text) = (story.records.iter().filter(is_listed).count(), story.text());
    assert!(listed == count && text.ends_with(" passed") && !text.contains("failed"), "{score}\n{text}");
}

#[track_caller]
fn fails(score: &str, refused: bool, why: &str) {
    let text = served(score, refused).text();
    assert!(text.contains("file failed") && text.contains(why), "{score}\n{text}");
}

#[test]
fn a_status_that_is_known_is_judged() {
    for assume in ["{}", "known", "{ status = 200, body = 'ok' }"] {
        fails(&format!("[a1] expect(Get({assume}).status == 200, 'refused')"), true, "refused");
    }
    served("[a1] expect(Get(known).status == 503)", true).is("1s file passed");
    fails("[a1] expect(Get({ status = 500 }).status == 200, 'broken')", false, "broken");
    passes_with_unchecked("[a1] expect(Get({ status = 500 }).status == 500)", 1);
    passes_with_unchecked("[a1] expect(Get({ status = 500 }).body == 'sorry')", 1);
    passes_with_unchecked("[a1] expect(Get(known).status == 201)", 1);
}

#[test]
fn a_guess_in_the_request_does_not_hide_the_status_and_one_in_assume_is_still_a_guess() {
    let score =
        "[a1] expect(http('http://boss/', body = exec('token').stdout, check = false).status == 200, 'refused')";
    fails(score, true, "refused");
    passes_with_unchecked("[a1] expect(Get({ body = exec('name').stdout }).body == 'ann')", 1);
}

#[test]
fn so_are_a_size_headers_and_a_time_that_are_known() {
    fails("[a1] expect(Get(known).size > 1KB, 'short')", false, "short");
    fails("[a1] expect(Get({ headers = { a = 'b' } }).headers['a'] == 'c', 'other')", false, "other");
    fails("[a1] expect(Get(known).first_byte < 1ms, 'slow')", false, "slow");
    passes_with_unchecked("[a1] expect(Get(known).first_byte < 2s)", 0);
    passes_with_unchecked("[a1] expect(Get().first_byte < 2s)", 1);
}

#[test]
fn a_body_that_would_be_too_large_cannot_be_read() {
    for assume in ["{ size = 1048577B }", "{ size = 2MB, body = 'x' }"] {
        fails(&format!("[a1] log(len(Get({assume}).body))"), false, "is over 1 MiB");
    }
    passes_with_unchecked("[a1] log(len(Get({ size = 1048576B }).body), level = 'debug')", 0);
    passes_with_unchecked("[a1] log(Get({ size = 2MB }).size)", 0);
}

#[test]
fn what_rests_on_an_assumed_time_is_not_checked() {
    for score in [
        "let t = now(); [a1] CALL; expect(now() - t < 2s)",
        "[a1] { let t = now(); CALL; record('l', now() - t) }\nexpect(recorded('l').max < 2s)",
        "test 'inner' { [a1] CALL }\nexpect(now() < 2s)",
        "[a1] { CALL; if now() > 2s { fail('slow') } }",
        "[a1] <timelimit = 2s> CALL",
        "[a1] <factor = 2> CALL",
        "test 't' <timelimit = 2s> { [a1] CALL }",
    ] {
        for (call, count) in [("Get()", 1), ("exec('x')", 1), ("Get(known)", 0), ("sleep(1s)", 0)] {
            passes_with_unchecked(&score.replace("CALL", call), count);
        }
    }
    passes_with_unchecked("test 'a' { [a1] Get() }\ntest 'b' { sleep(1s); expect(now() < 9s) }", 0);
    fails("[a1] Get()\nexpect(now() < 1ms, 'slow')", false, "slow");
}

#[test]
fn a_deadline_is_listed_once_in_a_run() {
    let score = "for n in 1..3 { test 't' + n <timelimit = 1h> { [groupA] <timelimit = 1min> { Get(); Get() } } }";
    passes_with_unchecked(score, 1);
}

#[test]
fn what_an_assumed_outcome_decides_is_not_checked() {
    for score in [
        "[a1] try { CALL; record('e', 0) } catch (local_exception) { record('e', 1) }\nexpect(recorded('e').mean < 1%)",
        "[a1] try { CALL } catch (local_exception) { record('e' + 1, 1) }\nexpect(recorded('e1').count == 0)",
        "[a1] { let errors = 0; try { CALL } catch (local_exception) { errors += 1 }; expect(errors == 0) }",
        "function Up() { try { CALL; return true } catch (local_exception) { return false } }\n[a1] expect(Up())",
    ] {
        for (call, count) in [("Get()", 1), ("Get(known)", 1), ("exec('x')", 1), ("sleep(1s)", 0)] {
            passes_with_unchecked(&score.replace("CALL", call), count);
        }
    }
    passes_with_unchecked("[a1] if Get(known).status != 200 { fail('bad') }", 1);
    passes_with_unchecked("[a1] if Get(known).status == 200 { log('good') } else { fail('bad') }", 1);
    passes_with_unchecked("[a1] if Get().status != 200 { record('e', 1) }\nexpect(recorded('e').count == 0)", 1);
    passes_with_unchecked("[a1] { let n = 0; if Get().status != 200 { log('bad') }; expect(n == 0) }", 0);
    passes_with_unchecked(
        "[a1] { if Get().status != 200 { record('e', 1) }; record('f', 1) }\nexpect(recorded('f').max == 1)",
        0,
    );
}
