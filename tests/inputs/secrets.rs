//! Every byte that a run leaves or prints is searched for its secrets.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use downbeat_store::Names;
use downbeat_store::rows::{self, EventRow};
use downbeat_store::table::{Value, scan};

use crate::support::{Desk, assert_has};

/// Each secret has this at its start, its middle and its end, so a search for it finds every spelling and most parts.
const MARK: &str = "Zq9";
const KEY: &str = "Zq9 \"k'e\\y<&>é  Zq9 of the-environment-Zq9";
const SET: &str = "--set password=Zq9-flag-Zq9 --set lab.pc.vars.root_password=Zq9-override-Zq9";

const LAB: &str =
    "[[server]]\nname = 'server'\nvars = { db = { password = 'Zq9-lab-Zq9', url = 'db://Zq9-lab-Zq9@x' } }
[[laptop]]\nname = 'pc'\ncount = 2\nwired = true\nvars = { token = 'Zq9-{n}-Zq9' }";

const SCORE: &str = r#"
secret key
secret pem
param password = "Zq9-default-Zq9" // or Zq9-default-Zq9
param api_token = ("Zq9-joi" +
  "ned-Zq9")
param tokens = 5
param pad = ""
let all-of = key + password + api_token + pem + server.vars.db.url
action Try(it) { shell('echo "no: $1" >&2; exit 3', it) }
function test_with(it) { log(it) }

suite "suite " + key { usecase "as " + password <requirement = key> {
  test "says " + all-of {
    [pc] { log("x" + all-of + vars); status(key); record(password, tokens); publish(key, it = pem) }
    [pc] { log("Zq9-default-Zq9") }
    [pc] {
      let said = shell('echo "$1"; echo "$1" >&2; echo "$1" > "kept-$2.log"; printf %s "$1" | tee bytes | wc -c', all-of, password)
      log(said)
      collect("kept-*.log")
      shell('for n in $(seq 9000); do printf "%s" "$1"; done > large', key)
      collect("large")
    }
  }
  test "cut" <needs = "says " + all-of> {
    for n in 0..12 {
      let fill = ""
      for _ in 1..(150 + 4 * n) { fill += "x" }
      [server] try { shell('echo "$1$2" >&2; exit 1', fill, key) } catch (local_exception) { log(error) }
    }
    try { shell("false; echo 'and so on to the end of what a title holds: " + password + "' >&2; exit 1") }
    catch (local_exception) { log(error) }
  }
} }
test_with(key)
test "escaped" { [server] exec(chance(100%) ? pem : "") }
test "calls" { [pc] combine Try(it = valid(key, pem)) }
test "fails" { expect(false, "with " + all-of) }
"#;

fn desk() -> Desk {
    Desk::new()
        .with("s.score", SCORE)
        .with("lab.toml", LAB)
        .with("secrets.toml", "pem = '''\nZq9-one-Zq9\nZq9-two-Zq9\n'''")
}

/// Runs the binary with `KEY` in its environment, and searches what it printed.
#[track_caller]
fn run(desk: &Desk, arguments: &str, code: i32) -> String {
    let done = desk.command(arguments).env("DOWNBEAT_SECRET_KEY", KEY).output().unwrap();
    let said = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
    assert!(done.status.code() == Some(code) && !said.contains(MARK), "{arguments}: {:?}\n{said}", done.status);
    said
}

/// Searches each name and byte below `path`, and the decoded cells of each table. Gives the number of masks.
fn search(path: &Path) -> usize {
    let look = |bytes: &[u8]| {
        let found = bytes.windows(MARK.len()).position(|window| window == MARK.as_bytes());
        let around = found.map(|at| String::from_utf8_lossy(&bytes[at.saturating_sub(100)..bytes.len().min(at + 100)]));
        assert_eq!(around, None, "in {}", path.display());
        bytes.windows(3).filter(|window| window == b"***").count()
    };
    look(path.file_name().unwrap().as_bytes());
    if path.is_dir() {
        return std::fs::read_dir(path).unwrap().map(|entry| search(&entry.unwrap().path())).sum();
    }
    let Some(&table) = rows::TABLES.iter().find(|table| table.path(path.parent().unwrap()) == path) else {
        return look(&std::fs::read(path).unwrap());
    };
    let mut masks = 0;
    let read = scan(path.parent().unwrap(), table, &[], &mut Names::default(), |columns, rows, names| {
        for column in columns {
            for _ in 0..rows {
                masks += if let Value::Text(text) = column.value(names) { look(text.as_bytes()) } else { 0 };
            }
        }
        Ok(())
    });
    read.map(|()| masks).unwrap()
}

fn logs(desk: &Desk, run: &str) -> Vec<String> {
    desk.rows(run, |row: EventRow, names| (&names[row.kind] == "log").then_some(row.message))
}

#[test]
fn a_dry_run_leaves_no_secret_and_its_folder_runs_again_without_any() {
    let desk = desk();
    run(&desk, &format!("sim s.score --lab lab.toml --secrets secrets.toml {SET} --out out --json"), 1);
    run(&desk, "export out", 0);
    assert!(search(&desk.path("out")) > 100);
    let manifest = desk.json("out/run.json");
    assert_eq!([&manifest["parameters"]["password"], &manifest["parameters"]["tokens"]], ["***", "5"]);
    assert_eq!(desk.read("out/s.score").lines().count(), SCORE.lines().count());

    let command: Vec<String> = serde_json::from_value(manifest["command"].clone()).unwrap();
    let again = desk.command("").args(command).args(["--out", "../again"]).current_dir(desk.path("out")).output();
    assert_eq!(again.unwrap().status.code(), Some(1));
    assert_eq!(logs(&desk, "again").len(), logs(&desk, "out").len());
    run(&desk, "check s.score --lab lab.toml --list", 0);
    run(&desk, &format!("sim s.score --lab lab.toml {SET} --only 'as Zq9-flag-Zq9' --out some"), 0);
    search(&desk.path("some"));
}

#[test]
fn a_real_run_uses_the_true_values_and_keeps_none() {
    let desk = desk();
    run(&desk, &format!("run --local s.score --lab lab.toml --secrets secrets.toml {SET} --out out"), 1);
    search(&desk.path("out"));
    let all = [KEY, "Zq9-flag-Zq9", "Zq9-joined-Zq9", "Zq9-one-Zq9\nZq9-two-Zq9\n", "db://Zq9-lab-Zq9@x"].concat();
    assert_has(&logs(&desk, "out").concat(), &[&format!("\n{}\n", all.len()), "xxx***"]);
    assert_has(&desk.read("out/output/pc-001.log"), &["db://***@x"]);
    let folder = std::fs::read_dir(desk.path("out/files")).unwrap().next().unwrap().unwrap().path().join("pc-001");
    assert_eq!(std::fs::read(folder.join("large")).unwrap(), vec![b'*'; KEY.len() * 9000]);
    assert_eq!(std::fs::read(folder.join("kept-____________.log")).unwrap().len(), all.len() + 1);
}

#[test]
fn output_that_is_cut_within_a_secret_keeps_no_part_of_it() {
    let score = "secret key\n[server] shell('yes \"$1\" | head -n 400000', key)";
    let desk = desk().with("s.score", score);
    run(&desk, "run --local s.score --lab lab.toml --out out", 0);
    search(&desk.path("out"));
    assert_has(&desk.read("out/output/server.log"), &["***\n[downbeat: ", "were cut here]\n***\n"]);
}

#[test]
fn the_journal_holds_no_secret() {
    let score = "secret key\nlog('the ' + key)\nsleep(1s)\nshell('cp out/journal kept')";
    let desk = desk().with("s.score", score);
    run(&desk, "run --local s.score --lab lab.toml --set key=Zq9-x-Zq9 --out out", 0);
    assert!(search(&desk.path("kept")) >= 2);
}

#[test]
fn a_real_run_without_a_secret_is_refused_and_a_dry_one_needs_none() {
    let desk = desk().with("s.score", "secret pin\n[server] log(pin + vars.token)");
    desk.write("lab.toml", "[[server]]\nname = 'server'\nvars = { token = '***' }");
    desk.run("sim s.score --lab lab.toml --out dry", 0);
    let said = desk.run("run --local s.score --lab lab.toml --out out", 2);
    assert_has(&said, &["set DOWNBEAT_SECRET_PIN", "set DOWNBEAT_SECRET_TOKEN"]);
    assert!(!desk.path("out").exists());

    desk.write("s.score", "secret pin\n[server] log(len(pin) + ' ' + len(vars.token))");
    desk.write("secrets.toml", "pin = 'Zq9-file'");
    for (n, (flags, lengths)) in
        [("", "5 6"), ("--secrets secrets.toml", "8 6"), ("--secrets secrets.toml --set pin=Zq9-set", "7 6")]
            .iter()
            .enumerate()
    {
        let mut command = desk.command(&format!("run --local s.score --lab lab.toml --out {n} {flags}"));
        assert!(
            command
                .envs([("DOWNBEAT_SECRET_PIN", "Zq9-e"), ("DOWNBEAT_SECRET_TOKEN", "Zq9-en")])
                .output()
                .unwrap()
                .status
                .success()
        );
        assert_eq!(logs(&desk, &n.to_string()), [*lengths]);
    }
}

#[test]
fn no_mistake_shows_a_secret() {
    for (file, text, flags) in [
        ("s.score", "param password = \"Zq9-a-Zq9\" oops(", ""),
        ("s.score", "param password = \"Zq9-never-closed", ""),
        ("s.score", "secret pin = 'Zq9-b-Zq9'", ""),
        ("s.score", "secret pin", "--set pni=Zq9-c-Zq9"),
        ("s.score", "secret pin", "--set Zq9-d-Zq9"),
        ("s.score", "secret key\nlog('x', level = key)", ""),
        ("s.score", "secret key\nparam n = number(key)", ""),
        ("s.score", "param pin_password = 1234", "--set pin_password=Zq9-e-Zq9"),
        ("s.score", "log(1)", "--set lab.sever.vars.password=Zq9-f-Zq9"),
        ("lab.toml", "[[server]]\nname = 's'\nvars = { password = 'Zq9-g-Zq9', }}", ""),
        ("lab.toml", "[[server]]\nname = 's'\nvar = { password = 'Zq9-h-Zq9' }", ""),
        ("lab.toml", "[[server]]\nname = 's'\nvars = { password = 'Zq9-i-Zq9', x = nan }", ""),
        ("secrets.toml", "pin=Zq9-j-Zq9", "--secrets secrets.toml"),
        ("secrets.toml", "Zq9-k-Zq9", "--secrets secrets.toml"),
    ] {
        run(&desk().with(file, text), &format!("sim s.score --lab lab.toml {flags}"), 2);
    }
}

#[test]
fn a_sweep_and_a_rehearsal_show_no_secret_and_none_can_be_varied() {
    let (desk, inputs) = (desk(), format!("s.score --lab lab.toml --secrets secrets.toml {SET}"));
    assert_has(&run(&desk, &format!("sweep {inputs} --seeds 2 --vary tokens=1,2 --out out"), 1), &["--set 'tokens=1'"]);
    run(&desk, &format!("sweep {inputs} --seeds 2 --vary tokens=1,2 --out out --json"), 1);
    run(&desk, "compare out out", 0);
    assert!(search(&desk.path("out")) > 100);
    run(&desk, &format!("rehearse {inputs}"), 1);
    for varied in ["key", "lab.server.vars.token"] {
        let said = run(&desk, &format!("sweep {inputs} --vary {varied}=Zq9-1st,Zq9-2nd --out no"), 2);
        assert!(said.contains("cannot be varied") && !desk.path("no").exists(), "{said}");
    }
}

#[test]
fn a_nightly_its_pages_and_its_message_show_no_secret() {
    let plan =
        "secrets = 'secrets.toml'\nnotify = ['sh', '-c', 'cat > results/mail; echo $DOWNBEAT_HEADLINE >> results/mail']
[[part]]\nname = 'app'\nversion = '1'\n[[lab]]\nname = 'here'\nmode = 'local'\nfile = 'lab.toml'
[[score]]\nfile = 's.score'\nset = { password = 'Zq9-plan-Zq9' }\n";
    let desk = desk().with("plan.toml", plan);
    run(&desk, "nightly plan.toml --junit results/copy.xml", 1);
    assert_has(&desk.read("results/mail"), &["with ***"]);
    assert!(search(&desk.path("results")) > 100);

    desk.write("plan.toml", format!("{plan}vary = {{ key = ['Zq9-1st', 'Zq9-2nd'] }}"));
    assert_has(&run(&desk, "nightly plan.toml", 2), &["cannot be varied"]);
    search(&desk.path("results"));
}

#[test]
fn no_collected_folder_is_named_after_a_part_of_a_secret() {
    let score = r#"secret key
        test "t" { [server] { shell('mkdir -p d/$1 d/empty; touch d/$1/f', key); collect("d"); collect("d/" + key) } }"#;
    let desk = desk().with("s.score", score);
    run(&desk, "run --local s.score --lab lab.toml --set key=Zq9a/Zq9b/Zq9c --out out", 0);
    search(&desk.path("out"));
    assert!(["d/____/____/____/f", "d/empty"].iter().all(|it| desk.path("out/files/t/server").join(it).exists()));
}

#[test]
fn names_in_any_case_and_the_usual_headings_are_secret() {
    let score = "param PassWord = 'Zq-param'\nlet rows = csv('a.csv')\nlog(rows[0]); log(PassWord)";
    let desk = Desk::new()
        .with("s.score", score)
        .with("lab.toml", "[[laptop]]\nname = 'pc'\nwired = true\nvars = { ToKen = 'Zq-variable' }")
        .with("a.csv", "user,PassWord,pwd,PW,Passcode,Passwort,API_Key\nada,Zq-1,Zq-2,Zq-3,Zq-4,Zq-5,Zq-6\n");
    desk.run("sim s.score --lab lab.toml --out out", 0);
    assert!(desk.read("out/score/a.csv").contains("ada"));
    for extension in ["csv", "score", "toml", "json", "html"] {
        for file in crate::support::files_in(&desk.path("out"), extension) {
            assert!(!std::fs::read_to_string(&file).unwrap().contains("Zq-"), "{}", file.display());
        }
    }
}
