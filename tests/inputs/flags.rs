//! Flags, plan keys and arguments that could have no effect, and files to copy that are not there.

use crate::support::{Desk, assert_has};

const LAB: &str = "[[server]]\nname = 'a'\n[[server]]\nname = 'b'";

fn desk(score: &str) -> Desk {
    Desk::new().with("lab.toml", LAB).with("s.score", score).with("there.txt", "x")
}

#[test]
fn a_flag_that_could_have_no_effect_is_refused() {
    let desk = desk("[a] ping()").with("copy.score", "[a] copy('there.txt', 'x')");
    for (command, why) in [
        ("run s.score --local --wait", "cannot be used with"),
        ("run s.score --local --keys other", "cannot be used with"),
        ("run s.score --local --binary other", "cannot be used with"),
        ("run s.score --local --ssh-config other", "cannot be used with"),
        ("check s.score --real --fit fit.toml", "cannot be used with"),
        ("sim s.score --files .", "the score has no `copy`"),
        ("sim copy.score --files nowhere", "no such folder"),
    ] {
        assert_has(&desk.run(&format!("{command} --lab lab.toml"), 2), &[why]);
    }
    assert!(!desk.path("runs").exists());
}

#[test]
fn a_plan_key_or_an_argument_that_could_have_no_effect_is_refused() {
    let plan = "[[part]]\nname = 'p'\nversion = '1'\nsources = 'src/*'\n[[score]]\nfile = 's.score'\n\
                [[lab]]\nname = 'l'\nmode = 'local'\nkeys = 'k'\nssh_config = 'c'";
    let desk = desk("[a] stream(to = b, rate = max, duration = 1s, gaps = 'poisson')").with("plan.toml", plan);
    let unused = ["`sources` does nothing", "`keys` does nothing", "`ssh_config` does nothing"];
    assert_has(&desk.run("nightly plan.toml --check", 2), &unused);
    assert_has(&desk.run("check s.score --lab lab.toml", 2), &["no gaps to draw"]);
}

#[test]
fn a_missing_file_is_refused_by_check_and_by_a_real_run_but_never_by_a_dry_one() {
    for (score, codes) in [
        ("[a] copy('there.txt', 'x')", [0, 0, 0]),
        ("[a] copy('missing', 'x')", [2, 0, 2]),
        ("param build = 'missing'\naction Put(it) { copy(it, 'x') }\n[a] Put(build)", [2, 0, 2]),
        ("[a] copy('missing', 'x', size = 1KB)", [0, 0, 2]),
        ("action Put() { real { copy('missing', 'x') } model { sleep(1s) } }\n[a] Put", [0, 0, 2]),
        ("shell('echo x > made')\n[a] copy('made', 'x')", [0, 0, 0]),
        ("[a] try { copy('missing', 'x') } catch (local_exception) { }", [0, 0, 0]),
    ] {
        for (command, code) in ["check", "sim", "run --local"].into_iter().zip(codes) {
            let said = desk(score).run(&format!("{command} s.score --lab lab.toml"), code);
            assert!(code == 0 || said.contains("there is no `missing` to copy"), "{said}");
        }
    }
}
