//! Steps: every live member starts, at once or over a ramp, and the step ends when each has finished or been dropped.

mod arrivals;
mod preparation;
mod register;
mod rows;
mod state;

use std::rc::Rc;
use std::sync::Arc;

use downbeat_core::record::{Cause, StepId, VerdictCause};
use downbeat_core::{ComponentId, Name, Nanos};
use downbeat_diagnostic::Span;
use downbeat_operations::ModelOp;
use downbeat_score::ast::Step;
use downbeat_score::library::Want;
use downbeat_score::{Group, Value};

use crate::config::FaultKind;
use crate::context::{Context, FailureKind, Flow, Unwind};
use crate::interpret::DEFAULT_LIMIT;
use crate::runtime::Urgency;
use crate::testing::Stop;
use arrivals::{Arrivals, Dealing};
use preparation::Preparation;
pub use register::Steps;
pub use state::StepState;
use state::Underway;

/// What a rehearsal needs to know of one step.
#[derive(Clone, Debug)]
pub struct StepNote {
    pub id: StepId,
    pub test: Name,
    pub span: Span,
    pub label: Name,
    pub groups: Vec<GroupNote>,
    pub factor: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct GroupNote {
    pub name: String,
    /// Its first live member.
    pub example: Option<ComponentId>,
    /// The least factor that would have dropped none of it.
    pub needed_factor: f64,
}

impl<'p> Context<'p> {
    pub async fn step(&self, step: &'p Step, span: Span) -> Flow {
        self.needs_run(span)?;
        if self.member.is_some() {
            return Err(FailureKind::Error.at(span, "steps do not nest"));
        }
        self.exert(2, span).await?;
        self.run.steps.pass_gate(&self.run.tasks).await;
        let mut groups = Vec::new();
        for expression in &step.groups {
            if let Value::Group(group) = self.wanted(expression, Want::Group, "a step").await? {
                groups.push(group);
            }
        }
        let (inside, options) = self.apply_options(&step.options).await?;
        self.check_minimums(&groups, "start", span)?;
        let arrivals = Arrivals::of(self, &options, &step.body, span)?;
        let ramp = if arrivals.is_some() { Nanos::ZERO } else { options.ramp };
        let underway = Underway::begin(&inside, step, span, &groups, ramp);
        let state = underway.state.clone();
        let members = inside.with_rules(|rules| (rules.catches_local, rules.handler) = (false, None));
        for (at, member) in state.members().enumerate() {
            let context = Self { member: Some(member), step: Some(state.clone()), ..members.forked() };
            let (preparation, arrivals) = (preparation::of(&options), arrivals.clone());
            state.assign(
                at,
                self.run.tasks.spawn(async move { context.take_part(step, at, preparation, arrivals).await }),
            );
        }
        let dealer = || Self { step: Some(state.clone()), ..inside.forked() };
        let mut dealing = arrivals.map(|arrivals| Dealing::begin(arrivals, dealer(), span));
        self.enforce_deadlines(&state, options.timelimit).await;
        dealing.iter_mut().for_each(|dealing| dealing.has_ended = true);
        drop((dealing, underway));
        self.handle_losses(&groups).await?;
        if state.had_crash() { Ok(()) } else { self.check_minimums(&groups, "end", span) }
    }

    async fn take_part(
        &self,
        step: &'p Step,
        at: usize,
        preparation: Option<Preparation>,
        arrivals: Option<Rc<Arrivals<'p>>>,
    ) {
        let (Some(state), Some(member)) = (&self.step, self.member) else { return };
        let (span, delay) = (state.span, state.delay(at));
        if delay > Nanos::ZERO {
            self.run.sleep_until(state.start + delay, Urgency::Prompt).await;
        }
        let fault = self.run.config.fault.filter(|fault| fault.step == state.id && fault.member == member);
        let worked = match (fault, preparation, arrivals) {
            (Some(fault), ..) => Box::pin(self.suffer(fault.kind, span)).await.map(|()| true),
            (.., Some(arrivals)) => {
                Box::pin(arrivals.take(self)).await;
                Ok(true)
            }
            (_, Some(preparation), _) => Box::pin(self.prepare(&preparation, &step.body, span)).await,
            _ => self.block(&step.body).await.map(|()| true),
        };
        let skipped = matches!(worked, Ok(false));
        self.conclude(worked.map(drop));
        state.complete(member, skipped, &self.run);
    }

    async fn suffer(&self, fault: FaultKind, span: Span) -> Flow {
        match fault {
            FaultKind::Crash => return Err(FailureKind::Error.at(span, "a rehearsed crash")),
            FaultKind::Disconnect => self.run.tell(self.performer(), self.test.head.id, ModelOp::Unplug.into()),
            FaultKind::Stall => {}
        }
        let limit = if self.rules.limited { Nanos::NEVER } else { self.run.now() + DEFAULT_LIMIT };
        self.run.sleep_until(limit, Urgency::Deadline).await;
        Err(FailureKind::DefaultLimit
            .at(span, format!("a rehearsed fault lasted the default limit of {DEFAULT_LIMIT}")))
    }

    /// Waits until no member is running, and drops those that are late.
    async fn enforce_deadlines(&self, state: &StepState<'p>, timelimit: Option<Nanos>) {
        let limit = timelimit.unwrap_or(Nanos::NEVER);
        while state.running() > 0 {
            // A completion moves a deadline later, which can wait until the timer fires. Only a new one cannot.
            let due = state.deadline().min(limit);
            state.watch(due);
            if self
                .run
                .wait(state.start + due, Urgency::Deadline, || state.running() == 0 || state.deadline() < due)
                .await
            {
                continue;
            }
            for (member, why) in state.late(due) {
                self.run.drop_member(member, Cause::Factor, self.located(&why, state.span));
            }
            if due == limit {
                let why = self.located(&format!("missed the step's time limit of {limit}"), state.span);
                state
                    .progress()
                    .waiting_for
                    .into_iter()
                    .for_each(|late| self.run.drop_member(late, Cause::Timelimit, why.clone()));
            }
        }
    }

    /// Runs the `component_exception` handler, if there is one and these groups have lost members since it was set.
    async fn handle_losses(&self, groups: &[Arc<Group>]) -> Flow {
        let Some(handler) = &self.rules.handler else { return Ok(()) };
        let taken = self.test.take_losses(handler.since, |member| groups.iter().any(|group| group.contains(member)));
        let Some((_, first_reason)) = taken.first() else { return Ok(()) };
        let names = taken.iter().map(|(member, _)| self.run.lab[*member].name.clone().into()).collect();
        let given = [first_reason.as_str().into(), Value::list(names).unwrap_or_default()];
        let context = Self { test: self.test.clone(), strand: self.strand.clone(), ..handler.context.clone() };
        let context =
            context.with_rules(|rules| (rules.tier, rules.in_parallel) = (self.rules.tier, self.rules.in_parallel));
        match context.inside(handler.body.frame, given).statements(&handler.body.statements).await {
            // The handler is outside the `try` blocks that lie between it and the step.
            Err(Unwind::Local(failure)) if !context.rules.catches_local => Err(self.uncaught(&failure).into()),
            flow => flow,
        }
    }

    fn check_minimums(&self, groups: &[Arc<Group>], when: &str, span: Span) -> Flow {
        for group in groups.iter().filter(|_| !self.rules.in_reset) {
            let live = group.members.iter().filter(|&&id| self.finds_live(id)).take(group.minimum).count();
            if live < group.minimum {
                let (name, minimum) = (group.title(), group.minimum);
                let message =
                    format!("{name} is below its minimum at the step's {when}: {live} live, {minimum} needed");
                let cause = self.test.last_loss(|member| group.contains(member));
                let cause =
                    cause.map_or(String::new(), |(id, why)| format!("; {} was dropped: {why}", self.run.lab[id].name));
                return Err(Stop::new(VerdictCause::BelowMinimum, self.located(&message, span) + &cause).into());
            }
        }
        Ok(())
    }
}
