//! `http` where only a model answers, and the mistakes that `check` finds.

use std::io::ErrorKind;
use std::net::TcpListener;

use downbeat_core::Nanos;
use downbeat_core::record::Ending;
use downbeat_store::rows::ActionRow;

use crate::support::{Desk, assert_has};
use crate::{LAB, Played, play, play_on};

/// The server is 20 ms from ten wired laptops.
fn on_wires(server: &str, score: &str, code: i32) -> Played {
    let lab = format!(
        "[[server]]\nname = 'server'\nlink_delay = '20ms'\n{server}\n[[laptop]]\nname = 'pc'\ncount = 10\nwired = true"
    );
    play_on(Desk::new().with("lab.toml", lab), "sim", 80, score, code)
}

fn millis(time: Nanos) -> i64 {
    time.0 / 1_000_000
}

#[test]
fn a_dry_run_opens_no_socket() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let lab = LAB.replace("agent = 'server.invalid'", "agent = '127.0.0.1'");
    let score = r#"for url in [app, "http://127.0.0.1:\(port)", "https://localhost:\(port)"] { http(url); [pc, server, ap] http(url) }"#;
    let played = play_on(Desk::new().with("lab.toml", lab), "sim", listener.local_addr().unwrap().port(), score, 0);
    assert_eq!(played.requests().len(), 3 * 5);
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_call_is_a_request_to_the_component_that_its_url_names() {
    let score = r#"[pc-001] for url in [app, "http://\(server.address)/a?b", "https://SERVER/"] {
      let r = http(url, assume = { size = 500B, work = 100ms })
      log([r.size, round(r.connect / 10ms), round(r.first_byte / 10ms)])
    }
    [pc-001] http(app, body = 1MB, assume = { size = 2MB })"#;
    let played = on_wires("", score, 0);
    assert_eq!(played.logs(), ["[500B, 4, 18]", "[500B, 0, 14]", "[500B, 8, 22]"]);
    let rows = played.requests();
    assert_eq!(
        (rows[1].path.as_deref(), rows[1].status, rows[1].service_ns),
        (Some("/a"), Some(200), Some(Nanos::millis(100)))
    );
    assert_eq!([rows[3].bytes_up, rows[3].bytes_down].map(|bytes| bytes.unwrap() / 1000), [1000, 2000]);
}

#[test]
fn calls_queue_for_the_servers_workers_and_a_full_queue_answers_503() {
    let score = "[pc] log(http(app, check = false, assume = { work = 1s }).status)";
    let played = on_wires("workers = 2\nqueue_limit = 4", score, 0);
    assert_eq!(played.logs(), [&["503"; 4][..], &["200"; 6]].concat());
    let waited: Vec<_> = played.requests().iter().map(|row| (millis(row.waiting_ns.unwrap()) + 500) / 1000).collect();
    assert_eq!(waited, [0, 0, 0, 0, 0, 0, 1, 1, 2, 2]);
}

#[test]
fn error_statuses_are_counted_and_left_out_of_the_times() {
    let score = "[pc] http(app, check = false, assume = { work = 1s })
    [pc-001] for n in 1..3 { http(app, check = false, assume = { status = 404 }) }";
    let played = on_wires("workers = 1\nqueue_limit = 1", score, 0);
    assert_has(&played.said, &["server: 13 simulated; 3 answered 4xx; 8 answered 5xx; without those, p50 "]);
    let summary: serde_json::Value = serde_json::from_str(&played.desk.read("out/summary.json")).unwrap();
    let server = &summary["requests"][0];
    assert_eq!(["client_errors", "server_errors", "failed"].map(|key| server[key].as_u64().unwrap()), [3, 8, 0]);
    assert!(server["duration_ns"]["min"].as_f64().unwrap() >= 1e9, "{server}");
    assert_has(&played.desk.read("out/report.html"), &[">4xx<", ">5xx<"]);
}

#[test]
fn a_call_fails_as_a_real_one_would() {
    let score = r#"function Try(timeout, assume) {
      try { http(app, timeout = timeout, assume = assume) } catch (local_exception) { log(error) }
    }
    [pc-001] { Try(2s, { work = 5s }); Try(2s, { status = 404 }) }
    [server] crash()
    [pc-001] Try(2s, {})"#;
    let played = on_wires("", score, 0);
    let causes = ["GET http://server:80/ failed: it timed out after 2s", "with status 404", "was refused"];
    assert_eq!(played.logs().len(), 3);
    played.logs().iter().zip(causes).for_each(|(log, cause)| assert_has(log, &[cause]));
    let rows = played.requests();
    assert_eq!((rows[0].outcome, rows[0].end_ns, rows[1].outcome), (Ending::Timeout, Nanos::secs(2), Ending::Error));
}

#[test]
fn what_is_assumed_is_never_a_pass() {
    let score = r#"[pc-001] {
      let r = http(app + "/login", body = { user = "ann" })
      expect(r.status == 200)
      expect(r.body == "welcome")
      expect(r.headers["server"] == "nginx")
      expect(parse_json(r.body).user.id == 7)
      expect(http(r.headers["location"]).status == 200)
      expect(parse_json(http(app, assume = { body = { id = 7 } }).body).id == 7)
    }
    expect(durations("http").max < 1s)"#;
    assert_eq!(play("sim", 80, score, 0).events("not_checked").len(), 7);
    assert_has(&play("sim", 80, r#"[pc] expect(http(app, assume = "no").body == "yes")"#, 1).said, &["expected http("]);
}

#[test]
fn a_time_is_assumed_unless_both_the_work_and_the_size_are_known() {
    let score = r#"[pc-001] {
      for assume in [{}, { work = 1s }, { size = 1KB }, { work = 1s, size = 1KB }, { work = 1s, body = "" }] {
        http(app, assume = assume)
      }
      http("http://elsewhere.invalid", assume = { work = 1s, size = 1KB })
    }"#;
    let assumed = |server| on_wires(server, score, 0).desk.rows("out", |row: ActionRow, _| Some(row.assumed));
    assert_eq!(assumed(""), [true, true, true, false, false, true]);
    assert_eq!(assumed("work = '5ms'"), [true, true, false, false, false, true]);
}

/// Python's `urlencode(..., doseq = True, quote_via = quote)` wrote the second.
#[test]
fn text_and_maps_are_escaped_for_a_url() {
    let score = r#"log(url_encode("a/b é~")); log(url_encode({ "q?" = "fish & chips+#", n = [1, 2], on = true }))"#;
    assert_eq!(play("sim", 80, score, 0).logs(), ["a%2Fb%20%C3%A9~", "q%3F=fish%20%26%20chips%2B%23&n=1&n=2&on=true"]);
}

#[test]
fn check_finds_a_mistake_before_the_run() {
    for (call, mistake) in [
        ("http('server/login')", "it must start with http:// or https://"),
        ("http('http://server:99999')", "invalid port number"),
        ("http('http://server', method = 'GET /')", "this `method` is not one word"),
        ("http('http://server', ca = 'ca.pem')", "`ca` holds no certificate in PEM"),
        ("http('http://server', headers = { 'a b' = 1 })", "cannot name a header"),
        ("http(computername, headers = { Content-Length = 1 })", "`content-length` follows from the body"),
        ("http(computername, body = 5s)", "`body` takes text, a map, a list or a size"),
        ("http(computername, assume = { token = 'x' })", "`assume` has no key `token`"),
        ("http(computername, assume = { work = 1KB })", "the `work` of `assume` is a duration"),
        ("log(http('http://server').code)", "a response has no `.code`"),
    ] {
        let desk = Desk::new().with("s.score", format!("[students] {call}"));
        assert_has(&desk.run("check s.score", 2), &[mistake]);
    }
}
