//! Verdicts at each level, and what the summary says.

use downbeat_core::Nanos;
use downbeat_core::record::Verdict::*;
use downbeat_core::record::{Cause, Mode, Record, Test, TestHead, Verdict, kinds};
use downbeat_store::summary::{Build, Functional};
use downbeat_store::{RunInfo, Summary};

use crate::records::*;

/// Also checks that junit.xml has a failure exactly when the exit code is not 0.
fn summarise(records: impl IntoIterator<Item = Record>, allow_losses: bool, interrupted: bool) -> Summary {
    let dir = tempfile::tempdir().unwrap();
    let mut recorder = create(dir.path(), RunInfo { allow_losses, ..info(Mode::Simulated) }).unwrap();
    records.into_iter().for_each(|record| recorder.record(record).unwrap());
    let summary = recorder.finish(Nanos::secs(10), interrupted).unwrap().summary;
    let junit = std::fs::read_to_string(dir.path().join("junit.xml")).unwrap();
    assert_eq!(junit.contains("<failure") || junit.contains("<error"), summary.exit_code().number() != 0, "{junit}");
    summary
}

#[test]
fn every_level_agrees_with_the_exit_code() {
    let cases: [(&[Verdict], bool, u8, Functional, Build); 9] = [
        (&[Passed, Skipped], false, 0, Functional::Fully, Build::Accepted),
        (&[Skipped], false, 0, Functional::Undecided, Build::Undecided),
        (&[Passed, Degraded], false, 3, Functional::Partly, Build::Rejected),
        (&[Passed, Degraded], true, 0, Functional::Fully, Build::Accepted),
        (&[Degraded, Failed], true, 1, Functional::Partly, Build::Rejected),
        (&[Failed, Blocked], false, 1, Functional::Not, Build::Rejected),
        (&[Passed, Blocked], false, 1, Functional::Partly, Build::Rejected),
        (&[Passed, Interrupted], false, 130, Functional::Undecided, Build::Undecided),
        (&[Failed, Interrupted], false, 130, Functional::Not, Build::Rejected),
    ];
    for (verdicts, allow_losses, code, functional, build) in cases {
        let within = |id| TestHead { suite: Some("smoke".into()), usecase: Some("quiz".into()), ..head(id) };
        let tests = (1..).zip(verdicts).map(|(id, &verdict)| ended(within(id), verdict));
        let summary = summarise(tests, allow_losses, verdicts.contains(&Interrupted));
        let suite = &summary.suites[0];
        let found = (summary.exit_code().number(), suite.usecases[0].functional, suite.build);
        assert_eq!(found, (code, functional, build), "{verdicts:?}");
    }
}

#[test]
fn no_flag_hides_a_bug_or_an_interruption() {
    let records = [incident(kinds::BUG, 0, None, "index out of bounds"), ended(head(1), Degraded)];
    assert_eq!(summarise(records, true, false).exit_code().number(), 70);
    assert_eq!(summarise([ended(head(1), Passed)], true, true).exit_code().number(), 130);
}

#[test]
fn short_intervals_weigh_little_and_gaps_nothing() {
    let short = (0..50).map(|n| sample(Nanos::millis(n), Nanos::millis(1), Some(0.9)));
    let long = [(1, Some(0.2)), (2, None)].map(|(second, busy)| sample(Nanos::secs(second), Nanos::secs(1), busy));
    let utilization = summarise(short.chain(long), false, false).utilization.unwrap();
    assert!((utilization.p95 - 0.2).abs() < 1e-4 && (utilization.p99 - 0.9).abs() < 5e-4, "{utilization:?}");
    assert!((utilization.mean - 0.245 / 1.05).abs() < 1e-9);
}

#[test]
fn drops_that_are_alike_share_a_line_and_a_factor_points_to_rehearse() {
    let late = (1..=3).map(|n| incident(kinds::DROPPED, n, Some(Cause::Factor), &format!("still running at 1.{n}s")));
    let rest = [incident(kinds::DROPPED, 4, Some(Cause::Failure), "disk\n\x1b[2Jfull"), step()];
    let text = summarise(late.chain(rest), false, false).to_string();
    for wanted in [
        "pc-1, pc-2, pc-3 at quiz.score:7 (factor): the first: still running at 1.1s",
        "pc-4 at quiz.score:7 (failure): disk  [2Jfull",
        "downbeat rehearse",
        "3 s  quiz.score:7 [class] Answer, held up by pc-4 (median 1 s)",
    ] {
        assert!(text.contains(wanted), "{text}");
    }
}

#[test]
fn a_suite_is_no_better_than_the_run_around_it() {
    use Build::{Accepted, Rejected, Undecided};
    for (around, cut_short, allow_losses, wanted) in [
        (Passed, false, false, Accepted),
        (Degraded, false, false, Rejected),
        (Degraded, false, true, Accepted),
        (Failed, false, true, Rejected),
        (Failed, true, false, Rejected),
        (Interrupted, true, false, Undecided),
    ] {
        let within = |id, suite: &str, verdict| ended(TestHead { suite: Some(suite.into()), ..head(id) }, verdict);
        let Record::Test(outside) = ended(head(0), around) else { unreachable!() };
        let outside = Record::Test(Test { cut_short, ..outside });
        let records = [within(1, "first", Passed), within(2, "skipped", Skipped), within(3, "last", Passed), outside];
        let summary = summarise(records, allow_losses, around == Interrupted);
        let builds: Vec<_> = summary.suites.iter().map(|suite| suite.build).collect();
        assert_eq!(builds, [wanted, wanted, Undecided, wanted], "{around}");
    }
}
