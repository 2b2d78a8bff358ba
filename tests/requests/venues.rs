//! What a request means, which is the same wherever its two ends are. No check here depends on a machine being prompt.

use downbeat_core::Nanos;
use downbeat_core::record::Ending;
use downbeat_store::rows::{EventRow, RequestRow};

use crate::support::{Desk, assert_has};
use crate::{queue, requests};

const MIXED: &str = "run --mixed --local";
/// A command, and whether the server and the two laptops are real under `--mixed`.
const VENUES: [(&str, [bool; 3]); 4] =
    [("sim", [false; 3]), ("run --local", [false; 3]), (MIXED, [true, false, true]), (MIXED, [false, true, false])];

struct Played {
    desk: Desk,
    said: String,
    rows: Vec<RequestRow>,
}

fn everywhere(server: &str, score: &str, code: i32, check: impl Fn(&Played)) {
    for (command, real) in VENUES {
        println!("{command} {real:?}");
        let [own, a, b] = [0, 1, 2].map(|n| if real[n] { format!("agent = 'machine-{n}.invalid'") } else { "".into() });
        let laptop = |name, agent| {
            format!("[[laptop]]\nname = '{name}'\ngroups = ['class']\nwired = true\nspeed = 100\n{agent}\n")
        };
        let lab = format!("[[server]]\nname = 'server'\n{server}\n{own}\n{}{}", laptop("a", a), laptop("b", b));
        let desk = Desk::new().with("lab.toml", lab).with("s.score", score);
        let said = desk.run(&format!("{command} s.score --lab lab.toml --out out"), code);
        let rows = requests(&desk, "out").into_iter().map(|(.., row)| row).collect();
        check(&Played { desk, said, rows });
    }
}

impl Played {
    fn logs(&self) -> Vec<String> {
        self.desk.rows("out", |row: EventRow, names| (&names[row.kind] == "log").then_some(row.message))
    }

    fn outcomes(&self) -> Vec<Ending> {
        self.rows.iter().map(|row| row.outcome).collect()
    }

    fn connected(&self) -> Vec<bool> {
        self.rows.iter().map(|row| row.connect_ns.is_some()).collect()
    }
}

fn caught(call: &str) -> String {
    format!("try {{ {call} }} catch (local_exception) {{ log(error) }}")
}

#[test]
fn a_connection_is_kept_for_its_test_in_either_direction() {
    let twice = "[a] { request(server, 0B, 300KB); request(server, 300KB, 0B) }
        [server] { request(a, 1KB, 1KB); request(a, 1B, 1B) }";
    everywhere("", &format!("test 'one' {{ {twice} }}\ntest 'two' {{ {twice} }}"), 0, |run| {
        assert_eq!(run.connected(), [true, false].repeat(4));
        for row in &run.rows {
            let [network, waiting, service] = [row.network_ns, row.waiting_ns, row.service_ns].map(Option::unwrap);
            assert!(network > Nanos::ZERO && row.first_byte_ns <= Some(network + waiting + service), "{row:?}");
            assert!(network + waiting + service <= row.end_ns - row.start_ns, "{row:?}");
        }
    });
}

#[test]
fn requests_at_once_each_take_a_connection_and_wait_their_turn() {
    let call = "request(server, 1KB, 1KB)";
    let score = format!("[a] {{ par {{ {call}; {call}; {call} }}; {call} }}");
    everywhere("workers = 1\nwork = '1s'\nspeed = 2", &score, 0, |run| {
        assert_eq!(run.connected(), [true, true, true, false]);
        assert!(run.rows.iter().all(|row| row.service_ns >= Some(Nanos::millis(500))));
        assert!(run.rows[2].end_ns - run.rows[0].start_ns >= Nanos::millis(1500));
        assert!(run.rows[2].waiting_ns > Some(Nanos::ZERO) && run.rows[3].waiting_ns == Some(Nanos::ZERO));
        let samples = queue(&run.desk, "out", "server");
        let busy: f64 = samples.iter().map(|row| row.busy * row.interval_ns.as_secs_f64()).sum();
        assert_eq!((samples.iter().map(|row| row.arrived).sum::<u64>(), (busy * 1e3).round()), (4, 2000.0));
    });
}

/// In a mixed run one of the laptops is real and the other is not, and they share the one queue.
#[test]
fn a_full_queue_refuses_at_once_and_keeps_the_connection() {
    let hold = "try <timelimit = 2s> { request(server, 1KB, 1KB, work = 1h) } catch (local_exception) {}";
    let refused = caught("request(server, 1KB, 1MB)");
    let score = format!("[b] par {{ {hold}; {hold}; {hold} }}\n[a] {{ {refused}; {refused} }}");
    everywhere("workers = 1\nqueue_limit = 2", &score, 0, |run| {
        assert_eq!(run.logs(), ["server refused the request: its queue is full, with 2 waiting"; 2]);
        assert_eq!(run.outcomes(), [[Ending::Timeout; 3].as_slice(), &[Ending::Error; 2]].concat());
        assert_eq!(run.connected()[3..], [true, false]);
        assert!(run.rows[3..].iter().all(|row| row.refused && row.ahead == Some(2)));
        assert_has(&run.said, &["1 worker", "2 at most; 2 refused"]);
    });
}

#[test]
fn a_cancelled_request_is_still_served_until_its_test_ends() {
    let give_up = |work| format!("let it = start {{ request(server, 1B, 1B, work = {work}) }}; sleep(1s); stop(it)");
    let (first, second, next) = (give_up("2s"), give_up("1h"), "request(server, 1B, 1B)");
    let score = format!(
        "test 'one' {{ [a] {{ {first}; {next} }}\n[a] {{ {second} }} }}\ntest 'two' {{ [a] <timelimit = 1min> {next} }}"
    );
    everywhere("workers = 1", &score, 0, |run| {
        assert_eq!(run.outcomes(), [Ending::Cancelled, Ending::Ok].repeat(2));
        assert!(run.rows[1].end_ns - run.rows[0].start_ns >= Nanos::secs(2) && run.rows[1].connect_ns.is_some());
        assert_eq!(run.rows[3].waiting_ns, Some(Nanos::ZERO));
    });
}

#[test]
fn a_push_ends_with_its_last_reply_and_a_dropped_peer_fails_only_its_own() {
    let score = "[server] request(class, 1KB, 1KB, work = 10s)
        par { [server] request(class, 1KB, 1KB, work = 5min); [a] { sleep(500ms); crash() } }";
    everywhere("", score, 0, |run| assert_eq!(run.outcomes(), [Ending::Ok, Ending::Ok, Ending::Error, Ending::Ok]));
}

#[test]
fn a_live_peer_that_refuses_a_push_degrades_the_test_and_all_of_them_fail_it() {
    let hold = "try <timelimit = 1s> { request(server, 1B, 1B, work = 1h) } catch (local_exception) {}";
    let score = format!("[a] {{ {hold}; request(server + b, 1KB, 1KB) }}");
    everywhere("workers = 1\nqueue_limit = 0", &score, 3, |run| assert_has(&run.said, &["server missed a transfer"]));
    let push = caught("request(class, 1KB, 1KB, work = 100h)");
    let score = format!("par {{ [server] {{ {push}; {push} }}; [class] {{ sleep(1s); crash() }} }}");
    everywhere("", &score, 0, |run| {
        assert_has(&run.logs()[0], &["all 2 requests failed; "]);
        assert_has(&run.logs()[1], &["has no live member"]);
    });
}

#[test]
fn a_reboot_fails_what_is_under_way_empties_the_queue_and_is_waited_for() {
    let long = caught("request(server, 1KB, 1KB, work = 100h)");
    let score = format!(
        "par {{ [a] {{ {long}; request(server, 1KB, 1KB) }}; [server] {{ sleep(1s); reboot() }} }}
         [a] {{ request(server, 1KB, 1KB); reboot(); request(server, 1KB, 1KB) }}"
    );
    everywhere("workers = 1\nspeed = 100", &score, 0, |run| {
        assert_eq!(run.outcomes(), [Ending::Error, Ending::Ok, Ending::Ok, Ending::Ok]);
        assert_eq!(run.connected()[1..], [true, false, true]);
    });
}

#[test]
fn gear_without_an_agent_is_assumed_under_local() {
    let lab = "[[access_point]]\nname = 'ap'\n[[server]]\nname = 'server'";
    let score = "[server] request(ap, 1KB, 1KB)\n[ap] request(server, 1KB, 1KB)";
    let desk = Desk::new().with("lab.toml", lab).with("s.score", score);
    assert_has(&desk.run("run --local s.score --lab lab.toml --out out", 0), &["request (2 calls)"]);
}
