//! Requests: one op for each peer, a row for each, and what they come to as one call.

use std::cell::RefCell;
use std::rc::Rc;

use downbeat_core::ComponentId;
use downbeat_core::record::{Ending, Origin, Record, RequestRecord};
use downbeat_diagnostic::Span;
use downbeat_operations::{Exchange, Op, RequestOp, Responder, Service};
use downbeat_score::Value;
use downbeat_score::library::{Arguments, Builtin};

use super::call::CallTotals;
use crate::context::{Context, FailureKind, Flow, Unwind};
use crate::runtime::{Owned, until};
use crate::testing::Miss;

/// A request under way. It is recorded however it ends, even by being dropped.
pub(super) struct Asked<'a, 'p> {
    context: &'a Context<'p>,
    pub row: RequestRecord,
    ending: Option<Ending>,
}

impl<'a, 'p> Asked<'a, 'p> {
    pub fn new(context: &'a Context<'p>, builtin: Builtin, server: Option<ComponentId>) -> Self {
        let (run, client) = (&context.run, context.member);
        let operation = run.operation_names[builtin as usize].clone();
        let is_modelled = client.into_iter().chain(server).any(|end| run.lab[end].machine.modelled);
        let origin = if is_modelled { Origin::Simulated } else { run.origin(client) };
        let row = RequestRecord { server, ..RequestRecord::new(context.place(), client, operation, origin, run.now()) };
        Self { context, row, ending: None }
    }

    pub fn end<T>(mut self, flow: Flow<T>) -> Flow<T> {
        self.ending = Some(flow.as_ref().map_or_else(|why| why.ending().0, |_| Ending::Ok));
        flow
    }
}

impl Drop for Asked<'_, '_> {
    fn drop(&mut self) {
        let run = &self.context.run;
        let (end, outcome, path) = (run.now(), self.ending.unwrap_or(run.tasks.ending()), self.row.path.take());
        run.record(Record::Request(Box::new(RequestRecord { end, outcome, path, ..self.row.clone() })));
    }
}

impl<'p> Context<'p> {
    /// Ends when every peer has replied or failed, and fails only if none replied. Its split is that of the last reply.
    pub(super) async fn request(
        &self,
        peers: &[ComponentId],
        arguments: &Arguments,
        totals: &CallTotals,
        span: Span,
    ) -> Flow<Value> {
        let (run, start, builtin) = (&self.run, self.run.now(), arguments.builtin);
        let [up, down] = ["up", "down"].map(|name| arguments.size(name).unwrap_or_default());
        let op = |to| {
            let service = Service::of(run.lab, to, arguments.duration("work"));
            RequestOp { to, up, secure: false, reply: Responder::Workers { down, service } }
        };
        if let [only] = *peers {
            return self.exchange(op(only), arguments, totals, span).await.map(|_| Value::Nothing);
        }
        let (caller, ended) = (run.tasks.current(), Rc::new(RefCell::new(Vec::new())));
        let spawn = |&peer| {
            let (context, ended, op, drops) = (self.clone(), ended.clone(), op(peer), run.roster.drops());
            let task = run.tasks.spawn(async move {
                let totals = CallTotals::default();
                let result = context.exchange(op, &Arguments::new(builtin), &totals, span).await;
                let has_stayed = context.run.roster[peer].dropped_since(drops).is_none();
                ended.borrow_mut().push((peer, result, has_stayed, totals.assumed.get()));
                context.run.tasks.wake(caller);
            });
            Owned(run.tasks.clone(), task)
        };
        let tasks: Vec<_> = peers.iter().map(spawn).collect();
        until(|| ended.borrow().len() == tasks.len()).await;
        let (mut last, mut failure, mut missed) = (None, None, Vec::new());
        for (peer, result, has_stayed, assumed) in ended.take() {
            totals.assumed.update(|so_far| so_far || assumed);
            match result {
                Ok(exchange) => last = Some(exchange),
                Err(why) => {
                    missed.extend(has_stayed.then_some(Miss { peer, performer: self.performer(), start }));
                    failure.get_or_insert(why);
                }
            }
        }
        match (last, failure) {
            (Some(last), _) => totals.split(&last),
            (None, Some(Unwind::Local(mut failure))) => {
                failure.message = format!("all {} requests failed; {}", peers.len(), failure.message);
                return Err(Unwind::Local(failure));
            }
            (None, Some(other)) => return Err(other),
            (None, None) => {}
        }
        missed.into_iter().for_each(|miss| self.test.note_miss(miss));
        Ok(Value::Nothing)
    }

    /// Makes one request, and records it. A full queue is a failure.
    pub(super) async fn exchange(
        &self,
        op: RequestOp,
        arguments: &Arguments,
        totals: &CallTotals,
        span: Span,
    ) -> Flow<Exchange> {
        let (mut asked, server) = (Asked::new(self, arguments.builtin, Some(op.to)), &self.run.lab[op.to].name);
        let result = self.ask_workers(&mut asked, op, arguments, totals, span).await.and_then(|exchange| {
            let refusal =
                || FailureKind::Error.at(span, format!("{server} refused the request: {}", full_queue(&exchange)));
            if exchange.refused { Err(refusal()) } else { Ok(exchange) }
        });
        asked.end(result)
    }

    /// Makes one request, and puts what came of it in its row.
    pub(super) async fn ask_workers(
        &self,
        Asked { row, .. }: &mut Asked<'_, '_>,
        op: RequestOp,
        arguments: &Arguments,
        totals: &CallTotals,
        span: Span,
    ) -> Flow<Exchange> {
        row.bytes_up = Some(op.up.0);
        row.bytes_down = if let Responder::Workers { down, .. } = op.reply { Some(down.0) } else { None };
        // What it leaves in the server's queue ends with the test.
        self.test.runners.borrow_mut().insert(op.to);
        self.perform(Op::Request(op), arguments, totals, span).await?;
        let exchange = *totals.exchange.take().expect("a request is answered with one");
        (row.connect, row.first_byte, row.ahead) = (exchange.connect, Some(exchange.first_byte), Some(exchange.ahead));
        [row.network, row.waiting, row.service] = [exchange.network, exchange.waiting, exchange.service].map(Some);
        if totals.assumed.get() {
            row.origin = Origin::Simulated;
        }
        totals.split(&exchange);
        if exchange.refused {
            (row.refused, row.bytes_down) = (true, None);
        }
        Ok(exchange)
    }
}

pub(super) fn full_queue(exchange: &Exchange) -> String {
    match exchange.ahead {
        0 => "every worker is busy, and its `queue_limit` is 0".into(),
        ahead => format!("its queue is full, with {ahead} waiting"),
    }
}
