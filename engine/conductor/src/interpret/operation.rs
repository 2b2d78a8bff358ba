//! The operations that the conductor carries out itself.

use downbeat_core::Name;
use downbeat_core::record::{Cause, Level, Metric, Record, kinds};
use downbeat_core::units::Quantity;
use downbeat_diagnostic::Span;
use downbeat_operations::{ModelOp, Presence, ProcessOp};
use downbeat_score::ast::Call;
use downbeat_score::library::{Arguments, Builtin, Class};
use downbeat_score::{Doubt, Handle, Misuse, Value};

use super::call::{CallTotals, Timed};
use crate::background::Errand;
use crate::context::{Context, FailureKind, Flow};
use crate::runtime::Urgency;

impl<'p> Context<'p> {
    pub(super) async fn operate(&self, arguments: &Arguments, call: &'p Call, span: Span) -> Flow<Value> {
        let (run, builtin) = (&self.run, arguments.builtin);
        let timed = Timed::begin(self, &run.operation_names[builtin as usize], true);
        let result = match run.abilities.refusal(self.member, arguments, self.in_model) {
            Some(why) => Err(FailureKind::Error.at(span, format!("cannot `{}`: it {why}", builtin.name()))),
            None => self.carry_out(arguments, call, &timed.totals, span).await,
        };
        if timed.totals.assumed.get() {
            self.assume_time(builtin);
        }
        let value = timed.end(result)?;
        if let (Builtin::Crash, Some(member)) = (builtin, self.member) {
            run.drop_member(member, Cause::Crash, self.located("a planned crash()", span));
        }
        if matches!(builtin, Builtin::Crash | Builtin::Stop) {
            run.tasks.halt_if_cancelled().await;
        }
        Ok(value)
    }

    async fn carry_out(&self, arguments: &Arguments, call: &'p Call, totals: &CallTotals, span: Span) -> Flow<Value> {
        let run = &self.run;
        match arguments.builtin {
            Builtin::Sleep => {
                let duration = arguments.duration("duration").unwrap_or_default();
                let is_simulated = self.member.is_some_and(|id| run.config.presence[id.index()] == Presence::Simulated);
                if self.in_model && (is_simulated || self.budget().is_some()) && !self.rules.in_background {
                    return self.perform(ModelOp::Work(duration).into(), arguments, totals, span).await;
                }
                run.sleep_until(run.now() + duration, Urgency::Prompt).await;
            }
            Builtin::Log => {
                let level = arguments.text("level").and_then(|word| Level::parse(word)).unwrap_or(Level::Info);
                self.log(level, arguments.at(0).to_string());
            }
            Builtin::Record => {
                if let (Some(name), Some(value)) = (arguments.text("name"), arguments.quantity("value")) {
                    self.at(span, self.record_metric(name, value))?;
                }
            }
            Builtin::Status => self.set_status(arguments.text("text").cloned().unwrap_or_default()),
            Builtin::LogLevels => {
                let levels = arguments.all("levels").filter_map(|word| Level::parse(&word.to_string())).collect();
                run.outgoing.keep_only(levels);
            }
            Builtin::Expect => self.expect(arguments, call, span)?,
            Builtin::Fail => {
                return Err(FailureKind::Declared.at(span, arguments.string("msg").unwrap_or_else(|| "fail()".into())));
            }
            Builtin::Report => run.record(Record::ReportWanted),
            Builtin::Crash => {}
            Builtin::Http => return Box::pin(self.http(arguments, !call.is_statement, totals, span)).await,
            Builtin::Stop | Builtin::Running => {
                let Value::Handle(handle) = *arguments.at(0) else { unreachable!("a handle") };
                return self.control(handle, arguments, totals, span).await;
            }
            other if other.class() == Class::Coordinating => return Box::pin(self.coordinate(arguments, span)).await,
            _ => return self.delegate(arguments, totals, span).await,
        }
        Ok(Value::Nothing)
    }

    pub fn log(&self, level: Level, message: String) {
        if self.run.outgoing.keeps(level) {
            self.incident(kinds::LOG, level, message);
        }
    }

    pub fn record_metric(&self, name: &Name, value: Quantity) -> Result<(), Misuse> {
        self.sample_metric(name, value)?;
        let (time, place, component, name) = (self.run.now(), self.place(), self.member, name.clone());
        self.run.record(Record::Metric(Metric { time, place, component, name, value }));
        Ok(())
    }

    pub fn set_status(&self, text: Name) {
        self.incident(kinds::STATUS, Level::Debug, text.to_string());
        self.run.roster[self.performer()].status.replace(Some(text));
    }

    /// An `expect` that rests on a guess can neither pass nor fail. One that rests on `assume =`, on a nominal
    /// time or on a fit beyond its load can still fail.
    fn expect(&self, arguments: &Arguments, call: &Call, span: Span) -> Flow {
        let written = || format!("expected {}", self.run.sources.text(call.arguments[0].value.span));
        let message = || arguments.string("msg").unwrap_or_else(written);
        match (arguments.flag("cond"), self.strand.doubt.get()) {
            (Some(true), Doubt::None) => {}
            (Some(true), doubt) | (_, doubt @ Doubt::Guessed) => self.not_checked(&message(), doubt, span),
            _ => return Err(FailureKind::Expectation.at(span, message())),
        }
        Ok(())
    }

    /// `stop` and `running`.
    pub async fn control(&self, handle: Handle, arguments: &Arguments, totals: &CallTotals, span: Span) -> Flow<Value> {
        let stops = arguments.builtin == Builtin::Stop;
        match handle {
            Handle::Block(owner, serial) if stops => {
                self.run.background.cancel((owner, Errand::Block(serial)), &self.run.tasks);
                Ok(Value::Nothing)
            }
            Handle::Block(owner, serial) => Ok(self.run.background.is_running((owner, Errand::Block(serial))).into()),
            Handle::Process(owner, process) if owner == self.performer() => {
                let op = if stops { ProcessOp::Stop(process) } else { ProcessOp::Running(process) };
                let answer = self.perform(op.into(), arguments, totals, span).await?;
                if stops {
                    self.run.processes.forget(owner, process);
                }
                Ok(answer)
            }
            _ => Err(FailureKind::Error.at(span, "this process was started on another machine")),
        }
    }
}
