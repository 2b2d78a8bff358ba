//! Tests, use cases and suites: running one, cutting it short, and resetting the lab after it.

mod register;
mod state;

use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use downbeat_core::record::{self, Ending, Record, TestHead, Verdict};
use downbeat_core::{Name, Nanos, TestId};
use downbeat_diagnostic::Span;
use downbeat_operations::{Command, Lifecycle};
use downbeat_score::ast::{Block, Section, Tier};
use downbeat_score::library::Want;

use crate::config::Candidate;
use crate::context::{Context, FailureKind, Flow, Unwind};
use crate::interpret::Options;
use crate::run::Run;
use crate::runtime::{Boxed, Urgency};
use register::MOST_TESTS;
pub use register::Tests;
pub use state::{Stop, TestState};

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

    fn close(&self, test: &TestState) {
        let (verdict, message) = test.verdict(self.lab);
        self.tests.note_verdict(&test.head.name, verdict);
        self.record(Record::Test(record::Test { head: test.head.clone(), end: self.now(), verdict, message }));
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
                let late = late.map(|(_, message)| Stop { ending: Ending::Timeout, ..Stop::failed(message.clone()) });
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
        if let Some(stop) = self.test.stop.take() {
            self.test.mark(stop.verdict, stop.message);
        }
        if let Some((action, _)) = run.config.only_call.as_ref().filter(|_| !run.tests.made_robustness_call()) {
            self.test.mark(Verdict::Failed, format!("--call names `{action}`, but no `combine` of it was run"));
        }
        if run.tests.file_counts() || self.test.verdict(run.lab).0 != Verdict::Passed {
            run.close(&self.test);
        }
        run.tests.are_over.set(true);
    }

    pub async fn section(&self, section: &'p Section, span: Span) -> Flow {
        let name: Name = self.wanted(&section.name, Want::Shown, "a name").await?.to_string().into();
        let (inside, options) = self.apply_options(&section.options).await?;
        if section.tier == Tier::Test {
            return inside.test(name, &options, &section.body, span).await;
        }
        self.admit(section.tier, span)?;
        let inside = inside.with_rules(|rules| {
            rules.tier = Some(section.tier);
            *(if section.tier == Tier::Suite { &mut rules.suite } else { &mut rules.usecase }) = Some(name);
            rules.requirement = options.requirement.clone();
        });
        let limit = self.limit(options.timelimit, section.tier.as_str(), span);
        self.bounded(limit, None, inside.block(&section.body))
            .await
            .unwrap_or_else(|stop| Err(Unwind::Test(stop.message)))
    }

    fn admit(&self, tier: Tier, span: Span) -> Flow {
        self.needs_run(span)?;
        if self.member.is_some() || self.rules.in_parallel || self.rules.tier >= Some(tier) {
            return Err(FailureKind::Error
                .at(span, format!("a {tier} cannot start here, inside a step, `par`, `start` or a test")));
        }
        Ok(())
    }

    pub async fn test(&self, name: Name, options: &Options, body: &'p Block, span: Span) -> Flow {
        self.admit(Tier::Test, span)?;
        let (run, rules) = (&self.run, &self.rules);
        let Some(id) = run.tests.next_id() else {
            return self.stop_test(&format!("a run has {MOST_TESTS} tests at most"), span).await;
        };
        let (suite, usecase, requirement) = (rules.suite.clone(), rules.usecase.clone(), rules.requirement.clone());
        let head = TestHead { id, suite, usecase, requirement, name, start: run.now() };
        let test = Rc::new(TestState::new(head.clone()));
        run.record(Record::TestStarted(head));
        if let Some((verdict, why)) = self.obstacle(&test.head, options, span) {
            test.mark(verdict, why);
            run.close(&test);
            return Ok(());
        }
        test.task.set(run.tasks.current());
        run.tests.set_inner(Some(test.clone()));
        run.command(Command::Cut { test: test.head.id });
        let inside = self.with_rules(|rules| (rules.tier, rules.catches_local) = (Some(Tier::Test), false));
        Self { test: test.clone(), ..inside.inside(body.frame, []) }
            .play(body, self.limit(options.timelimit, "test", span))
            .await;
        run.command(Command::Cut { test: TestId(0) });
        run.tests.set_inner(None);
        run.close(&test);
        // A block around the test may have been waiting to stop.
        run.tasks.breathe().await;
        Ok(())
    }

    /// Why a test is not to run.
    fn obstacle(&self, head: &TestHead, options: &Options, span: Span) -> Option<(Verdict, String)> {
        let candidate =
            || Candidate { head: head.clone(), covers: self.rules.covers.to_vec(), needs: options.needs.clone() };
        if self.run.config.selection.as_ref().is_some_and(|selected| !selected(&candidate())) {
            return Some((Verdict::Skipped, "not selected".into()));
        }
        options.needs.iter().find_map(|needed| match self.run.tests.worst_verdict(needed) {
            None => Some((
                Verdict::Failed,
                self.located(&format!("it needs `{needed}`, but no test of that name comes before it"), span),
            )),
            Some(Verdict::Blocked) => Some((Verdict::Blocked, format!("it needs `{needed}`, which is blocked"))),
            Some(verdict) => {
                (verdict > Verdict::Blocked).then(|| (Verdict::Blocked, format!("it needs `{needed}`, which failed")))
            }
        })
    }

    /// Runs a test's body, and then leaves the lab as it found it.
    async fn play(&self, body: &'p Block, limit: Option<Limit>) {
        let (run, test, id) = (&self.run, &self.test, self.test.head.id);
        self.judge(limit, self.statements(&body.statements), "").await;
        test.closing.set(true);
        run.background.cancel_test(id, &run.tasks);
        run.release_test(id);
        let is_last = id == TestId(0) && body.reset.is_none();
        if !is_last {
            // The way to a dropped member may lead through an access point that the test turned off.
            let changers = test.changers.borrow().iter().copied().collect();
            run.ask_each(changers, id, Lifecycle::Undo.into()).await;
            run.revive(id, run.lab.ids()).await;
        }
        let lost_before_reset = test.lost().len();
        if let Some(reset) = &body.reset {
            let inside = self.with_rules(|rules| {
                (rules.in_reset, rules.limited, rules.tier) = (true, false, Some(Tier::Test));
            });
            self.judge(None, inside.block(&reset.1), "in reset: ").await;
            run.background.cancel_test(id, &run.tasks);
            run.release_test(id);
        }
        let touched = test.runners.take().union(&test.changers.take()).copied().collect::<Vec<_>>();
        let (live, out): (Vec<_>, Vec<_>) = touched.into_iter().partition(|&member| run.roster.is_live(member));
        out.into_iter().for_each(|member| run.tell(member, id, Lifecycle::EndTest.into()));
        run.ask_each(live, id, Lifecycle::EndTest.into()).await;
        if id != TestId(0) {
            run.revive(id, test.lost().into_iter().skip(lost_before_reset)).await;
        }
        run.traffic_settled().await;
    }

    /// Runs part of a test, and marks the test if it fails.
    async fn judge(&self, limit: Option<Limit>, part: Boxed<'_, Flow>, prefix: &str) {
        let (verdict, message) = match self.bounded(limit, Some(&self.test), part).await {
            Ok(Err(Unwind::Local(failure))) => (Verdict::Failed, self.uncaught(&failure)),
            Ok(Err(Unwind::Test(message))) => (Verdict::Failed, message),
            Err(stop) => (stop.verdict, stop.message),
            Ok(_) => return,
        };
        self.test.mark(verdict, format!("{prefix}{message}"));
    }
}
