//! Calls of functions and actions, and the row that each timed call leaves.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use downbeat_core::record::{Action, Ending, Origin, Record, VerdictCause};
use downbeat_core::{Name, Nanos};
use downbeat_diagnostic::Span;
use downbeat_operations::{Exchange, HttpCall, Lifecycle, Op, ProcessOp};
use downbeat_score::ast::{Call, Function, Tier};
use downbeat_score::library::{self, Arguments, Builtin, Class, Misplaced};
use downbeat_score::{Doubt, Value};

use super::Options;
use super::fitted::{Budget, Counts};
use crate::context::{Context, FailureKind, Flow, Unwind};
use crate::runtime::Boxed;
use crate::variables::Scope;

const DEEPEST_CALL: u16 = 200;
/// Bounds the stack: the sum, over the calls under way, of how deep each one's text nests.
const DEEPEST_NESTING: u32 = 4000;

/// What the operations within one call add up to.
#[derive(Default)]
pub struct CallTotals {
    pub assumed: Cell<bool>,
    pub(super) network: Cell<NetworkTime>,
    /// The time spent waiting for workers, and being served by them.
    pub(super) served: Cell<Option<(Nanos, Nanos)>>,
    /// The answer of an op that asked for a worker.
    pub(super) exchange: Cell<Option<Box<Exchange>>>,
    /// That of a real `http` call.
    pub(super) http: Cell<Option<Box<HttpCall>>>,
    /// The rest is for drawing from a fit. This is set only where the run has one.
    pub(super) action: Option<Name>,
    pub(super) may_fit: bool,
    pub(super) counts: RefCell<Counts>,
    pub(super) budget: Cell<Option<Budget>>,
}

impl CallTotals {
    /// Says where the time of a call that made this request went.
    pub(super) fn split(&self, exchange: &Exchange) {
        self.network.set(NetworkTime(Some(exchange.network)));
        self.served.set(Some((exchange.waiting, exchange.service)));
    }
}

/// How much of a call's time went on transfers.
#[derive(Clone, Copy)]
pub(super) struct NetworkTime(Option<Nanos>);

impl Default for NetworkTime {
    fn default() -> Self {
        Self(Some(Nanos::ZERO))
    }
}

impl NetworkTime {
    pub fn of(op: &Op) -> Self {
        match op {
            // All of it, however long that turns out to be.
            Op::Traffic(_) => Self(Some(Nanos::NEVER)),
            Op::Process(ProcessOp::Exec(_) | ProcessOp::Start(_))
            | Op::File(_)
            | Op::Http(_)
            // Until its answer says.
            | Op::Request(_)
            | Op::Lifecycle(Lifecycle::Reboot { .. }) => Self(None),
            Op::Process(_) | Op::Change { .. } | Op::Lifecycle(_) | Op::Model(_) => Self::default(),
        }
    }
}

/// A call under way. It is recorded however it ends, even by being dropped.
pub(super) struct Timed<'a, 'p> {
    context: &'a Context<'p>,
    name: &'a Name,
    operation: bool,
    start: Nanos,
    pub totals: Rc<CallTotals>,
    ending: Option<(Ending, Option<String>)>,
}

impl<'a, 'p> Timed<'a, 'p> {
    pub fn begin(context: &'a Context<'p>, name: &'a Name, operation: bool) -> Self {
        let action = (!operation && context.run.config.fit.is_some()).then(|| name.clone());
        let totals = Rc::new(CallTotals { action, may_fit: context.may_fit(), ..CallTotals::default() });
        Self { context, name, operation, start: context.run.now(), totals, ending: None }
    }

    pub fn end<T>(mut self, flow: Flow<T>) -> Flow<T> {
        self.ending = Some(flow.as_ref().map_or_else(Unwind::ending, |_| (Ending::Ok, None)));
        flow
    }
}

impl Drop for Timed<'_, '_> {
    fn drop(&mut self) {
        let (context, run) = (self.context, &self.context.run);
        let (outcome, message) = self.ending.take().unwrap_or((run.tasks.ending(), None));
        let (assumed, network) = (self.totals.assumed.get(), context.add_to_call(&self.totals, self.start));
        let (waiting, service) = self.totals.served.get().unzip();
        run.record(Record::Action(Action {
            place: context.place(),
            component: context.member,
            name: self.name.clone(),
            operation: self.operation,
            depth: context.depth,
            origin: if assumed && self.operation { Origin::Simulated } else { run.origin(context.member) },
            start: self.start,
            end: run.now(),
            outcome,
            message,
            assumed,
            network,
            waiting,
            service,
        }));
    }
}

impl<'p> Context<'p> {
    /// Adds what began at `start`, and has now ended, to the action that it was in. Gives its time on the network.
    pub fn add_to_call(&self, totals: &CallTotals, start: Nanos) -> Option<Nanos> {
        let network = totals.network.get().0.map(|time| time.min(self.run.now() - start));
        if let Some(outer) = &self.call {
            outer.assumed.update(|so_far| so_far || totals.assumed.get());
            outer.network.update(|so_far| NetworkTime(so_far.0.zip(network).map(|(so_far, more)| so_far + more)));
            if let Some((waiting, service)) = totals.served.get() {
                let so_far = outer.served.get().unwrap_or_default();
                outer.served.set(Some((so_far.0 + waiting, so_far.1 + service)));
            }
        }
        network
    }

    pub(super) fn call<'a>(&'a self, call: &'p Call, span: Span) -> Boxed<'a, Flow<Value>> {
        Box::pin(async move {
            match self.value(&call.callee).await? {
                Value::Builtin(builtin) if matches!(builtin.class(), Class::Input) => {
                    self.at(span, self.run.program.inputs.value(span))
                }
                Value::Builtin(builtin) => self.call_builtin(builtin, call, span).await,
                Value::Function(id, _) => {
                    Box::pin(self.call_function(&self.run.program.functions[id.0], call, span)).await
                }
                other => Err(FailureKind::Error.at(span, format!("{} cannot be called", other.noun()))),
            }
        })
    }

    pub fn bound(&self, bound: Result<Vec<usize>, Misplaced>, span: Span) -> Flow<Vec<usize>> {
        self.at(span, bound.map_err(|Misplaced(misuse, _)| misuse))
    }

    async fn call_builtin(&self, builtin: Builtin, call: &'p Call, span: Span) -> Flow<Value> {
        let mut arguments = Arguments::new(builtin);
        // What a modelled response rests on, beside its own doubts: its `assume`, and not what was asked.
        let mut response_doubt = self.strand.doubt.get();
        for (parameter, argument) in self.bound(builtin.bind(&call.arguments), span)?.into_iter().zip(&call.arguments) {
            let is_assumption =
                builtin == Builtin::Http && argument.name.as_ref().is_some_and(|name| &*name.0 == "assume");
            let aside = is_assumption.then(|| self.strand.doubt.take());
            let value = self.value(&argument.value).await;
            if let Some(aside) = aside {
                response_doubt = response_doubt.max(self.strand.doubt.get());
                self.doubt(aside);
            }
            self.at(span, arguments.give(parameter, argument, value?, self.run.lab))?;
        }
        if builtin.class() == Class::Pure {
            if matches!(builtin, Builtin::Json | Builtin::ParseJson) {
                self.run.effort.add(arguments.weight() as u64 / 256);
            }
            return self.at(span, library::evaluate(&arguments, self));
        }
        self.needs_run(span)?;
        self.exert(4 + arguments.weight() as u64 / 64, span).await?;
        if builtin.class() == Class::Summary {
            return Ok(Box::pin(self.summary(&arguments, span)).await);
        }
        let value = self.operate(&arguments, call, span).await?;
        if builtin == Builtin::Http && matches!(&value, Value::Record(response) if response.doubt.is_assumed()) {
            self.strand.doubt.set(response_doubt);
        }
        Ok(value)
    }

    /// The function behind a value that `Want::Function` has taken.
    pub fn function(&self, value: &Value) -> &'p Function {
        let Value::Function(id, _) = value else { unreachable!("a function") };
        &self.run.program.functions[id.0]
    }

    async fn call_function(&self, function: &'p Function, call: &'p Call, span: Span) -> Flow<Value> {
        let (before, mut given) = (self.strand.doubt.take(), Vec::with_capacity(call.arguments.len()));
        for (parameter, argument) in self.bound(function.bind(&call.arguments), span)?.into_iter().zip(&call.arguments)
        {
            given.push((parameter, self.value(&argument.value).await?, self.strand.doubt.take()));
        }
        let result = self.invoke(function, given, span).await;
        self.doubt(before);
        result
    }

    /// Calls a function with the values `given` for some of its parameters, by index.
    pub async fn invoke(&self, function: &'p Function, given: Vec<(usize, Value, Doubt)>, span: Span) -> Flow<Value> {
        if self.calls >= DEEPEST_CALL || self.nesting > DEEPEST_NESTING {
            let message = format!(
                "calls nest too deep in `{}`; the limit is {DEEPEST_CALL}, or less with deep blocks",
                function.name
            );
            return self.stop_test(VerdictCause::Limit, &message, span).await;
        }
        self.exert(1, span).await?;
        let scope = Scope::new(function.frame, Some(self.run.globals.clone()), self.member);
        let inside = Self { scope, calls: self.calls + 1, nesting: self.nesting + function.nesting, ..self.clone() };
        let is_test = self.member.is_none() && function.is_test() && self.rules.tier != Some(Tier::Test);
        let shown: Vec<_> = given.iter().filter(|_| is_test).map(|(_, value, _)| value.to_string()).collect();
        given.iter().for_each(|(at, value, doubt)| inside.scope.fill(*at, value.clone(), *doubt));
        for (at, parameter) in
            function.parameters.iter().enumerate().filter(|(at, _)| given.iter().all(|(own, ..)| own != at))
        {
            if let Some(default) = &parameter.default {
                inside.scope.fill(at, inside.value(default).await?, self.strand.doubt.take());
            }
        }
        match &function.body {
            Some(body) if is_test => {
                let name = if shown.is_empty() {
                    function.name.clone()
                } else {
                    format!("{}({})", function.name, shown.join(", ")).into()
                };
                Box::pin(inside.test(name, &Options::default(), body, function.span, span))
                    .await
                    .map(|()| Value::Nothing)
            }
            _ if function.is_action => {
                self.needs_run(span)?;
                let timed = Timed::begin(self, &function.name, false);
                timed.totals.budget.set(self.draw_budget(&function.name, function.model.is_some()));
                let result =
                    Self { call: Some(timed.totals.clone()), depth: self.depth + 1, ..inside }.body(function).await;
                timed.end(result)
            }
            _ => inside.body(function).await,
        }
    }

    async fn body(mut self, function: &'p Function) -> Flow<Value> {
        let model = function.model.as_ref().filter(|_| self.run.is_modelled(self.member));
        self.in_model |= model.is_some();
        let Some(body) = model.or(function.body.as_ref()) else {
            return Err(FailureKind::Error.at(function.span, format!("`{}` has only a `model` body", function.name)));
        };
        let flow = self.block(body).await;
        if model.is_some() && matches!(flow, Ok(()) | Err(Unwind::Return(_))) {
            self.spend_budget(function.span).await?;
        }
        match flow {
            Err(Unwind::Return(value)) => Ok(value),
            flow => {
                self.strand.doubt.set(Doubt::None);
                flow.map(|()| Value::Nothing)
            }
        }
    }
}
