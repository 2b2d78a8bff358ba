//! `calibrate`, and dry runs with `--fit`.

mod capacity;
mod exam;
mod file;
mod harm;
mod load;
mod planted;
mod refusals;
#[path = "../support/mod.rs"]
mod support;
mod using;

use downbeat_core::record::Origin;
use downbeat_diagnostic::Sources;
use downbeat_fit::Fit;
use downbeat_store::Names;
use downbeat_store::rows::{ActionRow, NetworkRow, RequestRow, TransferRow};
use downbeat_store::table::{self, Table, Writer};
use support::Desk;

const WIRED: &str =
    "[[server]]\nname = 'server'\n[[laptop]]\nname = 'pc'\ncount = 8\nwired = true\ngroups = ['students']\n";

fn desk(score: &str) -> Desk {
    Desk::new().with("lab.toml", WIRED).with("s.score", score)
}

/// The milliseconds that each completed call of an action took, in ascending order.
fn times(desk: &Desk, run: &str, action: &str) -> Vec<f64> {
    let mut times = desk.rows(run, |row: ActionRow, names| {
        let is_wanted = &names[row.action] == action && row.outcome.as_str() == "ok";
        is_wanted.then(|| (row.end_ns - row.start_ns).0 as f64 / 1e6)
    });
    times.sort_by(f64::total_cmp);
    times
}

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64) {
    assert!((found / expected - 1.0).abs() <= share, "{found} is not within {share} of {expected}");
}

fn read_fit(desk: &Desk) -> Fit {
    let (mut sources, mut errors) = (Sources::default(), Vec::new());
    let file = sources.add("fit.toml", &desk.read("fit.toml"));
    let fit = downbeat_fit::read(&sources, file, None, &mut errors);
    assert_eq!(errors, []);
    fit
}

/// Calibrates on runs of 10, 10 and 20 that are played with these flags, and gives what was printed.
fn calibrate_on_classes(desk: &Desk, flags: &str, prepare: impl Fn(&str)) -> String {
    for (seed, count) in [(1, 10), (2, 10), (3, 20)] {
        let run = format!("runs/{seed}");
        desk.run(
            &format!("sim s.score --lab lab.toml {flags} --set lab.pc.count={count} --seed {seed} --out {run}"),
            0,
        );
        pass_off_as_real(desk, &run);
        prepare(&run);
    }
    let said = desk.run("calibrate runs", 0);
    println!("{said}");
    said
}

/// Makes a dry run's folder say that it was measured, so that what a lab is really like can be planted.
fn pass_off_as_real(desk: &Desk, run: &str) {
    let (dir, origin) = (desk.path(run), Origin::Measured);
    std::fs::remove_file(dir.join(downbeat_store::CHECKSUMS)).unwrap();
    rewrite(&dir, |row| ActionRow { origin, assumed: false, ..row });
    rewrite(&dir, |row| TransferRow { origin, ..row });
    rewrite(&dir, |row| NetworkRow { origin, ..row });
    rewrite(&dir, |row: RequestRow| {
        let sent_ns = row.first_byte_ns.zip(row.waiting_ns.zip(row.service_ns)).map(|(all, (a, b))| all - a - b);
        RequestRow { origin, sent_ns, ..row }
    });
    let mut manifest = desk.json(&format!("{run}/run.json"));
    (manifest["mode"], manifest["invocation"]["venue"]) = ("real".into(), "real".into());
    desk.write(&format!("{run}/run.json"), manifest.to_string());
}

fn rewrite<T: Table>(dir: &std::path::Path, change: impl Fn(T) -> T) {
    let (mut names, mut rows) = (Names::default(), Vec::new());
    table::read(dir, &[], &mut names, |row, _| rows.push(change(row))).unwrap();
    let mut writer = Writer::create(dir, "planted").unwrap();
    rows.iter().for_each(|row| writer.push(row, &names).unwrap());
    writer.finish(&names, false).unwrap();
}
