//! An agent on loopback: keys, strangers, and a connection that keeps breaking.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::thread;

use crate::harness::{Desk, Running, eventually};

/// A desk with keys, and an agent that cannot reboot the machine.
pub fn agent(desk: &Desk, name: &str) -> (Running, String) {
    if !desk.path("keys").exists() {
        desk.downbeat("lab keys", 0);
    }
    let agent =
        desk.start(&["agent", "--listen", "127.0.0.1:0", "--dir", name, "--reboot-command", "echo no >&2; false"]);
    eventually("the agent listened", || agent.said().ends_with('\n'));
    let address = agent.said().trim().strip_prefix("listening on ").unwrap().to_owned();
    (agent, address)
}

pub fn server(name: &str, address: &str) -> String {
    format!("[[server]]\nname = '{name}'\nagent = '{address}'\n")
}

#[test]
fn only_this_labs_conductor_gets_in() {
    let desk = Desk::new();
    let (_agent, address) = agent(&desk, "a");
    desk.write("lab.toml", server("a", &address));
    assert_eq!(desk.path("keys/conductor.pem").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(desk.downbeat("lab keys", 2).contains("exists already"));
    desk.downbeat("lab keys other", 0);
    desk.write("stolen/conductor.pem", desk.read("keys/agent.pem"));
    for (keys, code, why) in
        [("other", 4, "not an agent's key of this lab"), ("stolen", 4, "does not accept"), ("none", 2, "lab keys")]
    {
        let run = desk.run(&format!("--keys {keys}"), "[a] shell('touch intruded')").ends(code);
        assert!(run.said().contains(why) && !run.folder.exists(), "{}", run.said());
    }
    for garbage in [&b"GET / HTTP/1.1\r\n\r\n"[..], &[0xff; 20_000]] {
        let mut stranger = TcpStream::connect(&address).unwrap();
        let mut answer = Vec::new();
        let _ = stranger.write_all(garbage).and_then(|()| stranger.read_to_end(&mut answer));
        assert!(answer.len() <= 7, "more than a TLS alert: {answer:?}");
    }
    let _idle = TcpStream::connect(&address).unwrap();
    desk.run("", "[a] shell('touch welcome')").ends(0);
    assert!(desk.path("a/a/welcome").exists() && !desk.path("a/a/intruded").exists());
}

#[test]
fn a_machine_that_is_down_is_named_and_the_others_go_on() {
    let desk = Desk::new();
    let ((_a, up), (mut b, down)) = (agent(&desk, "a"), agent(&desk, "b"));
    b.kill();
    desk.write("lab.toml", server("a", &up) + &server("b", &down));
    let run = desk.run("", "[servers] log('here')").ends(3);
    assert_eq!(run.events("log"), ["a: here"]);
    assert_eq!(run.events("dropped"), [format!("b: {down}: no agent is listening there")]);
    let status = desk.downbeat("lab status --lab lab.toml", 4);
    assert!(status.contains(env!("CARGO_PKG_VERSION")) && status.contains("free") && status.contains("no answer"));
    desk.write("lab.toml", server("a", &up) + "[[server]]\nname = 'bare'\n");
    assert!(desk.run("", "[a] ping()").ends(2).said().contains("bare"));
}

#[test]
fn gear_acts_through_another_machines_agent_and_a_failed_reboot_says_why() {
    let desk = Desk::new();
    let (_agent, address) = agent(&desk, "a");
    desk.write("lab.toml", server("a", &address) + "[[switch]]\nname = 'strip'\nvia = 'a'\nvars = { port = 3 }\n");
    let score =
        "[strip] shell('echo $1 > port', vars.port)\n[a] try { reboot() } catch (local_exception) { log(error) }";
    let run = desk.run("", score).ends(0);
    assert_eq!(desk.read("a/strip/port"), "3\n");
    assert!(run.events("log")[0].ends_with("said: no"), "{:?}", run.events("log"));
}

#[test]
fn components_that_share_an_agent_have_their_own_folders_and_processes() {
    let desk = Desk::new();
    let (_agent, address) = agent(&desk, "host");
    desk.write("lab.toml", server("a", &address) + &server("b", &address));
    let score = r#"[servers] { job = start("sleep", "600"); shell('echo $1 > name', computername); send(to = servers, size = 1KB) }
        [a] crash()
        [b] log(running(job))"#;
    assert_eq!(desk.run("", score).ends(0).events("log"), ["b: true"]);
    assert_eq!([desk.read("host/a/name"), desk.read("host/b/name")], ["a\n", "b\n"]);
}

/// Passes connections on, and breaks each in the middle of whatever it carries once that many bytes have passed.
fn flapping_relay(to: String, bytes: u64) -> (String, std::sync::mpsc::Receiver<()>) {
    let (listener, (count, connections)) = (TcpListener::bind("127.0.0.1:0").unwrap(), std::sync::mpsc::channel());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for near in listener.incoming().take(1000) {
            let (near, far) = (near.unwrap(), TcpStream::connect(&to).unwrap());
            let _ = count.send(());
            for (from, mut into) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                thread::spawn(move || {
                    let _ = into.set_nodelay(true).and_then(|()| std::io::copy(&mut (&from).take(bytes), &mut into));
                    let _ = (from.shutdown(Shutdown::Both), into.shutdown(Shutdown::Both));
                });
            }
        }
    });
    (address, connections)
}

#[test]
fn a_link_that_keeps_breaking_runs_nothing_twice_and_loses_no_result() {
    let desk = Desk::new();
    let (_agent, address) = agent(&desk, "a");
    let (relay, connections) = flapping_relay(address, 1_200_000);
    desk.write("lab.toml", server("a", &relay) + "grace = '60s'\n");
    desk.write("big", "0123456789".repeat(500_000));
    let score = r#"test "t" { [a] {
        for n in 1..30 { expect(len(shell('echo $1 >> ran; head -c 300000 /dev/zero', n).stdout) == 300000) }
        copy("big", "big")
        collect("big")
    } }"#;
    let run = desk.run("", score).ends(0);
    assert_eq!(desk.read("a/a/ran"), (1..=30).map(|n| format!("{n}\n")).collect::<String>());
    assert!(run.file("files/t/a/big") == desk.read("big"));
    assert!(connections.try_iter().count() > 10);
}

#[test]
fn one_agent_under_two_names_is_refused_and_under_one_is_shared() {
    let desk = Desk::new();
    let (_agent, address) = agent(&desk, "a");
    desk.write("lab.toml", server("a", &address) + &server("b", &address.replace("127.0.0.1", "localhost")));
    let run = desk.run("", "[a, b] exec('true')").ends(2);
    assert!(run.said().contains("are one agent") && !run.folder.exists(), "{}", run.said());
    desk.write("lab.toml", server("a", &address) + &server("b", &address));
    desk.run("", "[a, b] exec('true')").ends(0);
}
