//! Test traffic goes over the air, and samples count it.

use serde_json::Value;

use crate::lab::{Control, Lab, logs};

/// What an interface has received and sent so far.
fn bytes(lab: &Lab, machine: &str, interface: &str) -> [u64; 2] {
    let counts = lab.on(machine, &format!("cd /sys/class/net/{interface}/statistics; cat rx_bytes tx_bytes"));
    Vec::from_iter(counts.lines().map(|count| count.parse().unwrap())).try_into().unwrap()
}

#[test]
fn every_kind_of_traffic_arrives() {
    let Some(lab) = Lab::school() else { return };
    // NetworkManager's scans take its laptop off the channel, where it misses multicasts.
    let score = "group steady = laptops - student-005
        test 'send' { [laptops] send(to = server, size = 200KB) }
        test 'fetch' { [laptops] fetch(from = server, size = 200KB) }
        test 'stream' { [laptops] stream(to = server, rate = 100kbps, duration = 2s); expect(delivery(server).min > 90%) }
        test 'multicast' { [server] multicast(to = steady, rate = 100kbps, duration = 2s); expect(delivery(steady).min > 90%) }
        test 'from a laptop' {
          [student-002] multicast(to = steady, rate = 100kbps, duration = 2s)
          expect(delivery(steady - student-002).min > 90%)
        }
        test 'from an access point' { [ap5] send(to = student-003, size = 200KB) }";
    lab.run_as_in_sim(Control::Wired, score, 0);
}

#[test]
fn a_laptop_with_no_address_in_the_lab_file_uses_its_radio_whatever_its_lease() {
    let Some(lab) = Lab::school() else { return };
    let both_ways = "[student-002] send(to = server, size = 300KB); [server] send(to = student-002, size = 300KB)";
    let lease =
        |address| format!("[student-002] leave(); see('lab lease student-002 {address}'); [student-002] join()");
    let score = format!(
        "test 'as found' {{ {both_ways} }}
         test 'a new lease' {{ {}; see('lab places'); {both_ways} }}
         test 'the next test' {{ {both_ways}; {} }}",
        lease("10.8.0.202"),
        lease("10.8.0.102"),
    );
    let before = ["wlan0", "ctl0"].map(|interface| bytes(&lab, "student-002", interface));
    assert!(logs(&lab.run_as_in_sim(Control::Wired, &score, 0)).concat().contains("10.8.0.202"));
    let after = ["wlan0", "ctl0"].map(|interface| bytes(&lab, "student-002", interface));
    for way in 0..2 {
        let [air, wire] = [0, 1].map(|link| after[link][way] - before[link][way]);
        assert!(air > 900_000 && wire < 300_000, "{air} bytes went over the air, and {wire} over the wire");
    }
}

#[test]
fn samples_count_the_stations_and_bytes_of_every_network_of_a_radio() {
    let Some(lab) = Lab::school() else { return };
    lab.ssh("lab forget-leavers");
    let score = "test 't' { sleep(2s); [visitor + student-001 + pioneer] send(to = server, size = 500KB); sleep(3s) }";
    let samples = lab.run(Control::Wired, score).ends(0).rows("network", "kind", "wifi");
    for (link, stations, senders) in [("ap24", 3, 2.0), ("ap5", 3, 0.0), ("ap6", 1, 1.0)] {
        let rows: Vec<&Value> = samples.iter().filter(|row| row["link"] == link).collect();
        let counts: Vec<_> = rows.iter().map(|row| &row["stations"]).collect();
        assert!(!counts.is_empty() && counts.iter().all(|&count| count == stations), "{link}: {counts:?}");
        let received: f64 = rows.iter().filter_map(|row| row["rx_bytes"].as_f64()).sum();
        assert!((0.0..0.25).contains(&(received / 500e3 - senders)), "{link} received {received}");
    }
}
