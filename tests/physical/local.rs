//! `run --local`: real processes and files, with nothing but this program.

use crate::harness::{Desk, eventually, is_alive, source};

fn pair() -> Desk {
    let desk = Desk::new();
    desk.write("lab.toml", "[[server]]\nname = 'a'\n[[server]]\nname = 'b'\n");
    desk
}

#[test]
fn the_classroom_passes_with_200_agents_and_few_open_files() {
    let mut desk = Desk::new();
    desk.launcher = ["sh", "-c", "ulimit -Sn 256; exec \"$@\"", "sh"].map(String::from).into();
    let flags = "run --local --set minute=100ms --set slides=2 --set build=100KB --set homework=50KB";
    let run = desk.play(flags, &source("scenarios/classroom.score")).ends(0);
    assert_eq!(run.rows("components", "origin", "measured").len(), 202);
    let logs = std::fs::read_dir(run.folder.join("files")).unwrap().next().unwrap().unwrap().path();
    assert!(std::fs::read_to_string(logs.join("student-200/chalk.log")).unwrap().ends_with("handed in\nleft\n"));
    assert!(run.table("steps").iter().any(|step| step["start_spread_ns"].as_i64() > Some(0)));
}

#[test]
fn a_process_gets_its_input_and_reports_how_it_ended() {
    let desk = pair();
    let run = desk.run(
        "--local",
        r#"[a] {
             shell('mkdir deep')
             log(shell('cat; echo "$WORD"; basename "$PWD"', stdin = "in ", env = ["WORD=é"], cwd = "deep").stdout)
             let failed = shell('echo oops >&2; exit 7', check = false)
             log(failed.code + " " + failed.stderr)
             log(shell('kill -9 $$', check = false).signal)
             log(shell('printf "x\377y"').stdout)
             try { exec("no-such-program") } catch (local_exception) { log(contains(error, "no-such-program")) }
           }"#,
    );
    let run = run.ends(0);
    assert_eq!(run.events("log"), ["a: 7 oops\n", "a: 9", "a: in é\ndeep\n", "a: true", "a: x\u{fffd}y"]);
    assert!(run.file("output/a.log").contains("(exit code 7)\n---- standard error\noops\n"));
}

#[test]
fn files_and_folders_travel_both_ways() {
    let desk = pair();
    let big: Vec<u8> = (0..3_000_000u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    desk.write("build/sub dir/big.bin", &big);
    desk.write("build/empty", "");
    desk.write("tool.sh", "#!/bin/sh\necho ran\n");
    crate::harness::check(std::process::Command::new("chmod").arg("+x").arg(desk.path("tool.sh")));
    let run = desk.run(
        "--local",
        r#"test "t" { [a] {
             copy("build", "app")
             copy("tool.sh", "bin/")
             log(exec("bin/tool.sh").stdout)
             let inode = shell('ls -i "app/sub dir"').stdout
             copy("build", "app")
             expect(inode == shell('ls -i "app/sub dir"').stdout, "a file that was there was sent again")
             collect("app")
             for n in 1..2 { shell('echo $1 > result.txt', n); collect("*.txt") }
             try { collect("*.none") } catch (local_exception) { log(error) }
           } }"#,
    );
    let run = run.ends(0);
    assert!(std::fs::read(run.folder.join("files/t/a/app/sub dir/big.bin")).unwrap() == big);
    let texts = ["app/empty", "result.txt", "result.2.txt"].map(|name| run.file(&format!("files/t/a/{name}")));
    assert_eq!(texts, ["", "1\n", "2\n"]);
    assert!(run.events("log")[0].contains("no file matches `*.none`") && run.events("log")[1] == "a: ran\n");
}

/// Leaves a process on a member and one on the conductor, and waits.
fn linger(desk: &Desk) -> crate::harness::Running {
    let here = desk.path("").display().to_string();
    let score = format!(
        r#"test "t" {{
             shell('sleep 600 & echo $! > conductor.pid')
             [a] shell('pwd > "$1/folder"; echo $$ > "$1/new"; mv "$1/new" "$1/member.pid"; exec sleep 600', '{here}')
             reset {{ [a] log("reset") }}
           }}"#
    );
    let run = desk.run("--local", &score);
    desk.wait_for("member.pid");
    run
}

fn is_tidy(desk: &Desk) -> bool {
    let folder = std::path::PathBuf::from(desk.read("folder").trim());
    !is_alive(&desk.path("member.pid")) && !is_alive(&desk.path("conductor.pid")) && !folder.exists()
}

#[test]
fn an_interrupted_run_resets_and_cleans_up() {
    for signal in ["INT", "TERM"] {
        let desk = pair();
        let run = linger(&desk);
        run.signal(signal);
        let run = run.ends(130);
        assert_eq!((run.verdicts(), run.events("log")), (vec!["t interrupted".into()], vec!["a: reset".into()]));
        assert!(is_tidy(&desk));
    }
}

#[test]
fn a_killed_conductor_leaves_no_agent_process_or_folder() {
    let desk = pair();
    linger(&desk).kill();
    eventually("all was gone", || is_tidy(&desk));
}

#[test]
fn only_the_program_can_refuse_a_robustness_call_and_no_crash_is_hidden() {
    let cases = [
        ("exec('false')", "error"),
        ("fail('refused')", "error"),
        ("exec('false', check = false)", "ok"),
        ("stop(start('sleep', 600))", "ok"),
        ("exec('./no-such-parser')", "untested"),
        ("shell('./no-such-parser')", "untested"),
        ("shell('./no-such-parser', check = false)", "untested"),
        ("shell('touch plain; ./plain')", "untested"),
        ("exec('true', cwd = 'nowhere')", "untested"),
        ("start('./no-such-parser')", "untested"),
        ("try { exec('./no-such-parser') } catch (local_exception) { fail('refused') }", "untested"),
        ("collect('no-such-file')", "untested"),
        ("exec('true', number('x' + x))", "untested"),
        ("shell('kill -SEGV $$', check = false)", "crash"),
        ("shell('exit 139', check = false)", "crash"),
        ("try { shell('kill -SEGV $$') } catch (local_exception) { }", "crash"),
    ];
    let test =
        |(n, (body, _))| format!("action P{n}(x) {{ {body} }}\ntest 't{n}' {{ [a] combine P{n}(invalid(1)) }}\n");
    let desk = pair();
    let run = desk.run("--local", &cases.into_iter().enumerate().map(test).collect::<String>()).ends(1);
    let (calls, tests) = (run.table("calls"), run.table("tests"));
    assert_eq!((calls.len(), tests.len()), (cases.len(), cases.len()));
    for (((body, class), call), test) in cases.into_iter().zip(calls).zip(tests) {
        let verdict = if ["ok", "error"].contains(&class) { "passed" } else { "failed" };
        assert_eq!([&call["class"], &test["verdict"]], [class, verdict], "{body}");
    }
}

#[test]
fn a_process_that_crashes_while_it_is_stopped_fails_its_member() {
    let desk = pair();
    let score = r#"
        action Serve(ending = 'kill -ABRT $$', checked = true) {
          let server = start("sh", "-c", 'trap "$0" TERM; touch up; while :; do sleep 0.05; done', ending, check = checked)
          shell('until [ -e up ]; do sleep 0.02; done; rm up')
          return server
        }
        action Ask(n) { exec("true") }
        test "aborts" { [a, b] stop(Serve()) }
        test "watched" { [a] combine <watch = Serve> Ask(1) }
        test "may" { [a] expect(stop(Serve(checked = false)).signal == 6) }
        test "exits" { [a] expect(stop(Serve('exit 1')).code == 1) }
        test "dies" { [a] expect(stop(Serve('-')).signal == 15) }
        test "is killed" { [a] expect(stop(Serve('')).signal == 9) }"#;
    let run = desk.run("--local", score).ends(1);
    let verdicts: Vec<_> = run.table("tests").iter().map(|test| test["verdict"].clone()).collect();
    assert_eq!(verdicts, ["failed", "failed", "passed", "passed", "passed", "passed"]);
    let drops = run.events("dropped");
    assert!(drops.len() == 3 && drops.iter().all(|drop| drop.contains("was ended by signal 6")), "{drops:?}");
}
