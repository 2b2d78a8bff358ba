//! The processes that a model pretends to run.

use downbeat_core::{Nanos, OpId, TestId};
use downbeat_operations::{Answer, Output, ProcessOp};

/// Nominal times, all guesses: a round trip on wired control, a command, and starting or ending a process.
pub const ROUND_TRIP: Nanos = Nanos::micros(200);
pub const COMMAND: Nanos = Nanos::millis(10);
const SIGNAL: Nanos = Nanos::millis(1);
const SIGTERM: i32 = 15;

/// A started process runs until it is ended.
#[derive(Default)]
pub struct Processes(Vec<Started>);

struct Started {
    handle: OpId,
    test: TestId,
    stdout: Option<String>,
}

/// How long a pretended operation takes.
pub enum Takes {
    /// The machine's speed and failure rate apply.
    Work(Nanos),
    Time(Nanos),
}

impl Processes {
    pub fn perform(&mut self, id: OpId, test: TestId, op: ProcessOp) -> (Takes, Answer) {
        match op {
            ProcessOp::Exec(process) => {
                (Takes::Work(COMMAND), Answer::Output(Box::new(Output::assumed(process.assume))))
            }
            ProcessOp::Start(process) => {
                self.0.push(Started { handle: id, test, stdout: process.assume });
                (Takes::Time(SIGNAL), Answer::Nothing)
            }
            ProcessOp::Stop(handle) => {
                let stopped = |it: Started| Output { code: None, signal: Some(SIGTERM), ..Output::assumed(it.stdout) };
                let output = self.0.extract_if(.., |it| it.handle == handle).next().map(stopped).unwrap_or_default();
                (Takes::Time(SIGNAL), Answer::Output(Box::new(output)))
            }
            ProcessOp::Running(handle) => {
                (Takes::Time(ROUND_TRIP), Answer::Flag(self.0.iter().any(|it| it.handle == handle)))
            }
        }
    }

    /// A `start` was cancelled.
    pub fn cancel(&mut self, id: OpId) {
        self.0.retain(|it| it.handle != id);
    }

    /// Ends what one test started, or with `None` everything.
    pub fn end(&mut self, test: Option<TestId>) {
        self.0.retain(|it| test.is_some_and(|test| test != it.test));
    }
}
