//! A fit as people edit it.

use crate::support::assert_has;
use crate::{desk, times};

const SCORE: &str = "action Build() { exec('make') }\n[students] Build";

#[test]
fn every_mistake_is_shown_in_its_place() {
    let fit = "start_dealy = '1ms'
[[action]]\nname = 'Build'\nduration = 'lognormal(80, 0.4)'\nfailure_rate = 5
[[action]]\nname = 'Biuld'\noperation = 'exce'\nduration = [['0%', '2s'], ['100%', '1s']]
[[action]]\nname = 'Other'
[[machine]]\nname = 'sever'\nsped = 2
[[link]]";
    let said = desk(SCORE).with("fit.toml", fit).run("sim s.score --lab lab.toml --fit fit.toml", 2);
    let meant = ["start_delay", "Build", "exec", "server", "speed"].map(|word| format!("did you mean `{word}`?"));
    assert_has(&said, &meant.each_ref().map(String::as_str));
    assert_has(
        &said,
        &["fit.toml:4:12", "with its unit", "a share from 0 to 1", "may fall", "no `duration`", "no `link`"],
    );
}

#[test]
fn a_file_that_is_no_fit_is_refused() {
    let desk = desk(SCORE).with("empty.toml", "# nothing");
    for (file, why) in [("empty", "is empty"), ("lab", "a fit has no `laptop`"), ("none", "no such file")] {
        assert_has(&desk.run(&format!("sim s.score --lab lab.toml --fit {file}.toml"), 2), &[why]);
    }
}

#[test]
fn windows_line_ends_spaces_and_capitals_change_nothing() {
    let desk = desk(SCORE)
        .with("a.toml", "[[action]]\nname = 'Build'\nduration = '5ms + exponential(1s)'")
        .with("b.toml", "\u{feff}[[action]]\r\nname = 'Build'\r\nduration = ' 5 ms+Exponential ( 1000 MS ) '\r\n");
    let [a, b] = ["a", "b"].map(|name| {
        desk.run(&format!("sim s.score --lab lab.toml --fit {name}.toml --out {name}"), 0);
        times(&desk, name, "Build")
    });
    assert!(a == b && a[0] < a[7]);
}

#[test]
fn the_manuals_example_is_a_fit() {
    let page = include_str!("../../docs/calibration.md");
    let example = page.split("```fit").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let said = desk("action Unpack() { exec('tar') }\naction HandIn() { exec('post') }")
        .with("fit.toml", example)
        .run("check s.score --fit fit.toml", 0);
    assert_eq!(said, "s.score: no mistakes\n");
}

#[test]
fn a_table_or_key_that_would_never_be_used_is_refused() {
    let build = "[[action]]\nname = 'Build'\nduration = '1s'\n";
    for (fit, why) in [
        ("[[action]]\nname = 'Deploy'\nduration = '1s'".into(), "the score has no action `Deploy`"),
        (format!("{build}step = '[pc] Other'"), "the score has no step"),
        (format!("{build}fails_after = '1s'"), "no call fails"),
        (format!("{build}sleeps = 2"), "with a `model` body"),
        (format!("{build}{build}operation = 'exec'"), "times the whole of `Build`"),
        (format!("{build}server = 'db'"), "no [[server]] table is for `db`"),
        (format!("{build}down = '1MB'"), "for the operation `http`"),
        (format!("{build}slows = true"), "no `load`"),
        ("[[server]]\nname = 'db'\nworkers = 2".into(), "`db` is no component"),
        ("[[server]]\nname = 'server'".into(), "no `workers`"),
        ("[[machine]]\nname = 'printer'\nspeed = 2".into(), "the lab has no `printer`"),
        ("[[machine]]\nname = 'server'\nbackground = 0.2".into(), "no access point"),
    ] {
        assert_has(&desk(SCORE).with("fit.toml", fit).run("check s.score --lab lab.toml --fit fit.toml", 2), &[why]);
    }
    let used = format!("{build}step = '[students] Build'\n[[machine]]\nname = 'pc-050'\nlink_rate = '1Mbps'");
    desk(SCORE).with("fit.toml", used).run("check s.score --lab lab.toml --fit fit.toml", 0);
}

#[test]
fn a_calibrated_fit_may_know_of_other_scores_if_it_knows_this_one() {
    for (known, code) in [("Build", 0), ("Install", 2)] {
        let fit: String =
            [known, "Deploy"].map(|name| format!("[[action]]\nname = '{name}'\nduration = '1s'\n")).concat();
        let desk = desk(SCORE).with("fit.toml", downbeat_fit::seal::sealed(&fit));
        assert_has(&desk.run("check s.score --lab lab.toml --fit fit.toml", code), &["no action `Deploy`"]);
    }
}
