//! Connections that stay open, and carry messages both ways.
//!
//! Each is two [`Connection`]s, one for each way. A message starts a new segment, and acknowledges what had come the
//! other way when it was written.

use std::collections::VecDeque;

use downbeat_core::{Bytes, ComponentId, Nanos};

use super::{Connection, SEGMENT};
use crate::{Network, Notice, Ns};

/// Its owner closes it, even after a notice that it broke.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Socket {
    up: u32,
    down: u32,
}

/// Up is from the side that opened the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Up,
    Down,
}

/// What one way of a kept connection knows beyond its own segments.
pub struct Kept {
    other_way: u32,
    /// Until they are acknowledged. The first few have been `delivered`.
    messages: VecDeque<Message>,
    delivered: usize,
    /// When the first that has not been delivered began to arrive.
    first_byte: Option<Nanos>,
    /// When the handshake was answered.
    opened: Nanos,
}

struct Message {
    name: u64,
    /// How many segments there are up to its end, and the payload of its last.
    end: u64,
    tail: u64,
    /// How many segments of the other way it acknowledges.
    acknowledges: u64,
}

impl Kept {
    fn message_of(&self, segment: u64) -> &Message {
        &self.messages[self.messages.partition_point(|message| message.end <= segment)]
    }

    pub fn payload(&self, segment: u64) -> u64 {
        let message = self.message_of(segment);
        if segment + 1 == message.end { message.tail } else { SEGMENT }
    }

    /// Gives up the messages that are on their way, and says how many they were.
    fn abandon(&mut self) -> usize {
        self.messages.len() - std::mem::replace(&mut self.delivered, self.messages.len())
    }
}

impl Network {
    /// Opens a connection. Messages up may be written at once, and wait for the handshake.
    pub fn connect(&mut self, client: ComponentId, server: ComponentId) -> Socket {
        let up = self.connections.insert(Connection::kept(client.0, server.0, Way::Up)) as u32;
        let down = self.connections.insert(Connection::kept(server.0, client.0, Way::Down)) as u32;
        for (id, other_way) in [(up, down), (down, up)] {
            let kept =
                Kept { other_way, messages: VecDeque::new(), delivered: 0, first_byte: None, opened: Nanos::NEVER };
            self.connections[id as usize].kept = Some(Box::new(kept));
        }
        self.open_connection(up);
        Socket { up, down }
    }

    /// Writes a message of at least one byte, behind any that are still on their way. A `Delivered` notice gives its
    /// `name` back, unless a `Broke` notice names it or an earlier one.
    pub fn transmit(&mut self, socket: Socket, way: Way, size: Bytes, name: u64) {
        let (id, other_way) = if way == Way::Up { (socket.up, socket.down) } else { (socket.down, socket.up) };
        let acknowledges = self.connections[other_way as usize].receiver.let_data_acknowledge();
        let (connection, size) = (&mut self.connections[id as usize], size.0.max(1));
        let end = connection.sender.append(size.div_ceil(SEGMENT), self.now);
        let kept = connection.kept.as_mut().expect("it is kept");
        while kept.messages.pop_front_if(|message| message.end <= connection.sender.acknowledged).is_some() {
            kept.delivered -= 1;
        }
        kept.messages.push_back(Message { name, end, tail: (size - 1) % SEGMENT + 1, acknowledges });
        self.messages += 1;
        self.resume_sending(id);
    }

    /// When its client could first send on it, or never if it cannot yet.
    pub fn opened(&self, socket: Socket) -> Nanos {
        self.connections[socket.up as usize].kept.as_ref().map_or(Nanos::NEVER, |kept| kept.opened)
    }

    /// Both ends forget it at once.
    pub fn close(&mut self, socket: Socket) {
        for id in [socket.up, socket.down] {
            self.messages -= self.kept(id).abandon();
            self.forget_connection(id);
        }
    }

    fn kept(&mut self, id: u32) -> &mut Kept {
        self.connections[id as usize].kept.as_mut().expect("it is kept")
    }

    pub(super) fn kept_opened(&mut self, id: u32, round_trip: Ns) {
        let Some(kept) = &mut self.connections[id as usize].kept else { return };
        kept.opened = Nanos(self.now);
        let other_way = kept.other_way;
        self.connections[other_way as usize].sender.measured(round_trip);
    }

    /// The receiver has just taken a segment, `ahead` places past the one that was `due`.
    pub(super) fn kept_segment_arrived(&mut self, id: u32, due: u64, ahead: u64) {
        let (now, received, kept) = (Nanos(self.now), self.connections[id as usize].receiver.received, self.kept(id));
        let (other_way, acknowledges) = (kept.other_way, kept.message_of(due + ahead).acknowledges);
        if ahead == 0 {
            kept.first_byte.get_or_insert(now);
        }
        loop {
            let kept = self.kept(id);
            let Some(whole) = kept.messages.get(kept.delivered).filter(|message| message.end <= received) else {
                break;
            };
            let (name, next_has_begun) = (whole.name, received > whole.end);
            let first_byte = std::mem::replace(&mut kept.first_byte, next_has_begun.then_some(now)).unwrap_or(now);
            kept.delivered += 1;
            self.messages -= 1;
            self.notify(Notice::Delivered { name, first_byte });
        }
        self.acknowledge_with_data(other_way, acknowledges);
    }

    /// Its sender has had its last try. If only ACKs were lost, nobody is waiting to hear of it.
    pub(super) fn kept_gave_up(&mut self, id: u32, why: &'static str) {
        let kept = self.kept(id);
        match kept.messages.get(kept.delivered).map(|message| message.name) {
            Some(name) => {
                self.messages -= self.kept(id).abandon();
                self.notify(Notice::Broke { name, why });
            }
            None => self.acknowledge_with_data(id, self.connections[id as usize].receiver.received),
        }
    }
}
