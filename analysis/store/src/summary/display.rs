//! The summary in a terminal.

use std::fmt::{Display, Formatter, Result};

use downbeat_core::record::{LinkKind, Mode, Verdict};

use super::{Dropped, Drops, Finding, Summary};
use crate::text::{clock, counted, cut, duration, one_line, percent, some_of, whole};

/// Lines in one list. The report and the tables have the rest.
const MOST_LINES: usize = 20;
/// Beyond this many tests, those that passed are only counted.
const MOST_TESTS: usize = 50;

impl Display for Summary {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let run = &self.run;
        let (score, lab, components) =
            (one_line(&run.score), one_line(&run.lab), counted(self.components, "component"));
        writeln!(
            f,
            "{score} on {lab}: {}, seed {}, {components}, {}",
            run.mode,
            run.seed,
            counted(self.steps, "step")
        )?;
        self.write_tests(f)?;
        let down = self.unreachable.iter().map(|machine| format!("{}: {}", machine.component, machine.why));
        list(f, "Down at the start", down)?;
        self.write_drops(f)?;
        list(f, "Failed expects", self.failed_expects.iter().map(Finding::to_string))?;
        list(f, "Not undone", self.failed_undos.iter().map(Finding::to_string))?;
        list(f, "Summaries of few samples", self.sparse_summaries.iter().map(Finding::to_string))?;
        list(f, "Expects not checked", self.unchecked_expects.iter().map(Finding::to_string))?;
        list(f, "Beyond the fit", self.beyond_fit.iter().map(Finding::to_string))?;
        list(f, "Retried", self.retries.iter().map(Finding::to_string))?;
        list(f, "Overruns", self.overruns.iter().map(Finding::to_string))?;
        list(f, "Wall clock", self.lag.iter().cloned())?;
        self.write_robustness(f)?;
        self.write_steps(f)?;
        list(f, "Requests", self.requests.iter().map(ToString::to_string))?;
        list(f, "Queues", self.queues.iter().map(ToString::to_string))?;
        self.write_links(f)?;
        let assumed = self.actions.iter().filter(|action| action.assumed > 0);
        let assumed = assumed.map(|action| format!("{} ({})", action.name, counted(action.assumed, "call")));
        list(f, "Time assumed, not modelled or measured", assumed)?;
        list(f, "Bugs in Downbeat", self.bugs.iter().map(Finding::to_string))?;

        let allowed = if run.verdict == Verdict::Degraded && run.allow_losses { ", losses allowed" } else { "" };
        let unchecked = if self.is_unchecked() { ", but not checked at this load" } else { "" };
        let tense = if run.mode == Mode::Simulated { "would take" } else { "took" };
        let (verdict, counts, time) = (run.verdict, self.verdict_counts(), duration(run.duration_ns));
        write!(f, "\nVerdict: {verdict}{allowed}{unchecked} (tests: {counts}). Lab time: it {tense} {time}.")
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{} {}", clock(self.time_ns), self.component)?;
        if let Some(test) = &self.test {
            write!(f, " in \"{test}\"")?;
        }
        write!(f, ": {}", self.message)?;
        if self.count > 1 { write!(f, " (and {} more like it)", whole(self.count - 1)) } else { Ok(()) }
    }
}

impl Display for Drops {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let place = self.place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
        let first = if self.messages_differ { "the first: " } else { "" };
        let (time, members) = (clock(self.time_ns), some_of(&self.members, 4));
        write!(f, "{time} {members}{place} ({}): {first}{}", self.cause, self.message)
    }
}

impl Display for Dropped {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{} ({})", self.component, self.cause)
    }
}

fn list(f: &mut Formatter, title: &str, lines: impl Iterator<Item = String>) -> Result {
    let lines: Vec<_> = lines.collect();
    if !lines.is_empty() {
        writeln!(f, "\n{title}")?;
    }
    lines.iter().take(MOST_LINES).try_for_each(|line| writeln!(f, "  {}", one_line(line)))?;
    if lines.len() > MOST_LINES { writeln!(f, "  and {} more", lines.len() - MOST_LINES) } else { Ok(()) }
}

impl Summary {
    fn write_tests(&self, f: &mut Formatter) -> Result {
        writeln!(f, "\nTests")?;
        let (few, mut shown) = (self.tests().count() <= MOST_TESTS, 0);
        for suite in &self.suites {
            if let Some(name) = &suite.name {
                writeln!(f, "  suite {}: build {}", one_line(name), suite.build)?;
            }
            for usecase in &suite.usecases {
                let mut indent = if suite.name.is_some() { 4 } else { 2 };
                if let Some(name) = &usecase.name {
                    let requirement = usecase.requirement.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
                    let name = one_line(&format!("{name}{requirement}"));
                    writeln!(f, "{:indent$}use case {name}: {}", "", usecase.functional)?;
                    indent += 2;
                }
                let tests = usecase.tests.iter().filter(|test| few || test.verdict > Verdict::Passed);
                for test in tests.take(MOST_TESTS - shown) {
                    let why = test.message.as_ref().map(|why| format!(": {}", cut(why, 400))).unwrap_or_default();
                    let line = format!("{} ({}){why}", test.name, duration(test.end_ns - test.start_ns));
                    writeln!(f, "{:indent$}{:8} {}", "", test.verdict, one_line(&line))?;
                    shown += 1;
                }
            }
        }
        match self.tests().count() - shown {
            0 => Ok(()),
            more => writeln!(f, "  {} not listed", counted(more as u64, "test")),
        }
    }

    fn write_drops(&self, f: &mut Formatter) -> Result {
        list(f, &format!("Dropped ({})", whole(self.dropped)), self.drops.iter().map(Drops::to_string))?;
        self.factor_advice().map_or(Ok(()), |advice| writeln!(f, "  {advice}"))
    }

    fn write_robustness(&self, f: &mut Formatter) -> Result {
        for trial in self.robustness.iter().take(MOST_LINES) {
            let test = trial.test.as_ref().map(|test| format!(" in \"{test}\"")).unwrap_or_default();
            let [ok, errors, crashes, timeouts] = [trial.ok, trial.errors, trial.crashes, trial.timeouts].map(whole);
            let mut lines = vec![format!("{ok} ok, {errors} error, {crashes} crash, {timeouts} timeout")];
            if trial.untested > 0 {
                lines[0] += &format!(", {} untested", whole(trial.untested));
            }
            if trial.assumed > 0 {
                lines[0] += &format!("; {} of them assumed, not run", whole(trial.assumed));
            }
            for fault in &trial.faults {
                lines.push(format!("{} {}: {}", fault.symptom, fault.condition(), fault.frequency()));
                lines.extend(fault.replay.iter().map(|command| format!("  from the run's folder: {command}")));
            }
            let title = format!("Robustness of {}{test}: {}", trial.action, counted(trial.calls(), "call"));
            list(f, &one_line(&title), lines.into_iter())?;
        }
        Ok(())
    }

    fn write_steps(&self, f: &mut Formatter) -> Result {
        let steps = self.slowest_steps.iter().take(5).map(|step| {
            let mut line = format!("{:>11}  {} {}", duration(step.longest_ns), step.place, cut(&step.label, 50));
            if let Some(member) = &step.held_up_by {
                line += &format!(", held up by {member}");
                line.extend(step.median_ns.map(|median| format!(" (median {})", duration(median))));
            }
            line
        });
        list(f, "Slowest steps", steps)
    }

    /// Every access point, or without any, the busiest wires.
    fn write_links(&self, f: &mut Formatter) -> Result {
        let mut links: Vec<_> = self.links.iter().filter(|link| link.kind == LinkKind::Wifi).collect();
        if links.iter().all(|link| link.mean.is_none()) {
            links.extend(self.links.iter().filter(|link| link.kind != LinkKind::Wifi && link.mean.is_some()));
            links.sort_by(|a, b| b.mean.unwrap_or(0.0).total_cmp(&a.mean.unwrap_or(0.0)));
            links.truncate(5);
        }
        let width = links.iter().map(|link| link.link.chars().count()).max().unwrap_or(0).max(9);
        let row = |cells: [&str; 5]| cells.map(|cell| format!("{cell:>9}")).concat();
        let lines = links.iter().map(|link| {
            let all = link.utilization;
            let shares = [link.mean, all.map(|all| all.p50), all.map(|all| all.p95), all.map(|all| all.p99), link.max];
            let shares = shares.map(|share| share.map_or("-".into(), percent));
            let figures = row(shares.each_ref().map(String::as_str));
            let caveat = link.samples.caveat("samples").map(|few| format!(", {few}")).unwrap_or_default();
            format!("{:width$}{figures}  {} {}{caveat}", link.link, link.origin, link.kind)
        });
        list(f, &format!("{:1$}{2}", "Utilization", width + 2, row(["mean", "p50", "p95", "p99", "max"])), lines)
    }
}
