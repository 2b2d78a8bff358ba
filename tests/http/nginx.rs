//! nginx, whose TLS is OpenSSL's and whose log is its own count.

use std::net::TcpListener;
use std::process::{Child, Command};
use std::time::Duration;

use crate::support::{Desk, assert_has, needs_command};
use crate::{AGENTS, LAB, MIXED, play_on};

/// An authority, and a certificate from it for `server`.
const CERTIFICATES: &str = "key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
openssl req -x509 $key -keyout ca.key -out ca.pem -subj /CN=lab &&
openssl req $key -keyout server.key -subj /CN=server -addext subjectAltName=DNS:server |
  openssl x509 -req -CA ca.pem -CAkey ca.key -copy_extensions copy -out server.pem";

struct Nginx {
    desk: Desk,
    port: u16,
    process: Child,
}

impl Nginx {
    /// `listen` is more for that directive.
    fn start(listen: &str) -> Option<Self> {
        (needs_command(&["nginx", "-v"]) && needs_command(&["openssl", "version"])).then_some(())?;
        let (desk, port) = (Desk::new(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
        let made = Command::new("sh").args(["-c", CERTIFICATES]).current_dir(desk.path("")).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|name| format!("{name}_temp_path .;"));
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; events {{ worker_connections 900; }}
            http {{ {} log_format own $connection; access_log access.log own; keepalive_requests 4;
              ssl_certificate server.pem; ssl_certificate_key server.key;
              server {{ listen 127.0.0.1:{port} {listen}; location / {{ return 200 hello; }} }} }}",
            temporary.concat()
        );
        desk.write("nginx.conf", config);
        let process = Command::new("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(desk.path("")).spawn();
        let nginx = Self { desk, port, process: process.unwrap() };
        let has_started = (0..3000).any(|_| {
            std::thread::sleep(Duration::from_millis(10));
            nginx.desk.path("nginx.pid").exists()
        });
        assert!(has_started, "nginx did not start");
        Some(nginx)
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

#[test]
fn nginx_counts_the_calls_and_the_connections_that_the_table_has() {
    let Some(nginx) = Nginx::start("") else { return };
    let desk = Desk::new().with("lab.toml", LAB.replace("count = 2", "count = 200"));
    let rows = play_on(desk, MIXED, nginx.port, "[pc] for n in 1..10 { http(app) }", 0).requests();
    let log = nginx.desk.read("access.log");
    let connections = log.lines().collect::<std::collections::BTreeSet<_>>().len();
    assert_eq!((log.lines().count(), connections), (2000, 600));
    assert_eq!((rows.len(), rows.iter().filter(|row| row.connect_ns.is_some()).count()), (2000, 600));
}

#[test]
fn https_needs_a_certificate_that_is_trusted_and_for_its_host() {
    let Some(nginx) = Nginx::start("ssl") else { return };
    let score = format!(
        r#"let ca = {:?}
        [pc-001] {{
          for n in 1..5 {{ expect(http("https://server:\(port)", ca = ca).body == "hello") }}
          try {{ http("https://server:\(port)") }} catch (local_exception) {{ log(error) }}
          try {{ http("https://127.0.0.1:\(port)", ca = ca) }} catch (local_exception) {{ log(error) }}
        }}"#,
        nginx.desk.read("ca.pem")
    );
    for venue in [AGENTS, MIXED] {
        let logs = play_on(Desk::new().with("lab.toml", LAB), venue, nginx.port, &score, 0).logs();
        assert_has(&logs[0], &["certificate is from an authority that is not trusted"]);
        assert_has(&logs[1], &["certificate is for another name"]);
    }
    // The system's own roots are those of this file.
    let desk = Desk::new().with("lab.toml", LAB).with("s.score", format!("[pc] http('https://server:{}')", nginx.port));
    let done = desk
        .command(&format!("{MIXED} s.score --lab lab.toml"))
        .env("SSL_CERT_FILE", nginx.desk.path("ca.pem"))
        .output();
    assert!(done.as_ref().unwrap().status.success(), "{done:?}");
}
