//! Saturated cells against G. Bianchi's Markov model of the DCF, with a retry limit, computed here.

use downbeat_core::Nanos;
use downbeat_core::record::TransferKind::Udp;
use downbeat_operations::{Gaps, Load};

use crate::rig::{assert_near, cell, datagrams, play, traffic};

/// Microseconds, for a 1,472-byte payload.
struct Timing {
    window: f64,
    slot: f64,
    sifs: f64,
    data: f64,
    ack: f64,
}

/// Payload Mbit/s.
fn predicted(stations: i32, timing: &Timing) -> f64 {
    // The chance that a station sends in a slot, given the chance that what it sends collides.
    let sending = |collides: f64| {
        let visits = (0..8).map(|stage| (collides.powi(stage), (timing.window * 2f64.powi(stage)).min(1024.0)));
        let (tries, slots) = visits.fold((0.0, 0.0), |sum, (p, window)| (sum.0 + p, sum.1 + p * (window + 1.0) / 2.0));
        tries / slots
    };
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..50 {
        let middle = (low + high) / 2.0;
        if 1.0 - (1.0 - sending(middle)).powi(stations - 1) > middle { low = middle } else { high = middle }
    }
    let tau = sending(low);
    let (idle, alone) = ((1.0 - tau).powi(stations), f64::from(stations) * tau * (1.0 - tau).powi(stations - 1));
    let collision = timing.data + timing.sifs + 2.0 * timing.slot;
    let slot = idle * timing.slot + (1.0 - idle) * collision + alone * (timing.sifs + timing.ack);
    alone * 1472.0 * 8.0 / slot
}

#[test]
fn saturated_cells_follow_the_model() {
    let b = Timing { window: 32.0, slot: 20.0, sifs: 10.0, data: 1310.0, ack: 248.0 };
    let a = Timing { window: 16.0, slot: 9.0, sifs: 16.0, data: 248.0, ack: 28.0 };
    for (radio, timing) in [("standard = 'b'; rate = 11", b), ("standard = 'a'; rate = 54", a)] {
        for stations in [1, 2, 5, 20, 50] {
            let lab = cell(radio, stations, &format!("{radio}; signal = -40; queue_packets = 8"));
            let goodput = play(&lab, 1, async |rig| {
                let datagrams = datagrams(None, 1472, Nanos::secs(20), Gaps::Even);
                rig.run("pc", traffic(rig.group("server"), Load::Stream(datagrams))).await;
                rig.total(Udp, |row| row.bytes_received) * 8.0 / 20e6
            });
            assert_near(goodput, predicted(stations as i32, &timing), 0.04);
        }
    }
}
