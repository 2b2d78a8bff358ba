//! A step whose statement starts on a schedule, however long the earlier starts take.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use downbeat_core::Nanos;
use downbeat_core::record::{Level, VerdictCause, kinds};
use downbeat_diagnostic::Span;
use downbeat_operations::Gaps;
use downbeat_score::Schedule;
use downbeat_score::ast::Block;
use downbeat_score::library::Surroundings;
use slab::Slab;

use crate::context::{Context, Flow};
use crate::interpret::Options;
use crate::runtime::{TaskId, Urgency, until};

const DEFAULT_AT_ONCE: usize = 100;
/// A conductor on the wall clock that starts an arrival later than this says so. It is a guess at what would matter.
const LATE: Nanos = Nanos::millis(100);

pub struct Arrivals<'p> {
    schedule: Schedule,
    gaps: Gaps,
    at_once: usize,
    body: &'p Block,
    /// One for each of the step's members, while it takes part.
    lanes: RefCell<Vec<Option<Lane<'p>>>>,
    /// How many lanes can take another arrival.
    with_room: Cell<usize>,
    is_over: Cell<bool>,
    tally: RefCell<Tally>,
}

struct Lane<'p> {
    context: Context<'p>,
    /// The member's own task, which waits for the lane to empty.
    waiter: TaskId,
    under_way: Slab<TaskId>,
}

#[derive(Default)]
struct Tally {
    /// The arrivals so far as the schedule counts them, which with Poisson gaps is no whole number.
    count: f64,
    started: u64,
    missed: u64,
    /// When the first was missed, and why.
    first_miss: Option<(Nanos, Shortage)>,
    latest: Nanos,
}

/// Ends a member's arrivals with its part in the step.
struct Open<'a, 'p>(&'a Arrivals<'p>, usize);

impl Drop for Open<'_, '_> {
    fn drop(&mut self) {
        let Some(lane) = self.0.lanes.borrow_mut()[self.1].take() else { return };
        self.0.with_room.update(|lanes| lanes - usize::from(lane.under_way.len() < self.0.at_once));
        let tasks = &lane.context.run.tasks;
        lane.under_way.iter().for_each(|(_, &task)| tasks.cancel(task, tasks.ending()));
    }
}

impl<'p> Arrivals<'p> {
    /// `None` for a step without `arrivals`.
    pub fn of(context: &Context, options: &Options, body: &'p Block, span: Span) -> Flow<Option<Rc<Self>>> {
        let (Some(arrivals), Some(duration)) = (options.arrivals, options.duration) else { return Ok(None) };
        let per = options.per.unwrap_or(Schedule::DEFAULT_PER);
        Ok(Some(Rc::new(Self {
            schedule: context.at(span, Schedule::new(arrivals, per, options.ramp, duration))?,
            gaps: options.gaps.unwrap_or(Gaps::Even),
            at_once: options.at_once.unwrap_or(DEFAULT_AT_ONCE),
            body,
            lanes: RefCell::default(),
            with_room: Cell::default(),
            is_over: Cell::default(),
            tally: RefCell::default(),
        })))
    }

    /// A member's part: it takes arrivals until there are no more, and its own have ended.
    pub async fn take(&self, member: &Context<'p>) {
        let context = member.with_rules(|rules| rules.in_parallel = true);
        let at = self.lanes.borrow().len();
        self.lanes.borrow_mut().push(Some(Lane {
            context,
            waiter: member.run.tasks.current(),
            under_way: Slab::new(),
        }));
        self.with_room.update(|lanes| lanes + 1);
        let _open = Open(self, at);
        let is_empty = || self.lanes.borrow()[at].as_ref().is_none_or(|lane| lane.under_way.is_empty());
        until(|| self.is_over.get() && is_empty()).await;
    }

    /// Gives each arrival, when it is due, to the next member in turn that has room.
    pub async fn deal(self: Rc<Self>, conductor: Context<'p>) {
        let (run, start, mut turn) = (&conductor.run, conductor.run.now(), 0);
        if self.gaps != Gaps::Even {
            self.advance(&conductor);
        }
        while let Some(due) = self.next_due() {
            if start + due > run.now() {
                run.sleep_until(start + due, Urgency::Prompt).await;
            } else {
                // A conductor that has fallen behind must still hear of the arrivals that have ended.
                run.tasks.breathe().await;
            }
            let missed = self.start_one(&conductor, &mut turn).err();
            let mut tally = self.tally.borrow_mut();
            tally.latest = tally.latest.max(run.now() - (start + due));
            match missed {
                None => tally.started += 1,
                Some(shortage) => tally.miss(due, shortage),
            }
            drop(tally);
            self.advance(&conductor);
        }
        run.sleep_until(start + self.schedule.duration, Urgency::Prompt).await;
        self.is_over.set(true);
        self.lanes.borrow().iter().flatten().for_each(|lane| run.tasks.wake(lane.waiter));
    }

    fn next_due(&self) -> Option<Nanos> {
        self.schedule.due(self.tally.borrow().count)
    }

    fn advance(&self, conductor: &Context) {
        let gap = if self.gaps == Gaps::Even { 1.0 } else { conductor.draw(|stream| stream.exponential(1.0)) };
        self.tally.borrow_mut().count += gap;
    }

    fn start_one(self: &Rc<Self>, conductor: &Context, turn: &mut usize) -> Result<(), Shortage> {
        let mut lanes = self.lanes.borrow_mut();
        if self.with_room.get() == 0 {
            return Err(Shortage::Room(self.at_once));
        }
        if conductor.run.tasks.count() > conductor.most_tasks() {
            return Err(Shortage::Tasks(conductor.most_tasks()));
        }
        let has_room = |&at: &usize| lanes[at].as_ref().is_some_and(|lane| lane.under_way.len() < self.at_once);
        let at = (*turn..lanes.len()).chain(0..*turn).find(has_room).expect("a lane has room");
        *turn = at + 1;
        let lane = lanes[at].as_mut().expect("a lane with room is open");
        let (arrivals, context, place) = (self.clone(), lane.context.forked(), lane.under_way.vacant_key());
        lane.under_way.insert(lane.context.run.tasks.spawn(async move {
            let flow = context.block(arrivals.body).await;
            arrivals.end_one(at, place);
            context.conclude(flow);
        }));
        self.with_room.update(|lanes| lanes - usize::from(lane.under_way.len() == self.at_once));
        Ok(())
    }

    fn end_one(&self, at: usize, place: usize) {
        let Some(lane) = &mut self.lanes.borrow_mut()[at] else { return };
        self.with_room.update(|lanes| lanes + usize::from(lane.under_way.len() == self.at_once));
        lane.under_way.remove(place);
        if self.is_over.get() && lane.under_way.is_empty() {
            lane.context.run.tasks.wake(lane.waiter);
        }
    }

    /// Says what did not start, or not on time. If the step `has_ended`, so that it is not being stopped from outside,
    /// the arrivals that were still to come had no member to go to.
    fn account(&self, conductor: &Context, has_ended: bool, span: Span) {
        while let Some(due) = self.next_due().filter(|_| has_ended) {
            self.tally.borrow_mut().miss(due, Shortage::Members);
            self.advance(conductor);
        }
        let Tally { started, missed, first_miss, latest, .. } = self.tally.take();
        if let Some((first, why)) = first_miss {
            let all = started + missed;
            let message = format!("{missed} of {all} arrivals could not start, the first {first} into the step: {why}");
            let message = conductor.located(&message, span);
            conductor.incident(kinds::OVERRUN, Level::Error, message.clone());
            conductor.test.mark(VerdictCause::MissedArrival, message);
        }
        if latest > LATE {
            let message = format!("arrivals started up to {latest} late, as the conductor could not keep up");
            conductor.incident(kinds::OVERRUN, Level::Warning, conductor.located(&message, span));
        }
    }
}

impl Tally {
    fn miss(&mut self, due: Nanos, why: Shortage) {
        self.missed += 1;
        self.first_miss.get_or_insert((due, why));
    }
}

/// Why an arrival could not start.
enum Shortage {
    Members,
    Room(usize),
    Tasks(usize),
}

impl std::fmt::Display for Shortage {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Members => f.write_str("no member was left"),
            Self::Room(most) => write!(f, "every member had {most} under way; `at_once` allows more"),
            Self::Tasks(most) => write!(f, "the run was at its limit of {most} branches, blocks and arrivals at once"),
        }
    }
}

/// The dealing of a step's arrivals, which is accounted for however the step ends.
pub struct Dealing<'p> {
    arrivals: Rc<Arrivals<'p>>,
    conductor: Context<'p>,
    task: TaskId,
    span: Span,
    pub has_ended: bool,
}

impl<'p> Dealing<'p> {
    pub fn begin(arrivals: Rc<Arrivals<'p>>, conductor: Context<'p>, span: Span) -> Self {
        let task = conductor.run.tasks.spawn(arrivals.clone().deal(conductor.clone()));
        Self { arrivals, conductor, task, span, has_ended: false }
    }
}

impl Drop for Dealing<'_> {
    fn drop(&mut self) {
        let tasks = &self.conductor.run.tasks;
        tasks.cancel(self.task, tasks.ending());
        self.arrivals.account(&self.conductor, self.has_ended, self.span);
    }
}
