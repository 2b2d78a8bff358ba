//! The path that commands and their outcomes take. Over a wire it is instant, and in-band it is the Wi-Fi.

use std::collections::VecDeque;

use downbeat_core::lab::{Component, Control};
use downbeat_core::{ComponentId, Nanos, OpId, TestId};
use downbeat_net::Direction;
use downbeat_operations::{Event, Lifecycle, Op, Outcome};

use crate::machine::needs_no_machine;
use crate::timers::Alarm;
use crate::world::{Mail, World};

/// Bytes of IP, TCP and TLS around a packet of messages, and of one message: guesses.
const ENVELOPE: usize = 80;
const LETTER: usize = 100;
const LETTERS_IN_A_PACKET: usize = 14;
/// Linux's shortest retransmission timeout.
const RESEND_AFTER: Nanos = Nanos::millis(200);
/// Packets lost in a row before a laptop that is still associated counts as silent: a guess.
const LOSSES_TO_SILENCE: u32 = 5;

enum Letter {
    Perform(OpId, TestId, Op),
    Finished(OpId, Outcome),
}

impl Letter {
    fn id(&self) -> OpId {
        let (Self::Perform(id, ..) | Self::Finished(id, _)) = self;
        *id
    }
}

/// One direction of a path.
#[derive(Default)]
struct Lane {
    letters: VecDeque<Letter>,
    /// How many of them the packet on its way carries, while one is on its way or waits to be sent again.
    carried: Option<usize>,
}

#[derive(Default)]
pub struct Path {
    pub in_band: bool,
    pub unplugged: bool,
    /// The conductor expects no answer during a reboot.
    pub rebooting: bool,
    silent: bool,
    losses: u32,
    /// By `Direction`.
    lanes: [Lane; 2],
}

impl Path {
    pub fn new(component: &Component) -> Self {
        Self { in_band: component.control == Control::InBand && component.station().is_some(), ..Self::default() }
    }
}

impl World {
    fn is_direct(&self, component: ComponentId) -> bool {
        self.paths.get(component.index()).is_none_or(|path| !path.in_band && !path.unplugged)
    }

    pub fn perform(&mut self, component: ComponentId, id: OpId, test: TestId, op: Op) {
        let is_cleanup = needs_no_machine(&op) || op == Lifecycle::Revive.into();
        if op == Lifecycle::Silence.into() {
            self.withdraw(component, |letter| matches!(letter, Letter::Perform(..)));
        }
        if is_cleanup || self.is_direct(component) {
            self.mail.push((component, Mail::Perform(id, test, op)));
        } else {
            self.post(component, Direction::ToMember, Letter::Perform(id, test, op));
        }
    }

    pub fn cancel(&mut self, component: ComponentId, id: OpId) {
        self.withdraw(component, |letter| letter.id() == id);
        self.mail.push((component, Mail::Cancel(id)));
    }

    pub fn finish(&mut self, component: ComponentId, id: OpId, outcome: Outcome) {
        if self.is_direct(component) {
            self.finish_at_once(id, outcome);
        } else {
            self.post(component, Direction::ToConductor, Letter::Finished(id, outcome));
        }
    }

    /// For an answer that gets out before the path is cut.
    pub fn finish_at_once(&self, id: OpId, outcome: Outcome) {
        self.outbox.push(Event::Finished { id, outcome });
    }

    /// An op will never be begun.
    pub fn abandon(&self, id: OpId, op: &Op) {
        if op.is_traffic() {
            self.outbox.push(Event::Transferred { id, transfers: Vec::new() });
        }
    }

    fn post(&mut self, component: ComponentId, direction: Direction, letter: Letter) {
        self.paths[component.index()].lanes[direction as usize].letters.push_back(letter);
        self.tend_path(component);
    }

    fn withdraw(&mut self, component: ComponentId, chosen: impl Fn(&Letter) -> bool) {
        for direction in 0..2 {
            while let Some(lane) = self.paths.get_mut(component.index()).map(|path| &mut path.lanes[direction])
                && let Some(place) = lane.letters.iter().position(&chosen)
            {
                lane.carried = lane.carried.map(|carried| carried - usize::from(place < carried));
                if let Some(Letter::Perform(id, _, op)) = lane.letters.remove(place) {
                    self.abandon(id, &op);
                }
            }
        }
    }

    /// Tells the conductor if the path has gone down or come back, and sends what waits on it.
    pub fn tend_path(&mut self, component: ComponentId) {
        let (now, online) = (self.now(), self.network.is_online(component));
        let path = &mut self.paths[component.index()];
        let is_up = !path.unplugged && (online || !path.in_band);
        if path.lanes.iter().all(|lane| lane.letters.is_empty()) {
            path.losses = 0;
        }
        let silent = (!is_up || path.losses >= LOSSES_TO_SILENCE) && !path.rebooting;
        if std::mem::replace(&mut path.silent, silent) != silent {
            self.outbox.push(if silent {
                Event::Silent { component, since: now }
            } else {
                Event::Answering { component }
            });
        }
        for direction in [Direction::ToMember, Direction::ToConductor] {
            let path = &mut self.paths[component.index()];
            let lane = &mut path.lanes[direction as usize];
            let waiting = lane.letters.len();
            if !is_up || waiting == 0 || lane.carried.is_some() {
                continue;
            }
            if path.in_band {
                let carried = *lane.carried.insert(waiting.min(LETTERS_IN_A_PACKET));
                self.network.message(component, direction, (ENVELOPE + carried * LETTER) as u16);
            } else {
                self.deliver(component, direction, waiting);
            }
        }
    }

    pub fn message_ended(&mut self, component: ComponentId, direction: Direction, arrived: bool) {
        let path = &mut self.paths[component.index()];
        if arrived {
            path.losses = 0;
            let carried = path.lanes[direction as usize].carried.take();
            self.deliver(component, direction, carried.unwrap_or(0));
        } else {
            path.losses += 1;
            self.timers.set(self.network.now() + RESEND_AFTER, Alarm::Resend(component, direction));
        }
        self.tend_path(component);
    }

    pub fn resend(&mut self, component: ComponentId, direction: Direction) {
        self.paths[component.index()].lanes[direction as usize].carried = None;
        self.tend_path(component);
    }

    fn deliver(&mut self, component: ComponentId, direction: Direction, count: usize) {
        for letter in self.paths[component.index()].lanes[direction as usize].letters.drain(..count) {
            match letter {
                Letter::Perform(id, test, op) => self.mail.push((component, Mail::Perform(id, test, op))),
                Letter::Finished(id, outcome) => self.outbox.push(Event::Finished { id, outcome }),
            }
        }
    }
}
