//! Requests under way, and the connections that are kept between them.

use std::collections::BTreeMap;

use downbeat_core::{Bytes, ComponentId, Nanos, OpId, TestId};
use downbeat_net::{Socket, Way};
use downbeat_operations::{Answer, Exchange, Failure, Outcome, Pool, RequestOp, Responder, Service};

use crate::world::World;

/// TLS 1.3's one round trip: a ClientHello, and the server's flight with two certificates. Both sizes are guesses.
const CLIENT_HELLO: Bytes = Bytes(500);
const SERVER_HELLO: Bytes = Bytes(4000);

#[derive(Default)]
pub struct Requests {
    open: BTreeMap<OpId, Open>,
    /// The one that was used last is taken first.
    idle: BTreeMap<Route, Vec<Socket>>,
}

/// Requests that may share a connection, one after another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Route {
    test: TestId,
    client: ComponentId,
    server: ComponentId,
    secure: bool,
}

struct Open {
    route: Route,
    /// `None` for work that is asked of a pool with no network between.
    socket: Option<Socket>,
    is_new: bool,
    start: Nanos,
    phase: Phase,
    up: Bytes,
    reply: Responder,
    exchange: Exchange,
}

#[derive(Clone, Copy)]
enum Phase {
    ClientHello,
    ServerHello,
    Asking,
    AtServer { since: Nanos },
    Replying { keep: bool },
}

impl World {
    pub fn request(&mut self, client: ComponentId, id: OpId, test: TestId, op: RequestOp) {
        let RequestOp { to: server, up, secure, reply } = op;
        let (route, up) = (Route { test, client, server, secure }, up.max(RequestOp::HEADER));
        let kept = self.requests.idle.get_mut(&route).and_then(Vec::pop);
        let (phase, size) =
            if secure && kept.is_none() { (Phase::ClientHello, CLIENT_HELLO) } else { (Phase::Asking, up) };
        let socket = kept.unwrap_or_else(|| self.network.connect(client, server));
        self.network.transmit(socket, Way::Up, size, id.0);
        let (socket, is_new, start, exchange) = (Some(socket), kept.is_none(), self.now(), Exchange::default());
        self.requests.open.insert(id, Open { route, socket, is_new, start, phase, up, reply, exchange });
    }

    /// Waits for a worker and holds it, with no network between.
    pub fn serve(&mut self, client: ComponentId, id: OpId, test: TestId, service: Service) {
        let (route, start) = (Route { test, client, server: client, secure: false }, self.now());
        let (phase, up, exchange) = (Phase::AtServer { since: start }, Bytes(0), Exchange::default());
        let reply = Responder::Workers { down: up, service: service.clone() };
        self.requests.open.insert(id, Open { route, socket: None, is_new: false, start, phase, up, reply, exchange });
        self.queue(id, test, service);
    }

    pub fn delivered(&mut self, id: OpId, first_byte: Nanos) {
        let now = self.now();
        let Some(open) = self.requests.open.get_mut(&id) else { return };
        let socket = open.socket.expect("it has sent a message");
        match open.phase {
            Phase::ClientHello => {
                open.phase = Phase::ServerHello;
                self.network.transmit(socket, Way::Down, SERVER_HELLO, id.0);
            }
            Phase::ServerHello => {
                (open.phase, open.exchange.connect) = (Phase::Asking, Some(now - open.start));
                self.network.transmit(socket, Way::Up, open.up, id.0);
            }
            Phase::Asking => {
                open.phase = Phase::AtServer { since: now };
                if open.is_new {
                    open.exchange.connect.get_or_insert(self.network.opened(socket) - open.start);
                }
                match (open.reply.clone(), open.route.test) {
                    (Responder::Workers { service, .. }, test) => self.queue(id, test, service),
                    (Responder::Outside, _) => self.finish_at_once(id, Outcome::DONE),
                }
            }
            Phase::AtServer { .. } => unreachable!("it has no message on its way"),
            Phase::Replying { keep } => self.conclude(id, first_byte, keep),
        }
    }

    /// The workers have served it or refused it. Its client may have given up long ago.
    pub fn served(&mut self, id: OpId, account: Exchange) {
        let Some(open) = self.requests.open.get_mut(&id) else { return };
        open.exchange = Exchange { connect: open.exchange.connect, ..account };
        match open.reply {
            Responder::Workers { down, .. } if !account.refused => self.reply(id, down, true),
            _ => self.reply(id, RequestOp::HEADER, true),
        }
    }

    /// A real server has answered.
    pub fn respond(&mut self, id: OpId, down: Bytes, keep: bool) {
        let now = self.now();
        if let Some(Open { phase: Phase::AtServer { since }, exchange, .. }) = self.requests.open.get_mut(&id) {
            exchange.service = now - *since;
            self.reply(id, down, keep);
        }
    }

    fn reply(&mut self, id: OpId, down: Bytes, keep: bool) {
        let open = self.requests.open.get_mut(&id).expect("it is at its server");
        open.phase = Phase::Replying { keep };
        match open.socket {
            Some(socket) => self.network.transmit(socket, Way::Down, down.max(RequestOp::HEADER), id.0),
            None => self.conclude(id, self.now(), keep),
        }
    }

    fn conclude(&mut self, id: OpId, first_byte: Nanos, keep: bool) {
        let Open { route, socket, start, exchange, .. } = self.requests.open.remove(&id).expect("it is under way");
        match socket {
            Some(socket) if keep => self.requests.idle.entry(route).or_default().push(socket),
            Some(socket) => self.network.close(socket),
            None => {}
        }
        let exchange = Exchange { first_byte: first_byte - start, ..exchange }.lasting(self.now() - start);
        let outcome = Outcome { began: Some(start), ..Outcome::ok(Answer::Exchange(Box::new(exchange))) };
        self.finish(route.client, id, outcome);
    }

    /// Closes its connection, if it is still under way, and gives its route.
    fn withdraw_request(&mut self, id: OpId) -> Option<Route> {
        let open = self.requests.open.remove(&id)?;
        open.socket.into_iter().for_each(|socket| self.network.close(socket));
        Some(open.route)
    }

    pub fn cancel_request(&mut self, id: OpId) {
        self.withdraw_request(id);
    }

    /// `why` completes a sentence about the server.
    pub fn fail_request(&mut self, id: OpId, why: &str) {
        if let Some(route) = self.withdraw_request(id) {
            self.finish(route.client, id, Outcome::failed(format!("{} {why}", self.lab[route.server].name)));
        }
    }

    fn open_requests(&self, is_chosen: impl Fn(&Route) -> bool) -> Vec<OpId> {
        self.requests.open.iter().filter(|(_, open)| is_chosen(&open.route)).map(|(&id, _)| id).collect()
    }

    /// Ends a machine's own requests. With a reason, each fails for it.
    pub fn halt_requests(&mut self, client: ComponentId, why: Option<&Failure>) {
        for id in self.open_requests(|route| route.client == client) {
            self.withdraw_request(id);
            why.into_iter().for_each(|why| self.finish(client, id, Outcome::failed(why.clone())));
        }
    }

    /// A machine has lost its connections and its queue, and others can tell.
    pub fn reset_connections(&mut self, machine: ComponentId) {
        self.open_requests(|route| route.server == machine)
            .into_iter()
            .for_each(|id| self.fail_request(id, "went away"));
        let is_its = |route: &Route| route.client == machine || route.server == machine;
        let idle = self.requests.idle.extract_if(.., |route, _| is_its(route));
        idle.flat_map(|(_, sockets)| sockets).for_each(|socket| self.network.close(socket));
        self.clear_queues(Pool::Of(machine)..=Pool::Of(machine), None);
    }

    /// A test is over for this machine, as a client and as a server, and for the workers that are no machine's.
    pub fn end_requests(&mut self, client: ComponentId, test: TestId) {
        let route = |server, secure| Route { test, client, server, secure };
        let own = route(ComponentId(0), false)..=route(ComponentId::CONDUCTOR, true);
        let idle = self.requests.idle.extract_if(own, |_, _| true);
        idle.flat_map(|(_, sockets)| sockets).for_each(|socket| self.network.close(socket));
        self.clear_queues(Pool::Of(client)..=Pool::Of(client), Some(test));
        self.clear_queues(Pool::Named("".into()).., Some(test));
    }
}
