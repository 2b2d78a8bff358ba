//! A rehearsal in a terminal.

use std::fmt::{Display, Formatter, Result};

use downbeat_store::text::{counted, cut, one_line};

use super::{Rehearsal, TightDeadline, Weakness};

impl Display for Rehearsal {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let (score, lab, faults) = (one_line(&self.score), one_line(&self.lab), counted(self.faults as u64, "fault"));
        write!(f, "{score} on {lab}: {faults} rehearsed with seed {}", self.seeds[0])?;
        if self.repeats > 0 {
            write!(f, ", leaving out {}", counted(self.repeats as u64, "repeated step"))?;
        }
        if !self.failing_anyway.is_empty() {
            let each = self.failing_anyway.iter().map(|(test, why)| vec![format!("\"{test}\": {why}")]);
            list(f, "Tests that fail with no fault, so that faults tell nothing about them", each)?;
        }
        if !self.not_checked.is_empty() {
            let each = self.not_checked.iter().map(|what| vec![what.to_string()]);
            list(f, "Expects not checked, which a fault might break unseen", each)?;
        }
        let fatal = self.single_points_of_failure.iter();
        list(
            f,
            "Single points of failure",
            fatal.map(|it| it.lines(format!("fails \"{}\": {}", it.test, it.message))),
        )?;
        let waits =
            self.unbounded_waits.iter().map(|it| it.lines("holds everyone up for an hour; add a timelimit".into()));
        list(f, "Waits that only the default limit ends", waits)?;
        let seeds = counted(self.seeds.len() as u64, "seed");
        list(f, "Deadlines that drop healthy members", self.tight_deadlines.iter().map(|it| it.lines(&seeds)))?;
        if self.bugs.is_empty() {
            Ok(())
        } else {
            list(f, "Bugs in Downbeat", self.bugs.iter().map(|bug| vec![bug.clone()]))
        }
    }
}

/// Each entry is a first line, and others that go under it.
fn list(f: &mut Formatter, title: &str, entries: impl ExactSizeIterator<Item = Vec<String>>) -> Result {
    write!(f, "\n\n{title}{}", if entries.len() == 0 { ": none" } else { "" })?;
    let mut lines = entries.flat_map(|entry| entry.into_iter().enumerate());
    lines
        .try_for_each(|(at, line)| write!(f, "\n{}{}", if at == 0 { "  " } else { "    " }, one_line(&cut(&line, 300))))
}

fn heading(place: &str, label: &str) -> String {
    format!("{place}  {}", cut(label, 70))
}

impl Weakness {
    fn lines(&self, effect: String) -> Vec<String> {
        let faults = match &self.faults[..] {
            [first @ .., last] if !first.is_empty() => format!("{} or {last}", first.join(", ")),
            faults => faults.concat(),
        };
        let group = if self.group == self.member { String::new() } else { format!(" ({})", self.group) };
        vec![heading(&self.place, &self.label), format!("a {faults} of {}{group} {effect}", self.member)]
    }
}

impl TightDeadline {
    fn lines(&self, seeds: &str) -> Vec<String> {
        let dropped = counted(self.dropped as u64, "member");
        let finding = match (self.factor, self.needed_factor) {
            (Some(factor), Some(needed)) => {
                let drops = if self.dropped > 0 {
                    format!("drops {dropped}")
                } else {
                    "drops some once others are kept".into()
                };
                let checked = if self.verified { "checked by running" } else { "but some were still dropped in" };
                format!(
                    "factor {factor} {drops}; the smallest that keeps them all is {needed} ({checked} {seeds} with it)"
                )
            }
            _ => format!("drops {dropped}: {}", self.message.as_deref().unwrap_or_default()),
        };
        vec![heading(&self.place, &self.label), finding]
    }
}
