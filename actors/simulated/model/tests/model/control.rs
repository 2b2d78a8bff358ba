//! Commands that travel on the Wi-Fi under test.

use downbeat_core::Nanos;
use downbeat_operations::{Change, Event, Impairment, Lifecycle, ModelOp, Op};
use downbeat_stage::Stage;

use crate::rig::{Rig, cell, play};

const IN_BAND: &str = "control = 'in-band'";

/// Whether each report was of silence, and in which second it came.
fn silences(rig: &Rig) -> Vec<(bool, i64)> {
    let reports = rig.others.iter().filter(|(_, it)| matches!(it, Event::Silent { .. } | Event::Answering { .. }));
    reports.map(|(at, event)| (matches!(event, Event::Silent { .. }), at.as_secs_f64() as i64)).collect()
}

#[test]
fn in_band_commands_queue_behind_the_load_and_wired_ones_do_not() {
    let ping = |keys| {
        play(&cell("standard = 'g'", 1, keys), 1, async |rig| {
            rig.start("server", rig.stream("pc", None, 2));
            rig.run_until(Nanos::secs(1)).await;
            rig.time("pc", Lifecycle::Ping.into()).await.0
        })
    };
    assert!(ping("") < 0.001 && ping(IN_BAND) > 0.1);
}

#[test]
fn an_outage_holds_in_band_commands_until_the_link_is_back() {
    play(&cell("", 1, IN_BAND), 1, async |rig| {
        rig.start("ap", Op::Change { change: Change::Radio(false), duration: Some(Nanos::secs(5)) });
        rig.run_until(Nanos::secs(1)).await;
        let (seconds, outcome) = rig.time("pc", ModelOp::Work(Nanos::secs(1)).into()).await;
        assert!(outcome.result.is_ok() && (5.0..6.0).contains(&seconds), "{seconds}");
        assert_eq!(silences(rig), [(true, 0), (false, 5)]);
    });
}

#[test]
fn leave_is_answered_before_it_cuts_its_own_path_and_the_tests_end_mends_it() {
    play(&cell("", 1, IN_BAND), 1, async |rig| {
        assert!(rig.time("pc", Op::Change { change: Change::Leave, duration: None }).await.0 < 0.01);
        let ping = rig.run("pc", Lifecycle::Ping.into()).await;
        assert!(rig.stage.is_idle() && !rig.finished.contains_key(&ping));
        rig.run("pc", Lifecycle::EndTest.into()).await;
        assert!(rig.finished.contains_key(&ping));
        assert_eq!(silences(rig), [(true, 0), (false, 0)]);
    });
}

#[test]
fn degrade_spares_control() {
    play(&cell("", 1, IN_BAND), 1, async |rig| {
        rig.run(
            "pc",
            Op::Change {
                change: Change::Degrade(Some(Impairment { loss: 1.0, ..Impairment::default() })),
                duration: None,
            },
        )
        .await;
        assert!(rig.time("pc", Lifecycle::Ping.into()).await.0 < 0.01);
    });
}

#[test]
fn an_unplugged_machine_is_silent_until_it_is_revived() {
    play(&cell("", 1, ""), 1, async |rig| {
        rig.run("server", ModelOp::Unplug.into()).await;
        let ping = rig.start("server", Lifecycle::Ping.into());
        assert!(rig.time("pc", rig.send("server", 1)).await.1.result.is_err() && !rig.finished.contains_key(&ping));
        rig.run("server", Lifecycle::Revive.into()).await;
        assert!(rig.finished.contains_key(&ping));
        assert_eq!(silences(rig), [(true, 0), (false, 131)]);
    });
}
