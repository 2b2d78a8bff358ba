//! `copy` and `collect` carry everything or say what they cannot, and leave nothing half-written.
#![cfg(target_os = "linux")]

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::harness::{Desk, Running, check, eventually};
use crate::loopback::{agent, server};
use crate::support::{assert_has, needs_command};

/// A desk whose member `a` works in `work/a`.
fn lab() -> (Desk, Running) {
    let desk = Desk::new();
    let (agent, address) = agent(&desk, "work");
    desk.write("lab.toml", server("a", &address) + "grace = '60s'\n");
    (desk, agent)
}

/// diff follows links, and names a folder that only one side has.
fn assert_same(left: &Path, right: &Path) {
    assert_eq!(check(Command::new("diff").arg("-r").arg(left).arg(right)), "");
}

#[test]
fn empty_folders_linked_folders_and_odd_names_travel_both_ways() {
    let (desk, _agent) = lab();
    desk.write("outside/lib.so", "library");
    fs::create_dir_all(desk.path("build/cache/empty")).unwrap();
    symlink("../outside", desk.path("build/lib")).unwrap();
    symlink("lib", desk.path("build/lib64")).unwrap();
    for name in [&b"\xfe.log"[..], b"\xff.log", b"plain.log"] {
        fs::write(desk.path("build").join(OsStr::from_bytes(name)), name).unwrap();
    }
    let score = r#"test "t" { [a] {
        copy("build", "app"); copy("build", "app")
        shell('ln -s app/lib linked')
        collect("app"); collect("linked"); collect("app/*.log")
    } }"#;
    let collected = desk.run("", score).ends(0).folder.join("files/t/a");
    assert_same(&desk.path("build"), &desk.path("work/a/app"));
    assert_same(&desk.path("build"), &collected.join("app"));
    assert_same(&desk.path("outside"), &collected.join("linked"));
    for name in [&b"\xfe.log"[..], b"\xff.log", b"plain.log"] {
        assert_eq!(fs::read(collected.join(OsStr::from_bytes(name))).unwrap(), name);
    }
}

#[test]
fn what_cannot_be_carried_fails_by_name() {
    let (desk, _agent) = lab();
    for folder in ["build", "work/a/logs"] {
        desk.write(&format!("{folder}/sub/good"), "good");
        symlink("..", desk.path(&format!("{folder}/sub/up"))).unwrap();
        symlink("nowhere", desk.path(&format!("{folder}/dangling"))).unwrap();
        check(Command::new("mkfifo").arg(desk.path(&format!("{folder}/pipe"))));
    }
    let score = r#"test "t" { [a] {
        try { copy("build", "app") } catch (local_exception) { log(error) }
        try { collect("logs") } catch (local_exception) { log(error) }
        try { collect("logs/*") } catch (local_exception) { log(error) }
    } }"#;
    let run = desk.run("", score).ends(0);
    let errors = run.events("log");
    assert_eq!(errors.len(), 3);
    for error in errors {
        let reasons =
            ["dangling (it is a link to nothing)", "pipe (it is neither", "(it is a link to a folder that it is in)"];
        assert_has(&error, &reasons);
    }
    assert!(!desk.path("work/a/app").exists());
    assert_eq!([run.file("files/t/a/logs/sub/good"), run.file("files/t/a/sub/good")], ["good", "good"]);
}

/// Whether the process has a file open in `folder` that it has written to.
fn is_writing(process: &Running, folder: &Path) -> bool {
    let mut open = fs::read_dir(format!("/proc/{}/fd", process.id())).unwrap().flatten().map(|file| file.path());
    open.any(|file| {
        file.read_link().is_ok_and(|to| to.starts_with(folder))
            && file.metadata().is_ok_and(|found| found.is_file() && found.len() > 0)
    })
}

#[test]
fn a_killed_receiver_leaves_no_partial_file() {
    let (desk, mut agent) = lab();
    fs::create_dir_all(desk.path("work/a")).unwrap();
    for name in ["huge", "work/a/huge"] {
        fs::File::create(desk.path(name)).unwrap().set_len(50 << 30).unwrap();
    }
    let mut run = desk.run("", "test 't' { [a] par { collect('huge'); copy('huge', 'in/') } }");
    let folders = [run.folder.join("files/t/a"), desk.path("work/a/in")];
    eventually("both were writing", || is_writing(&run, &folders[0]) && is_writing(&agent, &folders[1]));
    agent.signal("STOP");
    run.kill();
    agent.kill();
    assert_eq!(folders.map(|folder| folder.read_dir().unwrap().count()), [0, 0]);
}

#[test]
fn a_full_disk_on_the_conductor_ends_the_run_with_4_whatever_the_score_catches() {
    let fill = r#"mkdir -p disk && mount -t tmpfs -o size=4m none disk && "$@"; code=$?
        find disk -size +1024k -name big -o -name '.downbeat*' > left; exit $code"#;
    let launcher = ["unshare", "-Urm", "sh", "-c", fill, "sh"];
    if !needs_command(&["unshare", "-Urm", "mount", "-t", "tmpfs", "none", "/tmp"]) {
        return;
    }
    for (step, file) in [
        ("collect('big')", "files/t/a/big"),
        ("try { collect('big') } catch (local_exception) { }", "files/t/a/big"),
        ("exec('cat', 'big')", "output/a.log"),
    ] {
        let (mut desk, _agent) = lab();
        desk.write("work/a/big", vec![b'x'; 8 << 20]);
        desk.write("s.score", format!("test 't' {{ [a] {step} }}"));
        desk.launcher = launcher.map(String::from).into();
        let said = desk.downbeat("run s.score --lab lab.toml --out disk/out", 4);
        assert_has(&said, &[file, "No space left"]);
        assert_eq!(desk.read("left"), "");
    }
}
