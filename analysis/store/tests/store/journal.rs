//! Runs that are still going, and runs that were killed.

use std::fs;
use std::path::Path;

use downbeat_core::Nanos;
use downbeat_core::record::{Mode, Record, Verdict};
use downbeat_store::rows::ActionRow;
use downbeat_store::{Error, Names, Recorder, Run, is_finished, table};

use crate::records::*;

/// Ten calls in each of two seconds.
fn two_seconds(dir: &Path) -> Recorder {
    let mut recorder = create(dir, info(Mode::Real)).unwrap();
    [0, 1].into_iter().for_each(|id| recorder.record(Record::TestStarted(head(id))).unwrap());
    for second in [1, 2] {
        (0..10).for_each(|n| recorder.record(action(n)).unwrap());
        recorder.tick(Nanos::secs(second)).unwrap();
    }
    recorder
}

fn calls(run: &Run) -> u64 {
    run.summary.actions.iter().map(|action| action.calls).sum()
}

#[test]
fn a_run_that_never_finished_is_recovered_as_interrupted() {
    let dir = tempfile::tempdir().unwrap();
    drop(two_seconds(dir.path()));
    let run = Run::open(dir.path()).unwrap();
    assert_eq!((calls(&run), run.summary.run.duration_ns, run.summary.exit_code().number()), (20, Nanos::secs(2), 130));
    let tests: Vec<_> = run.summary.tests().map(|test| (&*test.name, test.verdict)).collect();
    assert_eq!(tests, [("test 1", Verdict::Interrupted)]);
    assert!(is_finished(dir.path()) && !dir.path().join("journal").exists());
    assert_eq!(Run::open(dir.path()).unwrap().summary, run.summary);
}

#[test]
fn a_torn_or_zeroed_last_frame_costs_only_itself() {
    for zeroed in [false, true] {
        let dir = tempfile::tempdir().unwrap();
        drop(two_seconds(dir.path()));
        let mut bytes = fs::read(dir.path().join("journal")).unwrap();
        let length = bytes.len();
        bytes.truncate(length - 30);
        bytes.resize(if zeroed { length + 100 } else { length - 30 }, 0);
        fs::write(dir.path().join("journal"), bytes).unwrap();
        assert_eq!(calls(&Run::open(dir.path()).unwrap()), 10);
    }
}

#[test]
fn reading_a_live_run_leaves_it_alone() {
    let dir = tempfile::tempdir().unwrap();
    let mut recorder = two_seconds(dir.path());
    let run = Run::open(dir.path()).unwrap();
    assert!(run.in_progress && !is_finished(dir.path()));
    assert_eq!(run.summary, recorder.so_far(Nanos::secs(2)).summary);
    assert!(matches!(Run::settle(dir.path()), Err(Error::StillRunning(_))));

    recorder.record(action(0)).unwrap();
    recorder.record(ended(head(1), Verdict::Passed)).unwrap();
    recorder.finish(Nanos::secs(9), false).unwrap();
    let run = Run::open(dir.path()).unwrap();
    assert_eq!((calls(&run), run.summary.exit_code().number()), (21, 0));
}

/// A real run's groups of rows are written by another thread.
#[test]
fn a_real_run_stores_the_same_rows_as_a_dry_one() {
    let stored = |mode| {
        let (dir, mut starts) = (tempfile::tempdir().unwrap(), Vec::new());
        let mut recorder = create(dir.path(), info(mode)).unwrap();
        (0..140_000).for_each(|n| recorder.record(action(n)).unwrap());
        recorder.finish(Nanos::secs(1), false).unwrap();
        table::read(dir.path(), &[], &mut Names::default(), |row: ActionRow, _| starts.push(row.start_ns)).unwrap();
        starts
    };
    let real = stored(Mode::Real);
    assert!(real.len() == 140_000 && real.first() != real.last() && real == stored(Mode::Simulated));
}

#[test]
fn a_dry_run_that_never_finished_says_to_run_it_again() {
    let dir = tempfile::tempdir().unwrap();
    drop(create(dir.path(), info(Mode::Simulated)).unwrap());
    assert!(matches!(Run::open(dir.path()), Err(Error::NothingKept(_))));
}
