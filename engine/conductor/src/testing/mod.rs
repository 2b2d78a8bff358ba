//! Tests, use cases and suites: running one, cutting it short, and resetting the lab after it.

mod cleanup;
mod register;
mod state;

use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use downbeat_core::record::{self, Ending, Record, TestHead, Verdict, VerdictCause};
use downbeat_core::{Name, Nanos, TestId};
use downbeat_diagnostic::Span;
use downbeat_operations::Command;
use downbeat_score::ast::{Block, Section, Tier};
use downbeat_score::library::Want;

use crate::config::Candidate;
use crate::context::{Context, FailureKind, Flow, Unwind};
use crate::interpret::Options;
use crate::run::Run;
use crate::runtime::{Boxed, Urgency};
use register::MOST_TESTS;
pub use register::Tests;
pub use state::{Miss, Stop, TestState};

/// When a block must end, and what to say if it does not.
pub struct Limit {
    time: Nanos,
    urgency: Urgency,
    message: String,
}

impl Run<'_> {
    /// Asks a test to stop. The first reason stands.
    pub fn stop(&self, test: &TestState, stop: Stop) {
        test.stop.borrow_mut().get_or_insert(stop);
        self.tasks.wake(test.task.get());
    }

    fn close(&self, row: record::Test) {
        self.tests.note_verdict(&row.head.name, row.verdict());
        self.record(Record::Test(row));
    }
}

impl<'p> Context<'p> {
    pub fn limit(&self, timelimit: Option<Nanos>, of: &str, span: Span) -> Option<Limit> {
        timelimit.map(|limit| Limit {
            time: self.run.now() + limit,
            urgency: Urgency::Deadline,
            message: self.located(&format!("the {of} ran past its time limit of {limit}"), span),
        })
    }

    /// Runs `body` until it ends, `limit` passes or `test` is asked to stop. A test inside `body` is stopped in its
    /// turn, and is given the time to reset the lab.
    pub async fn bounded<T>(
        &self,
        limit: Option<Limit>,
        test: Option<&TestState>,
        mut body: Boxed<'_, T>,
    ) -> Result<T, Stop> {
        let run = &self.run;
        let timer = limit.map(|limit| (run.timers.set(limit.time, limit.urgency, run.tasks.current()), limit.message));
        let mut stop = None;
        let result = poll_fn(|task| {
            if stop.is_none() {
                let late = timer.as_ref().filter(|(timer, _)| timer.has_fired());
                let late = late.map(|(_, message)| Stop {
                    ending: Ending::Timeout,
                    ..Stop::new(VerdictCause::Timelimit, message.clone())
                });
                stop = test.and_then(|test| test.stop.take()).or(late);
            }
            let inner = run
                .tests
                .inner()
                .filter(|inner| inner.task.get() == run.tasks.current() && inner.head.id != self.test.head.id);
            match (&stop, inner) {
                (Some(stop), None) => return Poll::Ready(Err(stop.clone())),
                (Some(stop), Some(inner)) if !inner.closing.get() => drop(inner.stop.replace(Some(stop.clone()))),
                _ => {}
            }
            body.as_mut().poll(task).map(Ok)
        })
        .await;
        run.tasks.abandon(body, result.as_ref().err().map_or(Ending::Cancelled, |stop| stop.ending));
        result
    }

    /// The statements outside any test, which are a test themselves.
    pub async fn file_test(&self) {
        let run = &self.run;
        self.test.task.set(run.tasks.current());
        run.record(Record::TestStarted(self.test.head.clone()));
        run.command(Command::Cut { test: TestId(0) });
        run.record_unreachable();
        let message =
            format!("the run is still going after {} of lab time; --max-lab-time sets this limit", run.config.limit);
        self.play(&run.program.main, Some(Limit { time: run.config.limit, urgency: Urgency::Backstop, message })).await;
        run.command(Command::Cut { test: TestId(0) });
        run.peek().await;
        run.finish_step_rows().await;
        self.test.heed_late_stop();
        if let Some(why) = run.tests.emptiness(run.config.only_call.as_ref().map(|(action, _)| &**action)) {
            self.test.mark(VerdictCause::Empty, why);
        }
        let row = self.test.row(run.now(), run.lab);
        if run.tests.file_counts() || row.cause.is_some() {
            run.close(row);
        }
        run.tests.are_over.set(true);
    }

    pub async fn section(&self, section: &'p Section, span: Span) -> Flow {
        let mut name: Name = self.wanted(&section.name, Want::Shown, "a name").await?.to_string().into();
        let (inside, options) = self.apply_options(&section.options).await?;
        if section.tier == Tier::Test {
            return inside.test(name, &options, &section.body, span, span).await;
        }
        self.admit(section.tier, span)?;
        downbeat_secret::mask_in_place(&mut name);
        let inside = inside.with_rules(|rules| {
            rules.tier = Some(section.tier);
            *(if section.tier == Tier::Suite { &mut rules.suite } else { &mut rules.usecase }) = Some(name);
            rules.requirement = options.requirement.clone();
        });
        let limit = self.limit(options.timelimit, section.tier.as_str(), span);
        self.bounded(limit, None, inside.block(&section.body)).await.unwrap_or_else(|stop| Err(stop.into()))
    }

    fn admit(&self, tier: Tier, span: Span) -> Flow {
        self.needs_run(span)?;
        if self.member.is_some() || self.rules.in_parallel || self.rules.tier >= Some(tier) {
            return Err(FailureKind::Error
                .at(span, format!("a {tier} cannot start here, inside a step, `par`, `start` or a test")));
        }
        Ok(())
    }

    pub async fn test(&self, mut name: Name, options: &Options, body: &'p Block, written: Span, span: Span) -> Flow {
        self.admit(Tier::Test, span)?;
        downbeat_secret::mask_in_place(&mut name);
        let (run, rules) = (&self.run, &self.rules);
        let Some(id) = run.tests.next_id() else {
            return self.stop_test(VerdictCause::Limit, &format!("a run has {MOST_TESTS} tests at most"), span).await;
        };
        let (suite, usecase, requirement) = (rules.suite.clone(), rules.usecase.clone(), rules.requirement.clone());
        let head = TestHead { id, suite, usecase, requirement, name, start: run.now() };
        let test = Rc::new(TestState::new(head.clone()));
        run.record(Record::TestStarted(head));
        if let Some((cause, why)) = self.obstacle(&test.head, options, written, span) {
            test.mark(cause, why);
            run.close(test.row(run.now(), run.lab));
            return Ok(());
        }
        test.task.set(run.tasks.current());
        run.tests.set_inner(Some(test.clone()));
        run.command(Command::Cut { test: test.head.id });
        run.prepare_lab(&test).await;
        let inside = self.with_rules(|rules| (rules.tier, rules.catches_local) = (Some(Tier::Test), false));
        Self { test: test.clone(), ..inside.inside(body.frame, []) }
            .play(body, self.limit(options.timelimit, "test", span))
            .await;
        run.command(Command::Cut { test: TestId(0) });
        run.tests.set_inner(None);
        run.close(test.row(run.now(), run.lab));
        // A block around the test may have been waiting to stop.
        run.tasks.breathe().await;
        Ok(())
    }

    /// Why a test is not to run.
    fn obstacle(
        &self,
        head: &TestHead,
        options: &Options,
        written: Span,
        span: Span,
    ) -> Option<(VerdictCause, String)> {
        let candidate = || Candidate {
            head: head.clone(),
            covers: self.rules.covers.to_vec(),
            needs: options.needs.clone(),
            written,
        };
        if self.run.config.selection.as_ref().is_some_and(|selected| !selected(&candidate())) {
            return Some((VerdictCause::NotSelected, "not selected".into()));
        }
        options.needs.iter().find_map(|needed| match self.run.tests.worst_verdict(needed) {
            None => Some((
                VerdictCause::Failure,
                self.located(&format!("it needs `{needed}`, but no test of that name comes before it"), span),
            )),
            Some(Verdict::Blocked) => Some((VerdictCause::Needs, format!("it needs `{needed}`, which is blocked"))),
            Some(verdict) => (verdict > Verdict::Blocked)
                .then(|| (VerdictCause::Needs, format!("it needs `{needed}`, which failed"))),
        })
    }

    /// Runs a test's body, and then leaves the lab as it found it.
    async fn play(&self, body: &'p Block, limit: Option<Limit>) {
        let (run, test) = (&self.run, &self.test);
        test.cut_short.set(!self.judge(limit, self.statements(&body.statements), "").await);
        test.closing.set(true);
        run.end_background(test);
        if test.head.id != TestId(0) || body.reset.is_some() {
            run.restore(test).await;
        }
        if let Some(reset) = &body.reset {
            test.heed_late_stop();
            let inside = self.with_rules(|rules| {
                (rules.in_reset, rules.limited, rules.tier) = (true, false, Some(Tier::Test));
            });
            self.judge(None, inside.block(&reset.1), "in reset: ").await;
            run.end_background(test);
        }
        run.end_test(test).await;
    }

    /// Runs part of a test, and says whether it came to its end. If not, the test is marked.
    async fn judge(&self, limit: Option<Limit>, part: Boxed<'_, Flow>, prefix: &str) -> bool {
        let stop = match self.bounded(limit, Some(&self.test), part).await {
            Ok(Err(Unwind::Local(failure))) => self.uncaught(&failure),
            Ok(Err(Unwind::Test(stop))) => *stop,
            Err(stop) => stop,
            Ok(_) => {
                self.run.background.let_begin(&self.run.tasks).await;
                return true;
            }
        };
        self.test.mark(stop.cause, format!("{prefix}{}", stop.message));
        false
    }
}
