//! What a score reads is checked before the run, and is an input of it.

use downbeat_store::rows::EventRow;

use crate::support::{Desk, assert_has};

const LAB: &str = "[[laptop]]\nname = 'pc'\ncount = 2\nwired = true";
const ACCOUNTS: &str = "user,Password,pin\nada,\"Zq9\"\"a,b\\Zq9\",Zq9-1\nben,password,Zq9-2\n";
const LOGIN: &str = r#"
let accounts = csv("../data/accounts.csv", secret = ["pin"])
let app = parse_json(read("app.json"))
param login = { user = "root", password = "Zq9-param-Zq9" }
[pc] {
  let me = accounts[index]
  log("\(me.user) of \(env("SITE", "nowhere")) on \(app.port)")
  log(json({ again = json([me, app, login]), key = env("API_KEY", secret = true), pem = read("pem", secret = true) }))
  write("in/here.json", me)
  expect(parse_json(exec("cat", "in/here.json", assume = me).stdout) == me)
  collect("in/here.json")
}"#;

fn desk() -> Desk {
    let app = r#"{"port": 8080, "db": {"token": "Zq9-json-Zq9", "root_password": 918273645}}"#;
    let desk = Desk::new().with("lab.toml", LAB).with("data/accounts.csv", ACCOUNTS).with("s/s.score", LOGIN);
    desk.with("s/app.json", app).with("s/pem", "Zq9-first-line\r\nZq9-second-line\r\n")
}

fn logs(desk: &Desk, run: &str) -> Vec<String> {
    let mut logs = desk.rows(run, |row: EventRow, names| (&names[row.kind] == "log").then_some(row.message));
    logs.sort();
    logs
}

fn all_bytes(path: &std::path::Path) -> Vec<u8> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| all_bytes(&entry.unwrap().path())).collect(),
        Err(_) => std::fs::read(path).unwrap(),
    }
}

#[test]
fn a_run_keeps_what_it_read_but_no_secret_and_can_be_made_again_from_its_folder() {
    for venue in ["sim", "run --local"].into_iter().take(if cfg!(unix) { 2 } else { 1 }) {
        let desk = desk();
        let mut run = desk.command(&format!("{venue} s/s.score --lab lab.toml --out first"));
        let done = run.env("SITE", "leeds").env("API_KEY", "Zq9-env-Zq9").output().unwrap();
        assert!(done.status.success(), "{done:?}");
        let first = logs(&desk, "first");
        assert_eq!(first[..2], ["ada of leeds on 8080", "ben of leeds on 8080"]);
        let all = [all_bytes(&desk.path("first")), first.concat().into(), done.stdout, done.stderr].concat();
        for secret in ["Zq9", "918273645"] {
            assert!(!String::from_utf8_lossy(&all).contains(secret), "{venue} shows {secret}");
        }

        std::fs::remove_dir_all(desk.path("data")).unwrap();
        let stored: Vec<String> = serde_json::from_value(desk.json("first/run.json")["command"].clone()).unwrap();
        let mut again = desk.command("");
        again.args(stored).args(["--out", "../again"]).current_dir(desk.path("first")).env("SITE", "york");
        let again = again.output().unwrap();
        if venue == "sim" {
            assert!(again.status.success(), "{again:?}");
            assert_eq!(logs(&desk, "again")[..2], first[..2]);
        } else {
            let refusals = ["accounts.csv` has *** in the place of a secret", "the environment has no `API_KEY`"];
            assert_has(&String::from_utf8_lossy(&again.stderr), &refusals);
        }
    }
}

#[test]
fn a_sweep_goes_on_only_with_what_it_began_with() {
    let score = "param file = 'a'\n[pc] log(read(file) + env('SITE', 'x'))";
    let desk = Desk::new().with("lab.toml", LAB).with("s.score", score).with("a", "1").with("b", "2");
    let shard = |n| format!("sweep s.score --lab lab.toml --vary file=a,b --seeds 2 --out out --shard {n}/2");
    desk.run(&shard(1), 0);
    let elsewhere = desk.command(&shard(2)).env("SITE", "york").output().unwrap();
    assert_has(&String::from_utf8_lossy(&elsewhere.stderr), &["a file or a variable that the score reads"]);
    desk.write("b", "3");
    assert_has(&desk.run(&shard(2), 2), &["a file or a variable that the score reads"]);
    desk.write("b", "2");
    desk.run(&shard(2), 0);
}

#[test]
fn a_variable_can_be_set_and_varied_unless_it_is_unused_or_secret() {
    let desk = Desk::new().with("lab.toml", LAB).with("s.score", "expect(env('SITE') + env('MY_TOKEN') != 'b***')");
    assert_has(&desk.run("sim s.score", 2), &["the environment has no `SITE`"]);
    desk.run("sim s.score --set env.SITE=a", 0);
    assert_has(&desk.run("sim s.score --set env.SITE=a --set env.SIT=a", 2), &["never reads", "`SITE`"]);
    desk.run("sweep s.score --lab lab.toml --seeds 1 --vary env.SITE=a,b", 1);
    let refusal = desk.run("sweep s.score --seeds 1 --set env.SITE=a --vary env.MY_TOKEN=Zq9-1,Zq9-2", 2);
    assert!(refusal.contains("cannot be varied") && !refusal.contains("Zq9"), "{refusal}");
}

#[test]
fn a_spreadsheets_unicode_text_is_read_and_its_legacy_encoding_is_refused() {
    let desk = Desk::new().with("s.score", "expect(csv('a.csv') == [{ name = 'Zoë', id = '007' }])");
    desk.write("a.csv", Vec::from_iter("\u{feff}name\tid\r\nZoë\t007\r\n".encode_utf16().flat_map(u16::to_le_bytes)));
    desk.run("sim s.score", 0);
    desk.write("a.csv", b"name,id\r\nZo\xeb,007\r\n");
    assert_has(&desk.run("sim s.score", 2), &["cannot read `a.csv`: line 2 is not UTF-8"]);
}

#[cfg(unix)]
#[test]
fn write_makes_the_same_bytes_of_any_size_and_refuses_a_folder() {
    let score = r#"
        let large = "é\n0123456789"
        for _ in 1..18 { large += large }
        [pc] {
          for content in [large, "short", "other", ""] {
            write("a b/ü.txt", content)
            expect(exec("cat", "a b/ü.txt").stdout == content)
          }
          try { write("a b", "x"); expect(false) } catch (local_exception) { log(error) }
        }"#;
    let desk = Desk::new().with("lab.toml", LAB).with("s.score", score);
    desk.run("run --local s.score --lab lab.toml --out out", 0);
    assert_has(&logs(&desk, "out")[1], &["a b is there already, and is not a regular file"]);
}
