//! Requests between a modelled component and a real one. A stand-in here makes the real half, as a client of the agent.
//!
//! A request for a real server crosses the model, is made of the agent, and its reply crosses back. For a real client
//! the stand-in fetches the request from its agent, the model carries and serves it, and the stand-in sends the reply.

use std::collections::HashMap;
use std::rc::Rc;

use downbeat_core::{Bytes, ComponentId, OpId, TestId};
use downbeat_operations::{Answer, Command, Exchange, ModelOp, Op, Outcome, RequestOp, Responder};
use downbeat_protocol::exchange::{Ask, Client, Server, reply_size};
use downbeat_proxy::Session;
use futures_util::StreamExt;
use futures_util::future::{AbortHandle, Aborted, LocalBoxFuture, abortable};
use futures_util::stream::FuturesUnordered;
use tokio::net::TcpStream;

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
    /// The real end.
    session: Rc<Session>,
    ask: Ask,
    leg: Leg,
    call: Option<AbortHandle>,
}

/// Where a request is, with what its earlier legs took.
enum Leg {
    ToRealServer,
    AtRealServer,
    FromRealServer(Exchange),
    FromRealClient(RequestOp),
    InModel(Exchange),
    ToRealClient(Exchange),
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

    /// `session` is that of the one end that is real. Gives the model's first command, if it starts there.
    pub fn begin(
        &mut self,
        (client, id, test): (ComponentId, OpId, TestId),
        op: RequestOp,
        session: Rc<Session>,
    ) -> Option<Command> {
        let Responder::Workers { down, ref service } = op.reply else { unreachable!("only a model waits for a reply") };
        let (ask, is_real) = (Ask { up: op.up, down, work: Some(service.time) }, session.id == client);
        self.open.insert(id, Crossing { client, test, session, ask, leg: Leg::ToRealServer, call: None });
        if is_real {
            return self.call(id, Leg::FromRealClient(op), Ask { up: Bytes(0), down: ask.up, work: None }).command;
        }
        let op = Op::Request(RequestOp { reply: Responder::Outside, ..op });
        Some(Command::Perform { component: client, id, test, op })
    }

    /// A leg in the model has ended.
    pub fn hear(&mut self, id: OpId, outcome: Outcome) -> Next {
        let Some(Crossing { leg, ask, .. }) = self.open.get(&id) else { return Next::default() };
        match (leg, &outcome.result) {
            (Leg::ToRealServer, Ok(_)) => self.call(id, Leg::AtRealServer, *ask),
            (Leg::FromRealServer(real), Ok(Answer::Exchange(model))) => {
                let whole = Exchange { connect: model.connect, first_byte: model.first_byte, ..*real };
                self.succeed(id, whole.lasting(model.total()))
            }
            (Leg::InModel(real), Ok(Answer::Exchange(model))) => {
                let reply = Ask { up: reply_size(*ask, model), down: Bytes(0), work: None };
                self.call(id, Leg::ToRealClient(with_leg(**model, real)), reply)
            }
            _ => self.finish(id, outcome),
        }
    }

    /// Waits until a real leg of some request has ended. Dropping this loses nothing.
    pub async fn next(&mut self) -> Next {
        let (id, result) = loop {
            match self.calls.next().await {
                Some(Ok(ended)) => break ended,
                Some(Err(Aborted)) => {}
                None => std::future::pending().await,
            }
        };
        let Some(Crossing { client, test, ask, leg, .. }) = self.open.get_mut(&id) else { return Next::default() };
        let (component, test) = (*client, *test);
        let (op, next) = match (&*leg, result) {
            (_, Err(why)) => {
                return Next {
                    command: Some(Command::Cancel { component, id }),
                    ..self.finish(id, Outcome::failed(why))
                };
            }
            (&Leg::ToRealClient(so_far), Ok(real)) => return self.succeed(id, with_leg(so_far, &real)),
            (Leg::FromRealClient(op), Ok(real)) => (Op::Request(op.clone()), Leg::InModel(real)),
            (_, Ok(real)) => {
                (ModelOp::Respond { down: reply_size(*ask, &real), keep: true }.into(), Leg::FromRealServer(real))
            }
        };
        *leg = next;
        Next { command: Some(Command::Perform { component, id, test, op }), finished: None }
    }

    pub fn cancel(&mut self, id: OpId) {
        self.open.remove(&id).and_then(|crossing| crossing.call).inspect(AbortHandle::abort);
    }

    pub fn end_test(&self, test: TestId) {
        self.stand_in.close(Some(test));
    }

    /// Begins a real leg.
    fn call(&mut self, id: OpId, leg: Leg, ask: Ask) -> Next {
        let crossing = self.open.get_mut(&id).expect("it is under way");
        let (stand_in, session, test) = (self.stand_in.clone(), crossing.session.clone(), crossing.test);
        let (call, handle) = abortable(async move {
            let request = async |server: Server| {
                stand_in.request(test, server, ask, TcpStream::connect(server.address), |_, _| {}).await
            };
            (id, session.with_server(request).await)
        });
        (crossing.leg, crossing.call) = (leg, Some(handle));
        self.calls.push(Box::pin(call));
        Next::default()
    }

    fn succeed(&mut self, id: OpId, exchange: Exchange) -> Next {
        self.finish(id, Outcome::ok(Answer::Exchange(Box::new(exchange))))
    }

    fn finish(&mut self, id: OpId, outcome: Outcome) -> Next {
        self.cancel(id);
        Next { command: None, finished: Some((id, outcome)) }
    }
}

/// Adds a leg on a real client's own link. Its agent says only when a message has arrived whole.
fn with_leg(so_far: Exchange, real: &Exchange) -> Exchange {
    Exchange { network: so_far.network + real.network, first_byte: so_far.first_byte + real.network, ..so_far }
}
