use downbeat_store::rows::{EventRow, TransferRow};

use crate::running::{Site, until};
use crate::support::assert_has;

#[test]
fn a_weight_changed_mid_run_shifts_the_traffic_and_replays_in_a_dry_run() {
    let site = Site::new(
        "param weights = [1, 0]\nparam going = true\n\
         while going { [clients] { fetch(from = choose(files, weights = weights), size = 1KB); sleep(20ms) } }",
    );
    let mut run = site.local();
    let some_more_steps = || {
        let before = run.status()["steps_done"].as_u64().unwrap();
        until("steps", || (run.status()["steps_done"].as_u64().unwrap() > before + 5).then_some(()));
    };
    some_more_steps();
    site.ctl("set 'weights=[0, 1]'");
    some_more_steps();
    assert_eq!(run.api("POST /api/set", r#"{"name": "weights", "value": [1, 0], "member": "pc-002"}"#).0, 200);
    some_more_steps();
    site.ctl("set going=false");
    assert_eq!(run.exit_code(), Some(0));
    site.run("sim s.score --lab lab.toml --replay out --out again", 0);

    let changes = |run| site.0.rows(run, |row: EventRow, names| (&names[row.kind] == "steered").then_some(row.time_ns));
    assert_eq!((changes("out").len(), changes("out")), (3, changes("again")));
    for run in ["out", "again"] {
        for (client, servers) in
            [("pc-001", &["files-001", "files-002"][..]), ("pc-002", &["files-001", "files-002", "files-001"])]
        {
            let mut used = site.0.rows(run, |row: TransferRow, names| {
                (&names[row.receiver] == client).then(|| (row.start_ns, names[row.sender].to_owned()))
            });
            used.sort();
            used.dedup_by(|a, b| a.1 == b.1);
            assert_eq!(used.iter().map(|(_, server)| server).collect::<Vec<_>>(), servers, "{client} in {run}");
            assert!(used[1].0 >= changes(run)[0]);
        }
    }
}

#[test]
fn a_run_is_held_released_thinned_and_stopped() {
    let site = Site::new(
        "param load = 1\npool('drives', ['X:', 'Y:'])\n\
         [pc-001] with d = acquire('drives') { status('on ' + d); log('got ' + (wait_for('go').n + 1)) }\n\
         [clients] { log('quiet', level = 'debug'); log('second'); sleep(1h) }\nreset { log('tidied') }",
    );
    let mut run = site.local();
    site.wait_for("status", "on X:");
    assert_has(&site.ctl("status"), &["running", "s.score:3", "0 of 1 done", "waiting for pc-001", "load = 1"]);
    assert_eq!(site.ctl("locks"), "drives: 1 of 2 held by pc-001 (X:)\n");
    assert_has(&site.run("ctl set laod=2", 2), &["no param `laod`", "`load`"]);
    assert_has(&site.run("ctl set load=lots", 2), &["is not a"]);
    assert_has(&site.run("ctl drop pc-009", 2), &["the lab has no `pc-009`"]);
    assert_eq!(site.ctl("get load"), "1\n");

    site.ctl("hold");
    site.ctl("publish go n=6");
    site.wait_for("status", ": held at");
    let log = site.ctl("logs");
    assert!(log.contains("got 7") && !log.contains("second"), "{log}");
    site.ctl("levels info,error");
    assert_eq!(site.ctl("levels"), "info error\n");
    site.ctl("release");
    site.wait_for("logs --member pc-002", "second");
    site.ctl("drop pc-002");
    assert_has(&site.ctl("status"), &["1 dropped", "taken out by hand"]);
    site.ctl("stop");
    assert_eq!(run.exit_code(), Some(130));
    let log = site.ctl("logs --run out");
    assert!(log.contains("tidied") && !log.contains("quiet"), "{log}");
    assert_has(&site.run("ctl status", 4), &["no run of yours is live"]);
}

#[test]
fn with_two_live_runs_ctl_steers_only_the_one_that_is_named() {
    let site = Site::new("[clients] wait_for('go')");
    let [mut a, b] = ["a", "b"].map(|out| site.start("sim s.score --lab lab.toml --watch", out));
    assert_has(&site.run("ctl stop", 2), &["2 runs are live", "/a\n", "/b\n"]);
    site.ctl("publish go --run a/");
    assert_eq!(a.exit_code(), Some(0));
    assert_eq!(b.status()["steps"][0]["waiting_for"][1], "pc-002");
    assert_has(&site.ctl("status"), &["/b\n"]);
}

#[test]
fn watching_a_dry_run_changes_nothing_in_it() {
    let site = Site::new(
        "for n in 1..3 every 7s { [students] { sleep(uniform(0s, 2s)); fetch(from = server, size = 30KB) } }",
    );
    site.run("sim s.score --out plain", 0);
    assert!(!site.0.path("state").exists());
    site.run("sim s.score --out watched --watch --speed 50", 0);
    let transfers = |run| site.0.rows(run, |row: TransferRow, _| Some((row.start_ns, row.end_ns)));
    assert!(transfers("plain").len() == 600 && transfers("plain") == transfers("watched"));
}

#[test]
fn a_run_that_was_stopped_while_held_replays_to_its_end() {
    let site = Site::new("wait_for('go')\n[clients] ping()");
    let mut run = site.start("sim s.score --lab lab.toml --watch", "out");
    for command in ["hold", "publish go", "stop"] {
        site.ctl(command);
    }
    assert_eq!(run.exit_code(), Some(130));
    site.run("sim s.score --lab lab.toml --replay out --out again --max-lab-time 10min", 0);
}

#[test]
fn a_member_whose_background_block_is_at_work_is_not_blocked() {
    let site = Site::new("[clients] { if computername == 'pc-001' { start { sleep(1h) } }; status('in'); take('q') }");
    let _run = site.start("sim s.score --lab lab.toml --watch", "out");
    site.wait_for("status", "2 idle, 1 running, 1 blocked");
}

#[test]
fn ctl_set_takes_and_refuses_just_what_the_flag_does() {
    let site = Site::new(
        "param slides = 5\nparam loss = 1%\nparam gap = 1s\nparam title = 'x'\nparam twice = slides * 2\n\
         test 'a' { for n in 1..slides { log(twice) }; sleep(gap); log(chance(loss)); sleep(1h) }",
    );
    let mut run = site.start("sim s.score --lab lab.toml --watch", "out");
    for (setting, code) in [
        ("slides=5s", 2),
        ("slides=2.5", 2),
        ("loss=150%", 2),
        ("gap=-1s", 2),
        ("gap=4KB", 2),
        ("sldies=3", 2),
        ("title=5s", 0),
        ("loss=0.5", 0),
        ("'slides=max(2, count(clients) + 1)'", 0),
    ] {
        site.run(&format!("check s.score --lab lab.toml --set {setting}"), code);
        site.run(&format!("ctl set {setting}"), code);
    }
    assert_eq!(["slides", "twice", "gap"].map(|name| site.ctl(&format!("get {name}"))), ["3\n", "10\n", "1s\n"]);
    site.ctl("stop");
    assert_eq!(run.exit_code(), Some(130));
}

#[test]
fn a_secret_is_masked_in_every_answer_before_and_after_it_is_changed() {
    let site = Site::new(
        "secret key\nparam going = true\npool('p' + key, [key]); put('q' + key, 1); acquire('p' + key)\n\
         while going { [clients] { status('as ' + key); log(len(key) + ' in ' + key); sleep(20ms) } }",
    );
    let mut run = site.start("run --local s.score --lab lab.toml --set key=Zq9-old", "out");
    site.wait_for("logs", "7 in ***");
    let mut said = site.ctl("set 'key=Zq9-\"new\"'") + &site.ctl("publish Zq9-old it=Zq9-old");
    site.wait_for("logs", "9 in ***");
    said += &site.run("ctl set going=Zq9-old", 2);
    for question in ["status", "status --json", "get key", "locks", "logs", "logs --json"] {
        said += &site.ctl(question);
    }
    said += &run.status().to_string();
    site.ctl("set going=false");
    assert_eq!(run.exit_code(), Some(0));
    said.extend(site.0.rows("out", |row: EventRow, _| Some(row.message)));
    assert!(!said.contains("Zq9") && said.contains("as ***") && said.contains(r#""value":"***""#), "{said}");
}
