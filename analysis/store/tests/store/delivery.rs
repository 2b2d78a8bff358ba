//! Shares delivered, and who was served worst.

use std::sync::Arc;

use downbeat_core::record::{Ending, Mode, Record, Transfer};
use downbeat_core::{Coverage, Kind, Nanos};
use downbeat_operations::Presence;
use downbeat_store::{Recorder, Run};

use crate::records::*;

fn run(server: u32, records: impl IntoIterator<Item = Record>) -> Run {
    let mut lab = Arc::into_inner(lab()).unwrap();
    lab.components[server as usize].kind = Kind::Server;
    let mut recorder = Recorder::in_memory(info(Mode::Simulated), Arc::new(lab), &vec![Presence::Simulated; 5]);
    records.into_iter().for_each(|record| recorder.record(record).unwrap());
    recorder.finish(Nanos::secs(1), false).unwrap()
}

#[test]
fn the_worst_served_does_not_depend_on_the_order_of_the_lab() {
    // The hub is the server or a laptop, comes first or last, and has one peer or three.
    for (server, hub) in [(0, 0), (4, 4), (4, 0), (0, 4)] {
        for (peers, inward) in [(1..4, false), (1..4, true), (2..3, false), (2..3, true)] {
            let transfers = peers.clone().map(|peer| {
                let (sender, receiver) = if inward { (peer, hub) } else { (hub, peer) };
                transfer(sender, receiver, Some(if peer == 2 { 250 } else { 1000 }))
            });
            let run = run(server, transfers);
            let (worst, share) = run.tally.delivery.kinds.values().next().unwrap().worst_served(&run.names).unwrap();
            // Between two laptops and no others, it is the receiver.
            let wanted = if peers.len() == 1 && inward && hub != server { hub } else { 2 };
            assert_eq!((worst.0, share), (wanted, 0.25), "server {server}, hub {hub}, {peers:?}, inward {inward}");
        }
    }
}

#[test]
fn a_figure_of_mostly_null_samples_says_how_few_it_had() {
    let samples = (0..9).map(|n| sample(Nanos::secs(n), Nanos::secs(1), (n < 2).then_some(0.1)));
    let summary = run(0, samples.chain((1..4).map(|peer| transfer(0, peer, (peer == 1).then_some(1000))))).summary;
    assert!(summary.to_string().contains("measured wifi, only 2 of 9 samples measured"), "{summary}");
    assert_eq!(summary.delivery[0].counted, Coverage { measured: 1, total: 3 });
}

#[test]
fn delivery_is_a_share_of_what_was_asked_for() {
    let Record::Transfers(place, whole) = transfer(0, 1, Some(1000)) else { unreachable!() };
    let behind = Transfer { bytes_sent: Some(100), bytes_received: Some(100), ..whole[0].clone() };
    let refused = Transfer { bytes_sent: None, bytes_received: None, outcome: Ending::Error, ..whole[0].clone() };
    let delivery =
        run(0, [Record::Transfers(place, vec![whole[0].clone(), behind, refused])]).summary.delivery.remove(0);
    assert_eq!((delivery.bytes_asked, delivery.share), (Some(3000), Some(1100.0 / 3000.0)));
}
