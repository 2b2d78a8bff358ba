//! Options, `try` and `catch`, and what becomes of a failure that nothing catches.

use std::cell::Cell;
use std::rc::Rc;

use downbeat_core::record::{Cause, Level, VerdictCause, kinds};
use downbeat_core::units::Quantity;
use downbeat_core::{Name, Nanos};
use downbeat_diagnostic::Span;
use downbeat_operations::Gaps;
use downbeat_score::ast::{Block, Exception, Setting, Try};
use downbeat_score::options::OptionName;
use downbeat_score::{Doubt, Value};

use crate::context::{Context, Failure, FailureKind, Flow, Handler, Unwind};
use crate::runtime::Boxed;
use crate::testing::Stop;

/// The options that hold for one block and are not inherited.
#[derive(Default)]
pub struct Options {
    pub timelimit: Option<Nanos>,
    pub needs: Vec<String>,
    pub requirement: Option<Name>,
    pub prepares: Option<String>,
    pub key: Option<String>,
    pub calls: Option<usize>,
    pub watch: Option<Value>,
    pub ramp: Nanos,
    pub arrivals: Option<Quantity>,
    pub per: Option<Nanos>,
    pub duration: Option<Nanos>,
    pub gaps: Option<Gaps>,
    pub at_once: Option<usize>,
    pub tries: Option<usize>,
    pub backoff: Option<f64>,
}

impl<'p> Context<'p> {
    /// The context inside a block with these settings, and the block's own options.
    pub async fn apply_options(&self, settings: &'p [Setting]) -> Flow<(Self, Options)> {
        let (mut patience, mut options) = (self.rules.patience.clone(), Options::default());
        let mut covers = self.rules.covers.clone();
        let quantity = |value| if let Value::Quantity(quantity) = value { Some(quantity) } else { None };
        for Setting { name, value, .. } in settings {
            let wanted = self.wanted(value, name.want(), name.as_str());
            match name {
                OptionName::Floor => patience.floor = self.duration(value, name.as_str()).await?,
                OptionName::Timelimit => options.timelimit = Some(self.duration(value, name.as_str()).await?),
                OptionName::Quorum => patience.quorum = wanted.await?,
                OptionName::Needs => options.needs = wanted.await?.strings(),
                OptionName::Covers => covers = [&covers[..], &wanted.await?.strings()].concat().into(),
                OptionName::Prepares => options.prepares = Some(wanted.await?.to_string()),
                OptionName::Key => options.key = Some(wanted.await?.to_string()),
                OptionName::Calls => options.calls = Some(wanted.await?.portion_of(0)),
                OptionName::Watch => options.watch = Some(wanted.await?),
                OptionName::Requirement => options.requirement = Some(wanted.await?.to_string().into()),
                OptionName::Factor => patience.factor = quantity(wanted.await?).map(|factor| factor.value),
                OptionName::Ramp => options.ramp = self.duration(value, name.as_str()).await?,
                OptionName::Arrivals => options.arrivals = quantity(wanted.await?),
                OptionName::Per => options.per = Some(self.duration(value, name.as_str()).await?),
                OptionName::Duration => options.duration = Some(self.duration(value, name.as_str()).await?),
                OptionName::Gaps => options.gaps = Gaps::parse(&wanted.await?.to_string()),
                OptionName::AtOnce => options.at_once = Some(wanted.await?.portion_of(0)),
                OptionName::Tries => options.tries = Some(wanted.await?.portion_of(0)),
                OptionName::Backoff => options.backoff = quantity(wanted.await?).map(|backoff| backoff.value),
                // It is worked out afresh after each try, so that it can be random.
                OptionName::Pause => {}
            }
        }
        options.needs.iter_mut().for_each(downbeat_secret::mask_in_place);
        options.requirement.iter_mut().for_each(downbeat_secret::mask_in_place);
        let is_deadline = |setting: &&Setting| match setting.name {
            OptionName::Factor => patience.factor.is_some(),
            name => name == OptionName::Timelimit,
        };
        let deadline = settings.iter().find(is_deadline).map(|setting| setting.span);
        let inside = self.with_rules(|rules| {
            rules.deadline = deadline.or(rules.deadline);
            (rules.patience, rules.covers) = (patience, covers);
            rules.limited |= options.timelimit.is_some();
        });
        Ok((inside, options))
    }

    pub(super) async fn attempt(&self, attempt: &'p Try, span: Span) -> Flow {
        let (inside, options) = self.apply_options(&attempt.options).await?;
        let on_local = attempt.handler(Exception::Local);
        let on_test = attempt.handler(Exception::Test).filter(|_| self.member.is_none());
        let outcome_assumed = Rc::new(Cell::new(false));
        let inside = inside.with_rules(|rules| {
            rules.outcome_assumed = Some(outcome_assumed.clone());
            rules.catches_local |= on_local.is_some();
            if let Some(body) = attempt.handler(Exception::Component) {
                rules.handler = Some(Rc::new(Handler { body, context: self.clone(), since: self.run.roster.drops() }));
            }
        });
        let flow = self.within(options.timelimit, "`try` block", span, inside.block(&attempt.body)).await;
        let handle = async |handler: &'p Block, error: String| {
            self.inside(handler.frame, [error.into()]).statements(&handler.statements).await
        };
        let flow = match (flow, on_local, on_test) {
            (Err(Unwind::Local(failure)), Some(handler), _) => handle(handler, failure.message).await,
            (Err(Unwind::Local(failure)), _, Some(handler)) if !self.rules.catches_local => {
                handle(handler, failure.message).await
            }
            (Err(Unwind::Test(stop)), _, Some(handler)) => handle(handler, stop.message).await,
            (flow, ..) => flow,
        };
        if outcome_assumed.get() {
            self.assume_outcome();
            if !attempt.catches.is_empty() {
                self.doubt_effects(attempt.blocks(), Doubt::Nominal, &flow);
            }
        }
        flow
    }

    /// Runs a block within its time limit. Past that, a member has a local failure, and on the conductor the test fails.
    pub(super) async fn within(&self, limit: Option<Nanos>, of: &str, span: Span, body: Boxed<'_, Flow>) -> Flow {
        match self.bounded(self.limit(limit, of, span), None, body).await {
            Ok(flow) => flow,
            Err(stop) if self.member.is_none() => Err(stop.into()),
            Err(_) => {
                Err(FailureKind::Timelimit
                    .at(span, format!("ran past the time limit of {}", limit.unwrap_or_default())))
            }
        }
    }

    /// What a local failure that nothing caught would stop a test with. A false `expect` fails the test from anywhere.
    pub fn uncaught(&self, failure: &Failure) -> Stop {
        let message = self.located(&failure.message, failure.span);
        let cause = match failure.kind {
            FailureKind::Error | FailureKind::Declared | FailureKind::Exit(_) => VerdictCause::Failure,
            FailureKind::Timelimit | FailureKind::DefaultLimit => VerdictCause::Timelimit,
            FailureKind::Expectation => {
                self.incident(kinds::EXPECT_FAILED, Level::Error, message.clone());
                let who = self.member.map_or(String::new(), |id| format!("{}: ", self.run.lab[id].name));
                self.test.mark(VerdictCause::Expect, who + &message);
                VerdictCause::Expect
            }
        };
        Stop::new(cause, message)
    }

    /// Ends a member's part or a background block. A failure drops the member, or on the conductor stops the test.
    pub fn conclude(&self, flow: Flow) {
        let (cause, stop) = match flow {
            Err(Unwind::Local(failure)) => match failure.kind {
                FailureKind::Timelimit => (Cause::Timelimit, self.uncaught(&failure)),
                FailureKind::DefaultLimit => (Cause::DefaultLimit, self.uncaught(&failure)),
                _ => (Cause::Failure, self.uncaught(&failure)),
            },
            Err(Unwind::Test(stop)) => (Cause::Failure, Stop::new(stop.cause, stop.message)),
            _ => return,
        };
        match self.member {
            Some(member) => self.run.drop_member(member, cause, stop.message),
            None => self.run.stop(&self.test, stop),
        }
    }
}
