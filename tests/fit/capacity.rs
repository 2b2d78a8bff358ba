//! Servers' workers: how a dry run uses them, and how calibration finds them.

use downbeat_core::Nanos;
use downbeat_store::rows::{ActionRow, RequestRow};

use crate::support::{Desk, assert_has};
use crate::{assert_near, calibrate_on_classes, desk, read_fit, rewrite, times};

const SIM: &str = "sim s.score --lab lab.toml --fit fit.toml";

fn table(action: &str, more: &str) -> String {
    format!("[[action]]\nname = '{action}'\n{more}\n")
}

fn server(name: &str, workers: u32) -> String {
    format!("[[server]]\nname = '{name}'\nworkers = {workers}\n")
}

/// With 100 members, the fit gives the median and p95 that `truth` does.
#[track_caller]
fn assert_predicts(desk: &Desk, truth: &str, actions: &[&str]) {
    desk.run(&format!("sim s.score --lab lab.toml {truth} --set lab.pc.count=100 --out truth"), 0);
    let said = desk.run(&format!("{SIM} --set lab.pc.count=100 --out found"), 0);
    assert!(!said.contains("assumed"), "{said}");
    for action in actions {
        let [found, truth] = ["found", "truth"].map(|run| times(desk, run, action));
        [50, 95].into_iter().for_each(|at| assert_near(found[at], truth[at], 0.1));
    }
}

#[test]
fn commands_http_calls_and_requests_wait_for_the_same_workers() {
    let desk = desk(
        "action Run() { exec('x') }\naction Call() { http('http://server/') }
         action Ask() { request(to = server, up = 1KB, down = 1KB, work = 1s) }
         [students] par { Run\nCall\nAsk }",
    );
    let served = "duration = '1s'\nserver = 'server'";
    let call = table("Call", &format!("{served}\noperation = 'http'\ndown = '1KB'"));
    desk.write("fit.toml", server("server", 2) + &table("Run", served) + &call);
    for (set, seconds) in [("", 12.0), ("--set lab.server.workers=8", 3.0)] {
        desk.run(&format!("{SIM} {set} --out out{seconds}"), 0);
        assert_near(desk.json(&format!("out{seconds}/run.json"))["duration_ns"].as_f64().unwrap(), seconds * 1e9, 0.01);
    }
    assert_has(
        &desk.run(&format!("{SIM} --set lab.server.workers=2 --set lab.server.queue_limit=0"), 1),
        &["its server refused it"],
    );
}

#[test]
fn overhead_takes_no_worker_and_a_server_need_not_be_in_the_lab() {
    let desk = desk("action Run() { exec('x') }\n[students] Run");
    desk.write("fit.toml", server("db", 4) + &table("Run", "duration = '1s'\noverhead = '5s'\nserver = 'db'"));
    desk.run(&format!("{SIM} --out out"), 0);
    assert_eq!(times(&desk, "out", "Run"), [[6000.0; 4], [7000.0; 4]].concat());
}

#[test]
fn a_models_request_takes_the_fitted_service_in_place_of_its_own() {
    let model = "model { request(to = server, up = 1KB, down = 1KB, work = 9s) }";
    let desk = desk(&format!("action Run() {{ real {{ exec('x') }}\n{model} }}\n[students] Run"));
    desk.write("fit.toml", server("server", 2) + &table("Run", "duration = '1s'\nserver = 'server'"));
    desk.run(&format!("{SIM} --out out"), 0);
    assert_near(times(&desk, "out", "Run")[7], 4000.0, 0.01);
}

#[test]
fn commands_that_share_a_server_are_found_to_and_predict_a_larger_class() {
    let desk = desk(
        "action Save() { exec('save') }\naction HandIn() { exec('zip'); exec('post') }
         [students] par { { sleep(uniform(1s, 3s)); Save }\nHandIn }",
    );
    let truth = server("server", 3)
        + &table("Save", "duration = 'normal(200ms, 20ms)'\nserver = 'server'")
        + &table("HandIn", "operation = 'exec'\nnth = 1\nduration = 'normal(1s, 100ms)'")
        + &table("HandIn", "operation = 'exec'\nnth = 2\nduration = 'lognormal(600ms, 0.15)'\nserver = 'server'");
    desk.write("truth.toml", truth);
    let said = calibrate_on_classes(&desk, "--fit truth.toml", |_| {});
    assert_has(&said, &["server: 3 workers", "on a worker of server", "no limit seen with 20 at once"]);
    let fit = read_fit(&desk);
    let servers = |action: &str| Vec::from_iter(fit.timings[action].iter().map(|timing| timing.server.as_deref()));
    assert_eq!((servers("Save"), servers("HandIn")), (vec![Some("server")], vec![None, Some("server")]));
    assert_predicts(&desk, "--fit truth.toml", &["Save", "HandIn"]);
}

#[test]
fn http_calls_get_their_sizes_their_service_and_their_workers() {
    let desk = desk(
        "action Login() { http('http://server/login', body = '') }\naction Pack() { http('http://server/pack') }
         action HandIn() { http('http://server/hand-in', body = 50KB) }
         [students] <ramp = 10s> Login\n[students] par { HandIn\n{ sleep(300ms); Pack } }",
    );
    let http = |action, more: &str| table(action, &format!("operation = 'http'\n{more}"));
    let truth = server("server", 2)
        + &http("Login", "duration = 'normal(300ms, 20ms)'\nserver = 'server'\nup = '9KB'\ndown = '2KB'")
        + &http("Pack", "duration = 'normal(40ms, 2ms)'\ndown = '500KB'")
        + &http("HandIn", "duration = 'uniform(400ms, 600ms)'\nserver = 'server'\ndown = '200B'");
    desk.write("truth.toml", truth);
    calibrate_on_classes(&desk, "--fit truth.toml", |_| {});
    let fit = read_fit(&desk);
    let [login, pack] = ["Login", "Pack"].map(|action| &fit.timings[action][0]);
    // No login ever waited, but they name the server at which hand-ins did. The pack went past that queue.
    assert_eq!((fit.servers[0].workers, login.server.as_deref(), pack.server.as_deref()), (2, Some("server"), None));
    assert_eq!([&login.up, &pack.down].map(|sizes| sizes.as_ref().unwrap().mean()), [9e3, 5e5]);
    assert_predicts(&desk, "--fit truth.toml", &["Login", "Pack", "HandIn"]);
}

#[test]
fn calls_that_begin_and_end_together_keep_their_own_bytes() {
    let desk = desk(
        "action Small() { http('http://server/a') }\naction Big() { http('http://server/b') }
         action Run() { exec('x') }\n[students] par { Small\nBig\nRun }",
    );
    let http = |action, down| table(action, &format!("operation = 'http'\nduration = '1s'\ndown = '{down}'"));
    desk.write("truth.toml", http("Small", "100B") + &http("Big", "9KB") + &table("Run", "duration = '1s'"));
    calibrate_on_classes(&desk, "--fit truth.toml", |run| {
        // As when the conductor hears of them all at once.
        let end_ns = Nanos::secs(2);
        rewrite(&desk.path(run), |row| ActionRow { end_ns, ..row });
        rewrite(&desk.path(run), |row| RequestRow { end_ns, ..row });
    });
    let fit = read_fit(&desk);
    let down = ["Small", "Big", "Run"].map(|action| fit.timings[action][0].down.as_ref().map(|sizes| sizes.mean()));
    assert_eq!(down, [Some(100.0), Some(9e3), None]);
}

#[test]
fn calls_that_the_server_did_not_serve_do_not_make_it_look_fast() {
    let desk = desk("action Up() { http('http://server/', check = false) }\n[students] Up");
    let times = "[['0%', '5ms'], ['40%', '5ms'], ['40%', '1s'], ['100%', '1s']]";
    desk.write("truth.toml", table("Up", &format!("operation = 'http'\nduration = {times}\ndown = '1KB'")));
    let said = calibrate_on_classes(&desk, "--fit truth.toml", |run| {
        rewrite(&desk.path(run), |row: RequestRow| {
            let status = if row.end_ns - row.start_ns < Nanos::millis(500) { 503 } else { 200 };
            RequestRow { status: Some(status), ..row }
        });
    });
    assert_has(&said, &["calls that got a status of 429 or 5xx", "perhaps near a limit"]);
    desk.run(&format!("{SIM} --out out"), 0);
    assert_near(crate::times(&desk, "out", "Up")[0], 1000.0, 0.05);
}
