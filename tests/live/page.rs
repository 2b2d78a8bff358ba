use std::process::Command;

use crate::running::Site;
use crate::support::{needs_command, source};

const SCORE: &str = r#"param load = 1
log('<img src=x onerror=alert(1)> 日本語')
[students] {
  fetch(from = server, size = 200KB)
  if computername == "student-007" { status('<b>stuck</b>'); with lock('printer') { wait_for('go') } }
}
log('load is ' + load, level = 'warning')
[instructor] ping()
"#;

#[test]
fn a_browser_shows_200_members_and_steers_and_another_page_in_it_cannot() {
    if needs_command(&["chromium", "--version"]) && needs_command(&["python3", "-c", "import playwright"]) {
        let site = Site::new(SCORE);
        let mut run = site.start("sim s.score --watch --speed 3", "out");
        let mut browser = Command::new("python3");
        browser.arg(source("tests/live/browser.py")).env("LINK", site.ctl("link").trim());
        let done = browser.output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
        assert_eq!(run.exit_code(), Some(3));
    }
}
