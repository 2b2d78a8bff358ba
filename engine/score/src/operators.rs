//! What the operators do, units included.

use downbeat_core::units::Dimension::{self, Duration, Number, Rate, Share, Size};
use downbeat_core::units::Quantity;
use downbeat_core::words;

use crate::misuse::Misuse;
use crate::value::Value;

words! {
    pub enum Unary {
        Not = "!",
        Negate = "-",
        Plus = "+",
        Invert = "~",
    }
}

words! {
    pub enum Binary {
        Or = "||",
        And = "&&",
        BitOr = "|",
        BitXor = "^",
        BitAnd = "&",
        Equal = "==",
        Unequal = "!=",
        Less = "<",
        LessOrEqual = "<=",
        Greater = ">",
        GreaterOrEqual = ">=",
        Range = "..",
        ShiftLeft = "<<",
        ShiftRight = ">>",
        Add = "+",
        Subtract = "-",
        Multiply = "*",
        Divide = "/",
        Remainder = "%",
    }
}

/// Bits a second times nanoseconds, in one byte.
const BYTE: f64 = 8e9;

impl Unary {
    pub fn apply(self, operand: &Value) -> Result<Value, Misuse> {
        match (self, operand) {
            (_, Value::Unknown) => Ok(Value::Unknown),
            (Self::Not, _) => Ok((!operand.truth()?).into()),
            (Self::Invert, _) => Ok(Value::number(!operand.whole()? as f64)),
            (Self::Negate, Value::Quantity(q)) => Ok(Quantity::new(-q.value, q.dimension).into()),
            (Self::Plus, Value::Quantity(_)) => Ok(operand.clone()),
            _ => {
                Err(Misuse::of_type(format!("`{self}` does not work on {}", operand.noun())).hint("it takes a number"))
            }
        }
    }
}

impl Binary {
    pub fn precedence(self) -> u8 {
        match self {
            Self::Or => 1,
            Self::And => 2,
            Self::BitOr => 3,
            Self::BitXor => 4,
            Self::BitAnd => 5,
            Self::Equal | Self::Unequal => 6,
            Self::Less | Self::LessOrEqual | Self::Greater | Self::GreaterOrEqual => 7,
            Self::Range => 8,
            Self::ShiftLeft | Self::ShiftRight => 9,
            Self::Add | Self::Subtract => 10,
            Self::Multiply | Self::Divide | Self::Remainder => 11,
        }
    }

    pub fn compares(self) -> bool {
        matches!(self.precedence(), 6 | 7)
    }

    /// The value of the left side that makes the right side needless.
    pub fn decided_by(self) -> Option<bool> {
        match self {
            Self::Or => Some(true),
            Self::And => Some(false),
            _ => None,
        }
    }

    pub fn apply(self, left: &Value, right: &Value) -> Result<Value, Misuse> {
        let bits = |combine: fn(i64, i64) -> i64| Ok(Value::number(combine(left.whole()?, right.whole()?) as f64));
        left.check_uncut(|_| true)?;
        right.check_uncut(|_| true)?;
        match (self, left, right) {
            (Self::Add, Value::Text(_), _) | (Self::Add, _, Value::Text(_)) => Value::joined([left, right]),
            (_, Value::Unknown, _) | (_, _, Value::Unknown) => Ok(Value::Unknown),
            (Self::Or, ..) => Ok((left.truth()? | right.truth()?).into()),
            (Self::And, ..) => Ok((left.truth()? & right.truth()?).into()),
            (Self::BitOr, ..) => bits(|a, b| a | b),
            (Self::BitXor, ..) => bits(|a, b| a ^ b),
            (Self::BitAnd, ..) => bits(|a, b| a & b),
            (Self::ShiftLeft, ..) => bits(|a, b| a << b.clamp(0, 63)),
            (Self::ShiftRight, ..) => bits(|a, b| a >> b.clamp(0, 63)),
            (Self::Range, ..) => Ok(Value::Range(left.whole()?, right.whole()?)),
            (Self::Equal | Self::Unequal, ..) => {
                Ok((equal(left, right).ok_or_else(|| self.misfit(left, right))? == (self == Self::Equal)).into())
            }
            (_, Value::Quantity(a), Value::Quantity(b)) if !self.compares() => {
                let (value, dimension) = self.arithmetic(*a, *b).ok_or_else(|| self.misfit(left, right))?;
                let misuse = || match b.value {
                    0.0 => Misuse::of_value("this divides by zero").hint("look at the divisor first, with `if`"),
                    _ => Misuse::of_value("this number is too large"),
                };
                value.is_finite().then(|| Quantity::new(value, dimension).into()).ok_or_else(misuse)
            }
            (Self::Add, Value::List(a), Value::List(b)) => Value::list([&a.items[..], &b.items].concat()),
            (Self::Add, Value::Group(a), Value::Group(b)) => Ok(a.union(b).into()),
            (Self::Subtract, Value::Group(a), Value::Group(b)) => Ok(a.without(b).into()),
            (Self::Add, Value::Map(a), Value::Map(b)) => a.merged(b),
            _ => self.order(left, right).map(Value::Bool).ok_or_else(|| self.misfit(left, right)),
        }
    }

    fn order(self, left: &Value, right: &Value) -> Option<bool> {
        let order = match (left, right) {
            (Value::Quantity(a), Value::Quantity(b)) => alike(*a, *b).and_then(|(a, b, _)| a.partial_cmp(&b))?,
            (Value::Text(a), Value::Text(b)) => a.cmp(b),
            _ => return None,
        };
        match self {
            Self::Less => Some(order.is_lt()),
            Self::LessOrEqual => Some(order.is_le()),
            Self::Greater => Some(order.is_gt()),
            Self::GreaterOrEqual => Some(order.is_ge()),
            _ => None,
        }
    }

    fn arithmetic(self, a: Quantity, b: Quantity) -> Option<(f64, Dimension)> {
        let (x, y) = (a.value, b.value);
        match (self, a.dimension, b.dimension) {
            (Self::Add, ..) => alike(a, b).map(|(x, y, dimension)| (x + y, dimension)),
            (Self::Subtract, ..) => alike(a, b).map(|(x, y, dimension)| (x - y, dimension)),
            (Self::Remainder, ..) => alike(a, b).map(|(x, y, dimension)| (x % y, dimension)),
            (Self::Multiply, Share, other) | (Self::Multiply, other, Share) => Some((x * y, other)),
            (Self::Multiply, Number, other) | (Self::Multiply, other, Number) => Some((x * y, other)),
            (Self::Multiply, Rate, Duration) | (Self::Multiply, Duration, Rate) => Some((x * y / BYTE, Size)),
            (Self::Divide, one, other) if one == other => Some((x / y, Number)),
            (Self::Divide, other, Number | Share) => Some((x / y, other)),
            (Self::Divide, Size, Duration) => Some((x * BYTE / y, Rate)),
            (Self::Divide, Size, Rate) => Some((x * BYTE / y, Duration)),
            _ => None,
        }
    }

    fn misfit(self, left: &Value, right: &Value) -> Misuse {
        let hint = match (left, right) {
            (Value::Quantity(_), Value::Quantity(_)) => "these units do not go together",
            (Value::Text(_), Value::Quantity(_)) | (Value::Quantity(_), Value::Text(_)) => {
                "number(text) reads a number"
            }
            (Value::List(_), _) if self == Self::Add => "to add one item, write list + [item]",
            _ => "give both sides the same type",
        };
        Misuse::of_type(format!("`{self}` cannot mix {} with {}", left.noun(), right.noun())).hint(hint)
    }
}

/// Both values in one dimension, if they have one.
pub fn alike(a: Quantity, b: Quantity) -> Option<(f64, f64, Dimension)> {
    let dimension = if a.dimension == Number { b.dimension } else { a.dimension };
    let convert = |q: Quantity| q.as_dimension(dimension).or((q == Quantity::new(0.0, Number)).then_some(0.0));
    Some((convert(a)?, convert(b)?, dimension))
}

/// `None` if the two cannot be compared. A group of one equals its member's name, and anything can be
/// compared with `null`.
pub fn equal(left: &Value, right: &Value) -> Option<bool> {
    match (left, right) {
        (Value::Quantity(a), Value::Quantity(b)) => alike(*a, *b).map(|(a, b, _)| a == b),
        (Value::Group(group), Value::Text(name)) | (Value::Text(name), Value::Group(group)) => {
            Some(matches!(*group.members, [only] if group.lab[only].name == *name))
        }
        (Value::Null, other) | (other, Value::Null) if *other != Value::Nothing => Some(*other == Value::Null),
        _ => (left.type_of() == right.type_of()).then(|| left == right),
    }
}
