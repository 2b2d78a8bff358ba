//! What every simulated component does with each family of operations.

use downbeat_core::lab::Component;
use downbeat_core::random::Stream;
use downbeat_core::record::Ending;
use downbeat_core::{Bytes, ComponentId, Nanos, OpId, TestId};
use downbeat_net::{Direction, Transition};
use downbeat_operations::{Answer, Change, Failure, FileOp, Lifecycle, ModelOp, Op, Outcome};

use crate::adapter::Adapter;
use crate::model::Happening;
use crate::processes::{COMMAND, Processes, ROUND_TRIP, Takes};
use crate::timers::TimerId;
use crate::world::World;

/// A guess.
const REBOOT: Nanos = Nanos::secs(45);

/// How often an op looks whether the laptops that it waits for are back.
const ROLL_CALL: Nanos = Nanos::millis(50);

/// What an op that is under way waits for.
enum Wait {
    Timer(TimerId, Outcome),
    Network,
    FilePort(Direction),
    Joining,
    /// The laptops that a change to a radio has set on their way.
    Laptops(Vec<ComponentId>),
}

pub struct Machine {
    pub id: ComponentId,
    pub adapter: Adapter,
    speed: f64,
    failure_rate: f64,
    random: Stream,
    waits: Vec<(OpId, Wait)>,
    processes: Processes,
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
            adapter: Adapter::new(id, component),
            speed: component.map_or(1.0, |component| component.speed),
            failure_rate: component.map_or(0.0, |component| component.failure_rate),
            random: Stream::new(seed, component.map_or("conductor", |component| &component.name), "failures"),
            waits: Vec::new(),
            processes: Processes::default(),
            held: None,
            unplugged: false,
            memo: String::new(),
        }
    }

    pub fn perform(&mut self, world: &mut World, id: OpId, test: TestId, op: Op) {
        if let Some(held) = self.held.as_mut().filter(|_| !needs_no_machine(&op)) {
            return held.push((id, test, op));
        }
        match op {
            Op::Process(op) => match self.processes.perform(id, test, op) {
                (Takes::Work(time), answer) => self.work(world, id, time, Outcome::assumed(answer)),
                (Takes::Time(time), answer) => self.answer_after(world, id, time, Outcome::assumed(answer)),
            },
            Op::File(op @ (FileOp::Copy { .. } | FileOp::Write { .. })) => {
                self.move_file(world, id, Direction::ToMember, op.size())
            }
            Op::File(FileOp::Collect { size, .. }) => self.move_file(world, id, Direction::ToConductor, size),
            Op::File(FileOp::Memo(replacement)) => {
                self.memo = replacement.unwrap_or(std::mem::take(&mut self.memo));
                world.finish(self.id, id, Outcome::ok(Answer::Text(self.memo.clone())));
            }
            Op::Traffic(traffic) => {
                self.waits.push((id, Wait::Network));
                world.network.start(self.id, id, &traffic);
            }
            Op::Request(request) => world.request(self.id, id, test, request),
            Op::Http(_) => unreachable!("a model is asked for a request instead"),
            Op::Model(ModelOp::Serve(service)) => world.serve(self.id, id, test, service),
            Op::Model(ModelOp::Respond { down, keep }) => world.respond(id, down, keep),
            Op::Change { change, duration } => self.change(world, id, test, change, duration),
            Op::Lifecycle(op) => self.take_part(world, id, test, op),
            Op::Model(ModelOp::Work(time)) => self.work(world, id, time, Outcome::DONE),
            Op::Model(ModelOp::Unplug) => {
                self.plug(world, false);
                self.halt(world, Some("it was unplugged".into()));
            }
        }
    }

    fn change(&mut self, world: &mut World, id: OpId, test: TestId, change: Change, duration: Option<Nanos>) {
        if change.cuts() {
            self.joined(world, &Err("it went off the air before it had joined".into()));
        }
        let is_join = matches!(change, Change::Join(_));
        let before = matches!(change, Change::Radio(_) | Change::Configure(_)).then(|| world.network.setup(self.id));
        match self.adapter.change(world, test, change, duration) {
            Ok(false) => self.waits.push((id, Wait::Joining)),
            Ok(true) if is_join => world.finish(self.id, id, Outcome::DONE),
            Ok(true) => match before.map_or(Vec::new(), |before| world.network.call_back(self.id, &before)) {
                laptops if laptops.is_empty() => world.finish_at_once(id, Outcome::DONE),
                laptops => {
                    self.waits.push((id, Wait::Laptops(laptops)));
                    self.count_laptops(world, id);
                }
            },
            Err(why) => world.finish(self.id, id, Outcome::failed(why)),
        }
    }

    /// Ends the op once each laptop has joined or given up.
    pub fn count_laptops(&mut self, world: &mut World, id: OpId) {
        let Some((_, Wait::Laptops(laptops))) = self.waits.iter_mut().find(|(other, _)| *other == id) else { return };
        laptops.retain(|&laptop| world.network.is_on_its_way(laptop));
        if laptops.is_empty() {
            self.end(world, id, Ok(()));
        } else {
            world.tell_after(ROLL_CALL, self.id, Happening::RollCall(id));
        }
    }

    fn take_part(&mut self, world: &mut World, id: OpId, test: TestId, op: Lifecycle) {
        match op {
            Lifecycle::Ping if world.paths[self.id.index()].in_band => return world.finish(self.id, id, Outcome::DONE),
            Lifecycle::Ping => return self.answer_after(world, id, ROUND_TRIP, Outcome::DONE),
            Lifecycle::Reboot { wait, .. } => return self.reboot(world, id, wait),
            Lifecycle::Revive => {
                self.plug(world, true);
                return world.finish(self.id, id, Outcome::DONE);
            }
            Lifecycle::Silence => self.silence(world),
            Lifecycle::Undo => self.adapter.undo(world, Some(test)),
            Lifecycle::EndTest | Lifecycle::EndRun => {
                let test = (op == Lifecycle::EndTest).then_some(test);
                self.processes.end(test);
                test.into_iter().for_each(|test| world.end_requests(self.id, test));
                self.adapter.undo(world, test);
            }
        }
        world.finish_at_once(id, Outcome::DONE);
    }

    /// `time` is at speed 1.
    fn work(&mut self, world: &mut World, id: OpId, time: Nanos, outcome: Outcome) {
        let fails = self.failure_rate > 0.0 && self.random.chance(self.failure_rate);
        let outcome = if fails { Outcome::failed(Failure::AtRandom(self.failure_rate)) } else { outcome };
        self.answer_after(world, id, if self.speed == 1.0 { time } else { time.scaled(1.0 / self.speed) }, outcome);
    }

    fn answer_after(&mut self, world: &mut World, id: OpId, time: Nanos, outcome: Outcome) {
        let timer = world.tell_after(time, self.id, Happening::Ended(id, Ok(())));
        self.waits.push((id, Wait::Timer(timer, outcome)));
    }

    fn move_file(&mut self, world: &mut World, id: OpId, direction: Direction, size: Option<Bytes>) {
        match size {
            None => self.answer_after(world, id, COMMAND, Outcome::assumed(Answer::Nothing)),
            Some(size) if world.paths[self.id.index()].in_band => {
                self.waits.push((id, Wait::Network));
                world.network.start_file(self.id, id, direction, size);
            }
            Some(size) => {
                world.file_ports[direction as usize].start(world.network.now(), self.id, id, size);
                self.waits.push((id, Wait::FilePort(direction)));
            }
        }
    }

    pub fn joined(&mut self, world: &mut World, result: &Result<(), Failure>) {
        while let Some(&(id, _)) = self.waits.iter().find(|(_, wait)| matches!(wait, Wait::Joining)) {
            self.end(world, id, result.clone());
        }
    }

    fn take_wait(&mut self, id: OpId) -> Option<Wait> {
        let place = self.waits.iter().position(|&(other, _)| other == id)?;
        Some(self.waits.remove(place).1)
    }

    pub fn end(&mut self, world: &mut World, id: OpId, result: Result<(), Failure>) {
        let outcome = match (self.take_wait(id), result) {
            (None, _) => return,
            (Some(Wait::Timer(_, outcome)), _) => outcome,
            (_, Ok(())) => Outcome::DONE,
            (_, Err(why)) => Outcome::failed(why),
        };
        world.finish(self.id, id, outcome);
    }

    pub fn cancel(&mut self, world: &mut World, id: OpId) {
        world.cancel_request(id);
        self.stop(world, id, Ending::Cancelled);
    }

    /// `ending` is that of its transfers.
    fn stop(&mut self, world: &mut World, id: OpId, ending: Ending) {
        self.processes.cancel(id);
        if let Some(held) = &mut self.held {
            held.extract_if(.., |(other, ..)| *other == id).for_each(|(id, _, op)| world.abandon(id, &op));
        }
        match self.take_wait(id) {
            Some(Wait::Timer(timer, _)) => world.timers.cancel(timer),
            Some(Wait::Network) => world.network.stop(self.id, id, ending),
            Some(Wait::FilePort(direction)) => world.file_ports[direction as usize].cancel(world.network.now(), id),
            Some(Wait::Joining | Wait::Laptops(_)) | None => {}
        }
    }

    /// Ends its processes and everything that it has under way. With a reason, each op fails for it.
    fn halt(&mut self, world: &mut World, why: Option<Failure>) {
        self.processes.end(None);
        world.halt_requests(self.id, why.as_ref());
        while let Some(&(id, _)) = self.waits.first() {
            self.stop(world, id, if why.is_some() { Ending::Error } else { Ending::Cancelled });
            if let Some(why) = &why {
                world.finish(self.id, id, Outcome::failed(why.clone()));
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
            world.reset_connections(self.id);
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
        self.halt(world, Some(Failure::Rebooted));
        self.held = Some(Vec::new());
        world.paths[self.id.index()].rebooting = true;
        world.network.cut_off(self.id);
        world.reset_connections(self.id);
        world.network.set_powered(self.id, false, Transition::Natural);
        self.adapter.undo(world, None);
        let time = REBOOT.scaled(1.0 / self.speed);
        world.tell_after(time, self.id, Happening::Booted);
        let late = Outcome { assumed: true, ..Outcome::failed(Failure::NotBack(wait)) };
        self.answer_after(
            world,
            id,
            time.min(wait),
            if time > wait { late } else { Outcome::assumed(Answer::Nothing) },
        );
    }

    /// Comes back from a reboot, and begins the ops that waited for that.
    pub fn boot(&mut self, world: &mut World) {
        // Its nominal time includes joining the network.
        world.network.set_powered(self.id, !self.unplugged, Transition::Reset);
        world.paths[self.id.index()].rebooting = false;
        world.tend_path(self.id);
        for (id, test, op) in self.held.take().unwrap_or_default() {
            self.perform(world, id, test, op);
        }
    }
}

/// Whether an op takes effect though the machine is down or out of reach.
pub fn needs_no_machine(op: &Op) -> bool {
    matches!(op, Op::Lifecycle(op) if op.is_cleanup())
        || matches!(op, Op::Model(ModelOp::Unplug | ModelOp::Respond { .. }))
}
