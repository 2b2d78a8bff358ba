//! Dry runs against what queueing theory and arithmetic say that they must give.

use downbeat_core::Nanos;
use downbeat_core::record::Ending;
use downbeat_store::rows::{ActionRow, RequestRow};

use crate::support::{Desk, assert_has};
use crate::{queue, requests};

fn desk(server: &str, score: &str) -> Desk {
    let lab = format!("[[server]]\nname = 'server'\n{server}\n[[laptop]]\nname = 'pc'\nwired = true\ncount = 6");
    Desk::new().with("lab.toml", lab).with("s.score", score)
}

fn play(server: &str, score: &str) -> (Desk, Vec<RequestRow>) {
    let desk = desk(server, score);
    desk.run("sim s.score --lab lab.toml --out out", 0);
    let rows = requests(&desk, "out").into_iter().map(|(.., row)| row).collect();
    (desk, rows)
}

fn millis(time: Option<Nanos>) -> i64 {
    (time.unwrap().as_secs_f64() * 1e3).round() as i64
}

#[track_caller]
fn assert_near(found: f64, wanted: f64, share: f64) {
    assert!((found / wanted - 1.0).abs() < share, "{found} is not within {share} of {wanted}");
}

/// The chance of each number of requests in an M/M/c/K queue, from its balance equations.
fn steady_state(offered: f64, workers: usize, most: usize) -> Vec<f64> {
    let weights = (1..=most).scan(1.0, |weight, n| {
        *weight *= offered / n.min(workers) as f64;
        Some(*weight)
    });
    let weights: Vec<_> = [1.0].into_iter().chain(weights).collect();
    weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect()
}

/// Poisson arrivals, with a mean service time of a second. Gives the rows, and the means of `waiting` and `busy`.
fn markovian(server: &str, offered: f64) -> (Vec<RequestRow>, f64, f64) {
    let score = format!(
        "[pc-001] <timelimit = 100h> for n in 1..60000 {{
           start {{ try {{ request(server, 100B, 100B, work = exponential(1s)) }} catch (local_exception) {{}} }}
           sleep(exponential(1s / {offered}))
         }}"
    );
    let desk = desk(server, &score);
    desk.run("sim s.score --lab lab.toml --interval 1min --out out", 0);
    let samples = queue(&desk, "out", "server");
    let time: f64 = samples.iter().map(|row| row.interval_ns.0 as f64).sum();
    let [waiting, busy] = [false, true].map(|busy| {
        samples.iter().map(|row| if busy { row.busy } else { row.waiting } * row.interval_ns.0 as f64 / time).sum()
    });
    let rows = requests(&desk, "out").into_iter().map(|(.., row)| row);
    (rows.filter(|row| row.outcome != Ending::Cancelled).collect(), waiting, busy)
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

#[test]
fn waiting_is_as_erlang_c_says() {
    // Three workers at 2 erlangs: 4 requests in 9 wait, for a mean of 1 / (3 - 2) seconds, exponentially distributed.
    let (rows, waiting, busy) = markovian("workers = 3", 2.0);
    let waits = || rows.iter().map(|row| row.waiting_ns.unwrap().as_secs_f64());
    assert_near(mean(waits().map(|wait| f64::from(wait > 0.0))), 4.0 / 9.0, 0.04);
    assert_near(mean(waits().map(|wait| f64::from(wait > 1.0))), 4.0 / 9.0 * (-1.0f64).exp(), 0.1);
    assert_near(mean(waits()), 4.0 / 9.0, 0.1);
    assert_near(waiting, 2.0 * mean(waits()), 0.02);
    assert_near(busy, 2.0, 0.02);
}

#[test]
fn a_limited_queue_refuses_what_m_m_c_k_says() {
    for (workers, limit) in [(2, 3), (3, 0)] {
        let (rows, waiting, busy) = markovian(&format!("workers = {workers}\nqueue_limit = {limit}"), 2.5);
        let chances = steady_state(2.5, workers, workers + limit);
        let full = chances[workers + limit];
        let length: f64 = chances.iter().enumerate().map(|(n, chance)| n.saturating_sub(workers) as f64 * chance).sum();
        assert_near(mean(rows.iter().map(|row| f64::from(row.refused))), full, 0.04);
        assert_near(1.0 + waiting, 1.0 + length, 0.02);
        assert_near(busy, 2.5 * (1.0 - full), 0.02);
        assert!(rows.iter().all(|row| row.ahead <= Some(limit as u32) && row.refused == (row.outcome != Ending::Ok)));
    }
}

#[test]
fn a_kilobyte_takes_one_round_trip_once_connected() {
    let (_, rows) = play("link_delay = '20ms'", "[pc-001] for n in 1..3 { request(server, 1KB, 1KB); sleep(1min) }");
    assert_eq!(Vec::from_iter(rows.iter().map(|row| millis(Some(row.end_ns - row.start_ns)))), [80, 40, 40]);
    assert_eq!((millis(rows[0].connect_ns), rows[1].connect_ns), (40, None));
}

/// 100 KB is 70 segments, which from a window of 10 take three round trips.
#[test]
fn a_busy_connection_keeps_its_window_and_an_idle_one_loses_it() {
    let fetch = "request(server, 0B, 100KB)";
    let (_, rows) =
        play("link_delay = '50ms'", &format!("[pc-001] {{ {fetch}; {fetch}; {fetch}; sleep(5s); {fetch} }}"));
    let trips: Vec<_> = rows.iter().map(|row| millis(row.network_ns) / 100).collect();
    assert_eq!((trips[2], trips[3]), (1, trips[0] - 1), "{trips:?}");
}

#[test]
fn service_takes_the_calls_work_or_the_labs_at_the_servers_speed() {
    let score = "[pc-001] { request(server, 1B, 1B); request(server, 1B, 1B, work = 1s); request(pc-002, 1B, 1B) }";
    let (_, rows) = play("work = '300ms'\nspeed = 2", score);
    assert_eq!(Vec::from_iter(rows.iter().map(|row| millis(row.service_ns))), [150, 500, 0]);
}

#[test]
fn an_action_adds_up_the_parts_of_its_requests() {
    let score = "action Two() { request(server, 1KB, 1KB); sleep(5s); request(server, 1KB, 1KB) }\n[pc] Two";
    let (desk, _) = play("workers = 3\nwork = '1s'\nlink_delay = '10ms'", score);
    let parts = desk.rows("out", |row: ActionRow, _| {
        (!row.operation).then(|| [row.network_ns, row.waiting_ns, row.service_ns].map(|part| (millis(part) + 5) / 10))
    });
    assert_eq!(parts, [[[6, 0, 200]; 3], [[6, 100, 200]; 3]].concat());
    let summary = desk.json("out/summary.json");
    assert_eq!((&summary["requests"][0]["connections"], &summary["queues"][0]["longest"]), (&6.into(), &3.into()));
    desk.run("report out", 0);
    assert_has(&desk.read("out/report.html"), &["Where the time went", "Queue at server", "Busy workers at server"]);
}

#[test]
fn a_sweep_varies_the_workers_and_finds_the_largest_class() {
    let score = "[pc] request(server, 1KB, 1KB)\nexpect(durations('request').max < 3500ms)";
    let desk = desk("work = '1s'", score);
    desk.run("sweep s.score --lab lab.toml --seeds 1 --vary lab.server.workers=1,2,6 --out sweep", 1);
    let longest = [1, 2, 6].map(|workers| {
        desk.json(&format!("sweep/{workers}_seed-1/summary.json"))["queues"][0]["longest"].as_u64().unwrap()
    });
    assert_eq!(longest, [5, 4, 0]);
    let find = "sweep s.score --lab lab.toml --seeds 1 --set lab.server.workers=5 --find-max lab.pc.count --out max";
    desk.run(find, 0);
    assert_eq!(
        [15, 16].map(|count| desk.json(&format!("max/{count}_seed-1/run.json"))["exit_code"] == 0),
        [true, false]
    );
}

#[test]
fn a_request_across_a_link_that_stays_cut_fails_when_tcp_gives_up() {
    let attempt = "try { request(server, 1KB, 1KB) } catch (local_exception) { log(error) }";
    let score = format!("[pc-001] {{ request(server, 1KB, 1KB); degrade(loss = 100%); {attempt}; {attempt} }}");
    let (desk, rows) = play("", &score);
    assert_eq!(Vec::from_iter(rows.iter().map(|row| (row.end_ns - row.start_ns).0 / 60_000_000_000)), [0, 15, 2]);
    let messages = desk.rows("out", |row: ActionRow, _| row.message);
    assert_eq!(messages, ["server stopped answering", "server could not be reached"]);
}

#[test]
fn requests_of_any_size_get_through_a_lossy_link_whole() {
    let score = "[pc] <timelimit = 100h> { degrade(loss = 10%, delay = 5ms); for n in 1..300 {
        par { request(server, choose([0B, 1448B, 1449B, 30KB]), choose([0B, 2896B, 30KB])); sleep(uniform(0s, 300ms)) }
    } }";
    let (_, rows) = play("workers = 1\nwork = '10ms'", score);
    assert_eq!((rows.len(), rows.iter().filter(|row| row.connect_ns.is_some()).count()), (1800, 6));
    assert!(rows.iter().all(|row| row.outcome == Ending::Ok));
}

#[test]
fn capacity_that_makes_no_sense_is_refused() {
    for (keys, wanted) in [
        ("workers = 0", "write a whole number from 1"),
        ("queue_limit = 5", "`queue_limit` does nothing on a machine where no request waits"),
        ("work = 5", "work"),
    ] {
        assert_has(&desk(keys, "[pc] request(server, 1B, 1B)").run("check s.score --lab lab.toml", 2), &[wanted]);
    }
}
