//! What decides a big class on the air, one effect at a time.

use downbeat_core::Nanos;
use downbeat_core::radio::Settings;
use downbeat_core::record::Airtime;
use downbeat_core::record::TransferKind::{Multicast, Udp};
use downbeat_operations::{Change, Event, Lifecycle, Op};
use downbeat_stage::Stage;

use crate::rig::{Rig, assert_near, cell, play};

/// Mbit/s of a flood.
fn goodput(lab: &str, from: &str, to: &str) -> f64 {
    play(lab, 1, async |rig| {
        rig.run(from, rig.stream(to, None, 5)).await;
        rig.total(Udp, |row| row.bytes_received) * 8.0 / 5e6
    })
}

fn mean_share(rig: &Rig, cause: fn(Airtime) -> f64) -> f64 {
    let time: f64 = rig.air().map(|sample| cause(sample.airtime.unwrap()) * sample.interval.as_secs_f64()).sum();
    time / rig.air().map(|sample| sample.interval.as_secs_f64()).sum::<f64>()
}

#[test]
fn an_adaptive_rate_falls_with_the_signal_and_outlasts_a_fixed_one() {
    for standard in ["b", "g", "a", "n", "ac", "ax"] {
        let at = |signal| {
            goodput(&cell(&format!("standard = '{standard}'"), 1, &format!("signal = {signal}")), "pc", "server")
        };
        let (near, far, edge) = (at(-45), at(-82), at(-88));
        assert!(near > far && far > edge && edge > 0.0, "{standard}: {near} {far} {edge}");
    }
    let g = |keys| goodput(&cell("standard = 'g'", 1, keys), "pc", "server");
    assert_eq!(g("signal = -40"), g("signal = -40; standard = 'g'; rate = 54"));
    assert!(g("signal = -78") > 5.0 * g("signal = -78; standard = 'g'; rate = 54"));
}

#[test]
fn noise_costs_retries_and_none_at_minus_40() {
    let retries = |signal| {
        play(
            &cell("standard = 'ax'; width = 160", 1, &format!("signal = {signal}; standard = 'ax'; mcs = 11")),
            1,
            async |rig| {
                rig.run("pc", rig.stream("server", Some(20_000), 2)).await;
                assert_eq!(rig.delivery(Udp), 1.0);
                rig.air().map(|sample| sample.retries.unwrap()).sum::<u64>()
            },
        )
    };
    assert!(retries(-40) == 0 && retries(-47) > 200, "{} {}", retries(-40), retries(-47));
}

#[test]
fn width_streams_and_newer_standards_each_carry_more() {
    let with = |keys| goodput(&cell(keys, 1, "signal = -40"), "server", "pc");
    let steps = [
        "standard = 'a'",
        "standard = 'n'; spatial_streams = 1",
        "standard = 'n'",
        "standard = 'ac'",
        "standard = 'ax'",
        "width = 80",
    ];
    let figures = steps.map(with);
    assert!(figures.is_sorted_by(|a, b| a * 1.1 < *b), "{figures:?}");
}

#[test]
fn each_listener_has_its_own_multicast_loss() {
    let lab =
        cell("standard = 'g'; multicast_rate = 54", 20, "signal = -72") + "[[laptop]]\nname = 'near'\nsignal = -40";
    play(&lab, 1, async |rig| {
        rig.run("server", rig.multicast("laptops", Some(960), 10)).await;
        let got: Vec<_> = rig.transfers(Multicast).map(|row| row.packets_received.unwrap()).collect();
        let (far, near) = got.split_at(20);
        assert_eq!(near, [1000]);
        assert_near(far.iter().sum::<u64>() as f64 / 20.0, 877.0, 0.02);
        assert!(far.iter().any(|&count| count != far[0]));
    });
}

#[test]
fn a_slow_laptop_drags_the_cell_down_unless_airtime_is_shared() {
    let slow = "[[laptop]]\nname = 'slow'\nsignal = -87";
    let with = |keys, extra| goodput(&(cell(keys, 4, "signal = -40") + extra), "server", "laptops");
    let (alone, fifo) = (with("standard = 'a'", ""), with("standard = 'a'", slow));
    let fair = with("standard = 'a'; queue = 'airtime'", slow);
    assert!(fifo < 0.7 * alone && fair > 0.8 * alone, "{alone} {fifo} {fair}");
}

#[test]
fn multicast_goes_once_at_the_basic_rate() {
    let share = |keys, listeners| {
        play(&cell(keys, listeners, ""), 1, async |rig| {
            rig.run("server", rig.multicast("pc", Some(480), 10)).await;
            mean_share(rig, |air| air.multicast)
        })
    };
    // 50 frames a second of 192 us and 1,264 bytes at 1 Mbit/s.
    assert_near(share("standard = 'g'", 1), 0.5152, 0.01);
    assert_near(share("standard = 'g'", 200), 0.5152, 0.01);
    assert!(share("standard = 'g'; multicast_rate = 24", 200) < 0.03);
}

#[test]
fn one_dozing_client_holds_everyones_multicast_for_the_dtim_beacon() {
    let median = |dozes| {
        play(&format!("{}[[laptop]]\nname = 'dozer'\npower_save = {dozes}", cell("", 3, "")), 1, async |rig| {
            let id = rig.run("server", rig.multicast("pc", Some(200), 20)).await;
            rig.transferred[&id][0].latency.unwrap().p50.as_secs_f64()
        })
    };
    assert!(median(false) < 0.003);
    assert_near(median(true), 0.105, 0.15);
}

#[test]
fn access_points_share_the_air_only_on_overlapping_channels() {
    let with = |channel| {
        let second = format!("[[access_point]]\nname = 'other'\nstandard = 'g'\nchannel = {channel}");
        goodput(&(cell("standard = 'g'; channel = 1", 2, "") + &second), "server", "pc")
    };
    assert_near(with(6) / with(1), 1.93, 0.06);
    assert_near(with(3), with(1), 0.02);
}

#[test]
fn neighbours_take_their_share_of_the_air() {
    assert_near(
        goodput(&cell("background = 0.4", 1, ""), "pc", "server"),
        0.6 * goodput(&cell("", 1, ""), "pc", "server"),
        0.02,
    );
    play(&cell("background = 0.4", 1, ""), 1, async |rig| {
        rig.run_until(Nanos::secs(100)).await;
        assert_near(mean_share(rig, |air| air.neighbours), 0.4, 0.001);
        assert_near(mean_share(rig, |air| air.control), 244.0 / 102_400.0, 0.01);
        assert!(rig.air().all(|sample| (0.39..0.41).contains(&sample.utilization.unwrap())));
    });
}

#[test]
fn a_full_access_point_turns_laptops_away_until_one_leaves() {
    play(&cell("max_clients = 3", 4, ""), 1, async |rig| {
        assert_eq!(rig.stations().await, [3]);
        assert!(rig.others.iter().any(|(_, event)| matches!(event, Event::Noted { kind: "unassociated", .. })));
        assert_eq!(
            rig.time("pc-004", Change::Join(None).into()).await.1.result,
            Err("ap is full, with 3 clients".into())
        );
        rig.run("pc-001", Op::Change { change: Change::Leave, duration: None }).await;
        assert_eq!(rig.time("pc-004", rig.send("server", 1000)).await.1.result.err(), None);
    });
}

#[test]
fn joining_takes_time_and_air() {
    play(&cell("standard = 'g'", 100, ""), 1, async |rig| {
        rig.run("pc", Op::Change { change: Change::Leave, duration: None }).await;
        assert_eq!(rig.stations().await, [0]);
        rig.samples.clear();
        let (seconds, outcome) = rig.time("pc", Change::Join(None).into()).await;
        assert!(outcome.result.is_ok() && seconds > 0.5 && mean_share(rig, |air| air.control) > 0.5);
        assert_eq!(rig.stations().await, [100]);
    });
}

#[test]
fn laptops_move_when_their_access_point_goes_off_and_are_back_when_the_test_ends() {
    play(&cell("count = 2", 10, ""), 1, async |rig| {
        rig.run("ap-001", Op::Change { change: Change::Radio(false), duration: None }).await;
        assert!(rig.stage.now() > Nanos::secs(1) && rig.stage.now() < Nanos::secs(2));
        assert_eq!(rig.stations().await, [0, 10]);
        rig.run("ap-001", Lifecycle::EndTest.into()).await;
        assert_eq!(rig.stations().await, [5, 5]);
    });
}

#[test]
fn configure_changes_the_cell_until_it_is_undone() {
    play(&cell("standard = 'g'", 1, ""), 1, async |rig| {
        let configure = |settings| Change::Configure(Box::new(settings)).into();
        let before = rig.time("pc", rig.send("server", 1_000_000)).await.0;
        rig.run("ap", configure(Settings { standard: Some(downbeat_core::radio::Standard::B), ..Settings::default() }))
            .await;
        assert!(rig.time("pc", rig.send("server", 1_000_000)).await.0 > 4.0 * before);
        let refused = rig.time("ap", configure(Settings { channel: Some(36), ..Settings::default() })).await.1;
        assert!(refused.result.unwrap_err().to_string().contains("5 GHz"));
        rig.run("ap", Lifecycle::Undo.into()).await;
        assert_near(rig.time("pc", rig.send("server", 1_000_000)).await.0, before, 0.05);
    });
}

#[test]
fn one_idle_b_laptop_slows_a_g_cell() {
    let lab = cell("standard = 'g'", 1, "");
    assert!(
        goodput(&format!("{lab}[[laptop]]\nname = 'old'\nstandard = 'b'"), "pc", "server")
            < 0.5 * goodput(&lab, "pc", "server")
    );
}
