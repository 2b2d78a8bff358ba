//! TCP, UDP and wires, with and without faults.

use downbeat_core::record::TransferKind::{Multicast, Tcp, Udp};
use downbeat_core::record::{Ending, LinkKind};
use downbeat_core::{BitRate, Bytes, Nanos};
use downbeat_operations::{Change, Command, Datagrams, Event, Extent, Gaps, Impairment, Lifecycle, Load, Op, Query};
use downbeat_stage::Stage;

use crate::rig::{assert_near, cell, datagrams, play, traffic};

const WIRED: &str =
    "[[server]]\nname = 'a'\nlink_rate = '100Mbps'\n[[server]]\nname = 'b'\n[[switch]]\nname = 'switch'";

fn degrade(loss: f64, kbps: Option<u64>, delay_ms: i64) -> Op {
    let impairment = Impairment { loss, rate: kbps.map(|kbps| BitRate(kbps * 1000)), delay: Nanos::millis(delay_ms) };
    Op::Change { change: Change::Degrade(Some(impairment)), duration: None }
}

#[test]
fn tcp_fills_a_wire_in_either_direction() {
    play(WIRED, 1, async |rig| {
        let expected = 50e6 * 8.0 * 1538.0 / 1448.0 / 100e6;
        assert_near(rig.time("a", rig.send("b", 50_000_000)).await.0, expected, 0.01);
        assert_near(rig.time("a", traffic(rig.group("b"), Load::Fetch(Bytes(50_000_000)))).await.0, expected, 0.01);
        let first = rig.samples.iter().find(|sample| sample.kind == LinkKind::Wired && sample.link == rig.one("a"));
        assert_near(first.unwrap().utilization.unwrap(), 1.0, 0.01);
    });
}

#[test]
fn a_long_delay_holds_tcp_to_its_window() {
    play(WIRED, 1, async |rig| {
        rig.run("b", degrade(0.0, None, 50)).await;
        assert_near(rig.time("a", rig.send("b", 20_000_000)).await.0, 20e6 / 131_072.0 * 0.1, 0.1);
    });
}

#[test]
fn tcp_recovers_from_loss() {
    play(WIRED, 1, async |rig| {
        rig.run("switch", degrade(0.05, None, 1)).await;
        let id = rig.run("a", rig.send("b", 3_000_000)).await;
        let row = &rig.transferred[&id][0];
        assert_eq!((row.outcome, row.bytes_received), (Ending::Ok, Some(3_000_000)));
        assert_near(row.packets_sent.unwrap() as f64, 2072.0 / 0.95, 0.03);
    });
}

#[test]
fn tcp_gives_up_on_a_peer_that_has_gone() {
    play(WIRED, 1, async |rig| {
        let id = rig.start("a", rig.send("b", 50_000_000));
        rig.run_until(Nanos::secs(1)).await;
        rig.run("b", degrade(1.0, None, 0)).await;
        assert_eq!(rig.finished[&id].1.result, Err("b stopped answering".into()));
        assert_near(rig.finished[&id].0.as_secs_f64(), 925.6, 0.02);
        let (seconds, outcome) = rig.time("a", rig.send("b", 1)).await;
        assert_eq!((seconds, outcome.result), (131.0, Err("b could not be reached".into())));
    });
}

#[test]
fn everyone_uploading_at_once_overflows_queues_and_times_out() {
    play(&cell("standard = 'g'; queue_packets = 50", 100, ""), 1, async |rig| {
        rig.run("pc", rig.send("server", 100_000)).await;
        assert_eq!(rig.total(Tcp, |row| row.bytes_received), 10e6);
        assert!(rig.air().map(|sample| sample.drops.unwrap()).sum::<u64>() > 500);
        assert!(rig.total(Tcp, |row| row.packets_received) > 7000.0, "no segment was sent twice");
    });
}

#[test]
fn degrade_applies_to_any_link_until_it_is_restored() {
    for link in ["pc", "ap", "server"] {
        play(&cell("", 1, ""), 1, async |rig| {
            for (from, to) in [("pc", "server"), ("server", "pc")] {
                rig.run(link, degrade(0.2, None, 30)).await;
                let id = rig.run(from, rig.stream(to, Some(9600), 5)).await;
                let row = &rig.transferred[&id][0];
                assert_near(row.packets_received.unwrap() as f64, 4000.0, 0.03);
                assert_near(row.latency.unwrap().p50.as_secs_f64(), 0.0303, 0.02);
                rig.run(link, degrade(0.0, Some(2000), 0)).await;
                assert_near(rig.time(from, rig.send(to, 1_000_000)).await.0, 4.25, 0.03);
            }
            rig.run(link, degrade(0.5, None, 0)).await;
            rig.run("server", rig.multicast("pc", Some(960), 20)).await;
            assert_near(rig.delivery(Multicast), 0.5, 0.1);
            rig.run(link, Change::Degrade(None).into()).await;
            assert!(rig.time("pc", rig.send("server", 1_000_000)).await.0 < 0.1);
        });
    }
}

#[test]
fn a_flood_fills_the_narrowest_link_and_loses_nothing() {
    for (lab, from, to, mbps) in [
        (WIRED.to_owned(), "b", "a", 94.8),
        (cell("link_rate = '10Mbps'", 4, ""), "pc", "server", 9.48),
        (cell("link_rate = '10Mbps'", 4, ""), "server", "pc", 9.48),
        (cell("standard = 'b'", 4, ""), "server", "pc", 5.5),
        (cell("standard = 'b'", 2, ""), "pc-001", "pc-002", 2.9),
    ] {
        play(&lab, 1, async |rig| {
            rig.run(from, rig.stream(to, None, 10)).await;
            assert_near(rig.total(Udp, |row| row.bytes_received) * 8.0 / 10e6, mbps, 0.04);
            assert_near(rig.delivery(Udp), 1.0, 0.001);
            assert!(rig.stage.now() < Nanos::millis(10_300));
        });
    }
}

#[test]
fn a_multicast_of_a_size_ends_with_a_short_datagram() {
    for (payload, packets) in [(1200, 51), (5000, 13)] {
        play(&(cell("count = 2", 4, "") + "[[laptop]]\nname = 'desk'\nwired = true"), 1, async |rig| {
            let datagrams = datagrams(Some(400), payload, Nanos::ZERO, Gaps::Even);
            let datagrams = Datagrams { extent: Extent::Size(Bytes(60_100)), ..datagrams };
            assert_near(
                rig.time("server", traffic(rig.group("laptops"), Load::Multicast(datagrams))).await.0,
                1.2,
                0.01,
            );
            let got: Vec<_> = rig.transfers(Multicast).map(|row| (row.packets_received, row.bytes_received)).collect();
            assert_eq!(got, [(Some(packets), Some(60_100)); 5]);
        });
    }
}

#[test]
fn a_silenced_member_stops_its_own_traffic_and_fails_only_its_share_of_others() {
    play(&cell("standard = 'g'", 3, ""), 1, async |rig| {
        let own = rig.start("pc-001", rig.stream("server", Some(960), 100));
        let others = [rig.send("pc", 2_000_000), rig.stream("pc", Some(96), 3), rig.multicast("pc", Some(96), 3)];
        let others = others.map(|op| rig.start("server", op));
        rig.run_until(Nanos::secs(1)).await;
        rig.run("pc-001", Lifecycle::Silence.into()).await;
        assert!(rig.transferred[&own][0].packets_sent <= Some(100) && !rig.finished.contains_key(&own));
        for id in others {
            let endings: Vec<_> = rig.transferred[&id].iter().map(|row| row.outcome).collect();
            assert_eq!(endings, [Ending::Error, Ending::Ok, Ending::Ok]);
            assert!(rig.finished[&id].1.result.is_ok());
        }
    });
}

#[test]
fn a_peek_leaves_out_what_is_on_its_way() {
    play(&cell("standard = 'b'", 1, ""), 1, async |rig| {
        rig.start("pc", rig.stream("server", None, 5));
        rig.run_until(Nanos::millis(1500)).await;
        rig.stage.command(Command::Peek(Query(1)));
        rig.run_until(rig.stage.now()).await;
        let Some((_, Event::Peeked { samples, transfers, .. })) = rig.others.pop() else { panic!("no answer") };
        assert!(samples.iter().all(|sample| sample.interval == Nanos::millis(500)));
        assert!(
            transfers[0].packets_received > Some(800) && transfers[0].packets_received == transfers[0].packets_sent
        );
    });
}

/// The median seconds of a `send` across a lossy link, and how many of them failed.
fn lossy_sends(loss: f64, size: u64) -> (f64, usize) {
    const LAB: &str = "[[server]]\nname = 'pc'\ncount = 2\nlink_rate = '10Gbps'\nlink_delay = '10us'";
    let send = |seed| {
        play(LAB, seed, async |rig| {
            rig.run("pc-001", degrade(loss, None, 0)).await;
            rig.time("pc-001", rig.send("pc-002", size)).await
        })
    };
    let mut sends: Vec<_> = (0..200).map(send).collect();
    sends.sort_by(|a, b| a.0.total_cmp(&b.0));
    (sends[100].0, sends.iter().filter(|(_, outcome)| outcome.result.is_err()).count())
}

/// The references are medians of Linux 6.18 with CUBIC, across a bridge that loses single packets both ways.
#[test]
fn across_a_lossy_link_tcp_is_as_slow_as_linuxs() {
    for (loss, size, linux) in [(0.05, 2_000_000, 0.54), (0.1, 2_000_000, 5.5), (0.35, 10_000, 1.9)] {
        let (median, failed) = lossy_sends(loss, size);
        assert!((linux / 3.0..linux * 3.0).contains(&median) && failed == 0, "{loss}: {median} s, {failed} failed");
    }
    // Most of Linux's were still going by then.
    assert!(lossy_sends(0.2, 2_000_000).0 > 400.0);
}

#[test]
fn a_change_that_a_shorter_one_covered_holds_again() {
    play(WIRED, 1, async |rig| {
        for (op, seconds) in [(degrade(1.0, None, 0), 10), (degrade(0.0, Some(100_000), 0), 1)] {
            let Op::Change { change, .. } = op else { unreachable!() };
            rig.start("a", Op::Change { change, duration: Some(Nanos::secs(seconds)) });
        }
        rig.run("a", rig.stream("b", Some(960), 12)).await;
        assert_near(rig.delivery(Udp), 3.0 / 12.0, 0.01);
    });
}

#[test]
fn a_limited_link_holds_only_a_short_queue_and_late_datagrams_are_lost() {
    // The bucket passes its burst, five seconds' worth, and what is in its queue at the end.
    for (kbps, delay_ms, received) in [(64, 0, 38), (10, 0, 9), (10_000, 9000, 104)] {
        play(WIRED, 1, async |rig| {
            rig.run("a", degrade(0.0, Some(kbps), delay_ms)).await;
            let id = rig.run("a", rig.stream("b", Some(1000), 5)).await;
            let row = &rig.transferred[&id][0];
            assert_eq!((row.packets_sent, row.bytes_asked), (Some(521), Some(521 * 1200)));
            assert!(row.packets_received.unwrap().abs_diff(received) <= 1 && row.end <= Nanos::secs(10), "{row:?}");
        });
    }
}

#[test]
fn a_wait_on_heavy_traffic_returns_long_before_the_traffic_ends() {
    play("[[server]]\nname = 'a'\n[[server]]\nname = 'b'", 1, async |rig| {
        rig.start("a", rig.stream("b", Some(900_000), 36_000));
        rig.stage.wait(Nanos::NEVER, &mut Vec::new()).await;
        assert!((Nanos::secs(1)..Nanos::secs(3)).contains(&rig.stage.now()), "{}", rig.stage.now());
    });
}
