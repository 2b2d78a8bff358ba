//! Judging one robustness call. What befell its processes counts, whatever the action then made of it.

use std::cell::RefCell;

use downbeat_core::record::CallClass;
use downbeat_operations::{Answer, HttpCall, HttpFailure, Op, Output, ProcessOp};

use crate::context::{Failure, FailureKind};
use crate::processes::Title;

const SIGKILL: i32 = 9;
const SIGSEGV: i32 = 11;
const SIGTERM: i32 = 15;
/// How shells, `env` and the dynamic loader say that a program cannot be run or found, and how cmd.exe does.
const NOT_STARTED: [i32; 3] = [126, 127, 9009];

pub struct Finding {
    pub class: CallClass,
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub message: Option<String>,
}

impl Finding {
    pub fn new(class: CallClass, message: Option<String>) -> Self {
        Self { class, code: None, signal: None, message }
    }

    /// Only an exit code, or the score's own word, is the program's refusal.
    pub fn of_failure(failure: Failure) -> Self {
        let (class, code) = match failure.kind {
            FailureKind::Exit(code) => (CallClass::Error, code),
            FailureKind::Declared | FailureKind::Expectation => (CallClass::Error, None),
            FailureKind::Timelimit | FailureKind::DefaultLimit => (CallClass::Timeout, None),
            FailureKind::Error => (CallClass::Untested, None),
        };
        Self { code, ..Self::new(class, Some(failure.message)) }
    }
}

/// Holds a call's first crash, or else the first of its programs that did not start.
#[derive(Default)]
pub struct Trial(RefCell<Option<Finding>>);

/// Waits to see what comes of one of a call's processes.
pub struct Witness<'a> {
    trial: &'a Trial,
    title: Title,
    is_shell: bool,
    is_stop: bool,
}

impl Trial {
    pub fn witness(&self, op: &Op) -> Option<Box<Witness<'_>>> {
        let (title, is_shell, is_stop) = match op {
            Op::Process(ProcessOp::Exec(process) | ProcessOp::Start(process)) => {
                (Title::of(process), process.shell, false)
            }
            Op::Process(ProcessOp::Stop(_)) => (Title::stopped(), false, true),
            _ => return None,
        };
        Some(Box::new(Witness { trial: self, title, is_shell, is_stop }))
    }

    /// `ending` is how the action itself ended.
    pub fn conclude(&self, ending: Finding) -> Finding {
        self.0.take().unwrap_or(ending)
    }

    /// A server that answers with a 5xx, or breaks off, has crashed. Any other failure is judged by its kind.
    pub fn see_http(&self, call: &HttpCall) {
        let message = match &call.result {
            Ok(response) if response.status >= 500 => format!("it was answered with status {}", response.status),
            Err(why @ (HttpFailure::Reset | HttpFailure::Closed | HttpFailure::Malformed(_))) => why.to_string(),
            _ => return,
        };
        self.note(Finding::new(CallClass::Crash, Some(message)));
    }

    fn note(&self, finding: Finding) {
        let mut held = self.0.borrow_mut();
        if held.as_ref().is_none_or(|held| held.class != CallClass::Crash && finding.class == CallClass::Crash) {
            *held = Some(finding);
        }
    }
}

impl Witness<'_> {
    pub fn see(&self, result: &Result<Answer, downbeat_operations::Failure>) {
        match result {
            Err(why) => self.trial.note(Finding::new(CallClass::Untested, Some(why.to_string()))),
            Ok(Answer::Output(output)) => {
                let class = match self.crash_signal(output) {
                    Some(_) => CallClass::Crash,
                    None if output.code.is_some_and(|code| NOT_STARTED.contains(&code)) => CallClass::Untested,
                    None => return,
                };
                let (signal, message) = (self.crash_signal(output), self.title.complaint(output));
                self.trial.note(Finding { class, code: output.code, signal, message });
            }
            Ok(_) => {}
        }
    }

    /// A shell reports its child's as 128 more, and Windows an exception as a status with the two top bits set.
    fn crash_signal(&self, output: &Output) -> Option<i32> {
        let signal = output.signal.or_else(|| match output.code? {
            code @ 129..=159 if self.is_shell => Some(code - 128),
            code if code.cast_unsigned() >> 28 == 0xC => Some(SIGSEGV),
            _ => None,
        });
        signal.filter(|signal| !self.is_stop || ![SIGTERM, SIGKILL].contains(signal))
    }
}
