//! Times and failures that a simulated member draws from a fit, in place of nominal ones and of a model's sleeps.

use downbeat_core::random::Stream;
use downbeat_core::record::{Mode, StepId};
use downbeat_core::{ComponentId, Nanos};
use downbeat_diagnostic::Span;
use downbeat_fit::Fit;
use downbeat_operations::{Answer, Failure, Lifecycle, ModelOp, Op, Outcome, Output, Presence, ProcessOp};
use downbeat_score::library::{Arguments, Builtin};

use super::CallTotals;
use crate::context::{Context, Flow};
use crate::runtime::Urgency;

/// What one member keeps for drawing from the fit.
#[derive(Default)]
pub struct Draws {
    stream: Option<Stream>,
    /// The operations that it has called outside any action, in its latest step.
    outside: (Option<StepId>, Counts),
}

/// How often each operation has been called.
#[derive(Default)]
pub struct Counts(Vec<(Builtin, u32)>);

impl Counts {
    fn next(&mut self, operation: Builtin) -> u32 {
        match self.0.iter_mut().find(|(own, _)| *own == operation) {
            Some((_, count)) => {
                *count = count.saturating_add(1);
                *count
            }
            None => {
                self.0.push((operation, 1));
                1
            }
        }
    }
}

/// One piece of fitted work.
#[derive(Clone, Copy, Default)]
pub struct FittedWork {
    /// At speed 1.
    time: Nanos,
    fails: bool,
}

/// The work that was drawn for a whole call of an action.
#[derive(Clone, Copy)]
pub struct Budget {
    /// What its next sleep or command takes.
    next: FittedWork,
    /// Whether each of its sleeps takes that much, and not only the first.
    repeats: bool,
    touched: bool,
}

impl FittedWork {
    /// Makes `op` this work, if it would only have pretended, and gives the answer that it would have given.
    pub fn replace(self, op: &mut Op) -> Option<Answer> {
        let answer = match op {
            Op::Process(ProcessOp::Exec(process)) => Answer::Output(Box::new(Output::assumed(process.assume.take()))),
            Op::Model(ModelOp::Work(_)) | Op::Lifecycle(Lifecycle::Ping) | Op::File(_) => Answer::Nothing,
            _ => return None,
        };
        *op = ModelOp::Work(self.time).into();
        Some(answer)
    }
}

impl Context<'_> {
    /// The fit, where it holds: on what is simulated, and outside robustness calls, whose failures are their point.
    fn fit(&self) -> Option<&Fit> {
        let config = &self.run.config;
        let is_simulated = |id: ComponentId| config.presence[id.index()] == Presence::Simulated;
        config
            .fit
            .as_deref()
            .filter(|_| self.member.map_or(config.mode == Mode::Simulated, is_simulated) && self.may_fit())
    }

    pub(super) fn may_fit(&self) -> bool {
        self.call.as_ref().is_none_or(|call| call.may_fit)
    }

    fn speed(&self) -> f64 {
        self.member.map_or(1.0, |id| self.run.lab[id].speed)
    }

    fn with_stream<T>(&self, draw: impl FnOnce(&mut Stream) -> T) -> T {
        let new = || Stream::new(self.run.config.seed, self.run.name(self.member), "fit");
        draw(self.run.roster[self.performer()].draws.borrow_mut().stream.get_or_insert_with(new))
    }

    fn draw_work(&self, action: &str, operation: Option<&str>, nth: u32) -> Option<(FittedWork, Option<u32>)> {
        let timing = self.fit()?.timing(action, operation, nth, self.step.as_ref().map(|step| step.label()))?;
        let (time, fails) = self.with_stream(|stream| {
            let fails = stream.chance(timing.failure_rate);
            (timing.fails_after.as_ref().filter(|_| fails).unwrap_or(&timing.duration).draw(stream), fails)
        });
        // The model divides work by the machine's speed.
        Some((
            FittedWork { time: if timing.uses_speed { time } else { time.scaled(self.speed()) }, fails },
            timing.sleeps,
        ))
    }

    pub(super) fn draw_budget(&self, action: &str, has_model: bool) -> Option<Budget> {
        let (work, sleeps) = self.draw_work(action, None, 1)?;
        let sleeps = sleeps.filter(|_| has_model);
        let time = work.time.scaled(1.0 / f64::from(sleeps.unwrap_or(1)));
        Some(Budget { next: FittedWork { time, ..work }, repeats: sleeps.is_some(), touched: false })
    }

    pub(super) fn budget(&self) -> Option<Budget> {
        self.call.as_ref()?.budget.get()
    }

    /// Does the work of a `model` body that had no sleep to put it in.
    pub(super) async fn spend_budget(&self, span: Span) -> Flow {
        if self.budget().is_some_and(|budget| !budget.touched) {
            let sleep = Arguments::new(Builtin::Sleep);
            Box::pin(self.perform(ModelOp::Work(Nanos::ZERO).into(), &sleep, &CallTotals::default(), span)).await?;
        }
        Ok(())
    }

    /// What the fit says that this op takes. Transfers, and copies of a known size, are left to the network model.
    pub(super) fn fitted_work(&self, op: &Op, operation: Builtin) -> Option<FittedWork> {
        self.fit()?;
        let nth = match &self.call {
            Some(call) => call.counts.borrow_mut().next(operation),
            None => {
                let (step, mut draws) = (self.place().step, self.run.roster[self.performer()].draws.borrow_mut());
                let (latest, counts) = &mut draws.outside;
                if std::mem::replace(latest, step) != step {
                    counts.0.clear();
                }
                counts.next(operation)
            }
        };
        let is_sized = matches!(op, Op::File(file) if file.size().is_some());
        if is_sized
            || !matches!(op, Op::Model(ModelOp::Work(_))) && !downbeat_fit::OPERATIONS.contains(&operation.name())
        {
            return None;
        }
        if let (Some(call), Some(budget)) = (&self.call, self.budget()) {
            let next = if budget.repeats { FittedWork { fails: false, ..budget.next } } else { FittedWork::default() };
            call.budget.set(Some(Budget { next, touched: true, ..budget }));
            return Some(budget.next);
        }
        let action = self.call.as_ref().and_then(|call| call.action.as_deref());
        Some(self.draw_work(action.unwrap_or_default(), Some(operation.name()), nth)?.0)
    }

    /// How long after it is asked for an op begins: members start a step one after another.
    pub(super) fn start_delay(&self) -> Nanos {
        let step = self.step.as_ref().filter(|step| step.start == self.run.now());
        match self.fit().zip(step).map(|(fit, step)| (fit.start_delay, step.running())) {
            // The first and last of n uniform draws are (n - 1) / (n + 1) of their range apart.
            Some((each, members @ 2..)) => each.scaled((members + 1) as f64 * self.with_stream(Stream::unit)),
            _ => Nanos::ZERO,
        }
    }

    pub(super) fn transfer_delay(&self, op: &Op) -> Nanos {
        self.fit().filter(|_| op.is_traffic()).map_or(Nanos::ZERO, |fit| fit.transfer_delay)
    }

    /// Completes an op that began at `began`, and says whether its time is the fit's. `answer` is from
    /// [`FittedWork::replace`]. An op that the model had to carry out itself can be made longer, but not shorter.
    pub(super) async fn finish_work(
        &self,
        work: FittedWork,
        answer: Option<Answer>,
        began: Nanos,
        outcome: &mut Outcome,
    ) -> bool {
        /// The nominal time of starting or ending a process is no reason to doubt a fit.
        const SLACK: Nanos = Nanos::millis(10);
        let due = began + work.time.scaled(1.0 / self.speed());
        let in_time = answer.is_some() || self.run.now() <= due + SLACK;
        match answer {
            Some(answer) if outcome.result.is_ok() => {
                (outcome.assumed, outcome.result) = (answer != Answer::Nothing, Ok(answer));
            }
            None if outcome.result.is_ok() => self.run.sleep_until(due.max(self.run.now()), Urgency::Prompt).await,
            _ => {}
        }
        if work.fails {
            outcome.result = Err(Failure::AsFitted);
        }
        in_time
    }
}
