//! One seed, one history.

use downbeat_store::Names;
use downbeat_store::rows::TABLES;
use downbeat_store::table::scan;

use crate::support::Desk;

const CLASS: &str =
    "sim @/scenarios/classroom.score --set lab.student.count=12 --set minute=2s --set slides=6 --set build=200KB";

/// Every cell of every table of results, as text. `run_id` is not among them.
pub fn tables(desk: &Desk, run: &str) -> Vec<(&'static str, String)> {
    let text = |schema| {
        let mut text = String::new();
        let each = |columns: &mut [downbeat_store::table::Column], rows, names: &Names| {
            (0..rows)
                .for_each(|_| columns.iter_mut().for_each(|column| text += &format!("{:?} ", column.value(names))));
            Ok(())
        };
        scan(&desk.path(run), schema, &[], &mut Names::default(), each).unwrap();
        text
    };
    TABLES.iter().filter(|schema| schema.name != "runs").map(|&schema| (schema.name, text(schema))).collect()
}

#[test]
fn the_same_seed_gives_the_same_rows_in_two_processes_and_another_gives_others() {
    let desk = Desk::new();
    for (out, seed) in [("a", 7), ("b", 7), ("c", 8)] {
        desk.run(&format!("{CLASS} --seed {seed} --out {out}"), 0);
    }
    let (first, other) = (tables(&desk, "a"), tables(&desk, "c"));
    assert!(first == tables(&desk, "b"));
    let changed = first.iter().zip(&other).filter(|(ours, theirs)| ours != theirs).map(|((name, _), _)| *name);
    assert_eq!(changed.collect::<Vec<_>>(), ["tests", "steps", "actions", "transfers", "network"]);
}

#[test]
fn a_runs_folder_holds_enough_to_run_it_again() {
    let desk = Desk::new();
    desk.run(&format!("{CLASS} --seed 3 --interval 2s --out first"), 0);
    let command: Vec<String> = serde_json::from_value(desk.json("first/run.json")["command"].clone()).unwrap();
    let again =
        desk.command("").current_dir(desk.path("first")).args(command).args(["--out", "../again"]).output().unwrap();
    assert!(again.status.success(), "{again:?}");
    assert!(tables(&desk, "first") == tables(&desk, "again"));
}
