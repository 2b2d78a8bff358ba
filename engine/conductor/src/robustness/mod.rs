//! `combine`: robustness tests. A step's members share out the combinations of an action's values.

mod sample;
mod trial;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use downbeat_core::random::Stream;
use downbeat_core::record::{CallArgument, CallClass, Ending, Record, RobustnessCall};
use downbeat_core::{Name, Nanos};
use downbeat_diagnostic::Span;
use downbeat_score::ast::{Combine, Function};
use downbeat_score::library::{Arguments, Builtin, Want};
use downbeat_score::{Doubt, Handle, Value};

use crate::context::{Context, FailureKind, Flow, Unwind};
use crate::interpret::{CallTotals, Options};
use crate::processes::Started;
use crate::runtime::Urgency;
use sample::Combination;
use trial::Finding;
pub use trial::Trial;

const DEFAULT_CALLS: usize = 1000;
const DEFAULT_TIMELIMIT: Nanos = Nanos::secs(10);
const MOST_CALLS: usize = 1_000_000;
const MOST_VALUES: usize = 2000;
/// A service may die a moment after the call that killed it has returned. These waits are guesses.
const WAIT_AFTER_SUCCESS: Nanos = Nanos::millis(20);
const WAIT_AFTER_FAILURE: Nanos = Nanos::millis(200);
/// No later call can find that it has died, so this wait is longer.
const WAIT_AFTER_LAST: Nanos = Nanos::secs(1);

/// The work of one `combine` in one step.
pub struct Batch {
    action: Name,
    /// For each argument: its parameter's index and name, and its values.
    axes: Vec<(usize, Name, Vec<Value>)>,
    left: RefCell<std::vec::IntoIter<Combination>>,
    made: Cell<usize>,
    failed: Cell<usize>,
}

/// What `watch` started.
struct Service {
    handle: Handle,
    /// Set if its failure would be its member's. While calls are made, it is a call's crash instead.
    started: Option<Started>,
}

/// A call under way. If its member is dropped, the call is recorded as the likely cause.
struct Trying<'a, 'p> {
    context: &'a Context<'p>,
    batch: &'a Batch,
    row: Option<Box<RobustnessCall>>,
}

impl Trying<'_, '_> {
    fn record(&mut self, describe: impl FnOnce(&mut RobustnessCall)) {
        let Some(mut row) = self.row.take() else { return };
        row.end = self.context.run.now();
        describe(&mut row);
        self.batch.made.update(|made| made + 1);
        self.batch.failed.update(|failed| failed + usize::from(row.is_failure()));
        self.context.run.record(Record::Call(row));
    }
}

impl Drop for Trying<'_, '_> {
    fn drop(&mut self) {
        let run = &self.context.run;
        if !run.roster.is_live(self.context.performer()) {
            let class = if run.tasks.ending() == Ending::Timeout { CallClass::Timeout } else { CallClass::Crash };
            self.record(|row| {
                (row.class, row.message) = (class, Some("its machine was dropped during the call".into()))
            });
        }
    }
}

impl Batch {
    /// Why the test fails, if it does.
    pub fn complaint(&self) -> Option<String> {
        let (failed, made) = (self.failed.get(), self.made.get());
        (failed > 0).then(|| {
            format!("{failed} of {made} calls of {} crashed, hung, refused valid values or went untested", self.action)
        })
    }
}

impl<'p> Context<'p> {
    pub async fn combine(&self, combine: &'p Combine, span: Span) -> Flow {
        let Some(step) = &self.step else { return Err(FailureKind::Error.at(span, "`combine` must be in a step")) };
        let (_, options) = self.apply_options(&combine.options).await?;
        let function = self.function(&self.wanted(&combine.call.callee, Want::Function, "combine").await?);
        let mut axes = Vec::new();
        for (at, argument) in
            self.bound(function.bind(&combine.call.arguments), span)?.into_iter().zip(&combine.call.arguments)
        {
            let value = self.value(&argument.value).await?;
            let values = value.items(|id| self.finds_live(id)).ok().filter(|_| !matches!(value, Value::Map(_)));
            let values = values
                .map_or_else(|| vec![value.clone()], |items| (0..=MOST_VALUES).map_while(|at| items.get(at)).collect());
            axes.push((at, function.parameters[at].name.text.clone(), values));
        }
        // The first member to get here makes the plan for all.
        let key = (span, self.run.roster[self.performer()].next_batch(step.id, span));
        let known = step.batches.borrow().get(&key).cloned();
        let batch = known.map_or_else(|| self.plan(function, axes, &options, span).map(Rc::new), Ok)?;
        step.batches.borrow_mut().insert(key, batch.clone());

        let mut service = None;
        while let Some(combination) = Self::next_of(&batch) {
            if let (None, Some(watch)) = (&service, &options.watch) {
                service = Some(self.start_service(watch, span).await?);
            }
            self.try_one(function, &batch, combination, &options, &mut service, span).await?;
        }
        let Some(Service { handle, started }) = service else { return Ok(()) };
        if let (Handle::Process(member, process), Some(started)) = (handle, started) {
            self.run.processes.watch(member, process, started);
        }
        self.on_service(Builtin::Stop, handle, span).await.map(drop)
    }

    fn next_of(batch: &Batch) -> Option<Combination> {
        batch.left.borrow_mut().next()
    }

    fn plan(
        &self,
        function: &Function,
        axes: Vec<(usize, Name, Vec<Value>)>,
        options: &Options,
        span: Span,
    ) -> Flow<Batch> {
        let sizes: Vec<_> = axes.iter().map(|(.., values)| values.len()).collect();
        let limit = options.calls.unwrap_or(DEFAULT_CALLS);
        if sizes.contains(&0)
            || sizes.iter().sum::<usize>() > MOST_VALUES
            || limit.max(sample::pairs(&sizes)) > MOST_CALLS
        {
            let limits = format!("{MOST_VALUES} values, and {MOST_CALLS} calls or pairs of values");
            return Err(
                FailureKind::Error.at(span, format!("`combine` takes a value for each argument, and at most {limits}"))
            );
        }
        let combinations = match &self.run.config.only_call {
            None => {
                sample::combinations(&sizes, limit, &mut Stream::new(self.run.config.seed, &function.name, "combine"))
            }
            Some((action, _)) if *action != *function.name => Vec::new(),
            Some((_, indices))
                if indices.len() == sizes.len() && indices.iter().zip(&sizes).all(|(at, size)| at < size) =>
            {
                vec![indices.clone()]
            }
            Some(_) => {
                return Err(FailureKind::Error.at(span, "--call names a combination that these values do not have"));
            }
        };
        let left = RefCell::new(combinations.into_iter());
        Ok(Batch { action: function.name.clone(), axes, left, made: Cell::default(), failed: Cell::default() })
    }

    async fn try_one(
        &self,
        function: &'p Function,
        batch: &Batch,
        combination: Combination,
        options: &Options,
        service: &mut Option<Service>,
        span: Span,
    ) -> Flow {
        let chosen = || {
            batch
                .axes
                .iter()
                .zip(&combination)
                .map(|((at, name, values), &index)| (*at, name, values[index].with_validity()))
        };
        let (start, mut trying) = (self.run.now(), Trying { context: self, batch, row: None });
        trying.row = Some(Box::new(RobustnessCall {
            place: self.place(),
            component: self.performer(),
            origin: self.run.origin(self.member),
            action: batch.action.clone(),
            id: RobustnessCall::id(&batch.action, &combination),
            arguments: chosen()
                .map(|(_, name, (value, valid))| CallArgument {
                    parameter: name.clone(),
                    value: value.to_string().into(),
                    valid,
                })
                .collect(),
            start,
            end: start,
            class: CallClass::Ok,
            code: None,
            signal: None,
            service_died: false,
            message: None,
            assumed: false,
        }));
        let (timelimit, totals) = (options.timelimit.unwrap_or(DEFAULT_TIMELIMIT), Rc::new(CallTotals::default()));
        let trial = Rc::new(Trial::default());
        let inside = Self {
            call: Some(totals.clone()),
            ..self.with_rules(|rules| {
                (rules.limited, rules.catches_local, rules.trial) = (true, true, Some(trial.clone()))
            })
        };
        let given = chosen().map(|(at, _, (value, _))| (at, value.clone(), Doubt::None)).collect();
        let called = self
            .bounded(self.limit(Some(timelimit), "call", span), None, Box::pin(inside.invoke(function, given, span)))
            .await;
        let end = self.run.now();
        self.add_to_call(&totals, start);
        let Finding { class, code, signal, message } = trial.conclude(match called {
            Ok(Ok(_)) => Finding::new(CallClass::Ok, None),
            Err(_) => Finding::new(CallClass::Timeout, Some(format!("still running after {timelimit}"))),
            Ok(Err(Unwind::Local(failure))) => Finding::of_failure(*failure),
            Ok(Err(unwind)) => return Err(unwind),
        });
        let wait = if class == CallClass::Ok { WAIT_AFTER_SUCCESS } else { WAIT_AFTER_FAILURE };
        let mut death = self.check_service(service, wait, class, span).await?;
        if death.is_none() && batch.left.borrow().len() == 0 && !self.run.is_modelled(self.member) {
            death = self.check_service(service, WAIT_AFTER_LAST, class, span).await?;
        }
        trying.record(|row| {
            (row.end, row.class, row.code, row.signal, row.message, row.assumed) =
                (end, class, code, signal, message, totals.assumed.get());
            if let Some(death) = death {
                let number = |name, unset| {
                    death.field(name).and_then(|value| value.whole()).ok().map(|n| n as i32).filter(|&n| n != unset)
                };
                (row.class, row.service_died, row.code, row.signal) =
                    (CallClass::Crash, true, number("code", -1), number("signal", 0));
                row.message = Some("the watched service died".into());
            }
        });
        Ok(())
    }

    async fn start_service(&self, watch: &Value, span: Span) -> Flow<Service> {
        match self.invoke(self.function(watch), Vec::new(), span).await? {
            Value::Handle(handle) => {
                let started = match handle {
                    Handle::Process(member, process) => self.run.processes.forget(member, process),
                    Handle::Block(..) => None,
                };
                Ok(Service { handle, started })
            }
            other => {
                Err(FailureKind::Error
                    .at(span, format!("`{watch}` must return what `start` gave, not {}", other.noun())))
            }
        }
    }

    /// How the service ended, if it has. One that has died, or may be hung, is stopped and is to be started afresh.
    async fn check_service(
        &self,
        service: &mut Option<Service>,
        wait: Nanos,
        class: CallClass,
        span: Span,
    ) -> Flow<Option<Value>> {
        let Some(Service { handle, .. }) = *service else { return Ok(None) };
        self.run.sleep_until(self.run.now() + wait, Urgency::Prompt).await;
        let has_died = self.on_service(Builtin::Running, handle, span).await? == Value::Bool(false);
        if !has_died && class != CallClass::Timeout {
            return Ok(None);
        }
        *service = None;
        Ok(Some(self.on_service(Builtin::Stop, handle, span).await?).filter(|_| has_died))
    }

    async fn on_service(&self, builtin: Builtin, handle: Handle, span: Span) -> Flow<Value> {
        self.control(handle, &Arguments::new(builtin), &CallTotals::default(), span).await
    }
}
