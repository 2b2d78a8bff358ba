use downbeat_store::rows::{EventRow, MetricRow};

use crate::running::{Site, http, until};
use crate::support::{assert_has, needs_command, source};

fn metrics(site: &Site) -> Vec<String> {
    let describe = |row: MetricRow, names: &downbeat_store::Names| {
        Some(format!("{} {} {}", &names[row.component], &names[row.name], row.value))
    };
    site.0.rows("out", describe)
}

#[test]
fn a_shell_script_reports_with_ctl_from_a_member_and_from_the_conductor() {
    let site = Site::new(
        "param load = 3\n\
         [pc-002] shell('set -e; downbeat ctl record from_shell -$(downbeat ctl get load).5; downbeat ctl status \"in $(downbeat ctl get vars.room)\"; downbeat ctl publish done n=4')\n\
         shell('downbeat ctl record on_conductor 7')\nlog('n is ' + wait_for('done', timeout = 1s).n)",
    );
    site.run("run s.score --lab lab.toml --local --out out", 0);
    assert_eq!(metrics(&site), ["pc-002 from_shell -3.5", "conductor on_conductor 7"]);
    assert_has(&site.ctl("logs --run out --kind status,log"), &["pc-002        status: in 教室", "n is 4"]);
}

#[test]
fn downbeat_is_on_the_path_whatever_its_own_file_is_called() {
    let site = Site::new("[pc-001] exec('downbeat', 'ctl', 'record', 'found', 1)");
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let renamed = folder.path().join("downbeat-x86_64");
    std::fs::hard_link(crate::support::DOWNBEAT, &renamed).unwrap();
    let mut command = std::process::Command::new(renamed);
    command.args("run s.score --lab lab.toml --local --out out".split(' ')).current_dir(site.0.path(""));
    assert!(command.env("XDG_STATE_HOME", site.0.path("state")).output().unwrap().status.success());
    assert_eq!(metrics(&site), ["pc-001 found 1"]);
}

#[test]
fn python_and_curl_report_over_http_past_a_web_proxy() {
    if needs_command(&["python3", "--version"]) && needs_command(&["curl", "--version"]) {
        let site = Site::new(&format!(
            "param load = 3\npool('drives', ['X:'])\n[pc-001] exec('python3', '{}')\n\
             [pc-002] shell('echo \"Authorization: Bearer $DOWNBEAT_TOKEN\" | curl -fsS -H @- -d \"$1\" $DOWNBEAT_URL/api/record', '{{\"name\": \"from_curl\", \"value\": 9}}')\n\
             log('n is ' + (wait_for('done', timeout = 1s).n + 1))\n[pc-002] acquire('drives', timeout = 30s)",
            source("tests/live/app.py").display()
        ));
        let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mut command = site.command("run s.score --lab lab.toml --local --out out --max-lab-time 60s");
        command.env("http_proxy", format!("http://{}", proxy.local_addr().unwrap()));
        let done = command.env_remove("no_proxy").env_remove("NO_PROXY").output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stdout));
        assert_eq!(metrics(&site), ["pc-001 from_python 1.5", "pc-002 from_curl 9"]);
        assert_has(&site.ctl("logs --run out"), &["warning  pc-001        🐍 has X:", "n is 21"]);
    }
}

#[test]
fn a_lock_is_freed_however_its_holder_ends() {
    let endings = [
        "downbeat ctl unlock db; sleep 600",
        "exit 0",
        // Its child is left behind.
        "sleep 600 & kill -9 $$",
        "downbeat ctl publish stop; sleep 600",
    ];
    let test = |(n, ending): (usize, &&str)| {
        format!(
            "test 'ending {n}' {{ par {{\n\
               [pc-001] {{\n\
                 let holder = start('sh', '-c', 'downbeat ctl lock db; downbeat ctl publish held; downbeat ctl lock gate; {ending}', check = false)\n\
                 start {{ wait_for('stop'); stop(holder) }}\n\
                 wait_for('free', timeout = 60s)\n\
               }}\n\
               [pc-002] {{\n\
                 wait_for('held')\n\
                 expect(exec('downbeat', 'ctl', 'lock', 'db', '--timeout', '20ms', check = false).code != 0)\n\
                 expect(exec('downbeat', 'ctl', 'unlock', 'db', check = false).code != 0)\n\
                 publish('tried')\n\
                 exec('downbeat', 'ctl', 'lock', 'db', '--timeout', '50s')\n\
                 publish('free')\n\
               }}\n\
               [files-001] with lock('gate') {{ wait_for('tried') }}\n\
             }} }}\n"
        )
    };
    let site = Site::new(&endings.iter().enumerate().map(test).collect::<String>());
    site.run("run s.score --lab lab.toml --local --out out", 0);
}

/// The address and token of a process on pc-001 that stays alive.
fn credentials(site: &Site) -> (String, String) {
    let text = until("the process", || std::fs::read_to_string(site.0.path("seen")).ok().filter(|t| t.ends_with('\n')));
    let (url, token) = text.trim().split_once(' ').unwrap();
    (url.trim_start_matches("http://").into(), token.into())
}

#[test]
fn a_process_token_allows_only_its_own_verbs_for_its_own_member() {
    let site = Site::new("");
    let score = format!(
        "param load = 1\n[pc-002] lock('db')\n[pc-001] {{ shell('env'); start('sh', '-c', 'echo $DOWNBEAT_URL $DOWNBEAT_TOKEN > {}; sleep 600') }}\nwait_for('go')",
        site.0.path("seen").display()
    );
    site.0.write("s.score", score);
    let mut run = site.local();
    let (agent, token) = credentials(&site);
    let bearer = format!("Authorization: Bearer {token}");
    let ask = |request: &str, body: &str| http(&agent, request, &[&bearer], body).0;
    for (request, body) in [
        ("POST /api/set", r#"{"name": "load", "value": 2}"#),
        ("POST /api/drop", r#"{"member": "pc-002"}"#),
        ("POST /api/levels", r#"{"levels": []}"#),
        ("POST /api/hold", ""),
        ("POST /api/release", ""),
        ("POST /api/stop", ""),
        ("GET /api/status", ""),
        ("GET /api/logs", ""),
    ] {
        assert_eq!(ask(request, body), 403, "{request}");
    }
    let log = r#"{"message": "mine"}"#;
    assert_eq!(ask("POST /api/log", r#"{"message": "theirs", "member": "pc-002"}"#), 400);
    assert_eq!(ask("POST /api/unlock", r#"{"name": "db"}"#), 400);
    assert_eq!(http(&agent, "POST /api/log", &[], log).0, 401);
    assert_eq!(http(&agent, "POST /api/log", &[&run.bearer()], log).0, 401);
    assert_eq!(http(&run.address, "POST /api/log", &[&bearer], log).0, 401);
    assert_eq!(http(&agent, "POST /api/log", &[&bearer, "Origin: http://other.example"], log).0, 403);
    assert_eq!(ask("POST /api/log", log), 200);
    assert_has(&site.ctl("logs --member pc-001"), &["mine"]);

    // One that gives up waiting leaves the line.
    let mut waiter = site.command("ctl lock db");
    let mut waiter =
        waiter.env("DOWNBEAT_URL", format!("http://{agent}")).env("DOWNBEAT_TOKEN", &token).spawn().unwrap();
    site.wait_for("locks", "waiting: pc-001");
    waiter.kill().and_then(|()| waiter.wait()).unwrap();
    site.wait_for("locks", "held by pc-002\n");

    site.ctl("publish go");
    assert_eq!(run.exit_code(), Some(0));
    let output = site.0.read("out/output/pc-001.log");
    assert!(output.contains("DOWNBEAT_TOKEN=[token]") && !output.contains(&token[..32]));
}

#[test]
fn a_process_token_dies_with_its_run_though_the_agent_lives_on() {
    use std::io::{BufRead, BufReader};

    let site = Site::new("");
    site.run("lab keys", 0);
    let mut agent = site.command("agent --listen 127.0.0.1:0 --reboot-command false");
    let child = agent.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let mut agent = crate::running::Running { child, address: String::new(), token: String::new() };
    let said = BufReader::new(agent.child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    site.0.write("lab.toml", format!("[[server]]\nname = 'm'\nagent = '{}'", said.rsplit(' ').next().unwrap()));
    let seen = site.0.path("seen");
    site.0.write("s.score", format!("[m] shell('echo $DOWNBEAT_URL $DOWNBEAT_TOKEN > {}')", seen.display()));
    site.run("run s.score --lab lab.toml --out first", 0);
    let (address, token) = credentials(&site);
    site.0.write("s.score", "wait_for('go')");
    let mut second = site.start("run s.score --lab lab.toml", "second");
    let bearer = format!("Authorization: Bearer {token}");
    assert_eq!(http(&address, "POST /api/publish", &[&bearer], r#"{"name": "go"}"#).0, 401);
    site.ctl("stop");
    assert_eq!(second.exit_code(), Some(130));
}

#[test]
fn text_in_any_script_survives_and_bytes_that_are_not_utf8_fail_nothing() {
    const TEXT: &str = "Grüße Привет 你好 مرحبا שלום नमस्ते e\u{301} 👩‍🏫";
    let site = Site::new(&format!(
        "param text = ''\nwait_for('go')\n\
         [pc-001] put('mail', shell('printf %s \"$1\"; downbeat ctl log \"$1\"', text).stdout)\n\
         [pc-002] {{\n\
           let got = exec('cat', stdin = take('mail')).stdout\n\
           expect(got == '{TEXT}')\n\
           shell('downbeat ctl log \"$WORDS\"; downbeat ctl log \"$(downbeat ctl get text)\"', env = ['WORDS=' + got])\n\
           log(shell('printf \"a\\377b\"; printf \"\\303\" >&2; downbeat ctl log \"$(printf \"caf\\351\")\"').stdout)\n\
         }}"
    ));
    let mut command = site.local();
    site.ctl(&format!("set 'text={TEXT}'"));
    site.ctl("publish go");
    assert_eq!(command.exit_code(), Some(0), "{}", site.0.read("out.txt"));
    let logged = site.0.rows("out", |row: EventRow, names| (&names[row.kind] == "log").then_some(row.message));
    assert_eq!(logged, [TEXT, TEXT, TEXT, "caf\u{fffd}", "a\u{fffd}b"]);
    assert_has(&site.ctl("logs --run out"), &[TEXT]);
}
