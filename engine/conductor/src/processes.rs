//! Judging how a command ended, and keeping watch on the processes that `start` left running.

use std::cell::RefCell;
use std::collections::BTreeMap;

use downbeat_core::record::{Cause, VerdictCause};
use downbeat_core::{ComponentId, Nanos, OpId, TestId};
use downbeat_diagnostic::Span;
use downbeat_operations::{Output, Process};
use downbeat_secret::mask;

use crate::run::Run;
use crate::runtime::Urgency;
use crate::testing::Stop;

/// How much of a command, and of a failed command's last words, goes into the message.
const TITLE_BYTES: usize = 60;
const LAST_WORDS_BYTES: usize = 300;
/// A process gets this long to fail by itself before the end of its test ends it. A guess: ample for a program that
/// refuses its arguments, even on a busy machine.
const SETTLING_TIME: Nanos = Nanos::millis(500);

/// What a message calls a command.
pub struct Title(String);

impl Title {
    pub fn of(process: &Process) -> Self {
        Self(cut(mask(&process.program).trim().lines().next().unwrap_or_default(), TITLE_BYTES).into())
    }

    /// For what `stop` answers, which does not say whose it is.
    pub fn stopped() -> Self {
        Self("stop(...)".into())
    }

    /// Why the command counts as failed, if it does.
    pub fn complaint(&self, output: &Output) -> Option<String> {
        let how = match (output.code, output.signal) {
            (Some(0), _) => return None,
            (_, Some(signal)) => format!("was ended by signal {signal}"),
            (code, _) => format!("exited with code {}", code.unwrap_or(-1)),
        };
        let stderr = mask(&output.stderr);
        let last_line = stderr.trim().lines().last();
        let last_words = last_line.map_or(String::new(), |line| format!(": {}", cut(line, LAST_WORDS_BYTES)));
        Some(format!("`{}` {how}{last_words}", self.0))
    }
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The started processes whose failure would be their member's, by member and handle.
#[derive(Default)]
pub struct Processes(RefCell<BTreeMap<(ComponentId, OpId), Started>>);

pub struct Started {
    pub title: Title,
    pub span: Span,
    pub test: TestId,
    /// When it was known to be running, if it really is.
    pub since: Option<Nanos>,
}

impl Processes {
    pub fn watch(&self, member: ComponentId, handle: OpId, started: Started) {
        self.0.borrow_mut().insert((member, handle), started);
    }

    pub fn note_running(&self, member: ComponentId, handle: OpId, now: Nanos) {
        self.0.borrow_mut().entry((member, handle)).and_modify(|started| started.since = Some(now));
    }

    /// Gives it, unless it has been forgotten already.
    pub fn forget(&self, member: ComponentId, handle: OpId) -> Option<Started> {
        self.0.borrow_mut().remove(&(member, handle))
    }

    pub fn forget_member(&self, member: ComponentId) {
        self.0.borrow_mut().extract_if((member, OpId(0))..=(member, OpId(u64::MAX)), |_, _| true).for_each(drop);
    }

    pub fn forget_test(&self, test: TestId) {
        self.0.borrow_mut().retain(|_, started| started.test != test);
    }

    fn latest_start(&self, test: TestId) -> Option<Nanos> {
        self.0.borrow().values().filter(|started| started.test == test).filter_map(|started| started.since).max()
    }
}

impl Run<'_> {
    /// A started process has ended by itself.
    pub fn take_exit(&self, member: ComponentId, handle: OpId, output: &Output) {
        let Some(started) = self.processes.forget(member, handle) else { return };
        let Some(complaint) = started.title.complaint(output) else { return };
        let message = format!("the started process {complaint} ({})", self.locate(started.span));
        match self.tests.by_id(started.test) {
            _ if member != ComponentId::CONDUCTOR => self.drop_member(member, Cause::Failure, message),
            // What is left is its `reset`, which has to run.
            test if test.closing.get() => test.mark(VerdictCause::Failure, message),
            test => self.stop(&test, Stop::new(VerdictCause::Failure, message)),
        }
    }

    /// Waits until none of a test's processes is so young that ending it might hide its failure to start.
    pub async fn let_processes_settle(&self, test: TestId) {
        if let Some(due) =
            self.processes.latest_start(test).map(|start| start + SETTLING_TIME).filter(|&due| due > self.now())
        {
            self.sleep_until(due, Urgency::Prompt).await;
        }
    }
}
