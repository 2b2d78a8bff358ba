//! Folders of each format, which every later version must open whole. Never write them again: add others beside them.

use std::fs;
use std::path::{Path, PathBuf};

use downbeat_store::table::{Value, scan};
use downbeat_store::{FORMAT, Names, Run, read_summary, rows};
use serde_json::Value as Json;

fn stored(format: u64, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/format-{format}")).join(name)
}

/// A later version may add keys.
fn holds(now: &Json, then: &Json) -> bool {
    match (now, then) {
        (Json::Object(now), Json::Object(then)) => then.iter().all(|(key, then)| holds(&now[key], then)),
        (Json::Array(now), Json::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(a, b)| holds(a, b))
        }
        _ => now == then,
    }
}

/// Every cell that is not null.
fn cells(dir: &Path) -> Vec<String> {
    let mut cells = Vec::new();
    for &table in rows::TABLES {
        let read = scan(dir, table, &[], &mut Names::default(), |columns, rows, names| {
            for column in columns {
                for row in 0..rows {
                    let (name, value) = (column.name, column.value(names));
                    cells.extend((value != Value::Null).then(|| format!("{}.{name}[{row}] = {value:?}", table.name)));
                }
            }
            Ok(())
        });
        read.unwrap();
    }
    cells
}

#[test]
fn a_finished_run_gives_the_summary_that_it_stored() {
    for format in 1..=FORMAT {
        let then = serde_json::from_slice(&fs::read(stored(format, "finished/summary.json")).unwrap()).unwrap();
        for now in [
            Run::open(&stored(format, "finished")).unwrap().summary,
            read_summary(&stored(format, "finished")).unwrap(),
        ] {
            assert!(holds(&serde_json::json!(now), &then), "{now:#?}");
        }
    }
}

#[test]
fn a_killed_run_is_recovered_to_the_same_tables() {
    for format in 1..=FORMAT {
        let dir = tempfile::tempdir().unwrap();
        fs::copy(stored(format, "journal"), dir.path().join("journal")).unwrap();
        fs::write(dir.path().join("run.lock"), "").unwrap();
        Run::open(dir.path()).unwrap();
        assert_eq!(cells(dir.path()), cells(&stored(format, "finished")));
    }
}

#[test]
fn what_format_1_did_not_record_is_null_and_not_guessed() {
    let cells = cells(&stored(1, "finished"));
    let has = |column: &str| cells.iter().any(|cell| cell.starts_with(column));
    assert!(has("actions.network_ns[") && has("transfers.bytes_sent["));
    assert!(!["tests.cause[", "tests.cut_short[", "tests.absent[", "transfers.bytes_asked["].into_iter().any(has));
}

#[test]
fn only_a_format_from_before_requests_may_lack_their_tables() {
    for format in 2..=FORMAT {
        let dir = tempfile::tempdir().unwrap();
        for file in fs::read_dir(stored(format, "finished")).unwrap().map(Result::unwrap) {
            if file.file_name() != "requests.parquet" {
                fs::copy(file.path(), dir.path().join(file.file_name())).unwrap();
            }
        }
        assert_eq!(Run::open(dir.path()).is_ok(), format == 2);
    }
}
