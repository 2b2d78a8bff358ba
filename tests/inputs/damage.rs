//! Flipped bits in a finished run's files, under every command that reads them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use downbeat_core::random::Stream;

use crate::support::{Desk, files_in, needs_command, source};

const LAB: &str = "[[access_point]]\nname = 'ap'\n[[server]]\nname = 'server'\n[[laptop]]\nname = 'pc'\ncount = 4";
const SCORE: &str = r#"
action Answer(n) { sleep(lognormal(2s, 0.3)); send(to = server, size = 20KB); record("n", n) }
test "quiz" { for n in 1..5 { [pc] Answer(n) }; log("done") }
test "calls" { [pc] combine Answer(n = valid(1, 2, 3)) }
"#;

fn dry_run() -> Desk {
    let desk = Desk::new().with("lab.toml", LAB).with("s.score", SCORE);
    ["run", "other"].iter().for_each(|out| drop(desk.run(&format!("sim s.score --lab lab.toml --out {out}"), 0)));
    desk
}

/// Calls `read` with one bit flipped, `flips` times in each file. Every third flip is among a file's last bytes.
fn with_flips(files: &[PathBuf], flips: usize, mut read: impl FnMut(&str, usize, &str)) {
    for path in files {
        let (name, whole) = (path.file_name().unwrap().to_str().unwrap(), fs::read(path).unwrap());
        let mut stream = Stream::new(1, name, "flips");
        for round in 0..flips {
            let within = if round % 3 == 0 { whole.len().min(200) } else { whole.len() };
            let bit = stream.below(within as u64 * 8) as usize;
            let (mut bytes, at) = (whole.clone(), whole.len() - 1 - bit / 8);
            bytes[at] ^= 1 << (bit % 8);
            fs::write(path, bytes).unwrap();
            read(name, round, &format!("{name}, byte {at}, bit {}", bit % 8));
        }
        fs::write(path, whole).unwrap();
    }
}

#[track_caller]
fn assert_refused(desk: &Desk, command: &str, name: &str, flip: &str) {
    let (code, text) = desk.try_run(command);
    assert!(code == 2 && text.contains(name) && text.contains("is damaged"), "{command}: {flip}: {code}: {text}");
}

#[test]
fn every_flip_is_refused_by_name() {
    let desk = dry_run();
    let mut files = files_in(&desk.path("run"), "parquet");
    files.push(desk.path("run/run.json"));
    let commands = ["export run --out csv", "report run", "compare run other", "export run --format jsonl --out json"];
    with_flips(&files, 40, |name, round, flip| assert_refused(&desk, commands[round % 4], name, flip));
    commands.iter().for_each(|command| drop(desk.run(command, 0)));

    let events = [desk.path("run/events.parquet")];
    let commands = ["ctl logs --run run", "sim s.score --lab lab.toml --replay run"];
    with_flips(&events, 10, |name, round, flip| assert_refused(&desk, commands[round % 2], name, flip));
}

#[test]
fn calibrate_refuses_a_flip_in_what_it_learns_from() {
    let desk = Desk::new().with("lab.toml", "[[server]]\nname = 's'").with("s.score", "[s] exec('true')");
    ["a", "b"].iter().for_each(|out| drop(desk.run(&format!("run s.score --lab lab.toml --local --out {out}"), 0)));
    let files = ["actions", "steps", "transfers", "network"].map(|table| desk.path(&format!("b/{table}.parquet")));
    with_flips(&files, 10, |name, _, flip| assert_refused(&desk, "calibrate a b", name, flip));
}

#[test]
fn a_damaged_summary_is_made_again_from_the_tables() {
    let desk = dry_run();
    let whole = downbeat_store::read_summary(&desk.path("run")).unwrap();
    with_flips(&[desk.path("run/summary.json")], 60, |_, _, flip| {
        assert_eq!(downbeat_store::read_summary(&desk.path("run")).unwrap(), whole, "{flip}");
    });
}

#[test]
fn a_table_from_another_run_is_refused() {
    let desk = dry_run();
    fs::copy(desk.path("other/tests.parquet"), desk.path("run/tests.parquet")).unwrap();
    assert_refused(&desk, "report run", "tests.parquet", "swapped");
}

#[test]
fn damage_to_a_folder_without_checksums_is_never_a_panic() {
    let desk = Desk::new();
    for entry in fs::read_dir(source("analysis/store/tests/format-1/finished")).unwrap().map(Result::unwrap) {
        desk.write(&format!("run/{}", entry.file_name().display()), fs::read(entry.path()).unwrap());
    }
    let commands = ["export run --out csv", "report run", "compare run run", "export run --format hdr --out hdr"];
    commands.iter().for_each(|command| drop(desk.run(command, 0)));
    with_flips(&files_in(&desk.path("run"), "parquet"), 40, |name, round, flip| {
        let (code, text) = desk.try_run(commands[round % 4]);
        assert!(
            (code == 0 || code == 2 && text.contains(name)) && !text.contains("panicked"),
            "{flip}: {code}: {text}"
        );
    });
}

#[test]
fn xxhsum_reads_the_checksums() {
    if needs_command(&["xxhsum", "--version"]) {
        let desk = dry_run();
        let check = Command::new("xxhsum").args(["-c", "checksums.txt"]).current_dir(desk.path("run")).output();
        let done = check.unwrap();
        assert!(done.status.success() && String::from_utf8_lossy(&done.stdout).contains("run.json: OK"), "{done:?}");
    }
}
