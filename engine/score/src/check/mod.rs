//! Finds the mistakes in a score that need no run to show.
//!
//! It walks every branch with a [`Shape`] for each value, and tries the run's own operators and builtins on samples.
//! A function is walked again for each place and each set of argument types that it is called with.
//!
//! A literal is judged by its value wherever it stands. A variable, such as a param, is judged by its value only where
//! the statement is sure to run, since elsewhere a condition may keep that value out.

mod calls;
mod expression;
mod feeds;
mod inputs;
mod options;
mod parts;
mod patience;
mod radios;
mod shape;
mod statement;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use downbeat_core::{Lab, Name};
use downbeat_diagnostic::{Diagnostic, Sources, Span};

use crate::Target;
use crate::ast::{Define, FunctionId, Program, Tier};
use crate::copies::CopySource;
use crate::inputs::{Constants, Inputs, Reader};
use crate::library::Abilities;
use crate::misuse::Misuse;
use patience::StepsWithin;
use shape::Shape;

/// How often a function or a loop is walked again only because the values differ.
const MOST_EXACT_WALKS: u32 = 500;

pub fn check(
    program: &Program,
    sources: &Sources,
    lab: &Arc<Lab>,
    target: &Target,
    reader: Reader,
    errors: &mut Vec<Diagnostic>,
) -> (Vec<CopySource>, Inputs) {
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
        calling: Vec::new(),
        may_have_left: false,
        exact_walks: MOST_EXACT_WALKS,
        steps: StepsWithin::default(),
        unused: patience::Unused::new(),
        asked_keys: HashSet::new(),
        configures: radios::Configures::default(),
        copies: Vec::new(),
        constants: Constants::new(program, lab, reader),
        files_may_be_made: Makers::Nobody,
        errors,
    };
    // A `factor` may have been lost to a mistake that has been reported.
    let has_factor = checker.lost_track;
    checker.test_body(&program.main, &Site { in_order: true, is_sure: true, has_factor, ..Site::new(Who::Conductor) });
    checker.lost_track = true;
    for id in (0..program.functions.len()).map(FunctionId) {
        if !checker.walked.contains_key(&id) {
            checker.walk_uncalled(id);
        }
    }
    checker.feeds.report(program, checker.errors);
    checker.configures.report(lab, checker.errors);
    checker.errors.extend(checker.unused.into_values().flatten());
    let has_mistakes = checker.errors.iter().chain(&checker.constants.reader.diagnostics).any(Diagnostic::is_error);
    (checker.copies, checker.constants.reader.finish(has_mistakes, checker.errors))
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
    walked: HashMap<FunctionId, HashMap<String, (Shape, StepsWithin)>>,
    /// How deep the text of the calls being walked nests.
    stack: u32,
    /// What the `return`s of the function being walked give.
    returns: Vec<Shape>,
    casts: HashMap<String, Rc<shape::Cast>>,
    feeds: feeds::Feeds,
    /// The functions being walked.
    calling: Vec<FunctionId>,
    /// Whether a `return`, `break` or `continue` may have skipped what is being walked.
    may_have_left: bool,
    /// What is left of [`MOST_EXACT_WALKS`].
    exact_walks: u32,
    /// Those walked since the innermost options or call began.
    steps: StepsWithin,
    unused: patience::Unused,
    /// The keys that `contains` has been asked about. `None` is one that is not known.
    asked_keys: HashSet<Option<Name>>,
    configures: radios::Configures,
    copies: Vec<CopySource>,
    constants: Constants<'a>,
    files_may_be_made: Makers,
    errors: &'a mut Vec<Diagnostic>,
}

/// Whose commands have been walked, which may have made a file for a later `copy`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Makers {
    Nobody,
    /// Members reach the conductor's files only by an absolute path.
    Members,
    Conductor,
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
    /// In the `real` body of an action that has a `model` body too.
    has_model: bool,
    /// Whether it runs whenever its test gets this far, with no handler for its failure.
    is_sure: bool,
    /// Whether a `factor` may hold from further out.
    has_factor: bool,
    /// The innermost suite, use case or test.
    tier: Option<Tier>,
    in_parallel: bool,
    can_break: bool,
    /// Whether what was walked before it is all that can have run before it.
    in_order: bool,
}

impl Site {
    fn new(who: Who) -> Self {
        Self {
            has_factor: matches!(who, Who::Unknown),
            who,
            has_model: false,
            is_sure: false,
            in_model: false,
            tier: None,
            in_parallel: false,
            can_break: false,
            in_order: false,
        }
    }

    fn in_step(&self) -> bool {
        matches!(self.who, Who::Members(..))
    }

    fn sure_if(&self, holds: bool) -> Self {
        Self { is_sure: self.is_sure && holds, ..self.clone() }
    }

    /// A branch of `par`, or a `start` block.
    fn alongside(&self) -> Self {
        Self { in_parallel: true, can_break: false, in_order: false, ..self.clone() }
    }
}

impl Checker<'_> {
    fn is_sure(&self, site: &Site) -> bool {
        site.is_sure && !self.may_have_left
    }

    /// Walks a part of the score that a `return` ends, and no more than that.
    fn contained<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.may_have_left;
        let walked = walk(self);
        self.may_have_left = before;
        walked
    }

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
