//! Bad input, and good input as people save it.

use crate::repeat::tables;
use crate::support::{Desk, assert_has};
use crate::{ROOM, SIM, desk};

#[track_caller]
fn refused(desk: Desk, flags: &str, expected: &[&str]) {
    for command in [format!("{SIM} {flags}"), format!("{SIM} {flags} --out out")] {
        let text = desk.run(&command, 2);
        assert_has(&text, expected);
        assert!(!text.contains("panicked") && !text.contains('\x1b'), "{text}");
    }
    assert!(!desk.path("runs").exists() && !desk.path("out").exists());
}

#[test]
fn mistakes_in_the_score_and_the_lab_are_reported_together() {
    let desk = desk("\n[studnets] Answer(3)").with("lab.toml", ROOM.replace("standard", "standrad"));
    let expected = [
        "--> s.score:2:2",
        "^^^^^^^^ did you mean `students`?",
        "named `Answer`",
        "--> lab.toml:4:1",
        "did you mean `standard`?",
    ];
    assert_has(&desk.run("check s.score --lab lab.toml", 2), &expected);
    refused(desk, "", &expected);
}

#[test]
fn bad_input_names_its_cause_and_leaves_no_folder() {
    refused(Desk::new(), "", &["cannot read the score `s.score`: there is no such file"]);
    refused(desk("").with("s.score", b"log('\xe9')"), "", &["line 1 is not UTF-8"]);
    refused(desk(&" ".repeat(5 << 20)), "", &["over the limit of 4 MiB"]);
    refused(desk("import 's.score'"), "", &["cycle"]);
    refused(desk("group g = pick(students, 5)"), "", &["cannot pick 5 from `students`, which has 4"]);
    refused(desk("group a = b\ngroup b = a"), "", &["depends on itself"]);
    refused(desk("param p = exec('x').code"), "", &["cannot depend on what happens in the run"]);
    refused(desk("").with("lab.toml", "[[laptop]\n"), "", &["not valid TOML", "lab.toml:1"]);
    refused(desk("param n = 1"), "--set n=many", &["--set n", "`many`"]);
    refused(desk(""), "--set lab.student.count=-1", &["whole number"]);
    refused(desk(""), "--group lead=student-009", &["the lab has no `student-009`"]);
    refused(desk(""), "--interval 0s", &["1ms or more"]);
    refused(desk(""), "--replay nowhere", &["nowhere"]);
}

#[test]
fn files_saved_on_windows_give_the_same_rows() {
    let score = "import 'Bücher und 本/lib.score'\n[students] { Grüßen('a\nb') }";
    let library = "action Grüßen(text) {\n  log(text)\n  send(to = server, size = 10KB)\n}";
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let clean = desk(score).with("Bücher und 本/lib.score", library);
    let other = desk(&saved(score))
        .with("Bücher und 本/lib.score", saved(library))
        .with("lab.toml", saved(&ROOM.replace("\"g\"", "'G'")));
    [&clean, &other].iter().for_each(|desk| drop(desk.run(&format!("{SIM} --out out"), 0)));
    assert_eq!(tables(&clean, "out"), tables(&other, "out"));
}
