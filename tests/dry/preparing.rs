//! Steps with a `key`.

use downbeat_store::rows::EventRow;

use crate::{SIM, desk};

const SCORE: &str = "
function install(image, build, works = true) {
  [server] <prepares = 'image' key = image> log('image ' + image)
  [server] <prepares = 'build' key = build> { log('build ' + build); expect(works) }
}
test 'first' { install(1, 1) }
test 'again' { install(1, 1) }
test 'new build' { install(1, 2) }
test 'new image' { install(2, 2) }
test 'broken' { install(2, 3, false) }
test 'back' { install(2, 2) }";

#[test]
fn a_machine_skips_only_what_it_has_been_through_and_still_has() {
    let desk = desk(SCORE);
    for (command, out) in [(SIM, "simulated"), ("run s.score --lab lab.toml --local", "real")] {
        desk.run(&format!("{command} --out {out}"), 1);
        let done = desk.rows(out, |row: EventRow, names| (&names[row.kind] == "log").then_some(row.message));
        assert_eq!(done, ["image 1", "build 1", "build 2", "image 2", "build 2", "build 3", "build 2"]);
    }
}
