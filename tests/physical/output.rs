//! What a process wrote, and how it ended, reach the score whole or not at all.

use crate::harness::Desk;
use crate::support::assert_has;

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("lab.toml", "[[server]]\nname = 'a'\n");
    desk
}

#[test]
fn the_middle_of_long_output_is_there() {
    let desk = desk();
    let score = r#"[a] expect(!contains(shell('seq 200000; echo ERROR; seq 200000').stdout, "ERROR"))"#;
    assert!(desk.run("--local", score).ends(1).file("output/a.log").contains("\n200000\nERROR\n1\n"));
}

#[test]
fn output_is_whole_up_to_the_limit_and_past_it_cannot_be_read() {
    let desk = desk();
    let score = r#"[a] {
        let whole = shell('yes | head -c 16777216; yes | head -c 16777216 >&2')
        log(len(whole.stdout) + " " + len(whole.stderr))
        let cut = shell('yes | head -c 16777217; echo fine >&2; exit 3', check = false)
        log(cut.code + " " + trim(cut.stderr))
        try { log(contains(cut.stdout, "n")) } catch (local_exception) { log(error) }
        let talker = start("sh", "-c", 'yes | head -c 16777217 >&2; touch said; exec sleep 600')
        shell('until [ -e said ]; do sleep 0.05; done')
        try { log(contains(stop(talker).stderr, "n")) } catch (local_exception) { log(error) }
    }"#;
    let run = desk.run("--local", score).ends(0);
    let said = run.events("log");
    assert_eq!(said[..2], ["a: 16777216 16777216", "a: 3 fine"]);
    assert_has(&said[2..].concat(), &["`.stdout` passed the limit of 16 MiB", "`.stderr` passed the limit of 16 MiB"]);
    assert_eq!(run.file("output/a.log").matches("bytes of output were cut here").count(), 2);
}

#[test]
fn a_started_process_that_ends_by_itself_is_heard_of_however_the_test_goes_on() {
    const DIES: &str = r#"let job = start("sh", "-c", 'echo $$ > pid; until [ -e go ]; do sleep 0.01; done; exit 5')
        shell('touch go; until [ -s pid ] && ! kill -0 $(cat pid); do sleep 0.01; done; rm go pid')"#;
    let desk = desk();
    desk.write("lab.toml", "[[server]]\nname = 'a'\n[[server]]\nname = 'b'\n");
    // A child that keeps its output open delays the news of its exit.
    let lingering = DIES.replace("echo $$", "sleep 600 & echo $$");
    for body in [DIES, &lingering, &format!("{lingering}\nstop(job)"), r#"start("sh", "-c", "exit 5")"#] {
        let run = desk.run("--local", &format!("test 't' {{ [servers] if computername == 'a' {{ {body} }} }}"));
        let drops = run.ends(3).events("dropped");
        assert!(drops.len() == 1 && drops[0].contains("exited with code 5"), "{body}: {drops:?}");
    }
}

#[test]
fn a_process_that_was_told_to_end_is_no_failure() {
    let score = r#"
        test "stopped" { [a] {
          let job = start("sh", "-c", 'trap "exit 9" TERM; touch ready; while :; do sleep 0.01; done')
          shell('until [ -e ready ]; do sleep 0.01; done')
          log(stop(job).code + " " + stop(start("sleep", 600)).signal)
        } }
        test "ended" { [a] for n in 1..20 { start("sh", "-c", "sleep 600; exit 1") } }"#;
    let desk = desk();
    let run = desk.run("--local", score).ends(0);
    assert_eq!((run.events("log"), run.events("dropped")), (vec!["a: 9 15".into()], vec![]));
}

#[test]
fn output_that_waits_for_stop_is_bounded() {
    let score = r#"[a] {
        let jobs = []
        for n in 1..17 {
          let job = start("head", "-c", 16777216, "/dev/zero")
          while running(job) { sleep(20ms) }
          jobs = jobs + [job]
        }
        for job in jobs { try { expect(len(stop(job).stdout) == 16777216) } catch (local_exception) { log(error) } }
    }"#;
    let desk = desk();
    let errors = desk.run("--local", score).ends(0).events("log");
    assert!(errors.len() == 1 && errors[0].contains("passed 256 MiB"), "{errors:?}");
}
