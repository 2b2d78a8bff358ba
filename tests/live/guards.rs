use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::running::{Site, http};
use crate::support::assert_has;

const WAITS: &str = "[clients] shell('env')\nreport()\nlog('ready')\nwait_for('go')";

#[test]
fn only_the_token_from_this_origin_steers() {
    let site = Site::new(WAITS);
    let run = site.local();
    assert!(run.address.starts_with("127.0.0.1:"));
    let (bearer, cookie) = (run.bearer(), format!("Cookie: token={}", run.token));
    let in_url = format!("POST /api/hold?token={}", run.token);
    let refused: [(&str, &[&str], u16); 13] = [
        ("POST /api/hold", &[], 401),
        ("GET /api/status", &[], 401),
        ("GET /api/logs", &["Authorization: Bearer "], 401),
        ("GET /api/score", &[&bearer[..bearer.len() - 1]], 401),
        ("POST /api/hold", &[&cookie], 401),
        (&in_url, &[], 401),
        ("POST /api/hold", &[&bearer, "Origin: http://other.example"], 403),
        ("POST /api/hold", &[&bearer, "Origin: http://127.0.0.1:1"], 403),
        ("POST /api/hold", &[&bearer, "Origin: null"], 403),
        ("POST /api/hold", &[&bearer, "Host: localhost.example", "Origin: http://localhost.example"], 403),
        ("OPTIONS /api/hold", &["Origin: http://other.example", "Access-Control-Request-Method: POST"], 403),
        ("GET /api/hold", &[&bearer], 405),
        ("POST /api/hold", &[&bearer, "Content-Length: 1000000000"], 413),
    ];
    for (request, headers, status) in refused {
        let (actual, response) = http(&run.address, request, headers, "");
        assert!(actual == status && !response.contains("access-control"), "{request} {headers:?}\n{response}");
    }
    assert_eq!(run.api("POST /api/set", "{").0, 400);
    assert_eq!(run.status()["held"], false);
    assert_has(&http(&run.address, "GET /", &[], "").1, &["200 OK", "frame-ancestors 'none'"]);

    let tunnelled = [&bearer, "Host: localhost:9000", "Origin: http://localhost:9000"];
    assert_eq!(http(&run.address, "POST /api/hold", &tunnelled, "").0, 200);
    let _idle: Vec<_> = (0..600).map(|_| TcpStream::connect(&run.address).unwrap()).collect();
    assert_eq!(run.status()["held"], true);
}

fn holding(path: &Path, text: &str) -> Vec<PathBuf> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| holding(&entry.unwrap().path(), text)).collect();
    }
    let holds = String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(text);
    holds.then(|| path.to_owned()).into_iter().collect()
}

#[test]
fn the_token_is_in_one_private_file_and_only_while_the_run_lasts() {
    let site = Site::new(WAITS);
    let mut run = site.start("run s.score --lab lab.toml --local --watch", "out");
    site.wait_for("logs", "ready");
    assert_has(&site.0.read("out.txt"), &[&run.address, "downbeat ctl link"]);
    let [card] = &holding(&site.0.path(""), &run.token)[..] else { panic!("it is not in exactly one file") };
    assert!(card.starts_with(site.0.path("state")));
    assert_eq!(card.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    site.ctl("publish go");
    assert_eq!(run.exit_code(), Some(0));
    assert_eq!(holding(&site.0.path(""), &run.token), [] as [PathBuf; 0]);
}

#[test]
fn a_port_that_is_taken_stops_the_run_before_it_starts() {
    let (site, taken) = (Site::new(WAITS), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port();
    let said = site.run(&format!("run s.score --lab lab.toml --local --port {port} --out out"), 4);
    assert!(said.contains(&format!("on port {port}")) && !site.0.path("out").exists(), "{said}");
}

#[cfg(target_os = "linux")]
#[test]
fn an_unwatched_dry_run_listens_nowhere() {
    let site = Site::new("while true { [students] sleep(1ms) }");
    let mut child = site.command("sim s.score --out out").spawn().unwrap();
    crate::running::until("the run", || site.0.path("out/s.score").exists().then_some(()));
    let said = site.command("ctl status").output().unwrap();
    let open = std::fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap();
    let open: Vec<_> = open.filter_map(|entry| entry.unwrap().path().read_link().ok()).collect();
    let tcp = std::fs::read_to_string(format!("/proc/{}/net/tcp", child.id())).unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    let inodes = tcp.lines().filter_map(|line| line.split_whitespace().nth(9));
    assert!(!inodes.into_iter().any(|inode| open.contains(&format!("socket:[{inode}]").into())));
    assert_eq!(said.status.code(), Some(4));
}
