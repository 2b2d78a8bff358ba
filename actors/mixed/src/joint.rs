//! Traffic ops that have both real and modelled ends, whose parts are put together into one answer.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::panic::AssertUnwindSafe;
use std::rc::Rc;
use std::sync::Arc;

use downbeat_core::record::{Ending, Transfer, TransferKind};
use downbeat_core::{ComponentId, Lab, OpId, TestId};
use downbeat_model::{Relayed, Simulation};
use downbeat_operations::{Answer, Event, Load, Outcome};
use downbeat_proxy::RealStage;
use futures_util::FutureExt;
use tokio::sync::{Notify, oneshot, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::tie::{Relay, Tie, Tied};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Real,
    Model,
}

/// What one side has said of its share of an op.
#[derive(Default)]
struct Share {
    outcome: Option<Outcome>,
    rows: Option<Vec<Transfer>>,
}

struct Joint {
    member: ComponentId,
    is_tcp: bool,
    model: Share,
    /// Present if a real member has real peers too.
    real: Option<Share>,
    /// For each tied peer, the bytes that have arrived in the model. They close when the model is done.
    progress: HashMap<ComponentId, watch::Sender<u64>>,
    /// For each tied peer, what says that it has gone.
    gone: HashMap<ComponentId, CancellationToken>,
    open_ties: usize,
    /// The real ends that still send datagrams.
    sending: usize,
    /// How their sending ended.
    sent: Outcome,
    /// What has come to each tie, if the model relays a real member's datagrams.
    relays: Vec<Rc<Cell<Relayed>>>,
    tied: Vec<(Vec<ComponentId>, Tied)>,
    /// Why a tie failed, if none of the model's transfers is left that succeeded.
    failure: Option<String>,
    cancel: CancellationToken,
    finished: bool,
    transferred: bool,
}

pub struct Joints {
    lab: Arc<Lab>,
    seed: u64,
    open: BTreeMap<OpId, Joint>,
    ties: JoinSet<(OpId, News)>,
    /// Rings when there is a datagram to relay.
    bell: Rc<Notify>,
}

/// What a tie says.
enum News {
    /// Its real end has sent its last datagram, or could not.
    Sent(Result<(), String>),
    Ended(Vec<ComponentId>, Box<Tied>),
    Panicked(ComponentId),
}

impl Joints {
    pub fn new(lab: &Arc<Lab>, seed: u64) -> Self {
        Self { lab: lab.clone(), seed, open: BTreeMap::new(), ties: JoinSet::new(), bell: Rc::default() }
    }

    pub fn has(&self, id: OpId) -> bool {
        self.open.contains_key(&id)
    }

    /// Ties the real end of the member's transfer with each of `across` to the model.
    pub fn begin(
        &mut self,
        stage: &RealStage,
        (member, id, test): (ComponentId, OpId, TestId),
        load: Load,
        across: &[ComponentId],
        has_real_share: bool,
    ) {
        let member_is_real = !self.lab[member].machine.modelled;
        let real_sends = member_is_real == load.is_outward();
        let mut joint = Joint {
            member,
            is_tcp: load.kind() == TransferKind::Tcp,
            model: Share::default(),
            real: has_real_share.then(Share::default),
            progress: HashMap::new(),
            gone: HashMap::new(),
            open_ties: 0,
            sending: 0,
            sent: Outcome::DONE,
            relays: Vec::new(),
            tied: Vec::new(),
            failure: None,
            cancel: CancellationToken::new(),
            finished: false,
            transferred: false,
        };
        // A real member sends a multicast once, for all its modelled listeners.
        let together = if real_sends && load.kind() == TransferKind::Multicast { across.len() } else { 1 };
        for peers in across.chunks(together).map(<[_]>::to_vec) {
            let real = if member_is_real { member } else { peers[0] };
            let Some(session) = stage.session(real) else { continue };
            let (sender, progress) = watch::channel(0);
            let seed = downbeat_core::random::Stream::new(self.seed ^ id.0, &self.lab[peers[0]].name, "traffic").bits();
            let (cancel, peer_gone) = (joint.cancel.clone(), joint.gone.entry(peers[0]).or_default().clone());
            let sending = (real_sends && !joint.is_tcp).then(|| {
                let (sending, sent) = oneshot::channel();
                joint.sending += 1;
                self.ties.spawn_local(
                    sent.map(move |sent| (id, News::Sent(sent.unwrap_or(Err("it could not send".into()))))),
                );
                sending
            });
            let is_relayed = real_sends && load.datagrams().is_some_and(|datagrams| datagrams.rate.is_some());
            let relay = is_relayed.then(|| Relay { come: Rc::default(), bell: self.bell.clone() });
            joint.relays.extend(relay.iter().map(|relay| relay.come.clone()));
            let tie = Tie { session, test, load, real_sends, seed, progress, cancel, peer_gone, sending, relay };
            joint.progress.insert(peers[0], sender);
            joint.open_ties += 1;
            let news = move |tied: Result<_, _>| {
                (id, tied.map_or(News::Panicked(real), |tied| News::Ended(peers, Box::new(tied))))
            };
            self.ties.spawn_local(AssertUnwindSafe(tie.run()).catch_unwind().map(news));
        }
        self.open.insert(id, joint);
    }

    /// The conductor no longer waits for its outcome, but still does for its counts.
    pub fn cancel(&mut self, id: OpId) {
        if let Some(joint) = self.open.get_mut(&id) {
            joint.cancel.cancel();
            joint.finished = true;
            if joint.transferred {
                self.open.remove(&id);
            }
        }
    }

    /// A component is dropped or reboots. The model ends its own legs, but a real leg may have outlasted that.
    pub fn cut_off(&self, member: ComponentId) {
        self.open.values().filter_map(|joint| joint.gone.get(&member)).for_each(CancellationToken::cancel);
    }

    pub fn cancel_all_of(&mut self, member: ComponentId) {
        let own = self.open.iter().filter(|(_, joint)| joint.member == member && !joint.finished);
        own.map(|(&id, _)| id).collect::<Vec<_>>().into_iter().for_each(|id| self.cancel(id));
    }

    /// Lets each tie go as far as the model has, and the model as far as each real sender has.
    pub fn follow(&self, simulation: &Simulation) {
        let mut network = simulation.network();
        for (&id, joint) in &self.open {
            network.progress(joint.member, id, |peer, bytes| joint.advance(peer, bytes));
            if !joint.relays.is_empty() {
                network.relay(joint.member, id, joint.relays.iter().map(|come| come.get()), joint.open_ties == 0);
            }
        }
    }

    pub fn hear(&mut self, id: OpId, side: Side, event: Event, events: &mut Vec<Event>) {
        let Some(joint) = self.open.get_mut(&id) else { return };
        if let (Side::Model, Event::Transferred { transfers, .. }) = (side, &event) {
            transfers.iter().for_each(|row| joint.advance(joint.peer_in(row), row.bytes_received.unwrap_or(0)));
            joint.progress.clear();
        }
        match (if side == Side::Model { Some(&mut joint.model) } else { joint.real.as_mut() }, event) {
            (Some(share), Event::Finished { outcome, .. }) => share.outcome = Some(outcome),
            (Some(share), Event::Transferred { transfers, .. }) => share.rows = Some(transfers),
            _ => {}
        }
        self.settle(id, events);
    }

    /// Waits until some ties have ended, or have a datagram to relay. Dropping this loses nothing.
    pub async fn ties_stirred(&mut self, events: &mut Vec<Event>) {
        let first = tokio::select! {
        biased;
        Some(first) = self.ties.join_next() => first,
        () = self.bell.notified() => return,
        };
        let ended: Vec<_> = [first].into_iter().chain(std::iter::from_fn(|| self.ties.try_join_next())).collect();
        for (id, news) in ended.into_iter().flatten() {
            let Some(joint) = self.open.get_mut(&id) else { continue };
            *(if matches!(news, News::Sent(_)) { &mut joint.sending } else { &mut joint.open_ties }) -= 1;
            match news {
                News::Sent(Ok(())) => {}
                News::Sent(Err(why)) => joint.sent = Outcome::failed(why),
                News::Ended(peers, tied) => joint.tied.push((peers, *tied)),
                News::Panicked(component) => {
                    events.push(Event::Panicked { component, why: "a panic in its stand-in".into() })
                }
            }
            self.settle(id, events);
        }
    }

    /// Reports whatever has become complete.
    fn settle(&mut self, id: OpId, events: &mut Vec<Event>) {
        let Some(joint) = self.open.get_mut(&id) else { return };
        if joint.open_ties == 0 && joint.model.rows.is_some() {
            joint.correct_rows();
        }
        if !joint.finished
            && let Some(outcome) = joint.outcome()
        {
            joint.finished = true;
            events.push(Event::Finished { id, outcome });
        }
        if !joint.transferred && joint.open_ties == 0 && joint.shares().all(|share| share.rows.is_some()) {
            joint.transferred = true;
            let transfers = joint.shares().flat_map(|share| share.rows.iter().flatten().cloned()).collect();
            events.push(Event::Transferred { id, transfers });
        }
        if joint.finished && joint.transferred {
            self.open.remove(&id);
        }
    }
}

impl Joint {
    fn shares(&self) -> impl Iterator<Item = &Share> {
        self.real.iter().chain([&self.model])
    }

    fn peer_in(&self, row: &Transfer) -> ComponentId {
        if row.sender == self.member { row.receiver } else { row.sender }
    }

    fn advance(&self, peer: ComponentId, bytes: u64) {
        if let Some(progress) = self.progress.get(&peer) {
            progress.send_if_modified(|known| std::mem::replace(known, bytes) != bytes);
        }
    }

    /// Puts what the real ends counted into the model's rows, once.
    fn correct_rows(&mut self) {
        let (tied, mut rows) = (std::mem::take(&mut self.tied), self.model.rows.take().unwrap_or_default());
        let of_peer: HashMap<_, _> =
            tied.iter().flat_map(|(peers, tied)| peers.iter().map(move |&peer| (peer, tied))).collect();
        for row in &mut rows {
            of_peer.get(&self.peer_in(row)).inspect(|tied| tied.correct(row));
        }
        let failure = tied.into_iter().find_map(|(_, tied)| tied.failure);
        if rows.iter().all(|row| row.outcome != Ending::Ok) {
            self.failure = self.failure.take().or(failure);
        }
        self.model.rows = Some(rows);
    }

    /// A `send` ends when its last byte has arrived both in the model and really. It fails only if no peer got it.
    fn outcome(&self) -> Option<Outcome> {
        let is_waiting = self.sending > 0 || self.is_tcp && (self.open_ties > 0 || self.model.rows.is_none());
        if is_waiting || self.real.as_ref().is_some_and(|share| share.outcome.is_none()) {
            return None;
        }
        // A relayed stream ends when its real sender has, and the model goes on with what is late.
        let own = if self.relays.is_empty() { self.model.outcome.clone()? } else { self.sent.clone() };
        let real = self.real.as_ref().and_then(|share| share.outcome.as_ref());
        let model = self.failure.clone().map_or(own, Outcome::failed);
        Some(if real.is_some_and(|real| real.result.is_ok()) { Outcome::ok(Answer::Nothing) } else { model })
    }
}
