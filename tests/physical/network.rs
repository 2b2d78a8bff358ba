//! Measuring and changing real links, and a real hostapd.

use serde_json::Value;

use crate::harness::{GATE, lines};
use crate::netlab::Netlab;

const AP: (&str, &str, &str) = ("access_point", "ap", "");
const SERVER: (&str, &str, &str) = ("server", "server", "");

fn number(row: &Value, column: &str) -> f64 {
    row[column].as_f64().unwrap_or_else(|| panic!("no {column} in {row}"))
}

#[test]
fn the_utilization_of_a_limited_link_is_the_known_load() {
    let Some(lab) = Netlab::new(&[("server", "slow", "link_rate = '10Mbps'"), SERVER]) else { return };
    lab.limit("slow", "10mbit");
    let run = lab.desk.run("", "test 't' { [server] stream(to = slow, rate = 4Mbps, duration = 6s) }").ends(0);
    let mut shares: Vec<_> = run
        .rows("network", "link", "slow")
        .iter()
        .filter(|row| number(row, "interval_ns") > 0.9e9)
        .map(|row| number(row, "utilization"))
        .collect();
    shares.sort_by(f64::total_cmp);
    // Each 1,200 bytes of payload carry 42 of UDP, IP and Ethernet.
    let (measured, known) = (shares[shares.len() / 2], 0.4 * 1242.0 / 1200.0);
    println!("measured {measured}, known {known}");
    assert!((measured / known - 1.0).abs() < 0.05, "{shares:?}");
}

#[test]
fn degrade_does_what_it_says_in_both_directions_and_spares_control() {
    let Some(lab) = Netlab::new(&[("server", "a", ""), SERVER]) else { return };
    let score = r#"
        test "loss" {
          [a] degrade(loss = 30%)
          [servers] stream(to = servers, rate = 800kbps, duration = 1s, payload = 100)
        }
        test "rate" { [a] { degrade(rate = 2Mbps); send(to = server, size = 250KB); fetch(from = server, size = 250KB) } }
        test "cut" { [a] { degrade(loss = 100%, rate = 1kbps, duration = 1s); shell('head -c 900000 /dev/zero'); send(to = server, size = 1KB) } }
        test "delay" { [a] try { degrade(delay = 50ms); send(to = server, size = 1) } catch (local_exception) { log(error) } }"#;
    let run = lab.desk.run("", score).ends(0);
    let seconds = |row: &Value| (number(row, "end_ns") - number(row, "start_ns")) / 1e9;
    let (lossy, slow) = (run.rows("transfers", "test", "loss"), run.rows("transfers", "test", "rate"));
    assert_eq!((lossy.len(), slow.len()), (2, 2));
    for row in lossy {
        assert!((0.6..0.8).contains(&(number(&row, "packets_received") / number(&row, "packets_sent"))), "{row}");
    }
    assert!(slow.iter().all(|row| seconds(row) > 0.95), "{slow:?}");
    match run.rows("transfers", "test", "delay").first() {
        Some(row) => assert!(seconds(row) > 0.1),
        None => assert!(run.events("log")[0].contains("needs the kernel's netem queue"), "{:?}", run.events("log")),
    }
    lab.assert_clean();
    assert!(lab.at("a", "tc qdisc show dev eth0").contains("200Mbit"));
}

#[test]
fn a_laptop_that_cuts_its_own_control_comes_back_by_itself() {
    let laptop = ("laptop", "a", "control = 'in-band'\ngrace = '6s'");
    let Some(lab) = Netlab::new(&[AP, laptop]) else { return };
    let run =
        lab.desk.run("", "[a] { let job = start('sleep', '600'); leave(duration = 9s); ping(); log(running(job)) }");
    let run = run.ends(0);
    let end = |action| number(&run.rows("actions", "action", action)[0], "end_ns") / 1e9;
    assert!(end("ping") - end("leave") > 8.0, "the link was never cut");
    assert_eq!(run.events("log"), ["a: true"]);
    lab.assert_clean();
}

#[test]
fn hostapd_gets_the_stated_settings_and_the_scores_and_then_its_own_back() {
    let Some(lab) =
        Netlab::new(&[("access_point", "ap", "standard = 'g'\nchannel = 1\nhostapd = '/run/hostapd/wlan0'")])
    else {
        return;
    };
    let show = "[ap] log(shell('hostapd_cli status | grep -E \"^(state|channel|ieee80211ac)=\" | xargs').stdout)";
    let score = format!(
        "test '1' {{ {show} }}
         test '2' {{ [ap] {{ radio(false); radio(false); configure(standard = 'ac', channel = 36, width = 80) }}\n{show} }}
         test '3' {{ [ap] {{ radio(false, duration = 200ms); sleep(2s) }}\n{show} }}"
    );
    let run = lab.desk.run("", &score).ends(0);
    let shown = lines(&run.rows("events", "kind", "log"), &["test", "message"], " ");
    let (on, off) = ("state=ENABLED channel=1 ieee80211ac=0\n", "state=DISABLED channel=36 ieee80211ac=1\n");
    assert_eq!(shown, [format!("1 {on}"), format!("2 {off}"), format!("3 {on}")]);
    let status = lab.at("ap", "hostapd_cli status");
    assert!(status.contains("state=ENABLED") && status.contains("\nchannel=6\n"), "{status}");
    // This driver has no radio, so its airtime is unknown, which is not zero.
    let samples = run.rows("network", "kind", "wifi");
    assert!(!samples.is_empty() && samples.iter().all(|row| row["utilization"].is_null() && row["stations"] == 0));

    lab.desk.write("lab.toml", lab.desk.read("lab.toml") + "queue = 'airtime'\n");
    let refused = lab.desk.run("", "[ap] ping()").ends(4);
    assert!(refused.said().contains("`queue`") && !refused.folder.exists(), "{}", refused.said());
}

#[test]
fn traffic_ports_are_open_only_during_a_transfer() {
    let Some(lab) = Netlab::new(&[("server", "a", ""), SERVER]) else { return };
    let traffic = "send(to = server, size = 1KB); multicast(to = server, rate = 96kbps, size = 12KB)";
    let run = lab.desk.run("", &format!("[a] {{ {traffic} }}\nexpect(delivery(server).min == 100%)\n[a] {GATE}"));
    lab.desk.wait_for(&Netlab::work("a", "started"));
    assert_eq!(lab.leftovers("server"), "");
    lab.desk.write(&Netlab::work("a", "go"), "");
    run.ends(0);
}

#[test]
fn an_undo_that_fails_degrades_its_test_and_is_tried_again_until_it_works() {
    let Some(lab) = Netlab::bare(&[SERVER]) else { return };
    let nft = "#!/bin/sh\ncase $1 in *chain*) ;; *) [ -e \"${0%/*}/stuck\" ] && { echo 'it is stuck' >&2; exit 1; };; esac\n\
               PATH=${PATH#*:} exec nft \"$@\"\n";
    lab.desk.write("server/bin/nft", nft);
    lab.at("server", "chmod +x bin/nft; touch bin/stuck");
    lab.start_agent("server", "env PATH=\"$PWD/bin:$PATH\"");
    let cut = "test 'cut' { [server] degrade(loss = 100%) }\ntest 'next' { [server] ping() }";

    let run = lab.desk.run("", cut).ends(3);
    assert_eq!(run.verdicts(), ["cut degraded", "next degraded"]);
    assert!(run.said().contains("it is stuck") && lab.leftovers("server").contains("downbeat"), "{}", run.said());
    lab.at("server", "rm bin/stuck");
    lab.desk.run("", "[server] ping()").ends(0);
    lab.assert_clean();

    lab.at("server", "touch bin/stuck");
    let freed = format!("{cut}\n[server] exec('rm', '../../bin/stuck')\ntest 'freed' {{ [server] ping() }}");
    assert_eq!(lab.desk.run("", &freed).ends(3).verdicts(), ["cut degraded", "freed passed", "next degraded"]);
    lab.assert_clean();
}

#[test]
fn a_machine_that_is_free_first_stays_free_while_another_cleans_up() {
    let Some(lab) = Netlab::bare(&[("server", "slow", ""), SERVER]) else { return };
    lab.desk.write("slow/bin/nft", "#!/bin/sh\nsleep 2; PATH=${PATH#*:} exec nft \"$@\"\n");
    lab.at("slow", "chmod +x bin/nft");
    lab.start_agent("slow", "env PATH=\"$PWD/bin:$PATH\"");
    lab.start_agent("server", "");
    let run = lab.desk.run("", &format!("test 't' {{ [slow] {{ degrade(loss = 100%); {GATE} }} }}"));
    lab.desk.wait_for(&Netlab::work("slow", "started"));
    for _ in 0..2 {
        run.signal("INT");
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    run.ends(130);
    lab.desk.run("", "[all] ping()").ends(0);
    lab.assert_clean();
}
