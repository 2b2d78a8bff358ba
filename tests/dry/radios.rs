//! When an operation on a simulated radio ends, and the 6 GHz band.

use downbeat_core::radio::{Band, Standard};
use downbeat_store::rows::NetworkRow;

use crate::SIM;
use crate::support::{Desk, assert_has};

const TWO_CELLS: &str = "[[access_point]]\nname = 'ap'\ncount = 2\n[[server]]\nname = 'server'
[[laptop]]\nname = 'pc'\ncount = 4\naccess_point = 'ap-001'";

#[test]
fn no_datagram_is_lost_after_a_radio_operation_has_ended() {
    for operation in [
        "[ap-001] configure(channel = 100)",
        "[ap-001] configure(max_clients = 1)",
        "[ap] radio(off); sleep(3s); [ap] radio(on)",
        "[pc] { radio(off); radio(on) }",
    ] {
        let stream = "[pc] stream(to = server, rate = 1Mbps, duration = 1s)\nexpect(delivery(server).min == 100%)";
        Desk::new().with("s.score", format!("{operation}\n{stream}")).with("lab.toml", TWO_CELLS).run(SIM, 0);
    }
}

#[test]
fn an_access_point_that_is_turned_on_has_its_laptops_back() {
    let score = "[ap-001] { radio(off); sleep(2500ms); radio(on) }\nsleep(2s)";
    let desk = Desk::new().with("s.score", score).with("lab.toml", TWO_CELLS);
    desk.run(&format!("{SIM} --out out"), 0);
    let on_second = desk.rows("out", |row: NetworkRow, _| row.stations.filter(|_| row.channel == Some(40)));
    assert_eq!((on_second.iter().max(), on_second.last()), (Some(&4), Some(&0)));
}

#[test]
fn six_ghz_is_a_band_of_its_own() {
    let lab = "[[access_point]]\nname = 'ap'\nband = 6\n[[server]]\nname = 'server'\n[[laptop]]\nname = 'pc'";
    let test = |change| format!("test '{change}' {{ [ap] configure({change})\n[pc] send(to = server, size = 1MB) }}\n");
    let score = ["channel = 1", "standard = \"be\", width = 320", "channel = 36", "band = 2.4"].map(test).concat();
    let desk = Desk::new().with("s.score", &score).with("lab.toml", lab);
    desk.run(&format!("{SIM} --out out"), 0);
    let mut cells = desk.rows("out", |row: NetworkRow, _| Some((row.standard?, row.band?, row.channel?)));
    cells.dedup();
    let (ax, six) = (Standard::Ax, Band::SixGhz);
    for cell in [(ax, six, 1), (Standard::Be, six, 5), (ax, Band::FiveGhz, 36), (ax, Band::TwoGhz, 1)] {
        assert!(cells.contains(&cell), "{cells:?}");
    }
    for (keys, why) in [
        ("band = 6\nstandard = 'ac'", "802.11ac is not at 6 GHz"),
        ("channel = 37", "only at 6 GHz; add band = 6"),
        ("band = 6\nchannel = 6", "no channel 6 at 6 GHz"),
        ("band = 6\nwidth = 320", "802.11ax at 6 GHz is 20 or 40 or 80 or 160 MHz wide"),
        ("band = 60", "2.4, 5 or 6"),
    ] {
        let desk = Desk::new().with("s.score", "[ap] ping()").with("lab.toml", lab.replace("band = 6", keys));
        assert_has(&desk.run(SIM, 2), &[why]);
    }
}
