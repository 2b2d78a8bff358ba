//! A night that reuses passes judges a build as one that runs every test would.

use crate::nightly::{desk, night, ran, runs};
use crate::support::{assert_has, files_in};

#[test]
fn a_foreseen_test_that_never_runs_leaves_the_build_undecided_every_night() {
    for score in [
        "for name in split(exec('true', assume = 'login').stdout) { test 'api ' + name { [pc] ping() } }",
        "let ok = exec('true', assume = 'y').stdout\ntest 'a' { [pc] ping() }\nif ok != 'y' { return }\ntest 'api login' {}",
        "let built = exec('true', assume = 'login').stdout\ntest 'smoke' { [pc] ping() }
        for name in split(built) { test 'api ' + name { [pc] exec('false') } }",
        "for name in split(exec('echo', 'a', assume = 'a b').stdout) { test 'api login' { [pc] ping() } }",
        "for name in split(exec('echo', 'x', assume = 'x').stdout + exec('echo', 'y').stdout) { test name { [pc] ping() } }
        if exec('true', assume = 'y').stdout == 'y' { test 'api login' {} }",
    ] {
        let desk = desk("local", score);
        for _ in 0..2 {
            assert_eq!(night(&desk, "--junit ci.xml", 3)["build"], "undecided", "{score}");
            assert_has(&desk.read("ci.xml"), &["<error", "did not run: api login"]);
        }
    }
}

#[test]
fn a_test_that_goes_missing_loses_its_pass() {
    let score = "for name in split(exec('cat', 'names', assume = 'login').stdout) { test name { [pc] ping() } }";
    let desk = desk("local", score).with("names", "login");
    assert_eq!(runs(&desk, "", 0), "login");
    desk.write("names", "");
    assert_eq!([runs(&desk, "--all", 3), runs(&desk, "", 3)], ["", ""]);
}

#[test]
fn tests_under_other_names_than_were_assumed_stand_in_their_place() {
    let score = "for name in split(exec('echo', 'x y', assume = 'a b c').stdout) { test name { [pc] ping() } }";
    let desk = desk("local", score);
    for _ in 0..2 {
        let night = night(&desk, "", 0);
        assert_eq!(ran(&desk, &night), "x y");
        assert!(night["jobs"][0]["tests"].as_array().unwrap().iter().all(|test| test["verdict"] == "passed"));
    }
}

#[test]
fn a_test_runs_with_those_that_assign_what_it_reads() {
    for (score, wanted) in [
        ("let v = 0\ntest 'a' CORE { v = 1 }\ntest 'b' INK { expect(v == 1) }", "a b"),
        (
            "let v = 0\nfunction Set() { v += 1 }\nlet f = Set\ntest 'a' CORE { f() }\ntest 'b' INK { expect(v == 1) }",
            "a b",
        ),
        ("let v = 0\ntest 'a' CORE { v = 1 }\nlet w = v\ntest 'b' INK { expect(w == 1) }", "a b"),
        ("let v = 0\ntest 'a' CORE { v = 1 }\nif v == 1 { test 'b' INK {} } else { test 'never' INK {} }", "a b"),
        (
            "suite 's' { let v = 0\ntest 'a' CORE { v = 1 }\ntest 'b' INK { if false { v = 2 }; expect(v == 1) } }",
            "a b",
        ),
        ("test 'a' CORE { v = 1 }\ntest 'b' INK { v = 2; expect(v == 2) }", "b"),
        ("let v = 0\ntest 'a' CORE { [pc] v = 1 }\ntest 'b' INK { expect(v == 0) }", "b"),
    ] {
        let score = score.replace("CORE", "<covers = 'core'>").replace("INK", "<covers = 'ink'>");
        let desk = desk("simulated", &format!("test 'c' <covers = 'quiz'> {{ [pc] ping() }}\n{score}"));
        assert_eq!([runs(&desk, "", 0), runs(&desk, "--part ink=2", 0)], ["c a b", wanted], "{score}");
        assert_eq!(runs(&desk, "--part ink=2", 0), "", "{score}");
        assert_eq!(runs(&desk, "--part core=2", 0), if wanted == "b" { "c a" } else { "c a b" }, "{score}");
    }
}

#[test]
fn a_rejected_build_stays_rejected_when_nothing_has_changed() {
    for tests in [
        "let v = ''\ntest 'a' CORE { v = 'x' }\ntest 'b' INK { expect(v == '') }",
        "test 'a' CORE { [pc] shell('touch left') }\ntest 'b' INK { [pc] shell('test ! -e left') }",
    ] {
        let tests = tests.replace("CORE", "<covers = 'core'>").replace("INK", "<covers = 'ink'>");
        let desk = desk("local", &format!("{tests}\ntest 'c' <covers = 'core'> {{ [pc] ping() }}"));
        assert_eq!([1, 2, 3].map(|_| runs(&desk, "", 1)), ["a b c", "a b", "a b"], "{tests}");
    }
}

#[cfg(unix)]
#[test]
fn a_file_that_may_no_longer_be_run_has_changed() {
    use std::os::unix::fs::PermissionsExt;

    for part in ["name = 'ink'", "name = 'ink'\nfiles = 'x.sh'"] {
        let desk =
            desk("local", "test 'a' { [pc] { copy('x.sh', 'x.sh'); exec('./x.sh') } }").with("x.sh", "#!/bin/sh\n");
        desk.write("plan.toml", desk.read("plan.toml").replace("name = 'ink'", part));
        let chmod = |mode| std::fs::set_permissions(desk.path("x.sh"), PermissionsExt::from_mode(mode)).unwrap();
        chmod(0o755);
        assert_eq!([runs(&desk, "", 0), runs(&desk, "", 0)], ["a", ""]);
        chmod(0o644);
        assert_eq!(runs(&desk, "", 1), "a");
    }
}

#[test]
fn without_a_labs_key_a_secret_leaves_no_fingerprint_that_could_be_made_again() {
    let desk = desk("local", "secret pw\ntest 'a' { [pc] exec('test', pw, '=', 'hunter22') }");
    desk.write("plan.toml", format!("secrets = 'secrets.toml'\n{}", desk.read("plan.toml")));
    desk.write("secrets.toml", "pw = 'hunter22'");
    assert_eq!([runs(&desk, "", 0), runs(&desk, "", 0)], ["a", "a"]);
    assert_eq!(files_in(&desk.path("results/fingerprints"), "json").len(), 2);
}

#[test]
fn the_trends_name_a_run_that_cannot_be_read() {
    let desk = desk("simulated", "test 'a' { [pc] ping() }");
    let first = night(&desk, "", 0);
    let run = first["jobs"][0]["attempts"][0]["run"].as_str().unwrap();
    std::fs::remove_file(desk.path("results").join(run).join("run.json")).unwrap();
    assert_eq!(runs(&desk, "", 0), "a");
    assert_has(&desk.read("results/index.html"), &["Left out: ", "it has no run.json"]);
}
