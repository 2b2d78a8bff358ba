//! Checks of calls: their arguments, and whether the members can do what is asked.

use downbeat_core::random::Stream;
use downbeat_core::units::Dimension;
use downbeat_core::{ComponentId, Nanos};
use downbeat_diagnostic::Span;
use downbeat_operations::Output;

use super::patience::StepsWithin;
use super::shape::Shape;
use super::{Checker, Makers, Site, Who};
use crate::ast::{Argument, Call, Combine, FunctionId, Tier};
use crate::copies::CopySource;
use crate::library::{self, Ability, Arguments, Builtin, Class, Hosts, Http, Misplaced, Surroundings, Want};
use crate::record::{Doubt, Record};
use crate::value::{Handle, Value};

/// These bound the walk. What they cut off is still walked once, with its arguments unknown.
const MOST_WALKS_OF_A_FUNCTION: usize = 64;
const DEEPEST_STACK: u32 = 1000;

/// Stands in for the run when a builtin is tried on samples.
struct NoRun;

impl Surroundings for NoRun {
    fn draw<T>(&self, draw: impl FnOnce(&mut Stream) -> T) -> T {
        draw(&mut Stream::new(0, "", "check"))
    }

    fn is_live(&self, _: ComponentId) -> bool {
        true
    }

    fn now(&self) -> Nanos {
        Nanos::ZERO
    }
}

impl<'a> Checker<'a> {
    pub(super) fn call(&mut self, call: &'a Call, span: Span, site: &Site) -> Shape {
        let callee = self.expression(&call.callee, site);
        let shapes: Vec<_> = call.arguments.iter().map(|argument| self.expression(&argument.value, site)).collect();
        if let Some(shape) = self.input(call, &callee, span) {
            return shape;
        }
        match callee.sample() {
            Some(Value::Builtin(builtin)) => {
                let bound = self.bound(builtin.bind(&call.arguments), span);
                return bound.map_or(Shape::Unknown, |bound| self.builtin(builtin, call, &bound, &shapes, span, site));
            }
            Some(Value::Function(id, _)) => return self.call_function(id, &call.arguments, shapes, span, site),
            Some(other) => {
                let message =
                    format!("`{}` is {}, which cannot be called", self.sources.text(call.callee.span), other.noun());
                let is_group = matches!(other, Value::Group(_));
                self.error(
                    call.callee.span,
                    message,
                    if is_group { "a step has its groups in brackets" } else { "call an action or a function" },
                );
            }
            None => self.lose_track(),
        }
        Shape::Unknown
    }

    /// At a call that the walk does not follow, and which may do anything.
    fn lose_track(&mut self) {
        (self.lost_track, self.files_may_be_made) = (true, Makers::Conductor);
        self.steps.add(StepsWithin::ANY);
    }

    fn bound(&mut self, bound: Result<Vec<usize>, Misplaced>, span: Span) -> Option<Vec<usize>> {
        if bound.is_err() {
            self.lose_track();
        }
        bound.map_err(|Misplaced(misuse, blamed)| self.errors.push(misuse.at(blamed.unwrap_or(span)))).ok()
    }

    pub(super) fn call_function(
        &mut self,
        id: FunctionId,
        arguments: &[Argument],
        shapes: Vec<Shape>,
        span: Span,
        site: &Site,
    ) -> Shape {
        let function = &self.program.functions[id.0];
        let Some(bound) = self.bound(function.bind(arguments), span) else { return Shape::Unknown };
        let mut given = vec![None; function.parameters.len()];
        bound.into_iter().zip(shapes).for_each(|(at, shape)| given[at] = Some(shape));
        self.function(id, given, span, site)
    }

    /// Invalid values may be of any type, so nothing is assumed of the arguments.
    pub(super) fn combine(&mut self, combine: &'a Combine, span: Span, site: &Site) {
        if matches!(site.who, Who::Conductor) {
            self.error(span, "`combine` spreads its calls over a step's members", "put it in a step");
        }
        self.options(&combine.options, site);
        let Call { callee, arguments, .. } = &combine.call;
        let shapes =
            arguments.iter().map(|argument| self.expression(&argument.value, site)).map(|_| Shape::Unknown).collect();
        if let Some(Value::Function(id, _)) = self.wanted(callee, Want::Function, "combine", site).sample() {
            self.call_function(id, arguments, shapes, callee.span, &site.sure_if(false));
        }
    }

    pub(super) fn walk_uncalled(&mut self, id: FunctionId) {
        let function = &self.program.functions[id.0];
        let given = function.parameters.iter().map(|_| Some(Shape::Unknown)).collect();
        self.function(
            id,
            given,
            function.span,
            &Site { has_factor: true, ..Site::new(if function.is_test() { Who::Conductor } else { Who::Unknown }) },
        );
    }

    fn function(&mut self, id: FunctionId, given: Vec<Option<Shape>>, span: Span, site: &Site) -> Shape {
        let function = &self.program.functions[id.0];
        let has_room =
            self.exact_walks > 0 && self.walked.get(&id).map_or(0, |walks| walks.len()) < MOST_WALKS_OF_A_FUNCTION / 2;
        let mut site =
            Site { can_break: false, ..site.sure_if(has_room && !self.may_have_left && !self.calling.contains(&id)) };
        let given: Vec<_> =
            given.into_iter().map(|shape| if site.is_sure { shape } else { shape.map(Shape::loosened) }).collect();
        if function.is_test() && !site.in_step() && site.tier != Some(Tier::Test) {
            self.place_section(Tier::Test, span, &site);
            self.feeds.note_test(&if given.is_empty() {
                Shape::Exactly(function.name.clone().into())
            } else {
                Shape::Unknown
            });
            (site.tier, site.in_parallel) = (Some(Tier::Test), false);
        }
        if function.is_action {
            self.feeds.feed(Builtin::Durations, &function.name, &site);
        }
        let who = match &site.who {
            Who::Members(cast, _) => &cast.key,
            Who::Conductor => "conductor",
            Who::Unknown => "",
        };
        let types: Vec<_> = given.iter().map(|shape| shape.as_ref().map(Shape::key)).collect();
        let key = format!(
            "{who} {types:?} {:?}",
            (site.in_model, site.has_model, site.is_sure, site.has_factor, site.tier, site.in_parallel)
        );
        let walks = self.walked.get(&id);
        if let Some((shape, steps)) = walks.and_then(|walks| walks.get(&key)) {
            self.steps.add(*steps);
            return shape.clone();
        }
        if walks.is_some_and(|walks| walks.len() >= MOST_WALKS_OF_A_FUNCTION) || self.stack > DEEPEST_STACK {
            self.lose_track();
            return Shape::Unknown;
        }
        self.walked.entry(id).or_default().insert(key.clone(), (Shape::Unknown, StepsWithin::ANY));
        self.exact_walks -= u32::from(site.is_sure);
        self.stack += function.nesting + 1;
        self.calling.push(id);
        let outside = std::mem::take(&mut self.steps);
        let shape = self.contained(|this| this.walk(id, given, &site));
        self.calling.pop();
        self.stack -= function.nesting + 1;
        self.walked.entry(id).or_default().insert(key, (shape.clone(), self.steps));
        self.steps.add(outside);
        shape
    }

    fn may_be_real(&self, who: &Who) -> bool {
        let Who::Members(cast, _) = who else { return matches!(who, Who::Conductor) };
        let mut examples = cast.examples.iter().flat_map(|(examples, _)| examples).peekable();
        examples.peek().is_none() || examples.any(|&id| !self.abilities.is_simulated(id))
    }

    fn walk(&mut self, id: FunctionId, given: Vec<Option<Shape>>, site: &Site) -> Shape {
        let function = &self.program.functions[id.0];
        let outer_returns = std::mem::take(&mut self.returns);
        for (parameter, shape) in function.parameters.iter().zip(given) {
            let default = parameter.default.as_ref().map(|default| self.expression(default, site));
            self.assign(&parameter.name, shape.or(default).unwrap_or_default(), site);
        }
        match (&function.body, &function.model) {
            (Some(body), None) if function.is_test() => self.test_body(body, site),
            (Some(body), model) => {
                let site = Site { has_model: site.has_model || model.is_some(), ..site.clone() };
                self.contained(|this| this.block(body, &site));
            }
            (None, _) if self.real && !site.in_model && self.may_be_real(&site.who) => {
                self.error(function.span, format!("`{}` has only a `model` body", function.name), "add `real { }`");
            }
            (None, _) => {}
        }
        if let Some(model) = &function.model {
            self.block(model, &Site { in_model: true, ..site.clone() });
        }
        std::mem::replace(&mut self.returns, outer_returns).into_iter().reduce(Shape::or).unwrap_or_default()
    }

    fn builtin(
        &mut self,
        builtin: Builtin,
        call: &Call,
        bound: &[usize],
        shapes: &[Shape],
        span: Span,
        site: &Site,
    ) -> Shape {
        let mut arguments = Arguments::new(builtin);
        let (mut whole, mut exact) = (true, true);
        for ((&at, shape), argument) in bound.iter().zip(shapes).zip(&call.arguments) {
            let stand_in = builtin.parameters()[at].want.sample(self.lab);
            let given = shape.sample().and_then(|value| {
                self.sure(arguments.give(at, argument, value, self.lab), shape.is_exact(), argument.value.span)
            });
            exact &= given.is_some() && shape.is_exact();
            whole &=
                given.is_some() || stand_in.is_some_and(|value| arguments.give(at, argument, value, self.lab).is_ok());
        }
        let shape_at =
            |wanted| bound.iter().position(|&at| at == wanted).map_or(Shape::Unknown, |at| shapes[at].clone());
        let first = shape_at(0);
        self.feeds.note(&arguments, &first, span, site);
        if builtin == Builtin::Contains && matches!(first.sample(), None | Some(Value::Map(_))) {
            self.asked_keys.insert(if let Shape::Exactly(key) = shape_at(1) { key.key().ok() } else { None });
        }
        let summary = |dimension| Shape::like(Record::summary(1, Some([1.0; 6]), dimension, Doubt::None));
        match builtin.class() {
            Class::Pure if matches!(builtin, Builtin::Pick | Builtin::First) => {
                return first.portion(&shape_at(1));
            }
            Class::Pure if builtin == Builtin::Choose => return self.item(first, span),
            Class::Pure if matches!(builtin, Builtin::Valid | Builtin::Invalid) => return Shape::list([].into_iter()),
            Class::Pure if whole => {
                let result = self.sure(library::evaluate(&arguments, &NoRun), exact, span);
                return result.filter(|_| builtin != Builtin::Number || exact).map_or(Shape::Unknown, Shape::like);
            }
            Class::Performed(ability) if whole => {
                self.sure(library::operation(&arguments, [].into()), exact, span);
                if builtin == Builtin::Http {
                    self.sure(Http::of(&arguments, &Hosts::default(), true), exact, span);
                }
                self.ability(&arguments, ability, &first, call.callee.span, site);
                self.note_effects(&arguments, &first, exact, span, site);
            }
            _ => {}
        }
        match builtin {
            Builtin::Exec | Builtin::Shell => Shape::like(Record::output(Output::default(), Doubt::None)),
            Builtin::Http => Shape::like(Record::sample_response()),
            Builtin::Start => Shape::like(Value::Handle(Handle::SAMPLE)),
            Builtin::Json => Shape::like(""),
            Builtin::Running => Shape::like(true),
            Builtin::Count | Builtin::Len => Shape::like(1),
            Builtin::Utilization | Builtin::Delivery => summary(Dimension::Share),
            Builtin::Durations => summary(Dimension::Duration),
            _ => Shape::Unknown,
        }
    }

    /// Keeps what can only be judged once the whole score, or its folder, is known.
    fn note_effects(&mut self, call: &Arguments, first: &Shape, exact: bool, span: Span, site: &Site) {
        match (call.builtin, first, &site.who) {
            (Builtin::Exec | Builtin::Shell | Builtin::Start, _, Who::Members(..)) => {
                self.files_may_be_made = self.files_may_be_made.max(Makers::Members);
            }
            (Builtin::Exec | Builtin::Shell | Builtin::Start | Builtin::Collect, ..) => {
                self.files_may_be_made = Makers::Conductor;
            }
            (Builtin::Copy, Shape::Exactly(Value::Text(path)), who) if !site.in_model => {
                let maker =
                    if std::path::Path::new(&**path).is_absolute() { Makers::Members } else { Makers::Conductor };
                let copy = CopySource {
                    span,
                    path: path.clone(),
                    is_modelled: site.has_model || call.get("size").is_some(),
                    is_real: self.real && self.may_be_real(who),
                    is_sure: self.is_sure(site),
                };
                self.copies.extend((self.files_may_be_made < maker).then_some(copy));
            }
            (Builtin::Configure, _, who) => {
                self.configures.note(call, span);
                if let (Who::Members(cast, _), Ok(settings)) = (who, library::settings(call))
                    && exact
                    && self.is_sure(site)
                {
                    self.configures.note_sure(span, settings, &cast.groups);
                }
            }
            _ => {}
        }
    }

    fn ability(&mut self, call: &Arguments, ability: Ability, peers: &Shape, span: Span, site: &Site) {
        let name = call.builtin.name();
        match &site.who {
            Who::Conductor if self.abilities.refusal(None, call, site.in_model).is_some() => {
                self.error(
                    span,
                    format!("the conductor cannot `{name}`"),
                    format!("put it in a step, as in [laptops] {name}(...)"),
                );
            }
            Who::Members(cast, groups) => {
                if let Some((id, why)) = cast.refused(|id| self.abilities.refusal(Some(id), call, site.in_model)) {
                    let message = format!("`{}` cannot `{name}`: it {why}", self.lab[id].name);
                    self.error(span, message, format!("leave it out of {}", self.step_at(*groups)));
                }
            }
            _ => {}
        }
        if ability == Ability::Traffic
            && !site.in_model
            && let Some((id, why)) =
                self.cast(std::slice::from_ref(peers)).refused(|id| self.abilities.refusal_as_peer(id))
        {
            let message = format!("`{}` cannot be the other end of `{name}`: it {why}", self.lab[id].name);
            self.error(span, message, "leave it out of the group");
        }
    }
}
