//! What any model does without the air, and the stage's clock.

use downbeat_core::{Bytes, Nanos};
use downbeat_operations::{Answer, FileOp, Lifecycle, ModelOp, Op, Process, ProcessOp, RequestOp, Responder, Service};
use downbeat_stage::Stage;

use crate::rig::{assert_near, cell, play};

fn copy(size: Option<u64>) -> Op {
    FileOp::Copy { from: "build".into(), to: "build".into(), size: size.map(Bytes) }.into()
}

#[test]
fn work_depends_on_each_machines_speed_and_failure_rate() {
    play(&cell("", 1000, "speed = 0.5; failure_rate = 0.1"), 1, async |rig| {
        assert_eq!(rig.time("pc", ModelOp::Work(Nanos::secs(3)).into()).await.0, 6.0);
        assert_near(rig.finished.values().filter(|(_, outcome)| outcome.result.is_err()).count() as f64, 100.0, 0.3);
    });
}

#[test]
fn a_client_learns_that_its_server_was_unplugged_only_when_that_is_dropped() {
    play(&cell("", 1, ""), 1, async |rig| {
        let to = rig.one("server");
        let reply = Responder::Workers { down: Bytes(1), service: Service::of(&rig.lab, to, Some(Nanos::secs(2))) };
        let id = rig.start("pc", Op::Request(RequestOp { to, up: Bytes(1), secure: false, reply }));
        for (second, op) in [(1, ModelOp::Unplug.into()), (15, Lifecycle::Silence.into())] {
            rig.run_until(Nanos::secs(second)).await;
            rig.start("server", op);
        }
        rig.run_out().await;
        let (at, outcome) = &rig.finished[&id];
        assert_eq!((*at, &outcome.result), (Nanos::secs(15), &Err("server went away".into())));
    });
}

#[test]
fn processes_are_assumed_and_end_with_their_test() {
    play(&cell("", 1, ""), 1, async |rig| {
        let process = Box::new(Process { assume: Some("ready".into()), ..Process::default() });
        let outcome = rig.time("pc", ProcessOp::Exec(process.clone()).into()).await.1;
        assert!(outcome.assumed && matches!(outcome.result, Ok(Answer::Output(output)) if output.stdout == "ready"));
        let handle = rig.run("pc", ProcessOp::Start(process).into()).await;
        assert_eq!(rig.time("pc", ProcessOp::Running(handle).into()).await.1.result, Ok(Answer::Flag(true)));
        rig.run("pc", Lifecycle::EndTest.into()).await;
        assert_eq!(rig.time("pc", ProcessOp::Running(handle).into()).await.1.result, Ok(Answer::Flag(false)));
    });
}

#[test]
fn copies_share_the_conductors_port_or_else_the_air() {
    play(&cell("standard = 'g'", 50, ""), 1, async |rig| {
        assert!(rig.time("pc", copy(None)).await.1.assumed);
        assert_near(rig.time("pc", copy(Some(10_000_000))).await.0, 4.25, 0.01);
        assert!(rig.utilization() < 0.01);
    });
    play(&cell("standard = 'g'", 1, "control = 'in-band'"), 1, async |rig| {
        assert_near(rig.time("pc", copy(Some(10_000_000))).await.0, 3.26, 0.03);
        assert!(rig.utilization() > 0.6 && rig.transferred.is_empty());
    });
}

#[test]
fn a_reboot_ends_traffic_and_takes_the_machine_off_the_network() {
    play(&cell("", 1, ""), 1, async |rig| {
        let stream = rig.start("pc", rig.stream("server", Some(100), 1000));
        let reboot = rig.start("pc", Lifecycle::Reboot { wait: Nanos::secs(600), redeploy: false }.into());
        rig.run_until(Nanos::secs(10)).await;
        assert_eq!(rig.stations().await, [0]);
        assert_near(rig.time("pc", Lifecycle::Ping.into()).await.0, 35.0, 0.001);
        assert!(rig.finished[&stream].1.result.is_err() && rig.finished[&reboot].1.assumed);
        assert_eq!(rig.stations().await, [1]);
        assert!(
            rig.time("pc", Lifecycle::Reboot { wait: Nanos::secs(5), redeploy: false }.into()).await.1.result.is_err()
        );
    });
}

#[test]
fn an_idle_lab_says_so_and_never_piles_up_samples() {
    play(&cell("background = 0.5", 5, ""), 1, async |rig| {
        let mut events = Vec::new();
        rig.stage.wait(Nanos::NEVER, &mut events).await;
        assert!(rig.stage.is_idle() && rig.stage.now() == Nanos::ZERO && events.is_empty());
        rig.stage.wait(Nanos::secs(1_000_000), &mut events).await;
        assert!(rig.stage.now() <= Nanos::secs(3600) && (1000..5000).contains(&events.len()));
    });
}
