//! Which argument goes to which parameter.

use std::sync::Arc;

use downbeat_core::units::{Dimension, Quantity};
use downbeat_core::{BitRate, Bytes, Lab, Name, Nanos};
use downbeat_diagnostic::Span;

use super::Builtin;
use crate::ast::{Argument, Function};
use crate::group::Group;
use crate::misuse::Misuse;
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    Required,
    Optional,
    /// Takes every further argument that has no name.
    Rest,
    /// Takes every argument with a name that no parameter has.
    Fields,
}

/// Arguments that do not match the parameters, with the one to blame if there is one.
pub struct Misplaced(pub Misuse, pub Option<Span>);

/// For each argument, the index of its parameter. Those without a name take the parameters that are left, in order.
pub fn bind<'a>(
    callee: &str,
    parameters: impl ExactSizeIterator<Item = (&'a str, Arity)> + Clone,
    arguments: &[Argument],
) -> Result<Vec<usize>, Misplaced> {
    let misplaced = |message: String, span| {
        let names: Vec<_> = parameters.clone().map(|(name, _)| name).collect();
        Misplaced(Misuse::of_type(message).hint(format!("it is {callee}({})", names.join(", "))), span)
    };
    let mut bound = vec![usize::MAX; arguments.len()];
    for (index, (name, span)) in arguments.iter().enumerate().filter_map(|(at, one)| Some((at, one.name.as_ref()?))) {
        let fields = parameters.clone().position(|(_, arity)| arity == Arity::Fields);
        let Some(at) = parameters.clone().position(|(own, _)| own == &**name).or(fields) else {
            let mut error = misplaced(format!("`{callee}` has no parameter `{name}`"), Some(*span));
            let near = downbeat_diagnostic::nearest(name, parameters.clone().map(|(own, _)| own));
            error.0.hint = near.map(|near| format!("did you mean `{near}`?")).or(error.0.hint);
            return Err(error);
        };
        if arguments[..index].iter().any(|earlier| earlier.name.as_ref().is_some_and(|(own, _)| own == name)) {
            return Err(misplaced(format!("`{name}` is given twice"), Some(*span)));
        }
        bound[index] = at;
    }
    let mut free = parameters.clone().enumerate().filter(|(_, (_, arity))| *arity != Arity::Fields).peekable();
    for (index, argument) in arguments.iter().enumerate().filter(|(_, argument)| argument.name.is_none()) {
        while free.next_if(|(at, (_, arity))| *arity != Arity::Rest && bound.contains(at)).is_some() {}
        let too_many = || misplaced(format!("this is one argument too many for `{callee}`"), Some(argument.value.span));
        bound[index] = free.peek().ok_or_else(too_many)?.0;
    }
    match parameters.clone().enumerate().find(|(at, (_, arity))| *arity == Arity::Required && !bound.contains(at)) {
        Some((_, (name, _))) => Err(misplaced(format!("`{callee}` needs `{name}`"), None)),
        None => Ok(bound),
    }
}

impl Function {
    pub fn bind(&self, arguments: &[Argument]) -> Result<Vec<usize>, Misplaced> {
        let arity = |has_default| if has_default { Arity::Optional } else { Arity::Required };
        bind(&self.name, self.parameters.iter().map(|one| (&*one.name.text, arity(one.default.is_some()))), arguments)
    }
}

impl Builtin {
    pub fn bind(self, arguments: &[Argument]) -> Result<Vec<usize>, Misplaced> {
        bind(self.name(), self.parameters().iter().map(|parameter| (parameter.name, parameter.arity)), arguments)
    }
}

/// The arguments of one call of a builtin, each in the form that its parameter wants.
pub struct Arguments {
    pub builtin: Builtin,
    given: Vec<(&'static str, Value)>,
    pub fields: Vec<(Name, Value)>,
}

impl Arguments {
    pub fn new(builtin: Builtin) -> Self {
        Self { builtin, given: Vec::new(), fields: Vec::new() }
    }

    pub fn give(&mut self, parameter: usize, argument: &Argument, value: Value, lab: &Arc<Lab>) -> Result<(), Misuse> {
        let (parameters, builtin) = (self.builtin.parameters(), self.builtin.name());
        let parameter = &parameters[parameter];
        let what = if parameters.len() == 1 { builtin } else { parameter.name };
        match (&argument.name, parameter.want.take(value, what, lab)?) {
            (Some((name, _)), value) if parameter.arity == Arity::Fields => self.fields.push((name.clone(), value)),
            (_, value) => self.given.push((parameter.name, value)),
        }
        Ok(())
    }

    /// Roughly how many bytes they hold.
    pub fn weight(&self) -> usize {
        self.given
            .iter()
            .map(|(_, value)| value)
            .chain(self.fields.iter().map(|(_, value)| value))
            .map(Value::weight)
            .sum()
    }

    pub fn is_empty(&self) -> bool {
        self.given.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.given.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    /// The argument for the parameter at this index, which is required.
    pub fn at(&self, index: usize) -> &Value {
        self.get(self.builtin.parameters()[index].name).expect("binding has seen to required arguments")
    }

    pub fn quantity(&self, name: &str) -> Option<Quantity> {
        if let Value::Quantity(quantity) = self.get(name)? { Some(*quantity) } else { None }
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.quantity(name).map(|quantity| quantity.value)
    }

    pub fn duration(&self, name: &str) -> Option<Nanos> {
        self.number(name).map(|nanos| Nanos(nanos.round() as i64))
    }

    pub fn size(&self, name: &str) -> Option<Bytes> {
        self.number(name).map(|bytes| Bytes(bytes.round() as u64))
    }

    pub fn rate(&self, name: &str) -> Option<BitRate> {
        self.number(name).map(|rate| BitRate(rate.round() as u64))
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.get(name)?.truth().ok()
    }

    pub fn text(&self, name: &str) -> Option<&Name> {
        if let Value::Text(text) = self.get(name)? { Some(text) } else { None }
    }

    pub fn string(&self, name: &str) -> Option<String> {
        self.get(name).map(Value::to_string)
    }

    /// Every argument given for this parameter.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.given.iter().filter(move |(own, _)| *own == name).map(|(_, value)| value)
    }

    /// The items of every list given for this parameter.
    pub fn strings(&self, name: &str) -> Vec<String> {
        self.all(name).flat_map(Value::strings).collect()
    }

    /// The group that is its first argument.
    pub fn group(&self) -> Option<&Arc<Group>> {
        if let Value::Group(group) = self.get(self.builtin.parameters().first()?.name)? { Some(group) } else { None }
    }
}

impl Value {
    /// The items of a list, as text.
    pub fn strings(&self) -> Vec<String> {
        if let Self::List(list) = self { list.items.iter().map(Self::to_string).collect() } else { Vec::new() }
    }

    /// How many of `total` a count or a percentage stands for. A percentage is rounded up.
    pub fn portion_of(&self, total: usize) -> usize {
        match *self {
            // The margin keeps 7% of 100 from becoming 8.
            Self::Quantity(Quantity { value, dimension: Dimension::Share }) => {
                (value * total as f64 - 1e-9).ceil() as usize
            }
            Self::Quantity(Quantity { value, .. }) => value as usize,
            _ => 0,
        }
    }
}
