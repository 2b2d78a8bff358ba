//! Finds the mistakes in a score that need no run to show.
//!
//! It walks every branch with a [`Shape`] for each value, and tries the run's own operators and builtins on samples.
//! A function is walked again for each place and each set of argument types that it is called with.

mod calls;
mod expression;
mod feeds;
mod shape;
mod statement;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use downbeat_core::Lab;
use downbeat_diagnostic::{Diagnostic, Sources, Span};

use crate::Target;
use crate::ast::{Define, FunctionId, Program, Tier};
use crate::library::Abilities;
use crate::misuse::Misuse;
use shape::Shape;

pub fn check(program: &Program, sources: &Sources, lab: &Arc<Lab>, target: &Target, errors: &mut Vec<Diagnostic>) {
    let hoisted = program.definitions().filter(|define| define.is_hoisted());
    let mut checker = Checker {
        program,
        sources,
        lab,
        real: target.real,
        abilities: Abilities::new(lab, target.physical),
        hoisted: hoisted.filter_map(|define| Some((define.name.variable()?.id, define))).collect(),
        variables: HashMap::new(),
        set_by_conductor: HashSet::new(),
        lost_track: program.incomplete || !errors.is_empty(),
        walked: HashMap::new(),
        stack: 0,
        returns: Vec::new(),
        casts: HashMap::new(),
        feeds: feeds::Feeds::default(),
        errors,
    };
    checker.test_body(&program.main, &Site { in_order: true, ..Site::new(Who::Conductor) });
    checker.lost_track = true;
    for id in (0..program.functions.len()).map(FunctionId) {
        if !checker.walked.contains_key(&id) {
            checker.walk_uncalled(id);
        }
    }
    checker.feeds.report(program, checker.errors);
}

struct Checker<'a> {
    program: &'a Program,
    sources: &'a Sources,
    lab: &'a Arc<Lab>,
    real: bool,
    abilities: Abilities,
    /// The params and groups that have not been walked yet, by variable.
    hoisted: HashMap<u32, &'a Define>,
    variables: HashMap<u32, Shape>,
    set_by_conductor: HashSet<u32>,
    /// Whether something may have been assigned where the walk could not follow.
    lost_track: bool,
    /// What each function gave, for each way that it has been called.
    walked: HashMap<FunctionId, HashMap<String, Shape>>,
    /// How deep the text of the calls being walked nests.
    stack: u32,
    /// What the `return`s of the function being walked give.
    returns: Vec<Shape>,
    casts: HashMap<String, Rc<shape::Cast>>,
    feeds: feeds::Feeds,
    errors: &'a mut Vec<Diagnostic>,
}

/// Who runs a statement.
#[derive(Clone)]
enum Who {
    Conductor,
    /// The members of the step whose groups are at this span.
    Members(Rc<shape::Cast>, Span),
    /// In a function that no walked statement calls.
    Unknown,
}

/// Where a statement stands.
#[derive(Clone)]
struct Site {
    who: Who,
    in_model: bool,

    /// The innermost suite, use case or test.
    tier: Option<Tier>,
    in_parallel: bool,
    can_break: bool,
    /// Whether what was walked before it is all that can have run before it.
    in_order: bool,
}

impl Site {
    fn new(who: Who) -> Self {
        Self { who, in_model: false, tier: None, in_parallel: false, can_break: false, in_order: false }
    }

    fn in_step(&self) -> bool {
        matches!(self.who, Who::Members(..))
    }

    /// A branch of `par`, or a `start` block.
    fn alongside(&self) -> Self {
        Self { in_parallel: true, can_break: false, in_order: false, ..self.clone() }
    }
}

impl Checker<'_> {
    fn error(&mut self, span: Span, message: impl Into<String>, hint: impl Into<String>) {
        self.errors.push(Diagnostic::error(span, message).hint(hint));
    }

    /// Reports a misuse that is sure to happen: one of type, or any if the values were `exact`.
    fn sure<T>(&mut self, result: Result<T, Misuse>, exact: bool, span: Span) -> Option<T> {
        result.map_err(|misuse| self.errors.extend((misuse.by_type || exact).then(|| misuse.at(span)))).ok()
    }

    /// Names the step that leads to `span`.
    fn step_at(&self, groups: Span) -> String {
        format!("[{}] at {}", self.sources.text(groups), self.sources.locate(groups))
    }
}
