//! A night in a terminal, or in a message.

use std::fmt::{Display, Formatter, Result};

use downbeat_core::record::Verdict;
use downbeat_store::text::{cut, duration, one_line, some_of};

use crate::NightOutcome;
use crate::outcome::{JobOutcome, TestOutcome};

/// A job with more tests than this lists only those that did not pass or were not wholly checked, and no more of them.
const MOST_TESTS: usize = 30;

impl NightOutcome {
    /// One line, fit for a mail's subject.
    pub fn headline(&self) -> String {
        match self.trouble {
            Some(_) => format!("{}: the night could not be run", one_line(&self.plan)),
            None => format!("{}: build {} ({})", one_line(&self.plan), self.build, self.counts()),
        }
    }
}

impl Display for NightOutcome {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if let Some(trouble) = &self.trouble {
            return write!(f, "{trouble}\n\n{}.", self.headline());
        }
        self.jobs.iter().try_for_each(|job| writeln!(f, "{job}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "Note: {}\n", one_line(note)))?;
        write!(f, "{}. Seed {}. Lab time: {}.", self.headline(), self.seed, duration(self.lab_time_ns))
    }
}

impl Display for JobOutcome {
    fn fmt(&self, f: &mut Formatter) -> Result {
        writeln!(f, "{}, {}", one_line(&self.name), self.mode)?;
        let mut line = |text: String| writeln!(f, "  {}", one_line(&cut(&text, 400)));
        for attempt in &self.attempts {
            match (&attempt.failure, &attempt.run) {
                (Some(why), _) => line(format!("{} could not finish: {why}", attempt.lab))?,
                (None, run) => line(format!("ran on {}: {}", attempt.lab, run.as_deref().unwrap_or_default()))?,
            }
        }
        self.trouble.iter().try_for_each(|trouble| line(trouble.clone()))?;
        let is_notable = |test: &TestOutcome| test.verdict > Verdict::Passed || !test.not_checked.is_empty();
        let mut listed: Vec<_> =
            self.tests.iter().filter(|test| self.tests.len() <= MOST_TESTS || is_notable(test)).collect();
        if listed.len() > MOST_TESTS {
            listed.sort_by_key(|test| test.verdict <= Verdict::Passed);
            listed.truncate(MOST_TESTS);
        }
        for test in &listed {
            let source = test.source.as_ref().filter(|_| test.reused).map(|source| format!(" (from {})", source.run));
            let detail = source.or(test.message.as_ref().map(|why| format!(": {why}")));
            line(format!("{:8} {}{}", test.word(), test.title(), detail.unwrap_or_default()))?;
            if !test.not_checked.is_empty() {
                line(format!("{:8} not checked: {}", "", some_of(&test.not_checked, 3)))?;
            }
        }
        match self.tests.len() - listed.len() {
            0 => Ok(()),
            more => line(format!("{more} not listed")),
        }
    }
}
