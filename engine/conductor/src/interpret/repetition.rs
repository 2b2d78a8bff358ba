//! `for` and `while`, and the beat of `every`.

use downbeat_core::Nanos;
use downbeat_core::record::{Level, VerdictCause, kinds};
use downbeat_diagnostic::Span;
use downbeat_score::ast::{Expr, ExprKind, Loop};
use downbeat_score::operators::Binary;
use downbeat_score::{Doubt, Value};

use crate::context::{Context, Flow, Unwind};
use crate::runtime::Urgency;

/// How many rounds in a row a `while` may go on the strength of assumed output.
const MOST_DOUBTFUL_ROUNDS: u32 = 1000;

impl<'p> Context<'p> {
    pub(super) async fn repetition(&self, repeat: &'p Loop, span: Span) -> Flow {
        let run = &self.run;
        let items = match repeat.variable {
            Some(_) => {
                Some(self.at(repeat.over.span, self.value(&repeat.over).await?.items(|id| self.finds_live(id)))?)
            }
            None => None,
        };
        let items_doubt = self.strand.doubt.get();
        let period = match &repeat.every {
            Some(every) => Some(self.needs_run(span).and(self.duration(every, "every").await)?),
            None => None,
        };
        let (mut beat, mut doubtful_rounds) = (run.now(), 0);
        for round in 0.. {
            if items.as_ref().is_some_and(|items| round >= items.count()) {
                break;
            }
            if beat > run.now() {
                run.sleep_until(beat, Urgency::Prompt).await;
            }
            self.exert(1, span).await?;
            let item = items.as_ref().and_then(|items| items.get(round));
            self.strand.doubt.set(if items.is_some() { items_doubt } else { Doubt::None });
            match &item {
                None if !self.condition(&repeat.over).await? => break,
                None => doubtful_rounds = if self.is_in_doubt(&repeat.over) { doubtful_rounds + 1 } else { 0 },
                // A member that was dropped in an earlier round is no longer visited.
                Some(Value::Group(one))
                    if matches!(items, Some(downbeat_score::Items::Members(..)))
                        && !run.roster.is_live(one.members[0]) =>
                {
                    continue;
                }
                Some(_) => {}
            }
            if doubtful_rounds > MOST_DOUBTFUL_ROUNDS {
                return self
                    .stop_test(
                        VerdictCause::Stuck,
                        "this loop spins on assumed output; give the command `assume =`, or its action a `model` body",
                        span,
                    )
                    .await;
            }
            let start = run.now();
            let flow = self.inside(repeat.body.frame, item).statements(&repeat.body.statements).await;
            if let Some(period) = period {
                self.note_overrun(round, beat, start, period, span);
                beat += period;
            }
            match flow {
                Ok(()) | Err(Unwind::Continue) => {}
                Err(Unwind::Break) => break,
                Err(unwind) => return Err(unwind),
            }
        }
        Ok(())
    }

    /// Whether only assumed output keeps a `while` going: in its condition, or in an `if` that would end it.
    fn is_in_doubt(&self, condition: &Expr) -> bool {
        let branched = self.strand.branched_in_doubt.take();
        let counts =
            matches!(condition.kind, ExprKind::Binary(operator, _) if operator.compares() || operator == Binary::And);
        self.strand.doubt.get().is_assumed() || (branched && !counts && !self.rules.in_background)
    }

    /// A round that is late only because an earlier one was is no overrun of its own.
    fn note_overrun(&self, round: usize, beat: Nanos, start: Nanos, period: Nanos, span: Span) {
        let took = self.run.now() - start;
        if took > period {
            let late = self.run.now() - (beat + period);
            let message = format!("round {} took {took}, and ended {late} past its beat of {period}", round + 1);
            self.incident(kinds::OVERRUN, Level::Warning, self.located(&message, span));
        }
    }
}
