//! The simulated stage: an actor for each component, and a clock that jumps when they are all at rest.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::sync::Arc;

use downbeat_core::{ComponentId, Lab, Nanos, OpId, TestId};
use downbeat_net::{Balance, Network};
use downbeat_operations::{Command, Event, Op, Presence};
use downbeat_stage::{Backend, Component, Outbox, Stage};

use crate::world::{Mail, Shared, World};
use crate::{Carried, Input, Model};

/// `wait` returns after this much time, this many samples or a [`Network::STINT`], so that samples never pile up
/// and an interrupt is soon seen.
const LONGEST_WAIT: Nanos = Nanos::secs(3600);
const MOST_SAMPLES: usize = 2048;

pub struct Simulation {
    world: Shared,
    /// The lab's components, and then the conductor's own machine.
    actors: Vec<Component<Guarded>>,
    outbox: Outbox,
    /// Whether an actor may have mail that it has not handled.
    stirred: bool,
    interval: Nanos,
    next_sample: Nanos,
    test: TestId,
}

impl Simulation {
    /// Call it inside [`downbeat_stage::block_on`]. The network is sampled every `interval`.
    pub fn new(lab: Arc<Lab>, seed: u64, interval: Nanos) -> Self {
        Self::with(lab, seed, interval, |_, model| Box::new(model))
    }

    /// As [`Simulation::new`], where `backend` may wrap or replace each component's model.
    pub fn with(
        lab: Arc<Lab>,
        seed: u64,
        interval: Nanos,
        mut backend: impl FnMut(ComponentId, Model) -> Box<dyn Backend<Input = Input>>,
    ) -> Self {
        let outbox = Outbox::default();
        let world = Rc::new(RefCell::new(World::new(lab.clone(), seed, outbox.clone())));
        let actors = lab.ids().chain([ComponentId::CONDUCTOR]).map(|id| {
            let backend = backend(id, Model::new(id, &lab, seed, world.clone()));
            Component::start(id, Guarded { id, backend, world: world.clone(), beginning: None }, &outbox)
        });
        let interval = interval.max(Nanos(1));
        Self {
            actors: actors.collect(),
            world,
            outbox,
            stirred: false,
            interval,
            next_sample: interval,
            test: TestId(0),
        }
    }

    /// The network's account of every byte so far.
    pub fn balance(&self) -> Balance {
        self.world.borrow().network.balance()
    }

    /// For a mixed run, which puts real packets on it and follows its transfers. Let go of it before `wait`.
    pub fn network(&self) -> RefMut<'_, Network> {
        RefMut::map(self.world.borrow_mut(), |world| &mut world.network)
    }

    /// Tells what has become of the messages from [`Self::carry`], in order.
    pub fn take_carried(&self, visit: impl FnMut(Carried)) {
        self.world.borrow_mut().carried.drain(..).for_each(visit);
    }

    /// When it next has something to do, unless a command comes first.
    pub fn next_due(&self) -> Nanos {
        let world = self.world.borrow();
        let at_rest = !self.stirred && world.mail.is_empty() && self.outbox.is_empty();
        if at_rest { world.next_alarm().min(world.network.next_due()).min(self.next_sample) } else { world.now() }
    }

    fn send_mail(&mut self) {
        for (component, mail) in self.world.borrow_mut().mail.drain(..) {
            let actor = &self.actors[component.index().min(self.actors.len() - 1)];
            match mail {
                Mail::Perform(id, test, op) => actor.perform(id, test, op),
                Mail::Cancel(id) => actor.cancel(id),
                Mail::Tell(input) => actor.tell(input),
            }
            self.stirred = true;
        }
    }

    /// Does all that can be done at the present time.
    async fn settle(&mut self) {
        loop {
            self.send_mail();
            if !std::mem::take(&mut self.stirred) {
                return;
            }
            self.outbox.settled().await;
            let now = self.now();
            self.world.borrow_mut().advance(now);
        }
    }

    fn cut(&mut self, mut sink: impl FnMut(Event)) {
        let mut world = self.world.borrow_mut();
        world.network.cut(self.test, |sample| sink(Event::Sampled(sample)));
        world.sample_queues(self.test, sink);
        self.next_sample = world.now() + self.interval;
    }
}

impl Stage for Simulation {
    fn presence(&self) -> Vec<Presence> {
        vec![Presence::Simulated; self.actors.len() - 1]
    }

    fn now(&self) -> Nanos {
        self.world.borrow().now()
    }

    fn command(&mut self, command: Command) {
        match command {
            Command::Perform { component, id, test, op } => self.world.borrow_mut().perform(component, id, test, op),
            Command::Cancel { component, id } => self.world.borrow_mut().cancel(component, id),
            // A model never gives up on the run, and has no process that could ask for anything.
            Command::ExpectSilence { .. } | Command::Reply { .. } => {}
            Command::Cut { test } => {
                let outbox = self.outbox.clone();
                self.cut(|event| outbox.push(event));
                self.test = test;
            }
            Command::ReadAirtime(query) => {
                let busy = self.world.borrow_mut().network.busy_times().into_iter().map(Some).collect();
                self.outbox.push(Event::Airtime { query, busy });
            }
            Command::Peek(query) => {
                let network = &mut self.world.borrow_mut().network;
                let (samples, transfers) = (network.peek_samples(self.test), network.peek_transfers());
                self.outbox.push(Event::Peeked { query, samples, transfers });
            }
        }
    }

    async fn wait(&mut self, until: Nanos, events: &mut Vec<Event>) {
        let (began, before) = (self.now(), events.len());
        let enough = self.network().bytes_sent() + Network::STINT;
        let until_at_most = until.min(began + LONGEST_WAIT).max(began);
        loop {
            self.settle().await;
            let now = self.now();
            if now >= self.next_sample {
                self.cut(|event| events.push(event));
            }
            let is_over =
                now >= until_at_most || events.len() - before >= MOST_SAMPLES || self.network().bytes_sent() > enough;
            if is_over || !self.outbox.is_empty() || until == Nanos::NEVER && self.is_idle() {
                return self.outbox.drain_into(events);
            }
            self.world.borrow_mut().advance(until_at_most.min(self.next_sample));
        }
    }

    fn is_idle(&self) -> bool {
        let world = self.world.borrow();
        let at_rest = !self.stirred && world.mail.is_empty() && self.outbox.is_empty();
        at_rest && world.next_alarm() == Nanos::NEVER && world.network.is_idle()
    }

    async fn close(self) {}
}

/// Any backend, with the promise that a traffic op gets its `Transferred` even if beginning it panics.
struct Guarded {
    id: ComponentId,
    backend: Box<dyn Backend<Input = Input>>,
    world: Shared,
    beginning: Option<OpId>,
}

impl Backend for Guarded {
    type Input = Input;

    fn perform(&mut self, id: OpId, test: TestId, op: Op) {
        self.beginning = op.is_traffic().then_some(id);
        self.backend.perform(id, test, op);
        self.beginning = None;
    }

    fn cancel(&mut self, id: OpId) {
        self.backend.cancel(id);
    }

    fn receive(&mut self, input: Input) {
        self.backend.receive(input);
    }

    fn recover(&mut self) {
        if let Some(id) = self.beginning.take().filter(|&id| !self.world.borrow().network.is_carrying(self.id, id)) {
            self.world.borrow().outbox.push(Event::Transferred { id, transfers: Vec::new() });
        }
        self.backend.recover();
    }
}
