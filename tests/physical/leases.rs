//! Two runs that want the same machines.

use crate::harness::{Desk, GATE, eventually};
use crate::loopback::{agent, server};

#[test]
fn a_run_takes_all_or_none_and_others_are_told_or_queue_in_turn() {
    let desk = Desk::new();
    let ((_a, a), (_b, b)) = (agent(&desk, "a"), agent(&desk, "b"));
    desk.write("lab.toml", server("a", &a) + &server("b", &b));
    desk.write("only-b.toml", server("b", &b));
    desk.write("holder.score", format!("[b] {GATE}"));
    let holder = desk.play("run --lab only-b.toml", "holder.score");
    desk.wait_for("b/b/started");

    let refused = desk.run("", "[a] ping()").ends(4);
    assert!(refused.said().contains("b held by") && refused.said().contains("holder"), "{}", refused.said());
    assert!(!refused.folder.exists());
    let status = desk.downbeat("lab status --lab lab.toml", 0);
    let states: Vec<_> = status.lines().skip(1).map(|line| line.contains("held by")).collect();
    assert_eq!(states, [false, true], "{status}");

    let waiting = ["first", "second", "third"].map(|name| {
        let run = desk.run("--wait", &format!("[a] shell('echo {name} >> order')"));
        eventually("it queued", || run.said().contains("waiting"));
        run
    });
    desk.write("b/b/go", "");
    holder.ends(0);
    waiting.into_iter().for_each(|run| drop(run.ends(0)));
    assert_eq!(desk.read("a/a/order"), "first\nsecond\nthird\n");
}
