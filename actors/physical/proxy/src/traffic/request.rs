//! `request`: a job that lasts on the server, for as long as it takes requests, and one on the client for each.

use std::rc::Rc;

use downbeat_core::TestId;
use downbeat_operations::{Outcome, RequestOp, Responder};
use downbeat_protocol::exchange::{Ask, Server};
use downbeat_protocol::{Piece, Task};
use tokio::sync::watch;

use crate::assignment::Assignment;
use crate::endpoint::unexpected;
use crate::serving::State;
use crate::session::Session;

pub async fn request(call: &Assignment, op: RequestOp) -> Result<Outcome, String> {
    let Responder::Workers { down, service } = op.reply else { unreachable!("only a model waits for a reply") };
    let peer = call.fleet.sessions.get(&op.to).filter(|peer| !peer.claim.gear);
    let peer = peer.ok_or_else(|| format!("{}: it has no agent to take traffic", call.fleet.run.lab[op.to].name))?;
    let ask = Ask { up: op.up, down, work: Some(service.time) };
    peer.with_server(async |server| {
        let mut job = call.session.begin(call.test, Task::Request { server, ask });
        let answer = job.end().await?;
        Ok(Outcome { began: job.began, ..Outcome::ok(answer) })
    })
    .await
}

impl Session {
    /// Makes a request of its agent, which fails at once if that goes away. A reboot under way is waited out.
    pub async fn with_server<T>(
        self: &Rc<Self>,
        request: impl AsyncFnOnce(Server) -> Result<T, String>,
    ) -> Result<T, String> {
        self.until_booted().await;
        let mut state = self.serve();
        let server = match state.wait_for(|state| !matches!(state, State::Starting)).await.as_deref() {
            Ok(State::At(server)) => *server,
            Ok(State::Ended(why)) => return Err(why.clone()),
            _ => return Err("the run is over".into()),
        };
        let ended = async {
            let _ = state.changed().await;
            if let State::Ended(why) = &*state.borrow() { why.clone() } else { "the run is over".into() }
        };
        tokio::select! {
            biased;
            result = request(server) => result.map_err(|why| format!("{}: {why}", self.name())),
            why = ended => Err(why),
        }
    }

    fn serve(self: &Rc<Self>) -> watch::Receiver<State> {
        self.serving.watch(|| {
            let (token, capacity) = (downbeat_protocol::random(), self.run.lab[self.id].capacity);
            let mut job = self.begin(TestId::default(), Task::Serve { token, capacity });
            let ((sender, state), session) = (watch::channel(State::Starting), self.clone());
            self.spawn(async move {
                let port = job.piece().await.and_then(|piece| match piece {
                    Piece::Port(port) => Ok(port),
                    _ => unexpected(),
                });
                let why = match port {
                    Ok(port) => {
                        sender.send_replace(State::At(Server { address: (session.address(), port).into(), token }));
                        format!("{} went away: {}", session.name(), job.end().await.err().unwrap_or_default())
                    }
                    Err(why) => format!("{}: {why}", session.name()),
                };
                sender.send_replace(State::Ended(why));
            });
            state
        })
    }
}
