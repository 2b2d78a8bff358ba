//! Where a dry run asks more of a fit than it has seen: far more calls at once, with no limit in sight.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use downbeat_core::record::{Level, kinds};
use downbeat_core::{ComponentId, Nanos, TestId};
use downbeat_fit::{Load, Timing};
use downbeat_score::Doubt;
use rustc_hash::FxHashMap;

use crate::context::Context;

#[derive(Default)]
pub struct Loads(RefCell<State>);

#[derive(Default)]
struct State {
    /// For each timing, by its address, when its calls that are under way would end.
    ends: FxHashMap<usize, BinaryHeap<Reverse<Nanos>>>,
    /// When each member last began a call beyond the fit, and under `None` when anyone did.
    latest: FxHashMap<Option<ComponentId>, Nanos>,
    /// Those of the latest tests are last.
    excesses: Vec<Excess>,
}

/// One timing's, in one test.
struct Excess {
    test: TestId,
    timing: usize,
    /// Until something has rested on it.
    unreported: Option<String>,
}

impl Loads {
    /// Of the time that a member has taken since `start`.
    pub fn doubt_since(&self, member: Option<ComponentId>, start: Nanos) -> Doubt {
        let is_beyond = self.0.borrow().latest.get(&member).is_some_and(|&latest| latest >= start);
        if is_beyond { Doubt::Extrapolated } else { Doubt::None }
    }
}

impl Context<'_> {
    /// Counts a call that takes `time` unless it has to wait for one of `workers`.
    pub fn count_call(&self, name: &str, timing: &Timing, time: Nanos, workers: Option<u32>) {
        let Some(load) = timing.load.filter(|load| workers.is_none_or(|workers| workers > load.limit())) else {
            return;
        };
        let (now, test, timing) = (self.run.now(), self.test.head.id, std::ptr::from_ref(timing).addr());
        let mut state = self.run.loads.0.borrow_mut();
        let ends = state.ends.entry(timing).or_default();
        while ends.peek().is_some_and(|end| end.0 <= now) {
            ends.pop();
        }
        ends.push(Reverse(now + time));
        if ends.len() <= load.limit() as usize {
            return;
        }
        state.latest.extend([(self.member, now), (None, now)]);
        if state.excesses.iter().rev().take_while(|it| it.test == test).all(|it| it.timing != timing) {
            state.excesses.push(Excess { test, timing, unreported: Some(describe(name, load)) });
        }
        drop(state);
        // A deadline that is met is a check too.
        if self.rules.limited || self.rules.patience.factor.is_some() {
            self.report_excesses();
        }
    }

    fn is_own(&self, excess: &Excess) -> bool {
        excess.test == self.test.head.id || self.test.head.id == self.run.tests.file.head.id
    }

    /// Of the time on the clock.
    pub fn doubt_of_now(&self) -> Doubt {
        let is_beyond = self.run.loads.0.borrow().excesses.last().is_some_and(|excess| self.is_own(excess));
        match (is_beyond, self.test.time_assumed.get()) {
            (true, _) => Doubt::Extrapolated,
            (false, true) => Doubt::Nominal,
            (false, false) => Doubt::None,
        }
    }

    /// Says, once each, which calls were beyond the fit in this test. For when a check has rested on their times.
    pub fn report_excesses(&self) {
        let mut state = self.run.loads.0.borrow_mut();
        let own = state.excesses.iter_mut().rev().take_while(|excess| self.is_own(excess));
        let messages: Vec<_> = own.filter_map(|excess| excess.unreported.take()).collect();
        drop(state);
        messages.into_iter().rev().for_each(|message| self.incident(kinds::BEYOND_FIT, Level::Warning, message));
    }
}

fn describe(name: &str, load: Load) -> String {
    let seen = if load.slows { "perhaps near a limit" } else { "and no limit" };
    format!("`{name}` had more than {} calls at once; the fit saw {}, {seen}", load.limit(), load.calls)
}
