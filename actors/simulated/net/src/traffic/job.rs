//! One traffic operation, from its start until its last packet is accounted for.

use downbeat_core::record::{Ending, Transfer};
use downbeat_core::{Bytes, ComponentId, OpId};
use downbeat_operations::{Datagrams, Extent, Failure, Load, Traffic};

use super::relay::Relayed;
use crate::agenda::Timer;
use crate::tcp::Connection;
use crate::{Direction, NEVER, Network, Notice, Ns};

enum Part {
    Connection(u32),
    Leg(u32),
    Done(Transfer),
}

pub struct FlowSet {
    id: OpId,
    owner: u32,
    pub start: Ns,
    parts: Vec<Part>,
    /// Parts that still send.
    sending: usize,
    /// Legs that still send, or have packets on their way.
    undrained: usize,
    /// When its duration is over.
    end: Ns,
    /// When its last datagrams have had their time to arrive.
    landing: Ns,
    /// Whether its owner still waits to hear that it has finished.
    awaited: bool,
    /// Its load, while its counts are still to be given. A file has none.
    unreported: Option<Load>,
    /// Why its first failed connection failed.
    failure: Option<String>,
}

impl FlowSet {
    pub fn is_timed(&self) -> bool {
        self.end != NEVER
    }
}

impl Network {
    /// A `Finished` notice follows unless it is cancelled, and a `Transferred` notice in any case.
    pub fn start(&mut self, owner: ComponentId, id: OpId, Traffic { peers, load }: &Traffic) {
        let job = self.open_job(owner, id, Some(*load));
        match load {
            Load::Send(size) | Load::Fetch(size) => self.start_connections(job, peers, size.0, !load.is_outward()),
            Load::Stream(datagrams) => {
                let legs = peers.iter().map(|peer| self.new_leg(job, owner.0, peer.0, datagrams)).collect();
                self.start_legs(job, legs, datagrams);
            }
            Load::Multicast(datagrams) => {
                let leg = self.new_multicast(job, owner.0, peers, datagrams);
                self.start_legs(job, vec![leg], datagrams);
            }
        }
        // Datagrams wait for nobody, so a machine that is down when they start has missed them.
        for peer in peers.iter().filter(|_| load.datagrams().is_some()) {
            if !self.nodes[peer.index()].powered {
                self.cut_legs(job, peer.0);
            }
        }
    }

    /// Moves a file to or from the conductor, over in-band control. It has no `Transferred` notice.
    pub fn start_file(&mut self, owner: ComponentId, id: OpId, direction: Direction, size: Bytes) {
        let job = self.open_job(owner, id, None);
        self.start_connections(job, &[ComponentId(self.conductor())], size.0, direction == Direction::ToMember);
    }

    fn open_job(&mut self, owner: ComponentId, id: OpId, unreported: Option<Load>) -> u32 {
        let job = self.jobs.insert(FlowSet {
            id,
            owner: owner.0,
            start: self.now,
            parts: Vec::new(),
            sending: 0,
            undrained: 0,
            end: NEVER,
            landing: NEVER,
            awaited: true,
            unreported,
            failure: None,
        }) as u32;
        self.nodes[owner.index()].jobs.push(job);
        job
    }

    fn start_connections(&mut self, index: u32, peers: &[ComponentId], size: u64, fetched: bool) {
        self.jobs[index as usize].sending = peers.len();
        for (place, peer) in peers.iter().enumerate() {
            let job = &mut self.jobs[index as usize];
            let (from, to) = if fetched { (peer.0, job.owner) } else { (job.owner, peer.0) };
            let connection = Connection::new((index, place as u32), from, to, size, fetched, job.unreported.is_none());
            let id = self.connections.insert(connection) as u32;
            job.parts.push(Part::Connection(id));
            self.open_connection(id);
        }
    }

    fn start_legs(&mut self, index: u32, legs: Vec<u32>, datagrams: &Datagrams) {
        let job = &mut self.jobs[index as usize];
        (job.sending, job.undrained) = (legs.len(), legs.len());
        job.parts = legs.iter().copied().map(Part::Leg).collect();
        if self.nodes[job.owner as usize].relays && datagrams.rate.is_some() {
            return;
        }
        if let Extent::Duration(duration) = datagrams.extent {
            job.end = self.now.saturating_add(duration.0);
            self.agenda.set(job.end, Timer::JobEnd, index);
        }
        match datagrams.gap() {
            Some(gap) => legs.into_iter().for_each(|leg| self.schedule_leg(leg, gap, datagrams)),
            None => self.start_feeders(&legs),
        }
    }

    fn cut_legs(&mut self, job: u32, peer: u32) {
        for leg in self.legs_of(job) {
            if self.legs[leg as usize].to == peer {
                self.stop_leg(leg, Ending::Error);
            } else if self.legs[leg as usize].group.is_some() {
                self.deafen(peer);
            }
        }
    }

    fn legs_of(&self, job: u32) -> Vec<u32> {
        let leg = |part: &Part| if let Part::Leg(id) = *part { Some(id) } else { None };
        self.jobs[job as usize].parts.iter().filter_map(leg).collect()
    }

    /// From now on this component's streams with a rate have only what [`Self::relay`] gives them.
    pub fn relay_for(&mut self, component: ComponentId) {
        self.nodes[component.index()].relays = true;
    }

    /// Says what has come for each peer of a stream, in order, or for a multicast's group.
    pub fn relay(&mut self, owner: ComponentId, id: OpId, come: impl Iterator<Item = Relayed>, is_over: bool) {
        let legs = self.find_job(owner, id).map_or(Vec::new(), |job| self.legs_of(job));
        legs.into_iter().zip(come).for_each(|(leg, come)| self.relay_leg(leg, come, is_over));
    }

    /// Stops a load, if it is still going.
    pub fn stop(&mut self, owner: ComponentId, id: OpId, ending: Ending) {
        if let Some(job) = self.find_job(owner, id) {
            self.stop_job(job, ending);
        }
    }

    /// Whether a load has been started, and its `Transferred` notice is still to come.
    pub fn is_carrying(&self, owner: ComponentId, id: OpId) -> bool {
        self.find_job(owner, id).is_some_and(|job| self.jobs[job as usize].unreported.is_some())
    }

    /// Tells how many bytes of an open load have arrived, for each peer. Of a multicast's, it knows the wired ones.
    pub fn progress(&self, owner: ComponentId, id: OpId, mut visit: impl FnMut(ComponentId, u64)) {
        let Some(job) = self.find_job(owner, id) else { return };
        let mut visit = |row: &Transfer| {
            visit(if row.sender == owner { row.receiver } else { row.sender }, row.bytes_received.unwrap_or(0));
        };
        for part in &self.jobs[job as usize].parts {
            match *part {
                Part::Done(ref row) => visit(row),
                Part::Connection(id) => visit(&self.connections[id as usize].row(0, 0, Ending::Ok)),
                Part::Leg(id) => self.legs[id as usize].arrivals(&mut visit),
            }
        }
    }

    fn find_job(&self, owner: ComponentId, id: OpId) -> Option<u32> {
        self.nodes[owner.index()].jobs.iter().copied().find(|&job| self.jobs[job as usize].id == id)
    }

    /// Fails every transfer that others have with a component, and only those.
    pub fn cut_off(&mut self, component: ComponentId) {
        let mut affected = Vec::new();
        for (_, job) in self.jobs.iter().filter(|(_, job)| job.owner != component.0) {
            affected.extend(job.parts.iter().filter_map(|part| match *part {
                Part::Connection(id) => {
                    let connection = &self.connections[id as usize];
                    [connection.from, connection.to].contains(&component.0).then_some(Part::Connection(id))
                }
                Part::Leg(id) => (self.legs[id as usize].to == component.0).then_some(Part::Leg(id)),
                Part::Done(_) => None,
            }));
        }
        for part in affected {
            match part {
                Part::Connection(id) => self.abort_connection(id, Ending::Error, Some("went away")),
                Part::Leg(id) => self.stop_leg(id, Ending::Error),
                Part::Done(_) => {}
            }
        }
        self.deafen(component.0);
    }

    pub(crate) fn job_due(&mut self, index: u32) {
        let Some(job) = self.jobs.get(index as usize) else { return };
        if job.end == self.now {
            self.finish_job(index, Ok(()));
            self.stop_job(index, Ending::Ok);
        } else if job.landing == self.now {
            self.report_job(index);
        }
    }

    fn stop_job(&mut self, index: u32, outcome: Ending) {
        let job = &mut self.jobs[index as usize];
        let was_timed = std::mem::replace(&mut job.end, NEVER) != NEVER;
        job.awaited = false;
        if was_timed && job.undrained == 0 {
            return self.agenda.set(self.now, Timer::JobDrained, index);
        }
        if was_timed && job.sending == 0 {
            return self.await_landing(index);
        }
        for place in 0..job.parts.len() {
            match self.jobs[index as usize].parts[place] {
                Part::Connection(id) => self.abort_connection(id, outcome, None),
                Part::Leg(id) => self.stop_leg(id, outcome),
                Part::Done(_) => {}
            }
        }
    }

    fn finish_job(&mut self, index: u32, result: Result<(), Failure>) {
        let job = &mut self.jobs[index as usize];
        if std::mem::take(&mut job.awaited) {
            let notice = Notice::Finished { owner: ComponentId(job.owner), id: job.id, result };
            self.notify(notice);
        }
    }

    pub(crate) fn connection_ended(&mut self, index: u32, place: u32, row: Transfer, why: Option<&str>) {
        let peer = if row.sender.0 == self.jobs[index as usize].owner { row.receiver } else { row.sender };
        let failure = why.map(|why| format!("{} {why}", self.name(peer.0)));
        let job = &mut self.jobs[index as usize];
        job.parts[place as usize] = Part::Done(row);
        job.failure = job.failure.take().or(failure);
        job.sending -= 1;
        if job.sending > 0 {
            return;
        }
        let any_arrived = job.parts.iter().any(|part| matches!(part, Part::Done(row) if row.outcome == Ending::Ok));
        let result = match job.failure.take().filter(|_| !any_arrived) {
            Some(why) => Err(Failure::Machine(why).of_every_peer(job.parts.len())),
            None => Ok(()),
        };
        self.finish_job(index, result);
        self.agenda.set(self.now, Timer::JobDrained, index);
    }

    pub(super) fn leg_stopped(&mut self, index: u32) {
        let job = &mut self.jobs[index as usize];
        job.sending -= 1;
        if job.sending == 0 && job.end == NEVER {
            self.await_landing(index);
            self.finish_job(index, Ok(()));
        }
    }

    fn await_landing(&mut self, index: u32) {
        self.jobs[index as usize].landing = self.now + Datagrams::LANDING.0;
        self.agenda.set(self.jobs[index as usize].landing, Timer::JobEnd, index);
    }

    pub(super) fn leg_drained(&mut self, index: u32) {
        let job = &mut self.jobs[index as usize];
        job.undrained -= 1;
        if job.undrained == 0 && job.end == NEVER {
            let arrivals =
                job.parts.iter().map(|part| if let Part::Leg(id) = part { self.legs[*id as usize].end } else { 0 });
            self.agenda.set(arrivals.fold(self.now, Ns::max), Timer::JobDrained, index);
        }
    }

    pub(crate) fn close_job(&mut self, index: u32) {
        self.report_job(index);
        let job = self.jobs.remove(index as usize);
        self.nodes[job.owner as usize].jobs.retain(|&other| other != index);
        for part in job.parts {
            if let Part::Leg(id) = part {
                self.free_leg(id);
            }
        }
    }

    /// Gives a job's final counts, once. Datagrams that are still on their way are too late.
    fn report_job(&mut self, index: u32) {
        let job = &mut self.jobs[index as usize];
        let Some(load) = job.unreported.take() else { return };
        let (id, start, parts) = (job.id, job.start, std::mem::take(&mut job.parts));
        let mut transfers = Vec::with_capacity(parts.len());
        for part in &parts {
            match *part {
                Part::Done(ref row) => transfers.push(row.clone()),
                Part::Leg(id) => self.leg_rows(id, start, true, &mut transfers),
                Part::Connection(_) => unreachable!("a job ends after its connections"),
            }
        }
        transfers.iter_mut().for_each(|row| row.bytes_asked = load.asked(row));
        self.jobs[index as usize].parts = parts;
        self.notify(Notice::Transferred { id, transfers });
    }

    /// The transfers that are still open, as they stand. Packets on their way are left out.
    pub fn peek_transfers(&mut self) -> Vec<Transfer> {
        let (mut rows, mut legs) = (Vec::new(), Vec::new());
        for (job, load) in self.jobs.iter().filter_map(|(_, job)| Some((job, job.unreported?))) {
            for part in &job.parts {
                match *part {
                    Part::Done(ref row) => rows.push(Transfer { bytes_asked: load.asked(row), ..row.clone() }),
                    Part::Leg(id) => legs.push((id, job.start)),
                    Part::Connection(id) => {
                        let row = self.connections[id as usize].row(job.start, self.now, Ending::Ok);
                        rows.push(Transfer {
                            bytes_sent: row.bytes_received,
                            packets_sent: row.packets_received,
                            ..row
                        });
                    }
                }
            }
        }
        legs.into_iter().for_each(|(id, start)| self.leg_rows(id, start, false, &mut rows));
        rows
    }
}
