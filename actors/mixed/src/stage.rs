//! The stage of a mixed run: which side gets each command, and what the conductor hears of their answers.

use std::collections::{BTreeSet, HashMap};
use std::future::poll_fn;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use downbeat_core::record::{LinkKind, Origin, Record, Sample};
use downbeat_core::{ComponentId, Kind, Lab, Nanos, OpId, TestId};
use downbeat_operations::{Command, Event, Lifecycle, Op, Peers, Presence, Query, RequestOp, Traffic};
use downbeat_proxy::{Error, Options, RealStage};
use downbeat_stage::Stage;
use futures_util::FutureExt;

use crate::calls::Calls;
use crate::crossing::{Crossings, Next};
use crate::emulation::Emulation;
use crate::joint::{Joints, Side};
use crate::model::Model;
use crate::os::Alarm;

/// The id of what the model is told only so that it keeps in step with the real side. Nobody waits for its answer.
const ECHO: OpId = OpId(u64::MAX);

pub struct MixedStage {
    lab: Arc<Lab>,
    real: RealStage,
    model: Model,
    emulation: Emulation,
    joints: Joints,
    crossings: Crossings,
    calls: Calls,
    alarm: Alarm,
    /// The access points that modelled laptops start on.
    simulated_air: BTreeSet<ComponentId>,
    /// Changes to real gear, which the model makes too once they have been made.
    changes: HashMap<OpId, Command>,
    /// The first of the two answers to a question. Each kind of question has numbers of its own.
    halves: HashMap<(Discriminant<Event>, Query), Event>,
    /// When the present batch of commands began. They all reach the model at that time.
    batch: Option<Nanos>,
    from_real: Vec<Event>,
    events: Vec<Event>,
}

impl MixedStage {
    /// The lab has been through [`Lab::mix`]. The run's clock starts when this returns.
    pub async fn open(options: Options<'_>) -> Result<Self, Error> {
        let lab = Arc::new(options.lab.clone());
        let (model, mut emulation) = (Model::new(&lab, options.seed, options.interval), Emulation::new(&lab)?);
        let alarm = Alarm::new().map_err(|why| Error::Lab(format!("cannot make a timer: {why}")))?;
        let (seed, real) = (options.seed, RealStage::open_with(options, Some(emulation.emulator())).await);
        if let Some((_, why)) = emulation.plug_in() {
            if let Ok(real) = real {
                real.close().await;
            }
            return Err(Error::Lab(why));
        }
        let modelled = lab.components.iter().filter(|component| component.machine.modelled);
        Ok(Self {
            simulated_air: modelled.filter_map(|laptop| Some(laptop.station()?.access_point)).collect(),
            real: real?,
            joints: Joints::new(&lab, seed),
            crossings: Crossings::default(),
            calls: Calls::default(),
            changes: HashMap::new(),
            halves: HashMap::new(),
            batch: None,
            from_real: Vec::new(),
            events: Vec::new(),
            lab,
            model,
            emulation,
            alarm,
        })
    }

    fn is_modelled(&self, id: ComponentId) -> bool {
        id.in_lab().is_some_and(|id| self.lab[id].machine.modelled)
    }

    fn is_simulated(&self, id: ComponentId) -> bool {
        id.in_lab().is_some_and(|id| self.lab[id].machine.is_simulated())
    }

    fn tell_model(&mut self, command: Command) {
        let at = *self.batch.get_or_insert_with(|| self.real.now());
        self.model.follower.command(at, command);
    }

    fn perform(&mut self, component: ComponentId, id: OpId, test: TestId, op: Op) {
        let perform = |id, op| Command::Perform { component, id, test, op };
        let is_change = match op {
            Op::Traffic(traffic) => return self.carry(component, id, test, traffic),
            Op::Request(op) => return self.request(component, id, test, op),
            Op::Http(request) if self.is_simulated(component) => return self.calls.begin(component, id, test, request),
            Op::Change { .. } => true,
            Op::Process(_) | Op::File(_) | Op::Http(_) | Op::Lifecycle(_) | Op::Model(_) => false,
        };
        if let Op::Lifecycle(op) = op {
            self.calls.take_part(component, test, op);
        }
        if matches!(op, Op::Lifecycle(Lifecycle::Silence | Lifecycle::Reboot { .. })) {
            self.joints.cut_off(component);
        }
        if op == Lifecycle::EndTest.into() {
            self.crossings.end_test(test);
        }
        if op == Lifecycle::Silence.into() {
            self.joints.cancel_all_of(component);
        }
        if self.is_simulated(component) || self.is_modelled(component) && is_change {
            return self.tell_model(perform(id, op));
        }
        match (component.in_lab().map(|id| self.lab[id].kind), &op) {
            (Some(_), Op::Lifecycle(step)) if step.is_cleanup() || matches!(step, Lifecycle::Reboot { .. }) => {
                self.tell_model(perform(ECHO, op.clone()));
            }
            (Some(Kind::AccessPoint | Kind::Switch), _) if is_change => {
                self.changes.insert(id, perform(ECHO, op.clone()));
            }
            _ => {}
        }
        self.real.command(perform(id, op));
    }

    /// Traffic between two real components is theirs alone. All the rest is the model's.
    fn carry(&mut self, component: ComponentId, id: OpId, test: TestId, Traffic { peers, load }: Traffic) {
        let perform = |peers: Peers| Command::Perform { component, id, test, op: Traffic { peers, load }.into() };
        let is_real = !self.is_modelled(component);
        let (real, modelled): (Vec<_>, Vec<_>) = peers.iter().partition(|&&peer| !self.is_modelled(peer));
        if is_real && modelled.is_empty() {
            return self.real.command(perform(peers));
        }
        if !is_real {
            if !real.is_empty() {
                self.joints.begin(&self.real, (component, id, test), load, &real, false);
            }
            return self.tell_model(perform(peers));
        }
        self.joints.begin(&self.real, (component, id, test), load, &modelled, !real.is_empty());
        self.tell_model(perform(modelled.into()));
        if !real.is_empty() {
            self.real.command(perform(real.into()));
        }
    }

    fn request(&mut self, component: ComponentId, id: OpId, test: TestId, op: RequestOp) {
        let perform = |op| Command::Perform { component, id, test, op: Op::Request(op) };
        let real = match [component, op.to].map(|end| self.is_modelled(end)) {
            [true, true] => return self.tell_model(perform(op)),
            [false, false] => return self.real.command(perform(op)),
            [true, false] => op.to,
            [false, true] => component,
        };
        let Some(session) = self.real.session(real) else { return self.tell_model(perform(op)) };
        let command = self.crossings.begin((component, id, test), op, session);
        command.into_iter().for_each(|command| self.tell_model(command));
    }

    fn go_on(&mut self, Next { command, finished }: Next) {
        command.into_iter().for_each(|command| self.model.follower.command(self.real.now(), command));
        self.events.extend(finished.map(|(id, outcome)| Event::Finished { id, outcome }));
    }

    /// A link is sampled on its own side. The modelled laptops of a real access point have simulated air as well.
    fn keeps(&self, sample: &Sample) -> bool {
        let is_simulated = sample.origin == Origin::Simulated;
        is_simulated == self.is_modelled(sample.link)
            || is_simulated && sample.kind == LinkKind::Wifi && self.simulated_air.contains(&sample.link)
    }

    fn hear(&mut self, side: Side, event: Event) {
        let event = match event {
            Event::Finished { id: ECHO, .. } => return,
            Event::Finished { id, ref outcome } if self.changes.contains_key(&id) => {
                if let Some(change) = self.changes.remove(&id).filter(|_| outcome.result.is_ok()) {
                    self.model.follower.command(self.real.now(), change);
                }
                event
            }
            Event::Finished { id, outcome } if self.crossings.has(id) => {
                let next = self.crossings.hear(id, outcome);
                return self.go_on(next);
            }
            Event::Finished { id, .. } | Event::Transferred { id, .. } if self.joints.has(id) => {
                return self.joints.hear(id, side, event, &mut self.events);
            }
            Event::Sampled(sample) if !self.keeps(&sample) => return,
            Event::Airtime { query, .. } | Event::Peeked { query, .. } => {
                match self.halves.remove(&(discriminant(&event), query)) {
                    None => return drop(self.halves.insert((discriminant(&event), query), event)),
                    Some(other) if side == Side::Real => self.both(event, other),
                    Some(other) => self.both(other, event),
                }
            }
            event => event,
        };
        self.events.push(event);
    }

    /// The two sides' answers to one question, as one.
    fn both(&self, real: Event, model: Event) -> Event {
        match (real, model) {
            (Event::Airtime { query, busy: real }, Event::Airtime { busy: model, .. }) => {
                let access_points = self.lab.ids().filter(|&id| self.lab[id].kind == Kind::AccessPoint);
                let own = |(id, (real, model))| if self.is_modelled(id) { model } else { real };
                Event::Airtime { query, busy: access_points.zip(real.into_iter().zip(model)).map(own).collect() }
            }
            (Event::Peeked { query, samples, transfers }, Event::Peeked { samples: more, transfers: others, .. }) => {
                let samples = samples.into_iter().chain(more).filter(|sample| self.keeps(sample)).collect();
                Event::Peeked { query, samples, transfers: [transfers, others].concat() }
            }
            _ => unreachable!("both sides were asked the same"),
        }
    }

    async fn take_turn(&mut self) {
        self.model.catch_up(|| self.real.now()).await;
        if let Some((component, why)) = self.emulation.plug_in() {
            self.events.push(Event::Lost { component, why });
        }
        self.emulation.exchange(&self.model.follower.simulation);
        self.joints.follow(&self.model.follower.simulation);
        self.calls.follow(&self.model.follower.simulation, &mut self.events);
        std::mem::take(&mut self.model.follower.events).into_iter().for_each(|event| self.hear(Side::Model, event));
    }
}

impl Stage for MixedStage {
    fn presence(&self) -> Vec<Presence> {
        self.real.presence()
    }

    fn now(&self) -> Nanos {
        self.real.now()
    }

    fn command(&mut self, command: Command) {
        match command {
            Command::Perform { component, id, test, op } => self.perform(component, id, test, op),
            Command::Cancel { component, id } => {
                self.joints.cancel(id);
                self.crossings.cancel(id);
                self.calls.cancel(component, id);
                self.changes.remove(&id);
                if !self.is_simulated(component) {
                    self.real.command(command.clone());
                }
                self.tell_model(command);
            }
            Command::ExpectSilence { .. } | Command::Reply { .. } => self.real.command(command),
            Command::Cut { .. } | Command::ReadAirtime(_) | Command::Peek(_) => {
                self.tell_model(command.clone());
                self.real.command(command);
            }
        }
    }

    async fn wait(&mut self, until: Nanos, events: &mut Vec<Event>) {
        self.batch = None;
        loop {
            let is_late = self.now() >= until;
            self.take_turn().await;
            let is_over = is_late || !self.events.is_empty();
            let next_turn = || until.min(self.model.next_turn(self.calls.are_in_the_model()));
            let left = if is_over { Nanos::ZERO } else { next_turn() - self.now() };
            let mut crossed = Next::default();
            let Self { real, from_real, joints, crossings, calls, emulation, alarm, .. } = self;
            let rest = async {
                if left > Nanos::ZERO { alarm.sleep(left.to_std()).await } else { tokio::task::yield_now().await }
            };
            tokio::select! {
                biased;
                () = real.wait(Nanos::NEVER, from_real) => {}
                () = joints.ties_stirred(&mut self.events) => {}
                next = crossings.next() => crossed = next,
                () = rest => {}
                () = calls.stirred(), if left > Nanos::ZERO => {}
                () = poll_fn(|context| emulation.poll_packets(context)), if left > Nanos::ZERO => {}
            }
            self.go_on(crossed);
            while let Some(next) = self.crossings.next().now_or_never() {
                self.go_on(next);
            }
            std::mem::take(&mut self.from_real).into_iter().for_each(|event| self.hear(Side::Real, event));
            if is_over || !self.events.is_empty() {
                return events.append(&mut self.events);
            }
        }
    }

    fn is_idle(&self) -> bool {
        false
    }

    fn last_records(&self) -> Vec<Record> {
        self.model.lag.records(self.now())
    }

    async fn close(self) {
        drop((self.joints, self.crossings, self.calls, self.emulation));
        self.real.close().await;
    }
}
