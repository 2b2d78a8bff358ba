//! Calibration finds what was planted. The "real" runs are dry ones under a known fit, so nothing depends on load.

use downbeat_core::Nanos;
use downbeat_fit::{Fit, Law, MachineFit};

use crate::support::{Desk, assert_has};
use crate::{assert_near, desk, pass_off_as_real, read_fit, times};

/// Calibrates on three runs of s.score in a lab that is as `truth` says. Gives the fit, and what was printed.
fn calibrate(desk: &Desk, truth: &str, prepare: impl Fn(&str)) -> (Fit, String) {
    desk.write("truth.toml", truth);
    for seed in 1..=3 {
        let run = format!("runs/{seed}");
        desk.run(&format!("sim s.score --lab lab.toml --fit truth.toml --allow-losses --seed {seed} --out {run}"), 0);
        pass_off_as_real(desk, &run);
        prepare(&run);
    }
    let said = desk.run("calibrate runs", 0);
    println!("{said}");
    (read_fit(desk), said)
}

fn machine(fit: &Fit, name: &str) -> MachineFit {
    fit.machines.iter().find(|machine| machine.name == name).cloned().unwrap_or_default()
}

fn link_rate(fit: &Fit, name: &str) -> Option<f64> {
    machine(fit, name).link_rate.map(|rate| rate.0 as f64 / 1e6)
}

fn ms(time: Nanos) -> f64 {
    time.0 as f64 / 1e6
}

fn median(law: &Law) -> f64 {
    let mut stream = downbeat_core::random::Stream::new(1, "test", "median");
    let mut draws: Vec<_> = (0..2001).map(|_| law.draw(&mut stream)).collect();
    ms(*draws.select_nth_unstable(1000).1)
}

#[test]
fn durations_failures_speeds_and_delays_are_found_past_a_deadline() {
    let desk = desk(
        "action Build() { exec('make') }\naction Wait() { exec('nap') }
         for n in 1..50 { test 'round' {
           [students] Wait
           [students] <timelimit = 450ms> try { Build } catch (local_exception) {}
         } }",
    );
    let truth = "start_delay = '2ms'
        [[action]]\nname = 'Build'\nduration = 'lognormal(300ms, 0.3)'\nfailure_rate = '10%'\nfails_after = '40ms'
        [[action]]\nname = 'Wait'\nduration = 'normal(1s, 10ms)'\nuses_speed = false
        [[machine]]\nname = 'pc-002'\nspeed = 0.7\n[[machine]]\nname = 'pc-005'\nspeed = 1.5";
    let (fit, said) = calibrate(&desk, truth, |_| {});
    assert_has(&said, &["cut off", "failed", "Error on runs that were left out", "runs/3"]);
    let (build, wait) = (&fit.timings["Build"][0], &fit.timings["Wait"][0]);
    let Law::Lognormal { median: middle, sigma } = build.duration else { panic!("{}", build.duration) };
    assert_near(ms(middle), 300.0, 0.04);
    assert_near(sigma, 0.3, 0.1);
    assert_near(build.failure_rate, 0.1, 0.25);
    assert_near(median(build.fails_after.as_ref().unwrap()), 40.0, 0.1);
    assert_eq!((build.uses_speed, wait.uses_speed), (true, false));
    assert_near(median(&wait.duration), 1000.0, 0.01);
    assert_near(ms(fit.start_delay), 2.0, 0.1);
    for (name, speed) in [("pc-001", 1.0), ("pc-002", 0.7), ("pc-005", 1.5)] {
        assert_near(machine(&fit, name).speed.unwrap(), speed, 0.08);
    }
}

#[test]
fn commands_that_differ_within_an_action_or_between_steps_are_kept_apart() {
    let desk = desk(
        "action Two() { exec('a'); sleep(1s); exec('b') }\naction Sized(n) { exec('c', n) }
         for n in 1..5 {\n[students] par { Two\nSized(1) }\n[students] Sized(9)\n[students] exec('bare')\n}",
    );
    let truth = "
        [[action]]\nname = 'Two'\noperation = 'exec'\nnth = 1\nduration = 'normal(100ms, 5ms)'
        [[action]]\nname = 'Two'\noperation = 'exec'\nnth = 2\nduration = 'normal(2s, 50ms)'
        [[action]]\nname = 'Sized'\nduration = 'normal(500ms, 10ms)'
        [[action]]\nname = 'Sized'\nstep = '[students] Sized(9)'\nduration = 'normal(4s, 80ms)'
        [[action]]\noperation = 'exec'\nstep = \"[students] exec('bare')\"\nduration = '70ms'";
    let (fit, _) = calibrate(&desk, truth, |_| {});
    assert_eq!((machine(&fit, "pc").speed, machine(&fit, "pc").speed_sigma), (Some(1.0), None));
    let said = desk.run("sim s.score --lab lab.toml --fit fit.toml --set lab.pc.count=20 --out big", 0);
    assert!(!said.contains("assumed"), "{said}");
    let (two, sized) = (times(&desk, "big", "Two"), times(&desk, "big", "Sized"));
    for (found, expected) in [(two[5], 3100.0), (two[94], 3100.0), (sized[50], 500.0), (sized[150], 4000.0)] {
        assert_near(found, expected, 0.05);
    }
    assert_near(times(&desk, "big", "exec")[50], 70.0, 0.01);
}

const TRANSFERS: &str = "action Get() { fetch(from = server, size = 1MB); exec('unpack') }
    for n in 1..3 {\n[students] Get\n[pc-001] Get\n}";
const UNPACK: &str = "[[action]]\nname = 'Get'\nduration = 'normal(200ms, 10ms)'\n";

#[test]
fn only_the_links_that_held_transfers_back_are_fitted_and_their_time_is_counted_once() {
    let link = |name: &str, rate: f64| format!("[[machine]]\nname = '{name}'\nlink_rate = '{rate}Mbps'\n");
    for (server, pc) in [(Some(50.0), None), (None, Some(10.0)), (Some(100.0), Some(40.0))] {
        let desk = desk(TRANSFERS);
        let links = server.map(|rate| link("server", rate)).into_iter().chain(pc.map(|rate| link("pc", rate)));
        let (fit, _) = calibrate(&desk, &(UNPACK.to_owned() + &links.collect::<String>()), |_| {});
        for (name, planted) in [("server", server), ("pc", pc)] {
            assert_eq!(link_rate(&fit, name).is_some(), planted.is_some(), "{name} in\n{fit}");
            link_rate(&fit, name).zip(planted).into_iter().for_each(|(found, it)| assert_near(found, it, 0.03));
        }
        assert_near(median(&fit.timings["Get"][0].duration), 200.0, 0.03);
        let [found, truth] = ["fit", "truth"].map(|fit| {
            desk.run(&format!("sim s.score --lab lab.toml --fit {fit}.toml --set lab.pc.count=16 --out {fit}"), 0);
            desk.json(&format!("{fit}/run.json"))["duration_ns"].as_f64().unwrap()
        });
        assert_near(found, truth, 0.04);
    }
}

#[test]
fn one_slow_link_among_many_is_that_machines_own() {
    let truth = "[[machine]]\nname = 'pc'\nlink_rate = '40Mbps'\n[[machine]]\nname = 'pc-004'\nlink_rate = '5Mbps'";
    let (fit, _) = calibrate(&desk(TRANSFERS), &format!("{UNPACK}{truth}"), |_| {});
    assert_near(link_rate(&fit, "pc").unwrap(), 40.0, 0.03);
    assert_near(link_rate(&fit, "pc-004").unwrap(), 5.0, 0.03);
    assert_eq!(link_rate(&fit, "server"), None);
}

#[test]
fn traffic_that_a_real_command_hides_is_taken_out_where_the_model_simulates_it() {
    // The real body is one command that takes 300 ms and a transfer. Only the model says that there is one.
    let score = |body: &str| format!("action Show() {{ {body} }}\nfor n in 1..5 {{ [students] Show }}");
    let model = "real { exec('show') }\nmodel { sleep(5s); stream(to = server, rate = 8kbps, duration = 1s) }";
    let desk = desk(&score("exec('show')"));
    let truth = "[[action]]\nname = 'Show'\nduration = 'normal(1300ms, 20ms)'";
    let (fit, _) = calibrate(&desk, truth, |run| desk.write(&format!("{run}/s.score"), score(model)));
    assert_near(median(&fit.timings["Show"][0].duration), 300.0, 0.03);
    desk.write("s.score", score(model));
    desk.run("sim s.score --lab lab.toml --fit fit.toml --out again", 0);
    assert_near(times(&desk, "again", "Show")[20], 1300.0, 0.02);
    assert_eq!(times(&desk, "again", "stream").len(), 40);
}

#[test]
fn neighbours_are_found_and_the_air_is_not_blamed_on_a_wire() {
    let lab = "[[access_point]]\nname = 'ap'\nstandard = 'g'\n[[server]]\nname = 'server'
        [[laptop]]\nname = 'pc'\ncount = 4\ngroups = ['students']";
    let score = "for n in 1..2 { sleep(5s)\n[students] fetch(from = server, size = 500KB) }";
    let (fit, _) =
        calibrate(&desk(score).with("lab.toml", lab), "[[machine]]\nname = 'ap'\nbackground = '30%'", |_| {});
    assert_near(machine(&fit, "ap").background.unwrap(), 0.3, 0.05);
    assert!(fit.machines.iter().all(|machine| machine.link_rate.is_none()), "{fit}");
}
