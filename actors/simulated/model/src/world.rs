//! What all models share: the network, the clock, and the way back to the conductor.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use downbeat_core::record::Level;
use downbeat_core::{ComponentId, Lab, Nanos, OpId, TestId};
use downbeat_net::{Network, Notice};
use downbeat_operations::{Event, Op};
use downbeat_stage::Outbox;

use crate::Input;
use crate::control::Path;
use crate::file_port::FilePort;
use crate::model::Happening;
use crate::outside::{Carried, is_outside};
use crate::queues::Queues;
use crate::requests::Requests;
use crate::timers::{Alarm, TimerId, Timers};

pub type Shared = Rc<RefCell<World>>;

/// Something for a component's actor.
pub enum Mail {
    Perform(OpId, TestId, Op),
    Cancel(OpId),
    Tell(Input),
}

pub struct World {
    pub lab: Arc<Lab>,
    pub network: Network,
    pub timers: Timers,
    /// By `Direction`.
    pub file_ports: [FilePort; 2],
    pub paths: Vec<Path>,
    pub requests: Requests,
    pub queues: Queues,
    pub carried: Vec<Carried>,
    pub outbox: Outbox,
    pub mail: Vec<(ComponentId, Mail)>,
    notices: Vec<Notice>,
}

impl World {
    pub fn new(lab: Arc<Lab>, seed: u64, outbox: Outbox) -> Self {
        let mut world = Self {
            network: Network::new(lab.clone(), seed),
            timers: Timers::default(),
            file_ports: Default::default(),
            paths: lab.components.iter().map(Path::new).collect(),
            requests: Requests::default(),
            queues: Queues::default(),
            carried: Vec::new(),
            lab,
            outbox,
            mail: Vec::new(),
            notices: Vec::new(),
        };
        world.advance(Nanos::ZERO);
        // No model has asked for anything yet.
        world.mail.clear();
        world
    }

    pub fn now(&self) -> Nanos {
        self.network.now()
    }

    pub fn tell_after(&mut self, wait: Nanos, component: ComponentId, happening: Happening) -> TimerId {
        self.timers.set(self.now() + wait, Alarm::Tell(component, Input(happening)))
    }

    fn tell(&mut self, component: ComponentId, happening: Happening) {
        self.mail.push((component, Mail::Tell(Input(happening))));
    }

    /// When a model next has something to do, apart from what the network may tell it.
    pub fn next_alarm(&self) -> Nanos {
        self.timers.next().min(self.file_ports[0].next()).min(self.file_ports[1].next())
    }

    /// Runs to `until`, or to the first moment before it at which something happens, and passes that on.
    pub fn advance(&mut self, until: Nanos) {
        self.network.advance(until.min(self.next_alarm()));
        let mut notices = std::mem::take(&mut self.notices);
        self.network.take_notices(&mut notices);
        notices.drain(..).for_each(|notice| self.heed(notice));
        self.notices = notices;
        let now = self.now();
        while let Some(alarm) = self.timers.pop_due(now) {
            match alarm {
                Alarm::Tell(component, input) => self.mail.push((component, Mail::Tell(input))),
                Alarm::Resend(component, direction) => self.resend(component, direction),
                Alarm::Served(pool) => self.tend_queue(&pool),
            }
        }
        while let Some((component, id)) = self.file_ports.iter_mut().find_map(|port| port.pop_due(now)) {
            self.tell(component, Happening::Ended(id, Ok(())));
        }
    }

    fn heed(&mut self, notice: Notice) {
        match notice {
            Notice::Finished { owner, id, result } => self.tell(owner, Happening::Ended(id, result)),
            Notice::Transferred { id, transfers } => self.outbox.push(Event::Transferred { id, transfers }),
            Notice::Delivered { name, .. } if is_outside(name) => {
                self.carried.push(Carried { name: name as u32, result: Ok(()) })
            }
            Notice::Broke { name, why } if is_outside(name) => {
                self.carried.push(Carried { name: name as u32, result: Err(why) })
            }
            Notice::Delivered { name, first_byte } => self.delivered(OpId(name), first_byte),
            Notice::Broke { name, why } => self.fail_request(OpId(name), why),
            Notice::Message { laptop, direction, arrived } => self.message_ended(laptop, direction, arrived),
            Notice::Left { laptop } => self.tend_path(laptop),
            Notice::Joined { laptop, access_point, moved } => {
                if moved {
                    self.note(laptop, "roamed", Level::Info, format!("moved to {}", self.lab[access_point].name));
                }
                self.tell(laptop, Happening::Joined(Ok(())));
                self.tend_path(laptop);
            }
            Notice::Stranded { laptop, why } => {
                self.note(laptop, "unassociated", Level::Warning, format!("is on no access point: {why}"));
                self.tell(laptop, Happening::Joined(Err(why.into())));
                self.tend_path(laptop);
            }
        }
    }

    fn note(&self, component: ComponentId, kind: &'static str, level: Level, message: String) {
        self.outbox.push(Event::Noted { component: Some(component), kind, level, message });
    }
}
