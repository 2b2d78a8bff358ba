//! A simulated laptop's calls feel its simulated link, and so does the real server.

use std::io::Write;
use std::net::TcpListener;

use downbeat_core::Nanos;
use downbeat_core::record::{Ending, LinkKind};
use downbeat_store::rows::NetworkRow;

use crate::support::{Desk, assert_has};
use crate::{App, LAB, MIXED, play, play_on};

#[test]
fn a_slow_link_holds_up_the_call_and_the_server_alike() {
    let Some(app) = App::start() else { return };
    let lab = LAB.replace("standard = 'g'", "standard = 'g'\nrate = 6") + "rate = 6";
    let score = r#"[pc-001] {
      http(app + "/upload", body = 1500KB)
      http(app + "/blob/1500000")
      let notes = parse_json(http(app + "/notes").body)
      expect(notes.upload > 1 && notes.blob > 1, notes)
    }"#;
    let played = play_on(Desk::new().with("lab.toml", lab), MIXED, app.port, score, 0);
    // 12 Mbit at under 6 Mbit/s.
    assert!(played.requests()[..2].iter().all(|row| row.end_ns - row.start_ns > Nanos::secs(2)));
    let air = played.desk.rows("out", |row: NetworkRow, _| {
        (row.kind == LinkKind::Wifi).then(|| row.tx_bytes.unwrap() + row.rx_bytes.unwrap())
    });
    assert!((3_000_000..3_600_000).contains(&air.iter().sum::<u64>()), "{air:?}");
}

#[test]
fn a_call_takes_one_round_trip_of_the_model_and_a_new_connection_one_more() {
    let Some(app) = App::start() else { return };
    // No component has that address.
    let score = r#"[pc-001] {
      degrade(delay = 500ms)
      for n in 1..2 { http("http://127.0.0.1:\(port)/whoami") }
    }"#;
    let lab = LAB.replace("agent = 'server.invalid'", "");
    let rows = play_on(Desk::new().with("lab.toml", lab), "run --mixed", app.port, score, 0).requests();
    let trips = |time: Nanos| time.0 / Nanos::secs(1).0;
    let each =
        rows.iter().map(|row| (row.connect_ns.map(trips), trips(row.first_byte_ns.unwrap()), row.server.is_some()));
    assert_eq!(each.collect::<Vec<_>>(), [(Some(1), 2, false), (None, 1, false)]);
}

#[test]
fn nothing_reaches_the_server_while_the_link_is_down() {
    let Some(app) = App::start() else { return };
    let score = r#"function Upload() { try { http(app + "/upload", body = 1B, timeout = 1s) } catch (local_exception) { log(error) } }
    [pc-001] { http(app + "/whoami"); radio(off); Upload; Upload; radio(on) }
    [pc-001] log(http(app + "/notes").body)"#;
    let logs = play(MIXED, app.port, score, 0).logs();
    assert_has(&logs[0], &["timed out after 1s while sending the request"]);
    assert_has(&logs[1], &["timed out after 1s while connecting"]);
    assert_eq!(logs[2], "{}");
}

#[test]
fn a_server_that_speaks_first_is_heard() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.write_all(b"SSH-2.0-OpenSSH\r\n").unwrap();
        stream
    });
    let score = "[pc-001] { degrade(delay = 200ms); try { http(app) } catch (local_exception) { log(error) } }";
    assert_has(&play(MIXED, port, score, 0).logs()[0], &["the response is not HTTP/1.1"]);
    server.join().unwrap();
}

#[test]
fn a_reboot_ends_a_laptops_calls_and_takes_its_cookies() {
    let Some(app) = App::start() else { return };
    let score = r#"[pc-001] {
      http(app + "/login", body = { user = "ann" })
      par { try { http(app + "/hang") } catch (local_exception) { log(error) }; { sleep(500ms); reboot() } }
      log(http(app + "/whoami").body)
    }"#;
    let played = play_on(Desk::new().with("lab.toml", format!("{LAB}speed = 100")), MIXED, app.port, score, 0);
    assert_has(&played.logs().join("\n"), &["the machine rebooted\nnobody"]);
}

#[test]
fn a_simulated_server_answers_as_in_a_dry_run() {
    let lab = format!("{LAB}[[server]]\nname = 'model'");
    let score = r#"[pc-001, server] expect(http("http://model/", assume = "hi").body == "hi")"#;
    let played = play_on(Desk::new().with("lab.toml", lab), MIXED, 0, score, 0);
    assert_eq!(played.requests().iter().map(|row| row.outcome).collect::<Vec<_>>(), [Ending::Ok; 2]);
    assert_eq!(played.events("not_checked").len(), 2);
}
