//! What every simulated component does: work, pretended processes, files, traffic and reboots.

use downbeat_core::lab::Component;
use downbeat_core::random::Stream;
use downbeat_core::{Bytes, ComponentId, Nanos, OpId, TestId};
use downbeat_net::{Direction, Load, Transition};
use downbeat_operations::{Answer, Op, Outcome, Output};

use crate::link::{Change, Link};
use crate::model::Happening;
use crate::timers::TimerId;
use crate::world::World;

/// Nominal times, all guesses: a round trip on wired control, a command, starting or ending a process, and a reboot.
const ROUND_TRIP: Nanos = Nanos::micros(200);
const COMMAND: Nanos = Nanos::millis(10);
const SIGNAL: Nanos = Nanos::millis(1);
const REBOOT: Nanos = Nanos::secs(45);
const SIGTERM: i32 = 15;

/// What an op that is under way waits for.
enum Wait {
    Timer(TimerId, Outcome),
    Network,
    FilePort(Direction),
    Joining,
}

struct Process {
    handle: OpId,
    test: TestId,
    stdout: String,
}

pub struct Machine {
    pub id: ComponentId,
    pub link: Link,
    speed: f64,
    failure_rate: f64,
    random: Stream,
    waits: Vec<(OpId, Wait)>,
    processes: Vec<Process>,
    /// While it reboots, the ops that have come meanwhile.
    held: Option<Vec<(OpId, TestId, Op)>>,
    unplugged: bool,
    memo: String,
}

impl Machine {
    /// `component` is `None` for the conductor's own machine.
    pub fn new(id: ComponentId, component: Option<&Component>, seed: u64) -> Self {
        Self {
            id,
            link: Link::new(id),
            speed: component.map_or(1.0, |component| component.speed),
            failure_rate: component.map_or(0.0, |component| component.failure_rate),
            random: Stream::new(seed, component.map_or("conductor", |component| &component.name), "failures"),
            waits: Vec::new(),
            processes: Vec::new(),
            held: None,
            unplugged: false,
            memo: String::new(),
        }
    }

    pub fn perform(&mut self, world: &mut World, id: OpId, test: TestId, op: Op) {
        match op {
            Op::Ping if world.paths[self.id.index()].in_band => world.finish(self.id, id, Outcome::DONE),
            Op::Ping => self.answer_after(world, id, ROUND_TRIP, Outcome::DONE),
            Op::Work(time) => {
                let outcome = self.unless_it_fails(Outcome::DONE);
                self.answer_after(
                    world,
                    id,
                    if self.speed == 1.0 { time } else { time.scaled(1.0 / self.speed) },
                    outcome,
                );
            }
            Op::Exec(process) => {
                let output = Output { code: Some(0), stdout: process.assume.unwrap_or_default(), ..Output::default() };
                let outcome = self.unless_it_fails(Outcome::assumed(Answer::Output(Box::new(output))));
                self.answer_after(world, id, COMMAND.scaled(1.0 / self.speed), outcome);
            }
            Op::Start(process) => {
                self.processes.push(Process { handle: id, test, stdout: process.assume.unwrap_or_default() });
                self.answer_after(world, id, SIGNAL, Outcome::assumed(Answer::Nothing));
            }
            Op::Stop(handle) => {
                let process = self.processes.extract_if(.., |process| process.handle == handle).next();
                let stdout = process.map(|process| process.stdout).unwrap_or_default();
                let output = Output { signal: Some(SIGTERM), stdout, ..Output::default() };
                self.answer_after(world, id, SIGNAL, Outcome::assumed(Answer::Output(Box::new(output))));
            }
            Op::Running(handle) => {
                let running = self.processes.iter().any(|process| process.handle == handle);
                self.answer_after(world, id, ROUND_TRIP, Outcome::assumed(Answer::Flag(running)));
            }
            Op::Copy { size, .. } => self.move_file(world, id, Direction::ToMember, size),
            Op::Collect { size, .. } => self.move_file(world, id, Direction::ToConductor, size),
            Op::Reboot { wait, .. } => self.reboot(world, id, wait),
            Op::Send { to, size } => self.load(world, id, Load::Send { to: &to, size }),
            Op::Fetch { from, size } => self.load(world, id, Load::Fetch { from: &from, size }),
            Op::Stream { to, datagrams } => self.load(world, id, Load::Stream { to: &to, datagrams }),
            Op::Multicast { to, datagrams } => self.load(world, id, Load::Multicast { to: &to, datagrams }),
            Op::Degrade { impairment, duration } => {
                self.link.change(world, id, test, Change::Impairment(Some(impairment)), duration);
            }
            Op::Restore => self.link.change(world, id, test, Change::Impairment(None), None),
            Op::Join(_) | Op::Leave { .. } | Op::Radio { .. } | Op::Configure(_) => {
                world.finish(self.id, id, Outcome::failed("it is not a wireless laptop"));
            }
            Op::Memo(replacement) => {
                self.memo = replacement.unwrap_or(std::mem::take(&mut self.memo));
                world.finish(self.id, id, Outcome::ok(Answer::Text(self.memo.clone())));
            }
            Op::Silence => {
                self.silence(world);
                world.finish_at_once(id, Outcome::DONE);
            }
            Op::Revive => {
                self.plug(world, true);
                world.finish(self.id, id, Outcome::DONE);
            }
            Op::Undo | Op::EndTest => {
                self.processes.retain(|process| op == Op::Undo || process.test != test);
                self.link.undo(world, test);
                world.finish_at_once(id, Outcome::DONE);
            }
            Op::Unplug => {
                self.plug(world, false);
                self.halt(world, Some("it was unplugged"));
            }
        }
    }

    fn unless_it_fails(&mut self, outcome: Outcome) -> Outcome {
        if self.failure_rate > 0.0 && self.random.chance(self.failure_rate) {
            return Outcome::failed(format!("failed at random, with a failure_rate of {}", self.failure_rate));
        }
        outcome
    }

    fn answer_after(&mut self, world: &mut World, id: OpId, time: Nanos, outcome: Outcome) {
        let timer = world.tell_after(time, self.id, Happening::Ended(id, Ok(())));
        self.waits.push((id, Wait::Timer(timer, outcome)));
    }

    fn load(&mut self, world: &mut World, id: OpId, load: Load) {
        self.waits.push((id, Wait::Network));
        world.network.start(self.id, id, load);
    }

    fn move_file(&mut self, world: &mut World, id: OpId, direction: Direction, size: Option<Bytes>) {
        match size {
            None => self.answer_after(world, id, COMMAND, Outcome::assumed(Answer::Nothing)),
            Some(size) if world.paths[self.id.index()].in_band => self.load(world, id, Load::File { direction, size }),
            Some(size) => {
                world.file_ports[direction as usize].start(world.network.now(), self.id, id, size);
                self.waits.push((id, Wait::FilePort(direction)));
            }
        }
    }

    pub fn await_joining(&mut self, id: OpId) {
        self.waits.push((id, Wait::Joining));
    }

    pub fn joined(&mut self, world: &mut World, result: &Result<(), String>) {
        while let Some(&(id, _)) = self.waits.iter().find(|(_, wait)| matches!(wait, Wait::Joining)) {
            self.end(world, id, result.clone());
        }
    }

    fn take_wait(&mut self, id: OpId) -> Option<Wait> {
        let place = self.waits.iter().position(|&(other, _)| other == id)?;
        Some(self.waits.remove(place).1)
    }

    pub fn end(&mut self, world: &mut World, id: OpId, result: Result<(), String>) {
        let outcome = match (self.take_wait(id), result) {
            (None, _) => return,
            (Some(Wait::Timer(_, outcome)), _) => outcome,
            (_, Ok(())) => Outcome::DONE,
            (_, Err(why)) => Outcome::failed(why),
        };
        world.finish(self.id, id, outcome);
    }

    pub fn cancel(&mut self, world: &mut World, id: OpId) {
        self.processes.retain(|process| process.handle != id);
        if let Some(held) = &mut self.held {
            held.extract_if(.., |(other, ..)| *other == id).for_each(|(id, _, op)| world.abandon(id, &op));
        }
        match self.take_wait(id) {
            Some(Wait::Timer(timer, _)) => world.timers.cancel(timer),
            Some(Wait::Network) => world.network.cancel(self.id, id),
            Some(Wait::FilePort(direction)) => world.file_ports[direction as usize].cancel(world.network.now(), id),
            Some(Wait::Joining) | None => {}
        }
    }

    /// Ends its processes and everything that it has under way. With a reason, each op fails for it.
    fn halt(&mut self, world: &mut World, why: Option<&str>) {
        self.processes.clear();
        while let Some(&(id, _)) = self.waits.first() {
            self.cancel(world, id);
            if let Some(why) = why {
                world.finish(self.id, id, Outcome::failed(why));
            }
        }
    }

    pub fn silence(&mut self, world: &mut World) {
        self.halt(world, None);
        for (id, _, op) in self.held.iter_mut().flat_map(std::mem::take) {
            world.abandon(id, &op);
        }
        if self.id != ComponentId::CONDUCTOR {
            world.network.cut_off(self.id);
        }
    }

    fn plug(&mut self, world: &mut World, plugged: bool) {
        if std::mem::replace(&mut self.unplugged, !plugged) == plugged {
            world.paths[self.id.index()].unplugged = !plugged;
            world.network.set_powered(self.id, plugged && self.held.is_none(), Transition::Reset);
            world.tend_path(self.id);
        }
    }

    fn reboot(&mut self, world: &mut World, id: OpId, wait: Nanos) {
        self.halt(world, Some("the machine rebooted"));
        self.held = Some(Vec::new());
        world.paths[self.id.index()].rebooting = true;
        world.network.cut_off(self.id);
        world.network.set_powered(self.id, false, Transition::Natural);
        let time = REBOOT.scaled(1.0 / self.speed);
        world.tell_after(time, self.id, Happening::Booted);
        let late = Outcome { assumed: true, ..Outcome::failed(format!("it was not back within {wait}")) };
        self.answer_after(
            world,
            id,
            time.min(wait),
            if time > wait { late } else { Outcome::assumed(Answer::Nothing) },
        );
    }

    /// Comes back from a reboot, and gives the ops that waited for that.
    pub fn boot(&mut self, world: &mut World) -> Vec<(OpId, TestId, Op)> {
        // Its nominal time includes joining the network.
        world.network.set_powered(self.id, !self.unplugged, Transition::Reset);
        world.paths[self.id.index()].rebooting = false;
        world.tend_path(self.id);
        self.held.take().unwrap_or_default()
    }

    /// Gives the op back, unless it has to wait for a reboot to end.
    pub fn hold_if_down(&mut self, id: OpId, test: TestId, op: Op) -> Option<Op> {
        match &mut self.held {
            Some(held) if !matches!(op, Op::Silence | Op::Undo | Op::EndTest | Op::Unplug) => held.push((id, test, op)),
            _ => return Some(op),
        }
        None
    }
}
