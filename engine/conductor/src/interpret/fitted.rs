//! Times and failures that a simulated member draws from a fit, in place of nominal ones and of a model's sleeps.

use downbeat_core::lab::Capacity;
use downbeat_core::random::Stream;
use downbeat_core::record::{Mode, StepId};
use downbeat_core::{ComponentId, Nanos};
use downbeat_diagnostic::Span;
use downbeat_fit::{Fit, Timing};
use downbeat_operations::{Answer, Exchange, Failure, Lifecycle, ModelOp, Op, Outcome, Output, Presence, ProcessOp};
use downbeat_operations::{Pool, RequestOp, Responder, Service};
use downbeat_score::library::{Arguments, Builtin, Http};

use super::CallTotals;
use super::http::Modelled;
use super::request::full_queue;
use crate::context::{Context, FailureKind, Flow};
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
    /// Then it holds a worker of the fit's server at this place, for this long.
    service: Option<(usize, Nanos)>,
}

/// The work that was drawn for a whole call of an action.
#[derive(Clone, Copy)]
pub struct Budget {
    /// What its next sleep or command takes.
    next: FittedWork,
    /// Whether each of its sleeps takes that much, and not only the first.
    repeats: bool,
    touched: bool,
    has_server: bool,
}

/// Work that waits for nobody.
fn unqueued(time: Nanos) -> Service {
    Service { time, pool: Pool::Named("no limit".into()), capacity: Capacity::default() }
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

    fn timing(&self, action: &str, operation: Option<&str>, nth: u32) -> Option<&Timing> {
        self.fit()?.timing(action, operation, nth, self.step.as_ref().map(|step| step.label()))
    }

    fn draw_work(&self, action: &str, timing: &Timing) -> FittedWork {
        let (time, fails) = self.with_stream(|stream| {
            let fails = stream.chance(timing.failure_rate);
            (timing.fails_after.as_ref().filter(|_| fails).unwrap_or(&timing.duration).draw(stream), fails)
        });
        let servers = self.fit().map_or(&[][..], |fit| &fit.servers);
        let server = servers.iter().position(|server| Some(&server.name) == timing.server.as_ref());
        let name = Some(action).filter(|name| !name.is_empty()).or(timing.part.operation.as_deref());
        let workers = server.and_then(|server| self.service((server, time)).capacity.workers);
        self.count_call(name.unwrap_or_default(), timing, time + timing.overhead, workers);
        let service = server.filter(|_| !fails).map(|server| (server, time));
        let time = timing.overhead + if service.is_some() { Nanos::ZERO } else { time };
        // The model divides work by the machine's speed.
        FittedWork { time: if timing.uses_speed { time } else { time.scaled(self.speed()) }, fails, service }
    }

    fn service(&self, (server, time): (usize, Nanos)) -> Service {
        let server = &self.run.config.fit.as_ref().expect("work is drawn from one").servers[server];
        let capacity = Capacity { workers: Some(server.workers), ..Capacity::default() };
        match server.component(self.run.lab) {
            Some(component) => Service::of(self.run.lab, component, Some(time)),
            None => Service { time, pool: Pool::Named(server.name.clone()), capacity },
        }
    }

    pub(super) fn draw_budget(&self, action: &str, has_model: bool) -> Option<Budget> {
        let timing = self.timing(action, None, 1)?;
        let (work, has_server) = (self.draw_work(action, timing), timing.server.is_some());
        let sleeps = timing.sleeps.filter(|_| has_model && !has_server);
        let time = work.time.scaled(1.0 / f64::from(sleeps.unwrap_or(1)));
        Some(Budget { next: FittedWork { time, ..work }, repeats: sleeps.is_some(), touched: false, has_server })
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

    /// Which call of this operation it is, within its action or its step.
    fn count(&self, operation: Builtin) -> u32 {
        if let Some(call) = &self.call {
            return call.counts.borrow_mut().next(operation);
        }
        let (step, mut draws) = (self.place().step, self.run.roster[self.performer()].draws.borrow_mut());
        let (latest, counts) = &mut draws.outside;
        if std::mem::replace(latest, step) != step {
            counts.0.clear();
        }
        counts.next(operation)
    }

    /// The next piece of its action's budget, or else a draw from the operation's own timing.
    fn next_work(&self, operation: Builtin, nth: u32) -> Option<(FittedWork, Option<&Timing>)> {
        if let (Some(call), Some(budget)) = (&self.call, self.budget()) {
            let next = if budget.repeats { FittedWork { fails: false, ..budget.next } } else { FittedWork::default() };
            call.budget.set(Some(Budget { next, touched: true, ..budget }));
            return Some((budget.next, None));
        }
        let action = self.call.as_ref().and_then(|call| call.action.as_deref()).unwrap_or_default();
        let timing = self.timing(action, Some(operation.name()), nth)?;
        Some((self.draw_work(action, timing), Some(timing)))
    }

    /// What the fit says that this op takes. Transfers, and copies of a known size, are left to the network model.
    pub(super) fn fitted_work(&self, op: &Op, operation: Builtin) -> Option<FittedWork> {
        self.fit().filter(|_| operation != Builtin::Http && !matches!(op, Op::Model(ModelOp::Serve(_))))?;
        let nth = self.count(operation);
        let is_work = match op {
            Op::File(file) if file.size().is_some() => false,
            Op::Model(ModelOp::Work(_)) => true,
            Op::Request(_) => self.in_model && self.budget().is_some_and(|budget| budget.has_server),
            _ => downbeat_fit::OPERATIONS.contains(&operation.name()),
        };
        Some(is_work.then(|| self.next_work(operation, nth))??.0)
    }

    /// Makes `op` this work, if it would only have pretended, and gives the answer that it would have given.
    pub(super) fn put_work(&self, work: &mut FittedWork, op: &mut Op) -> Option<Answer> {
        let answer = match op {
            Op::Process(ProcessOp::Exec(process)) => Answer::Output(Box::new(Output::assumed(process.assume.take()))),
            Op::Model(ModelOp::Work(_)) | Op::Lifecycle(Lifecycle::Ping) | Op::File(_) => Answer::Nothing,
            Op::Request(RequestOp { reply: Responder::Workers { service, .. }, .. }) => {
                *service = work.service.take().map_or(unqueued(Nanos::ZERO), |own| self.service(own));
                return None;
            }
            _ => return None,
        };
        *op = ModelOp::Work(work.time).into();
        Some(answer)
    }

    /// Gives a modelled `http` call the fit's sizes and service. What is left to do first is for [`Self::begin_http`].
    pub(super) fn fit_http(&self, http: &Http, call: &mut Modelled) -> Option<FittedWork> {
        let (fit, lab) = (self.fit()?, self.run.lab);
        let (mut work, timing) = self.next_work(Builtin::Http, self.count(Builtin::Http))?;
        if timing.is_some_and(|timing| !timing.uses_speed) {
            work.time = work.time.scaled(1.0 / self.speed());
        }
        // The sizes that a score works out follow its arguments, and a fit's do not.
        let has_empty_body = http.request.body.as_ref().is_some_and(|body| body.size().0 == 0);
        let up = timing.and_then(|timing| timing.up.as_ref()).filter(|_| has_empty_body);
        let down = timing.and_then(|timing| timing.down.as_ref()).filter(|_| !http.assumption.states_size());
        for (size, fitted) in [(&mut call.up, up), (&mut call.down, down)] {
            *size = fitted.map_or(*size, |sizes| self.with_stream(|stream| sizes.draw(stream)));
        }
        call.is_assumed = down.is_none() && http.assumption.size().is_none();
        call.service = Some(match (work.service.take(), http.request.server) {
            (Some(service), _) => self.service(service),
            (None, _) if work.fails => unqueued(Nanos::ZERO),
            (None, None) => unqueued(std::mem::take(&mut work.time)),
            (None, Some(server)) => {
                let own = Service::of(lab, server, Some(std::mem::take(&mut work.time)));
                // Other calls were seen to wait for this server's workers, and these were not.
                if fit.server(&lab[server].name).is_some() { unqueued(own.time) } else { own }
            }
        });
        Some(work)
    }

    pub(super) async fn begin_http(&self, work: FittedWork, span: Span) -> Flow {
        if work.time > Nanos::ZERO {
            self.run.sleep_until(self.run.now() + work.time, Urgency::Prompt).await;
        }
        if work.fails { Err(FailureKind::Error.at(span, Failure::AsFitted.to_string())) } else { Ok(()) }
    }

    /// Waits for a worker and holds it, with no traffic.
    pub(super) async fn take_worker(&self, service: Service, totals: &CallTotals, span: Span) -> Flow<Exchange> {
        // What it leaves in the server's queue ends with the test.
        if let Pool::Of(server) = service.pool {
            self.test.runners.borrow_mut().insert(server);
        }
        let sleep = Arguments::new(Builtin::Sleep);
        Box::pin(self.perform(ModelOp::Serve(service).into(), &sleep, totals, span)).await?;
        Ok(*totals.exchange.take().expect("a worker answers with one"))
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
    /// [`Self::put_work`]. An op that the model had to carry out itself can be made longer, but not shorter.
    pub(super) async fn finish_work(
        &self,
        work: FittedWork,
        answer: Option<Answer>,
        began: Nanos,
        outcome: &mut Outcome,
        totals: &CallTotals,
        span: Span,
    ) -> Flow<bool> {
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
        if let Some(service) = work.service.filter(|_| outcome.result.is_ok()) {
            let exchange = self.take_worker(self.service(service), totals, span).await?;
            if exchange.refused {
                outcome.result = Err(format!("its server refused it: {}", full_queue(&exchange)).into());
            }
        }
        Ok(in_time)
    }
}
