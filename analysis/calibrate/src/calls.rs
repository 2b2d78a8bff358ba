//! The rows of actions.parquet, put back into the tree of calls that made them.

use downbeat_core::Nanos;
use downbeat_core::record::Ending;
use downbeat_store::Sym;
use downbeat_store::rows::ActionRow;

use crate::http::HttpCall;

pub struct ActionCall {
    pub step: Option<u64>,
    pub component: Sym,
    pub name: Sym,
    pub operation: bool,
    pub start: Nanos,
    pub end: Nanos,
    pub outcome: Ending,
    pub assumed: bool,
    /// What it measured, if it is an `http` call.
    pub http: Option<Box<HttpCall>>,
    depth: u16,
}

impl From<ActionRow> for ActionCall {
    fn from(row: ActionRow) -> Self {
        let ActionRow { step, component, action, operation, depth, start_ns, end_ns, outcome, assumed, .. } = row;
        Self {
            step,
            component,
            name: action,
            operation,
            start: start_ns,
            end: end_ns,
            outcome,
            assumed,
            http: None,
            depth,
        }
    }
}

impl ActionCall {
    pub fn took(&self) -> f64 {
        (self.end - self.start).0 as f64
    }

    fn is_beside(&self, other: &Self) -> bool {
        (self.step, self.component) == (other.step, other.component)
    }
}

pub struct Calls {
    pub all: Vec<ActionCall>,
    /// Each call's index after its parent's, sorted so that siblings are together and in the order that they began.
    links: Vec<(Option<u32>, u32)>,
}

/// The calls made directly within one call of an action, or by one member in one step outside any action.
pub struct Family<'a> {
    pub action: Option<&'a ActionCall>,
    pub children: Vec<&'a ActionCall>,
}

impl Calls {
    /// `all` is in the order that the calls ended.
    pub fn new(mut all: Vec<ActionCall>) -> Self {
        all.sort_by_key(|call| (call.step, call.component));
        let mut parents = vec![None; all.len()];
        // One member's actions can overlap. A call starts at the very time that the one before it in the same body
        // ended, so those chains are followed first, and only the branches of a `par` go by what spans them.
        for chained in [true, false] {
            for (at, action) in all.iter().enumerate().filter(|(_, call)| !call.operation) {
                let mut reached = action.end;
                for (own, call) in all[..at].iter().enumerate().rev() {
                    if !call.is_beside(action) || call.end < if chained { reached } else { action.start } {
                        break;
                    }
                    let fits = call.depth == action.depth + 1 && call.start >= action.start;
                    if fits && parents[own].is_none() && (!chained || call.end == reached) {
                        (parents[own], reached) = (Some(at as u32), call.start);
                    }
                }
            }
        }
        let mut links: Vec<_> = parents.into_iter().zip(0u32..).collect();
        links.sort_by_key(|&(parent, at)| {
            let call = &all[at as usize];
            (parent, call.step, call.component, call.start)
        });
        Self { all, links }
    }

    pub fn families(&self) -> impl Iterator<Item = Family<'_>> {
        let call = |at: u32| &self.all[at as usize];
        self.links.chunk_by(move |a, b| a.0 == b.0 && call(a.1).is_beside(call(b.1))).map(move |links| Family {
            action: links[0].0.map(call),
            children: links.iter().map(|link| call(link.1)).collect(),
        })
    }
}

/// The time in which any of these calls was under way. They are in the order that they began.
pub fn time_within<'a>(calls: impl Iterator<Item = &'a ActionCall>) -> f64 {
    let add = |(total, reached): (i64, Nanos), call: &ActionCall| {
        (total + (call.end - call.start.max(reached)).0.max(0), reached.max(call.end))
    };
    calls.fold((0, Nanos::ZERO), add).0 as f64
}
