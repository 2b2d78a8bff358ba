//! A `factor`, `quorum` or `floor` that no step would ever use.

use std::collections::BTreeMap;

use downbeat_diagnostic::{Diagnostic, Span};

use super::shape::Shape;
use super::{Checker, Site};
use crate::ast::Setting;
use crate::options::OptionName;

/// What is known of the steps within a stretch of the score.
#[derive(Clone, Copy, Default)]
pub struct StepsWithin {
    /// The most members that any group of theirs can have. `None` if there is no step.
    pub largest: Option<usize>,
    /// Whether a factor is set within the stretch.
    pub has_factor: bool,
}

impl StepsWithin {
    /// Behind a call that the walk cannot follow.
    pub const ANY: Self = Self { largest: Some(usize::MAX), has_factor: true };

    pub fn add(&mut self, other: Self) {
        *self = Self { largest: self.largest.max(other.largest), has_factor: self.has_factor || other.has_factor };
    }
}

/// By the place of an option or a key: why it is of no use, or `None` once any walk has seen it used.
pub type Unused = BTreeMap<Span, Option<Diagnostic>>;

impl<'a> Checker<'a> {
    /// Walks the options of a step, a `try` or a section, and then `body`, over which they hold.
    pub(super) fn under_options(&mut self, options: &'a [Setting], site: &Site, body: impl FnOnce(&mut Self, &Site)) {
        let shapes = self.options(options, site);
        let sets_factor = options.iter().any(|option| option.name == OptionName::Factor);
        let (outside, site) =
            (std::mem::take(&mut self.steps), Site { has_factor: site.has_factor || sets_factor, ..site.clone() });
        body(self, &site);
        let within = self.steps;
        self.steps.add(StepsWithin { has_factor: sets_factor, ..StepsWithin::default() });
        self.steps.add(outside);
        for (option, shape) in options.iter().zip(shapes) {
            if matches!(option.name, OptionName::Factor | OptionName::Quorum | OptionName::Floor) {
                let found = unused(option, &shape, within, &site);
                let so_far = self.unused.entry(option.span).or_insert_with(|| found.clone());
                *so_far = so_far.take().and(found);
            }
        }
    }
}

fn unused(option: &Setting, shape: &Shape, within: StepsWithin, site: &Site) -> Option<Diagnostic> {
    let name = option.name;
    let Some(largest) = within.largest else {
        let error = Diagnostic::unused(option.span, format!("this `{name}` holds over no step"));
        return site.in_step().then(|| error.hint("put it on the step that this is inside"));
    };
    let count = shape.exact_count().filter(|&count| name == OptionName::Quorum && count > largest);
    if let Some(count) = count {
        let error = Diagnostic::unused(option.value.span, format!("a `quorum` of {count} can never be reached"));
        return Some(error.hint(format!("no group under it has more than {largest}; lower it, or write a percentage")));
    }
    let error = || Diagnostic::unused(option.span, format!("`{name}` does nothing without a `factor`"));
    (!site.has_factor && !within.has_factor).then(|| error().hint("add one, or remove this"))
}
