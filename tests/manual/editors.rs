//! What editors and shells are given.

use std::process::Command;

use crate::support::{Desk, files_in, needs_command, source};

const VALIDATE: &str = "
import json, sys, tomllib, jsonschema
for path in sys.argv[1:]:
    document = tomllib.load(open(path, 'rb'))
    jsonschema.validate(document, json.load(open('plan.json' if 'score' in document else 'lab.json')))
assert not jsonschema.Draft7Validator(json.load(open('lab.json'))).is_valid({'server': [{'name': 's', 'signal': -50}]})
";

#[test]
fn the_schemas_accept_every_scenarios_lab_and_plan() {
    if !needs_command(&["python3", "-c", "import tomllib, jsonschema"]) {
        return;
    }
    let desk = Desk::new();
    ["lab", "plan"].iter().for_each(|kind| desk.write(&format!("{kind}.json"), desk.run(&format!("schema {kind}"), 0)));
    let files = files_in(&source("scenarios"), "toml");
    let done = Command::new("python3").args(["-c", VALIDATE]).args(files).current_dir(desk.path("")).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
}

#[test]
fn bash_completes_a_command() {
    if !needs_command(&["bash", "--version"]) {
        return;
    }
    let script = Desk::new().run("completions bash", 0)
        + "\nCOMP_WORDS=(downbeat reh); COMP_CWORD=1; _downbeat downbeat reh downbeat; echo ${COMPREPLY[@]}";
    let desk = Desk::new().with("try.bash", script);
    assert_eq!(Command::new("bash").arg(desk.path("try.bash")).output().unwrap().stdout, b"rehearse\n");
}

#[test]
fn init_overwrites_nothing() {
    let desk = Desk::new().with("demo/lab.toml", "mine");
    desk.run("init demo", 2);
    assert_eq!((desk.read("demo/lab.toml").as_str(), desk.path("demo/class.score").exists()), ("mine", false));
}

#[test]
fn colour_is_left_out_on_request() {
    let desk = Desk::new().with("s.score", "slep(1s)");
    let coloured = |name: &str| {
        desk.command("check s.score").env("CLICOLOR_FORCE", "1").env(name, "1").output().unwrap().stderr.contains(&0x1b)
    };
    assert_eq!([coloured("CLICOLOR"), coloured("NO_COLOR")], [true, false]);
}
