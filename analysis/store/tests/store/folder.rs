//! Claiming a folder, and reading back what was written.

use std::fs;

use downbeat_core::Nanos;
use downbeat_core::record::{Cause, Mode, Record, Verdict, kinds};
use downbeat_store::rows::{ActionRow, TABLES};
use downbeat_store::{Error, Names, Run, RunInfo, read_summary, table};

use crate::records::*;

#[test]
fn rows_and_the_summary_read_back_as_they_were_recorded() {
    let dir = tempfile::tempdir().unwrap();
    let mut recorder = create(dir.path(), info(Mode::Simulated)).unwrap();
    let rest = [
        sample(Nanos::ZERO, Nanos::secs(1), Some(0.25)),
        incident(kinds::DROPPED, 1, Some(Cause::Lost), "silent"),
        step(),
        ended(head(1), Verdict::Degraded),
    ];
    // More than one row group.
    let records = [Record::TestStarted(head(1))].into_iter().chain((0..70_000).map(action)).chain(rest);
    records.into_iter().for_each(|record| recorder.record(record).unwrap());
    let written = recorder.finish(Nanos::secs(80), false).unwrap().summary;
    assert_eq!(Run::open(dir.path()).unwrap().summary, written);
    assert_eq!(read_summary(dir.path()).unwrap(), written);

    let mut n = 0;
    table::read(dir.path(), &[], &mut Names::default(), |row: ActionRow, names| {
        let Record::Action(wanted) = action(n) else { unreachable!() };
        let component = wanted.component.map_or("conductor".into(), |id| format!("pc-{}", id.0));
        assert_eq!((&names[row.action], &names[row.component]), (&*wanted.name, &*component));
        assert_eq!((row.end_ns, row.step, row.message), (wanted.end, wanted.place.step.map(|id| id.0), wanted.message));
        assert_eq!(row.test.map(|test| &names[test]), row.step.map(|_| "test 1"));
        n += 1;
    })
    .unwrap();
    assert_eq!(n, 70_000);
}

#[test]
fn a_run_without_records_has_every_table_and_nothing_left_over() {
    let dir = tempfile::tempdir().unwrap();
    create(dir.path(), info(Mode::Real)).unwrap().finish(Nanos::ZERO, false).unwrap();
    let mut found: Vec<_> = fs::read_dir(&dir).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    let mut wanted: Vec<_> = TABLES.iter().map(|table| format!("{}.parquet", table.name).into()).collect();
    wanted.extend(["checksums.txt", "junit.xml", "run.json", "summary.json"].map(std::ffi::OsString::from));
    found.sort();
    wanted.sort();
    assert_eq!(found, wanted);
}

#[test]
fn of_many_that_want_one_folder_exactly_one_gets_it() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("runs/one");
    let results: Vec<_> = std::thread::scope(|scope| {
        let tries = [(); 8].map(|()| scope.spawn(|| create(&dir, info(Mode::Simulated))));
        tries.map(|thread| thread.join().unwrap()).into()
    });
    assert_eq!(results.iter().filter(|result| matches!(result, Err(Error::NotEmpty(_)))).count(), 7);
    results.into_iter().find_map(Result::ok).unwrap().finish(Nanos::ZERO, false).unwrap();
}

#[test]
fn a_failed_start_leaves_nothing_behind() {
    let root = tempfile::tempdir().unwrap();
    let files = vec![("lib/a.score".into(), String::new()), ("../b.score".into(), String::new())];
    let result = create(&root.path().join("runs/one"), RunInfo { files, ..info(Mode::Real) });
    assert!(matches!(result, Err(Error::Write { .. })));
    assert_eq!(fs::read_dir(&root).unwrap().count(), 0);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("run.json"), r#"{"format": 99}"#).unwrap();
    assert!(Run::open(dir.path()).unwrap_err().to_string().contains("results of format 99"));
}
