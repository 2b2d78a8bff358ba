//! Random scores with random faults must end, repeat exactly, and keep the exit code and the tables in agreement.
//! `DOWNBEAT_CASES=N` tries more of them.

use downbeat_core::random::Stream;
use downbeat_core::record::Verdict;
use downbeat_store::rows::{ActionRow, EventRow, StepRow, TestRow, TransferRow};

use crate::repeat::tables;
use crate::{ROOM, SIM, desk};

/// Writes a score that `check` accepts.
struct Author(Stream);

impl Author {
    fn one_of(&mut self, choices: &[&str]) -> String {
        choices[self.0.below(choices.len() as u64) as usize].into()
    }

    fn block(&mut self, mut statement: impl FnMut(&mut Self) -> String) -> String {
        format!("{{\n{}\n}}", (0..=self.0.below(3)).map(|_| statement(self)).collect::<Vec<_>>().join("\n"))
    }

    fn options(&mut self) -> String {
        self.one_of(&[
            "",
            "",
            "<timelimit = 3s>",
            "<timelimit = 40s>",
            "<factor = 1.2>",
            "<factor = 2 quorum = 50% floor = 0>",
        ])
    }

    fn on_laptop(&mut self, depth: u32) -> String {
        let inner = |author: &mut Self| author.block(|author| author.on_laptop(depth + 1));
        match self.0.below(if depth < 3 { 14 } else { 6 }) {
            0..=3 => self.one_of(&[
                "sleep(uniform(0s, 4s))",
                "Work",
                "ping()",
                "send(to = server, size = uniform(0, 300KB))",
                "fetch(from = laptops, size = 20KB)",
                "stream(to = server, rate = max, duration = 200ms)",
                "stream(to = students, rate = 300kbps, duration = 2s, gaps = 'poisson')",
                "multicast(to = all - ap, rate = 200kbps, size = 30KB)",
                "record('x', exponential(1s))",
                "collect('log', size = 50KB)",
                "write(\"f\\(index)\", { at = now() / 1ms, by = [computername] })",
                "expect(parse_json(exec('x').stdout).items[index].ok)",
                "start('daemon')",
                "publish('e', n = 1)",
                "put('q', 1)",
                "log(delivery(students).count + utilization(ap).count)",
            ]),
            4 => self.one_of(&[
                "leave()",
                "leave(duration = 20s)",
                "join()",
                "radio(off, 2s)",
                "degrade(loss = 30%, delay = 50ms)",
                "reboot()",
                "take('q', 5s)",
                "wait_for('e')",
                "lock('a')",
                "until <timelimit = 3s> chance(20%) every 500ms",
            ]),
            5 => format!("if chance(25%) {{ {} }}", self.one_of(&["fail('planted')", "crash()", "expect(false)"])),
            6 => format!("par {}", inner(self)),
            7 => format!("start {}", inner(self)),
            8 => format!("for n in 1..2 every 1s {}", inner(self)),
            9 => format!("with lock({}) {}", self.one_of(&["'a'", "'b'"]), inner(self)),
            10 => format!(
                "retry <tries = 3 {}> {}",
                self.one_of(&["", "pause = 1s backoff = 2", "timelimit = 3s"]),
                inner(self)
            ),
            _ => {
                let limit = self.one_of(&["", "<timelimit = 3s>", "<timelimit = 40s>"]);
                format!("try {limit} {} catch (local_exception) {}", inner(self), inner(self))
            }
        }
    }

    fn on_conductor(&mut self, depth: u32) -> String {
        let inner = |author: &mut Self| author.block(|author| author.on_conductor(depth + 1));
        match self.0.below(if depth < 2 { 10 } else { 6 }) {
            0..=4 => {
                let groups =
                    self.one_of(&["students", "students", "instructor, students", "pick(laptops, 50%)", "student-002"]);
                let shapes = [
                    "<ramp = 5s>",
                    "<ramp = 2s factor = 1.2 timelimit = 3s>",
                    "<arrivals = 3 duration = 2s at_once = 1>",
                    "<arrivals = 4 duration = 2s ramp = 1s gaps = 'poisson' factor = 2 timelimit = 40s>",
                ];
                let options = if self.0.chance(0.3) { self.one_of(&shapes) } else { self.options() };
                format!("[{groups}] {options} {}", self.block(|author| author.on_laptop(1)))
            }
            5 => self.one_of(&[
                "sleep(2s)",
                "[ap] radio(off, 20s)",
                "[ap] radio(off)",
                "[ap] configure(channel = 11)",
                "[server] crash()",
                "[ap] reboot()",
            ]),
            6 => format!("par {}", inner(self)),
            7 => format!("start {}", inner(self)),
            _ => {
                let level = self.one_of(&["component_exception", "test_exception", "local_exception"]);
                format!("try {} {} catch ({level}) {}", self.options(), inner(self), inner(self))
            }
        }
    }

    fn score(&mut self) -> String {
        let mut score = "action Work() { real { exec('x') } model { sleep(lognormal(1s, 1)) } }\n".to_owned();
        for test in 0..3 {
            let (first, second, reset) = (self.on_conductor(0), self.on_conductor(0), self.on_conductor(1));
            score += &format!("test 't{test}' {} {{\n{first}\n{second}\nreset {{ {reset} }}\n}}\n", self.options());
        }
        score + &self.on_conductor(1)
    }
}

#[test]
fn random_scores_end_repeat_and_agree() {
    let cases = std::env::var("DOWNBEAT_CASES").map_or(40, |cases| cases.parse().unwrap());
    for seed in 0..cases {
        let mut author = Author(Stream::new(seed, "author", "score"));
        let keys =
            author.one_of(&["", "control = 'in-band'", "failure_rate = 0.1", "signal = -85\ncontrol = 'in-band'"]);
        let score = author.score();
        let (desk, case) =
            (desk(&score).with("lab.toml", format!("{ROOM}{keys}")), format!("case {seed}, {keys}\n{score}"));
        let [(code, printed), (again, _)] =
            ["a", "b"].map(|out| desk.try_run(&format!("{SIM} --interval 10s --out {out}")));
        assert!([0, 1, 3].contains(&code), "exit {code} in {case}\n{printed}");
        assert!(code == again && tables(&desk, "a") == tables(&desk, "b"), "two runs differ in {case}");

        let worst = desk.rows("a", |row: TestRow, _| Some(row.verdict)).into_iter().max().unwrap();
        let expected = [(Verdict::Passed, 0), (Verdict::Degraded, 3), (Verdict::Failed, 1)];
        assert!(expected.contains(&(worst, code)) && desk.json("a/run.json")["verdict"] == worst.as_str(), "{case}");
        assert_eq!(desk.read("a/junit.xml").contains("<failure"), code != 0, "{case}");

        let end = desk.json("a/run.json")["duration_ns"].as_i64().unwrap();
        let mut steps = desk.rows("a", |row: StepRow, _| Some((row.step, row.completed + row.dropped <= row.members)));
        steps.sort();
        assert!(steps.iter().zip(1..).all(|(&(step, adds_up), number)| step == number && adds_up), "{case}");
        assert_eq!(
            desk.rows("a", |row: ActionRow, _| (row.start_ns > row.end_ns || row.end_ns.0 > end).then_some(row)),
            [],
            "{case}"
        );
        assert_eq!(
            desk.rows("a", |row: TransferRow, _| (row.bytes_received > row.bytes_sent).then_some(row)),
            [],
            "{case}"
        );
        let drops = desk.rows("a", |row: EventRow, _| row.cause).len();
        assert_eq!(desk.json("a/summary.json")["dropped"], drops, "{case}");
    }
}
