//! Plans on labs of real agents, on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::nightly::{night, ran};
use crate::support::{DOWNBEAT, Desk, assert_has, needs_command};
use crate::wait_until;

const PLAN: &str = "wait = '0s'\n[[part]]\nname = 'app'\nversion = '1'
[[lab]]\nname = 'a'\nfile = 'a.toml'\n[[lab]]\nname = 'b'\nfile = 'b.toml'\n";

struct Agent {
    process: Child,
    address: String,
}

impl Agent {
    /// `under` is a command that starts it.
    fn start(desk: &Desk, name: &str, address: &str, under: &[&str]) -> Self {
        let own = [DOWNBEAT, "agent", "--listen", address, "--dir", name, "--reboot-command", "false"];
        let words = [under, &own].concat();
        let mut command = Command::new(words[0]);
        let mut process = command.args(&words[1..]).current_dir(desk.path("")).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, address: line.rsplit(' ').next().unwrap().into() }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// Labs `a` and `b`, of one laptop each.
fn two_labs(scores: &str, score: &str) -> (Desk, [Agent; 2]) {
    let desk = Desk::new().with("plan.toml", PLAN.to_owned() + scores).with("s.score", score);
    desk.run("lab keys", 0);
    let agents = ["a", "b"].map(|name| {
        let agent = Agent::start(&desk, name, "127.0.0.1:0", &[]);
        let lab = format!(
            "[[laptop]]\nwired = true\nname = 'pc'\nagent = '{}'\ngrace = '3s'\nvars = {{ lab = '{name}' }}",
            agent.address
        );
        desk.write(&format!("{name}.toml"), lab);
        agent
    });
    (desk, agents)
}

fn labs(night: &Value) -> String {
    let attempts = night["jobs"].as_array().unwrap().iter().flat_map(|job| job["attempts"].as_array().unwrap());
    attempts.map(|attempt| attempt["lab"].as_str().unwrap()).collect()
}

#[test]
fn a_second_night_uses_no_lab_time_until_a_machine_changes() {
    let scores = "[[score]]\nfile = 's.score'\nlabs = 'a'\n[[score]]\nname = 'other'\nfile = 's.score'\nlabs = 'b'";
    let (desk, [_a, b]) = two_labs(scores, "test 'go' { [pc] exec('true') }");
    let (first, second) = (night(&desk, "", 0), night(&desk, "", 0));
    assert_eq!((&*labs(&first), &*labs(&second), second["lab_time_ns"].as_i64()), ("ab", "", Some(0)));
    let reused = &second["jobs"][1]["tests"][0];
    assert!(reused["reused"] == true && reused["source"]["run"] == first["jobs"][1]["attempts"][0]["run"]);

    let address = b.address.clone();
    drop(b);
    let down = night(&desk, "--junit junit.xml", 4);
    assert_eq!(down["build"], "undecided");
    assert_has(&desk.read("junit.xml"), &["<error", "no lab could run it"]);
    let same = Agent::start(&desk, "b", &address, &[]);
    assert_eq!(labs(&night(&desk, "", 0)), "");
    drop(same);
    // Under this personality the kernel gives its version as 2.6.
    if needs_command(&["setarch", "--uname-2.6", "true"]) {
        let _changed = Agent::start(&desk, "b", &address, &["setarch", "--uname-2.6"]);
        assert_eq!(labs(&night(&desk, "", 0)), "b");
    }
}

#[test]
fn it_takes_the_quicker_lab_unless_that_is_busy() {
    let (desk, _agents) =
        two_labs("[[score]]\nfile = 's.score'", "test 'go' { [pc] if vars.lab == 'a' { sleep(3s) } else { ping() } }");
    assert_eq!([1, 2, 3].map(|_| labs(&night(&desk, "--all", 0))), ["a", "b", "b"]);
    desk.write("hold.score", "shell('touch held; for i in $(seq 600); do test -e go && break; sleep 0.1; done')");
    let mut holder = desk.command("run hold.score --lab b.toml").stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| desk.path("held").exists());
    assert_eq!(labs(&night(&desk, "--all", 0)), "a");

    desk.write("plan.toml", desk.read("plan.toml") + "\nlabs = 'b'");
    assert_has(&desk.run("nightly plan.toml --all", 4), &["b is held by"]);
    desk.write("plan.toml", desk.read("plan.toml").replace("'0s'", "'2min'"));
    let mut waiting = desk.command("nightly plan.toml --all").stdout(Stdio::null()).spawn().unwrap();
    std::thread::sleep(std::time::Duration::from_millis(500));
    desk.write("go", "");
    assert!(holder.wait().unwrap().success() && waiting.wait().unwrap().success());
}

#[test]
fn it_moves_on_from_a_lab_that_fails_and_then_avoids_it() {
    let score = "test 'one' { [pc] ping() }\ntest 'two' { shell('touch reached'); [pc] if vars.lab == 'a' { sleep(2min); ping() } }";
    let (desk, [a, _b]) = two_labs("[[score]]\nfile = 's.score'", score);
    let address = a.address.clone();
    let moved = std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until(|| desk.path("reached").exists());
            drop(a);
        });
        night(&desk, "", 0)
    });
    assert_eq!((&*labs(&moved), &*ran(&desk, &moved)), ("ab", "one two one two"));
    let _back = Agent::start(&desk, "a", &address, &[]);
    assert_eq!(labs(&night(&desk, "--all", 0)), "b");
}

#[test]
fn a_test_that_ran_short_of_a_machine_is_never_reused_and_accepts_no_build() {
    let score = "group class = laptops min 1
        test 'one' { shell('touch reached'); [class] if vars.lab == 'a' { exec('sh', '-c', 'test -e ../../go || sleep 120') } }
        test 'two' { [class] ping() }";
    let (desk, [a, _b]) = two_labs("[[score]]\nfile = 's.score'\nlabs = 'a'", score);
    desk.write("s.score", score.replace("../../go", desk.path("go").to_str().unwrap()));
    desk.write("a.toml", desk.read("a.toml") + "\n" + &desk.read("b.toml").replace("'pc'", "'other'"));
    desk.write("plan.toml", format!("allow_losses = true\n{}", desk.read("plan.toml")));
    let address = a.address.clone();
    let short = std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until(|| desk.path("reached").exists());
            drop(a);
        });
        night(&desk, "--junit junit.xml", 3)
    });
    assert_eq!((&short["build"], &short["jobs"][0]["tests"][1]["absent"][0]), (&"undecided".into(), &"pc".into()));
    assert_has(&desk.read("junit.xml"), &["<error", "ran short of pc"]);
    assert_eq!(night(&desk, "", 3)["build"], "undecided");

    desk.write("go", "");
    let _back = Agent::start(&desk, "a", &address, &[]);
    assert_eq!([1, 2].map(|_| ran(&desk, &night(&desk, "", 0))), ["one two", ""]);
}

#[test]
fn no_machine_takes_the_turn_of_one_that_is_down() {
    let (desk, [a, _b]) = two_labs("", "group one = pick(laptops, 1)\n[one] ping()");
    desk.write("lab.toml", desk.read("a.toml") + "\n" + &desk.read("b.toml").replace("'pc'", "'other'"));
    drop(a);
    let text = desk.run("run s.score --lab lab.toml --rotate one --allow-losses --out out", 4);
    assert_has(&text, &["pc is down, and missed its turn", "one = other: "]);
    assert_has(&desk.read("out/report.html"), &["missed its turn"]);
    assert!(!desk.path("out/pc/run.json").exists());
}

#[test]
fn no_build_is_accepted_without_the_tests_of_a_machine_that_is_down() {
    let (desk, [a, _b]) = two_labs("[[score]]\nfile = 's.score'\nlabs = 'a'", "");
    desk.write("a.toml", desk.read("a.toml") + "\n" + &desk.read("b.toml").replace("'pc'", "'other'"));
    desk.write("plan.toml", format!("allow_losses = true\n{}", desk.read("plan.toml")));
    drop(a);
    for score in [
        "for s in laptops { test 'on ' + s.name { [s] ping() } }",
        "for s in laptops { test 'go' { [s] ping() } }",
        "for s in laptops { test exec('echo', 'x', assume = 'y').stdout + s.name { [s] ping() } }",
        "group g = first(laptops, 2)\ntest 'a' { [g] ping() }",
        "group g = pick(laptops, 100%)\ntest 'a' { [g] ping() }",
        "for s in pc { test 'on ' + s.name { [s] ping() } }",
    ] {
        desk.write("s.score", score);
        assert_eq!([1, 2].map(|_| night(&desk, "", 3)["build"].clone()), ["undecided"; 2], "{score}");
    }
}

#[test]
fn a_new_secret_reruns_and_the_fingerprint_needs_the_labs_key() {
    let score = "secret pw\ntest 'go' { [pc] exec('test', pw, '=', 'hunter22') }";
    let (desk, _agents) = two_labs("[[score]]\nfile = 's.score'\nlabs = 'a'", score);
    desk.write("plan.toml", format!("secrets = 'secrets.toml'\n{}", desk.read("plan.toml")));
    desk.write("a.toml", desk.read("a.toml").replace("lab = 'a'", "token = '***'"));
    let with = |pw: &str, token: &str, code| {
        desk.write("secrets.toml", format!("pw = '{pw}'\ntoken = '{token}'"));
        ran(&desk, &night(&desk, "", code))
    };
    assert_eq!([with("hunter22", "first", 0), with("hunter22", "first", 0)], ["go", ""]);
    assert_eq!([with("hunter23", "first", 1), with("hunter22", "second", 0)], ["go", "go"]);
    desk.write("keys/conductor.pem", desk.read("keys/conductor.pem") + "\n");
    assert_eq!(with("hunter22", "second", 0), "go");
}
