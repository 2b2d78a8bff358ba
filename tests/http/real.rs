//! What holds for every real call, whether an agent makes it or a mixed run does.

use std::path::Path;

use downbeat_core::record::{CallClass, Ending, Origin};
use downbeat_store::rows::{CallRow, RequestRow};

use crate::support::assert_has;
use crate::{AGENTS, App, MIXED, play};

#[test]
fn a_call_gives_its_response_and_leaves_a_row() {
    let Some(app) = App::start() else { return };
    let score = r#"
    [pc-001] {
      let r = http(app + "/echo/a?page=2", method = "put", body = { n = 1 }, headers = { X-Id = 7 })
      let seen = parse_json(r.body)
      log([r.status, r.headers["content-type"], r.size == len(r.body) * 1B, r.connect > 0s, r.first_byte > r.connect])
      log([seen.method, seen.path, seen.headers["x-id"], seen.headers["content-type"], seen.body])
      r = http("http://\(server.address):\(port)/upload", body = 300KB)
      log(r.body)
      r = http(app + "/status/404", check = false)
      log([r.status, r.connect])
      try { http(app + "/status/500") } catch (local_exception) { log(error) }
    }
    log(http(app + "/whoami").body)"#;
    for (venue, origin) in [(AGENTS, Origin::Measured), (MIXED, Origin::Simulated)] {
        let played = play(venue, app.port, score, 0);
        let logs = played.logs();
        let echoed =
            ["[200, application/json, true, true, true]", r#"[PUT, /echo/a?page=2, 7, application/json, {"n":1}]"#];
        assert_eq!([&logs[..4], &logs[5..]].concat(), [&echoed[..], &["300000", "[404, 0s]", "nobody"]].concat());
        assert_has(&logs[4], &[&format!("GET http://server:{}/status/500 was answered with status 500", app.port)]);
        let rows = played.desk.rows("out", |row: RequestRow, names| {
            assert!(row.sent_ns.unwrap() <= row.first_byte_ns.unwrap());
            assert!(row.first_byte_ns.unwrap() <= row.end_ns - row.start_ns && row.service_ns.is_none());
            let (server, method) = (&names[row.server.unwrap()], &names[row.method.unwrap()]);
            Some(format!("{server} {method} {} {} {}", row.path.unwrap(), row.status.unwrap(), row.outcome))
        });
        let expected =
            ["PUT /echo/a 200 ok", "POST /upload 200 ok", "GET /status/404 404 ok", "GET /status/500 500 error"];
        assert_eq!(rows[..4], expected.map(|row| format!("server {row}")));
        let requests = played.requests();
        assert_eq!([requests[0].origin, requests[4].origin], [origin, Origin::Measured]);
        assert!((300_100..300_300).contains(&requests[1].bytes_up.unwrap()));
    }
}

#[test]
fn each_member_has_cookies_and_connections_of_its_own_until_its_test_ends() {
    let Some(app) = App::start() else { return };
    let score = r#"
    function Who() { return http(app + "/whoami") }
    [pc-002] http(app + "/login", body = { user = "early" })
    test "one" {
      [pc] expect(http(app + "/login", body = { user = computername }).body == "user=" + computername)
      [pc] { let r = Who(); expect(r.body == "user=" + computername && r.connect == 0s) }
    }
    test "two" {
      [pc-001] { let r = Who(); expect(r.body == "nobody" && r.connect > 0s) }
      [pc-002] expect(Who().body == "user=early")
    }"#;
    for venue in [AGENTS, MIXED] {
        assert_eq!(play(venue, app.port, score, 0).events("not_checked"), [""; 0]);
    }
}

#[test]
fn a_server_that_misbehaves_gives_a_local_failure_that_names_the_cause() {
    let Some(app) = App::start() else { return };
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let score = format!(
        r#"[pc-001] {{
          let urls = ["http://server:{}/", app + "/reset", app + "/redirect", app + "/blob/2000000"]
          for url in urls {{ try {{ log(len(http(url).body)) }} catch (local_exception) {{ log(error) }} }}
          for url in ["/hang", "/endless"] {{
            try {{ log(len(http(app + url, timeout = 3s).body)) }} catch (local_exception) {{ log(error) }}
          }}
          try <timelimit = 200ms> {{ http(app + "/hang") }} catch (local_exception) {{ log("cut short") }}
          log(http(app + "/blob/2000000").size)
        }}"#,
        closed.local_addr().unwrap().port()
    );
    let causes = [
        "/ failed: the connection was refused",
        "/reset failed: the connection was reset",
        "/redirect failed: it was redirected more than 10 times",
        "`.body` is over 1 MiB or is not text",
        "/hang failed: it timed out after 3s while waiting for the response",
        "/endless failed: it timed out after 3s while reading the response, of which",
        "cut short",
        "2MB",
    ];
    for venue in [AGENTS, MIXED] {
        let played = play(venue, app.port, &score, 0);
        assert_eq!(played.logs().len(), causes.len());
        played.logs().iter().zip(causes).for_each(|(log, cause)| assert_has(log, &[cause]));
        let outcomes: Vec<_> = played.requests().iter().map(|row| row.outcome).collect();
        assert_eq!(outcomes, [&[Ending::Error; 3][..], &[Ending::Ok], &[Ending::Timeout; 3], &[Ending::Ok]].concat());
    }
}

#[test]
fn a_robustness_call_is_refused_by_a_4xx_and_crashes_by_a_5xx_or_a_reset() {
    let Some(app) = App::start() else { return };
    let score = r#"action Try(path) { http(app + path, timeout = 3s) }
    [pc-001] combine Try(path = invalid("/status/200", "/status/400", "/status/500", "/reset", "/hang"))"#;
    let classes = play(AGENTS, app.port, score, 1).desk.rows("out", |row: CallRow, _| Some(row.class));
    assert_eq!(classes, [CallClass::Ok, CallClass::Error, CallClass::Crash, CallClass::Crash, CallClass::Timeout]);
}

fn texts_in(folder: &Path, found: &mut Vec<String>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        match path.is_dir() {
            true => texts_in(&path, found),
            false => found.push(String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned()),
        }
    }
}

#[test]
fn no_secret_reaches_the_results() {
    let Some(app) = App::start() else { return };
    // Each part of the one starts with the mark, and a URL would cut it up and respell it. The other suits a host.
    let secrets = r#"--set 'key=Zq9 é/Zq9\Zq9/../Zq9@Zq9?Zq9#Zq9"%' --set word=Zq9Zq9Zq9"#;
    let score = r#"secret key
    secret word
    function Show(url, headers = {}) {
      try { let r = http(url, headers = headers, body = key); log([r.status, r.headers["content-length"]]) }
      catch (local_exception) { log(error) }
    }
    [pc] {
      for url in [app + "/status/403/" + key, app + "/status/403?" + key, app + "/reset/" + word, "ftp://" + key] { Show(url) }
      Show("http://ann:\(word)@server:\(port)/status/401")
      Show("http://ann:\(key)@server:\(port)/status/401")
      Show("http://ann:Z" + "q9undeclared@server:\(port)/status/401?Z" + "q9undeclared#Z" + "q9undeclared")
      Show("http://\(word)[/")
      Show(app + "/status/401", { Authorization = key + "\n" + key })
      Show(app + "/status/401", { Cookie = "Z" + "q9undeclared" })
      log(http(app + "/echo/" + word, headers = { Authorization = key, Cookie = "id=" + key }, body = { key = key }))
      log(http(app + "/echo/" + url_encode(key) + "?" + url_encode({ key = key })))
      log(http("http://ann:\(word)@server:\(port)/echo").body)
      log(http(app + "/login", body = { user = word }))
    }
    [pc-001] http(app + "/status/403/" + key)"#;
    for (venue, code) in [(AGENTS, 1), (MIXED, 1), ("sim", 0)] {
        let played = play(&format!("{venue} {secrets}"), app.port, score, code);
        let (out, mut texts) = (played.desk.path("out"), vec![played.said.clone()]);
        played.desk.run("export out", 0);
        texts_in(&out, &mut texts);
        assert!(texts.iter().any(|text| text.contains("/status/403/***")), "{venue}");
        for text in texts {
            let leak = text
                .split(['\n', '<'])
                .find(|line| line.to_lowercase().contains("zq9") || line.contains("YW5uOlpxOVpxOVpxOQ"));
            assert_eq!(leak, None, "{venue}");
        }
    }
}
