//! `retry` and `until`: going on until something works, within a bound.

use std::cell::RefCell;

use downbeat_core::Nanos;
use downbeat_core::record::{Level, kinds};
use downbeat_diagnostic::Span;
use downbeat_score::Doubt;
use downbeat_score::ast::{Retry, Until};
use downbeat_score::options::OptionName;

use super::Options;
use crate::context::{Context, FailureKind, Flow, Unwind};
use crate::runtime::Urgency;

const DEFAULT_EVERY: Nanos = Nanos::millis(250);
/// `backoff` makes no pause longer than this.
const LONGEST_BACKOFF: Nanos = Nanos::secs(3600);

impl<'p> Context<'p> {
    pub(super) async fn retry(&self, retry: &'p Retry, span: Span) -> Flow {
        self.needs_run(span)?;
        let (inside, options) = self.apply_options(&retry.options).await?;
        self.within(options.timelimit, "`retry` block", span, Box::pin(inside.tries(retry, &options, span))).await
    }

    async fn tries(&self, retry: &'p Retry, options: &Options, span: Span) -> Flow {
        let pause = retry.options.iter().find(|option| option.name == OptionName::Pause);
        let (tries, mut growth) = (options.tries.unwrap_or(1), 1.0);
        let caught = self.with_rules(|rules| rules.catches_local = true);
        for number in 1..tries {
            self.exert(1, span).await?;
            let failure = match caught.block(&retry.body).await {
                Err(Unwind::Local(failure)) => failure,
                flow => return flow,
            };
            let message = self.located(&format!("try {number} of {tries} failed: {}", failure.message), failure.span);
            self.incident(kinds::RETRIED, Level::Warning, message);
            if let Some(pause) = pause {
                let pause = self.duration(&pause.value, "pause").await?;
                let grown = Nanos((pause.0 as f64 * growth).round() as i64).min(LONGEST_BACKOFF);
                self.run.sleep_until(self.run.now() + pause.max(grown), Urgency::Prompt).await;
                growth *= options.backoff.unwrap_or(1.0);
            }
        }
        let mut flow = self.block(&retry.body).await;
        if let (Err(Unwind::Local(failure)), 2..) = (&mut flow, tries) {
            failure.message = format!("all {tries} tries failed, the last with: {}", failure.message);
        }
        flow
    }

    pub(super) async fn until(&self, until: &'p Until, span: Span) -> Flow {
        self.needs_run(span)?;
        let (inside, options) = self.apply_options(&until.options).await?;
        let every = match &until.every {
            Some(every) => self.duration(every, "every").await?,
            None => DEFAULT_EVERY,
        };
        // Its own limit is listed with its condition, if that is in doubt.
        let inside = inside.with_rules(|rules| (rules.catches_local, rules.deadline) = (true, self.rules.deadline));
        let last_failure = RefCell::new(None);
        let polling = Box::pin(inside.poll(until, every, &last_failure, span));
        if let Ok(flow) = self.bounded(self.limit(options.timelimit, "`until`", span), None, polling).await {
            return flow;
        }
        let (limit, condition) = (options.timelimit.unwrap_or_default(), self.run.sources.text(until.condition.span));
        let why = last_failure.take().map_or(String::new(), |failure| format!("; last it failed with: {failure}"));
        Err(FailureKind::Timelimit.at(span, format!("waited {limit} in vain until {condition}{why}")))
    }

    /// A condition that fails has not come true yet. One that rests on a guess is not waited for.
    async fn poll(&self, until: &'p Until, every: Nanos, last_failure: &RefCell<Option<String>>, span: Span) -> Flow {
        loop {
            self.exert(1, span).await?;
            let next = self.run.now() + every;
            self.strand.doubt.take();
            let (holds, failure) = match self.condition(&until.condition).await {
                Ok(holds) => (holds, None),
                Err(Unwind::Local(failure)) => (false, Some(failure.message)),
                Err(unwind) => return Err(unwind),
            };
            last_failure.replace(failure);
            match (holds, self.strand.doubt.get()) {
                (true, Doubt::None | Doubt::Nominal | Doubt::Extrapolated) => return Ok(()),
                (true, _) | (_, Doubt::Guessed) => {
                    let message = format!("waited until {}", self.run.sources.text(until.condition.span));
                    self.not_checked(&message, self.strand.doubt.get(), span);
                    return Ok(());
                }
                _ => self.run.sleep_until(next.max(self.run.now()), Urgency::Prompt).await,
            }
        }
    }
}
