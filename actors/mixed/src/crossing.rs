//! Requests between a modelled component and a real one. A stand-in here makes the real half, as a client of the agent.
//!
//! A request for a real server crosses the model, is then made of the agent, and its reply crosses back. One from a
//! real client first moves the same bytes over that client's own link, and is then the model's.

use std::collections::HashMap;
use std::rc::Rc;

use downbeat_core::{ComponentId, OpId, TestId};
use downbeat_operations::{Answer, Command, Exchange, ModelOp, Op, Outcome, RequestOp, Responder};
use downbeat_protocol::exchange::{Ask, Client, reply_size};
use downbeat_proxy::Session;
use futures_util::StreamExt;
use futures_util::future::{AbortHandle, Aborted, LocalBoxFuture, abortable};
use futures_util::stream::FuturesUnordered;

type Call = LocalBoxFuture<'static, Result<(OpId, Result<Exchange, String>), Aborted>>;

#[derive(Default)]
pub struct Crossings {
    open: HashMap<OpId, Crossing>,
    calls: FuturesUnordered<Call>,
    stand_in: Rc<Client>,
}

struct Crossing {
    client: ComponentId,
    test: TestId,
    /// The real end, and what the stand-in asks of it.
    session: Rc<Session>,
    ask: Ask,
    /// A real client's request, until the model is given it.
    held: Option<RequestOp>,
    call: Option<AbortHandle>,
    real: Exchange,
}

/// What is to be done next for a request.
#[derive(Default)]
pub struct Next {
    pub command: Option<Command>,
    pub finished: Option<(OpId, Outcome)>,
}

impl Crossings {
    pub fn has(&self, id: OpId) -> bool {
        self.open.contains_key(&id)
    }

    /// `session` is that of the one end that is real.
    pub fn begin(
        &mut self,
        (client, id, test): (ComponentId, OpId, TestId),
        op: RequestOp,
        session: Rc<Session>,
    ) -> Next {
        let Responder::Workers { down, ref service } = op.reply else { unreachable!("only a model waits for a reply") };
        let (ask, held, command) = if session.id == client {
            (Ask { up: down, down: op.up, work: None }, Some(op), None)
        } else {
            let ask = Ask { up: op.up, down, work: Some(service.time) };
            let op = Op::Request(RequestOp { reply: Responder::Outside, ..op });
            (ask, None, Some(Command::Perform { component: client, id, test, op }))
        };
        self.open.insert(id, Crossing { client, test, session, ask, held, call: None, real: Exchange::default() });
        if command.is_none() {
            self.call(id);
        }
        Next { command, finished: None }
    }

    fn call(&mut self, id: OpId) {
        let crossing = self.open.get_mut(&id).expect("it is under way");
        let (stand_in, session, test, ask) =
            (self.stand_in.clone(), crossing.session.clone(), crossing.test, crossing.ask);
        let (call, handle) = abortable(async move {
            (
                id,
                session
                    .with_server(async |server| {
                        stand_in
                            .request(test, server, ask, tokio::net::TcpStream::connect(server.address), |_, _| {})
                            .await
                    })
                    .await,
            )
        });
        crossing.call = Some(handle);
        self.calls.push(Box::pin(call));
    }

    /// The model says that a request has reached its real server, or that it is over.
    pub fn hear(&mut self, id: OpId, outcome: Outcome) -> Next {
        if outcome.result == Ok(Answer::Nothing) {
            self.call(id);
            return Next::default();
        }
        let Some(Crossing { real, ask, .. }) = self.end(id) else { return Next::default() };
        let result = outcome.result.map(|answer| match answer {
            Answer::Exchange(model) if ask.work.is_some() => {
                let (connect, first_byte) = (model.connect, model.first_byte);
                Answer::Exchange(Box::new(Exchange { connect, first_byte, ..real }.lasting(model.total())))
            }
            Answer::Exchange(model) => {
                let (network, first_byte) = (model.network + real.network, model.first_byte + real.network);
                Answer::Exchange(Box::new(Exchange { network, first_byte, ..*model }))
            }
            other => other,
        });
        Next { command: None, finished: Some((id, Outcome { result, began: None, ..outcome })) }
    }

    /// Waits until the real half of some request has ended. Dropping this loses nothing.
    pub async fn next(&mut self) -> Next {
        let (id, result) = loop {
            match self.calls.next().await {
                Some(Ok(ended)) => break ended,
                Some(Err(Aborted)) => {}
                None => std::future::pending().await,
            }
        };
        let Some(crossing) = self.open.get_mut(&id) else { return Next::default() };
        let (component, test) = (crossing.client, crossing.test);
        match result {
            Ok(real) => {
                crossing.real = real;
                let respond = ModelOp::Respond { down: reply_size(crossing.ask, &real), keep: true };
                let op = crossing.held.take().map_or(respond.into(), Op::Request);
                Next { command: Some(Command::Perform { component, id, test, op }), finished: None }
            }
            Err(why) => {
                self.end(id);
                Next { command: Some(Command::Cancel { component, id }), finished: Some((id, Outcome::failed(why))) }
            }
        }
    }

    pub fn cancel(&mut self, id: OpId) {
        self.end(id);
    }

    fn end(&mut self, id: OpId) -> Option<Crossing> {
        self.open.remove(&id).inspect(|crossing| crossing.call.iter().for_each(AbortHandle::abort))
    }

    pub fn end_test(&self, test: TestId) {
        self.stand_in.close(Some(test));
    }
}
