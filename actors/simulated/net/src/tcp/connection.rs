//! One connection on the network: its handshake, its packets and its timer.

use downbeat_core::record::{Ending, Transfer, TransferKind};

use super::SEGMENT;
use super::kept::{Kept, Way};
use super::receiver::Receiver;
use super::sender::{FIRST_TIMEOUT, MOST_TIMEOUT, Sender};
use crate::agenda::Timer;
use crate::packet::{IP_HEADER, Kind, Packet};
use crate::traffic::blank_row;
use crate::{NEVER, Network, Ns};

/// IP, TCP and the timestamp option.
const HEADERS: u32 = IP_HEADER + 20 + 12;
/// What a SYN's options, or one SACK block, add.
const SYN_OPTIONS: u32 = 8;
const SACK_OPTION: u32 = 12;
/// Linux's tcp_syn_retries and tcp_retries2, which give up after about 2 and 15 minutes.
const SYN_RETRIES: u32 = 6;
const DATA_RETRIES: u32 = 15;
/// Its tcp_synack_retries, and its tcp_syn_linear_timeouts: the further SYNs that go before the wait starts to double.
const SYN_ACK_RETRIES: u32 = 5;
const LINEAR_SYNS: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// The opener sends this packet until it is answered.
    Opening(Kind),
    Open,
    Closed,
}

pub struct Connection {
    /// Its job and its row there, until the last byte arrives or it fails.
    report_to: Option<(u32, u32)>,
    pub from: u32,
    pub to: u32,
    /// Whether the receiver opened it.
    fetched: bool,
    flags: u8,
    size: u64,
    state: State,
    opening_tries: u32,
    opening_deadline: Ns,
    /// The listener sends its SYN-ACK again too.
    answer_tries: u32,
    answer_deadline: Ns,
    syn_stamp: Ns,
    pub(super) sender: Sender,
    pub(super) receiver: Receiver,
    /// Set if it is one way of a kept connection, which has no `size` and no job.
    pub(super) kept: Option<Box<Kept>>,
    segments_sent: u64,
    segments_received: u64,
    in_flight: u32,
    /// The earliest timer that is set for it.
    timer: Ns,
}

impl Connection {
    pub fn new(report_to: (u32, u32), from: u32, to: u32, size: u64, fetched: bool, is_control: bool) -> Self {
        Self {
            report_to: Some(report_to),
            from,
            to,
            fetched,
            flags: if is_control { Packet::SPARED } else { 0 },
            size,
            state: State::Opening(Kind::Syn),
            opening_tries: 0,
            opening_deadline: NEVER,
            answer_tries: 0,
            answer_deadline: NEVER,
            syn_stamp: 0,
            sender: Sender::new(size.div_ceil(SEGMENT).max(1)),
            receiver: Receiver::new(),
            kept: None,
            segments_sent: 0,
            segments_received: 0,
            in_flight: 0,
            timer: NEVER,
        }
    }

    /// The way down is open from the start, since nothing is written to it before something has come up.
    pub(super) fn kept(from: u32, to: u32, way: Way) -> Self {
        let state = if way == Way::Up { State::Opening(Kind::Syn) } else { State::Open };
        Self { report_to: None, state, sender: Sender::new(0), ..Self::new((0, 0), from, to, u64::MAX, false, false) }
    }

    pub fn row(&self, start: Ns, end: Ns, outcome: Ending) -> Transfer {
        Transfer {
            bytes_sent: Some((self.sender.sent * SEGMENT).min(self.size)),
            bytes_received: Some((self.receiver.received * SEGMENT).min(self.size)),
            packets_sent: Some(self.segments_sent),
            packets_received: Some(self.segments_received),
            ..blank_row(self.from, self.to, TransferKind::Tcp, start, end, outcome)
        }
    }

    pub fn follow_linux(&mut self) {
        if !self.sender.follows_linux() {
            self.sender.follow_linux();
            self.receiver.hurry();
        }
    }

    /// How long the opener waits for an answer to its next try, unless it has had its last.
    fn opening_wait(&self) -> Option<Ns> {
        let tries = self.opening_tries;
        match (self.state, self.sender.follows_linux()) {
            (_, false) => (tries <= SYN_RETRIES).then(|| FIRST_TIMEOUT << tries),
            (State::Opening(Kind::Syn), true) => {
                (tries <= SYN_RETRIES + LINEAR_SYNS).then(|| FIRST_TIMEOUT << tries.saturating_sub(LINEAR_SYNS))
            }
            // The request of a `fetch` is data.
            (_, true) => (tries <= DATA_RETRIES).then(|| (self.sender.timeout() << tries).min(MOST_TIMEOUT)),
        }
    }

    fn has_arrived(&self) -> bool {
        self.receiver.received > 0 && self.receiver.received * SEGMENT >= self.size
    }
}

impl Network {
    pub(crate) fn open_connection(&mut self, id: u32) {
        self.send_opening(id);
        self.tend(id);
    }

    fn send_opening(&mut self, id: u32) {
        let connection = &mut self.connections[id as usize];
        let State::Opening(kind) = connection.state else { return };
        connection.opening_deadline = self.now + connection.opening_wait().expect("it has a try left");
        self.send_tcp(id, kind, 0, SYN_OPTIONS, self.now);
    }

    fn send_syn_ack(&mut self, id: u32) {
        let connection = &mut self.connections[id as usize];
        let repeats = connection.state == State::Opening(Kind::Syn) && connection.answer_tries < SYN_ACK_RETRIES;
        connection.answer_deadline =
            if repeats { self.now + (FIRST_TIMEOUT << connection.answer_tries) } else { NEVER };
        let stamp = connection.syn_stamp;
        self.send_tcp(id, Kind::SynAck, 0, SYN_OPTIONS, stamp);
    }

    #[inline]
    fn send_tcp(&mut self, id: u32, kind: Kind, number: u64, beyond_headers: u32, stamp: Ns) {
        let connection = &mut self.connections[id as usize];
        let from_sender = match kind {
            Kind::Syn | Kind::Opened => !connection.fetched,
            Kind::SynAck => connection.fetched,
            kind => matches!(kind, Kind::Segment | Kind::LastAck),
        };
        let (from, to) = if from_sender { (connection.from, connection.to) } else { (connection.to, connection.from) };
        let packet = Packet::new(kind, id, to, HEADERS + beyond_headers, stamp);
        let (extent, flags) = (connection.receiver.reach(), connection.flags);
        connection.in_flight += 1;
        self.emit(from, Packet { number: number as u16, extent, flags, ..packet });
    }

    fn send_segments(&mut self, id: u32) {
        loop {
            let connection = &mut self.connections[id as usize];
            let Some(segment) = connection.sender.next_segment(self.now) else { return };
            self.send_segment(id, segment);
        }
    }

    #[inline(always)]
    fn send_segment(&mut self, id: u32, segment: u64) {
        let connection = &mut self.connections[id as usize];
        let payload = match &connection.kept {
            None => (connection.size - segment * SEGMENT).min(SEGMENT),
            Some(kept) => kept.payload(segment),
        };
        connection.segments_sent += 1;
        self.send_tcp(id, Kind::Segment, segment, payload as u32, self.now);
    }

    /// The last segment carries the sender's FIN, so the receiver's follows the ACK for everything.
    fn send_ack(&mut self, id: u32) {
        let connection = &mut self.connections[id as usize];
        let closes = connection.has_arrived();
        let receiver = &mut connection.receiver;
        receiver.deadline = NEVER;
        let (upto, options, echo) =
            (receiver.received, if receiver.reach() > 0 { SACK_OPTION } else { 0 }, receiver.echo);
        self.send_tcp(id, Kind::Ack, upto, options, echo);
        if closes {
            self.send_tcp(id, Kind::Fin, upto, 0, echo);
        }
    }

    pub(crate) fn tcp_arrived(&mut self, packet: Packet) {
        let (id, now) = (packet.handle, self.now);
        let connection = &mut self.connections[id as usize];
        match (packet.kind, connection.state) {
            (Kind::Segment, State::Open) => {
                let (due, is_kept) = (connection.receiver.received, connection.kept.is_some());
                let ahead = packet.number.wrapping_sub(due as u16) as i16;
                connection.segments_received += 1;
                if ahead != 0 && connection.sender.follows_linux() {
                    connection.receiver.hurry();
                }
                let (at_once, all) = (connection.receiver.take(now, ahead, packet.stamp), connection.has_arrived());
                if at_once || all {
                    self.send_ack(id);
                }
                if all {
                    self.report_connection(id, Ending::Ok, None);
                } else if is_kept && (0..128).contains(&ahead) {
                    self.kept_segment_arrived(id, due, ahead as u64);
                }
            }
            (Kind::Ack, State::Open) => {
                let advance = packet.number.wrapping_sub(connection.sender.acknowledged as u16) as i16;
                let upto = connection.sender.acknowledged.wrapping_add_signed(advance.into());
                if advance >= 0 && upto <= connection.receiver.received {
                    let sacks = connection.receiver.sacks(upto, packet.extent);
                    connection.sender.acknowledge(now, upto, sacks, packet.stamp);
                    if connection.sender.is_done() && connection.kept.is_none() {
                        connection.state = State::Closed;
                    }
                    self.send_segments(id);
                }
            }
            (Kind::Syn, State::Opening(_)) => {
                connection.syn_stamp = packet.stamp;
                self.send_syn_ack(id);
            }
            (Kind::SynAck, State::Opening(Kind::Syn)) => {
                connection.sender.measured(now - packet.stamp);
                (connection.state, connection.opening_tries) = (State::Opening(Kind::Opened), 0);
                connection.answer_deadline = NEVER;
                let fetched = connection.fetched;
                self.kept_opened(id, now - packet.stamp);
                self.send_opening(id);
                if !fetched {
                    self.begin_sending(id);
                }
            }
            (Kind::Opened, State::Opening(_)) => self.begin_sending(id),
            (Kind::Fin, _) => {
                connection.state = State::Closed;
                self.send_tcp(id, Kind::LastAck, 0, 0, now);
            }
            _ => {}
        }
        self.connections[id as usize].in_flight -= 1;
        self.tend(id);
    }

    fn begin_sending(&mut self, id: u32) {
        let connection = &mut self.connections[id as usize];
        (connection.state, connection.opening_deadline) = (State::Open, NEVER);
        self.send_segments(id);
    }

    pub(super) fn resume_sending(&mut self, id: u32) {
        if self.connections[id as usize].state == State::Open {
            self.send_segments(id);
            self.tend(id);
        }
    }

    /// A segment that came the other way says that `upto` of this one's have arrived.
    pub(super) fn acknowledge_with_data(&mut self, id: u32, upto: u64) {
        let connection = &mut self.connections[id as usize];
        if upto > connection.sender.acknowledged {
            connection.sender.acknowledge(self.now, upto, 0, connection.receiver.echo);
            self.resume_sending(id);
        }
    }

    pub(crate) fn tcp_packet_gone(&mut self, id: u32) {
        let connection = &mut self.connections[id as usize];
        connection.in_flight -= 1;
        if connection.state == State::Closed {
            self.tend(id);
        }
    }

    pub(crate) fn connection_due(&mut self, id: u32) {
        let now = self.now;
        let is_due = |connection: &&mut Connection| connection.timer == now && connection.state != State::Closed;
        let Some(connection) = self.connections.get_mut(id as usize).filter(is_due) else { return };
        connection.timer = NEVER;
        if connection.opening_deadline <= now {
            connection.opening_tries += 1;
            if connection.opening_wait().is_none() {
                return self.tcp_gave_up(id, "could not be reached");
            }
            self.send_opening(id);
        } else if connection.answer_deadline <= now {
            connection.answer_tries += 1;
            self.send_syn_ack(id);
        } else if connection.sender.deadline <= now {
            if let Some(segment) = connection.sender.probe(now) {
                self.send_segment(id, segment);
                return self.tend(id);
            }
            if connection.sender.timeouts == DATA_RETRIES {
                return self.tcp_gave_up(id, "stopped answering");
            }
            connection.sender.time_out(now);
            self.send_segments(id);
        } else if connection.receiver.deadline <= now {
            self.send_ack(id);
        }
        self.tend(id);
    }

    fn tcp_gave_up(&mut self, id: u32, why: &'static str) {
        match self.connections[id as usize].kept {
            None => self.abort_connection(id, Ending::Error, Some(why)),
            Some(_) => self.kept_gave_up(id, why),
        }
    }

    /// `why` completes a sentence about the peer.
    pub(crate) fn abort_connection(&mut self, id: u32, outcome: Ending, why: Option<&'static str>) {
        self.report_connection(id, outcome, why);
        self.forget_connection(id);
    }

    pub(super) fn forget_connection(&mut self, id: u32) {
        self.connections[id as usize].state = State::Closed;
        self.tend(id);
    }

    fn report_connection(&mut self, id: u32, outcome: Ending, why: Option<&'static str>) {
        if let Some((job, place)) = self.connections[id as usize].report_to.take() {
            let row = self.connections[id as usize].row(self.jobs[job as usize].start, self.now, outcome);
            self.connection_ended(job, place, row, why);
        }
    }

    /// Keeps a timer set for its earliest deadline, and forgets it once it is closed and its packets are gone.
    #[inline]
    fn tend(&mut self, id: u32) {
        let connection = &mut self.connections[id as usize];
        let deadline = connection
            .opening_deadline
            .min(connection.answer_deadline)
            .min(connection.sender.deadline)
            .min(connection.receiver.deadline);
        if connection.state == State::Closed {
            if connection.in_flight == 0 {
                self.connections.remove(id as usize);
            }
        } else if deadline < connection.timer {
            connection.timer = deadline;
            self.agenda.set(deadline, Timer::Connection, id);
        }
    }
}
