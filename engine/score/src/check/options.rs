//! Options that need one another, or cannot hold together.

use downbeat_core::Nanos;
use downbeat_core::units::Quantity;

use super::Checker;
use super::shape::Shape;
use crate::arrivals::Schedule;
use crate::ast::Setting;
use crate::options::OptionName::{self, *};
use crate::value::Value;

const ADD_ARRIVALS: &str = "add arrivals = 50, or remove this";

/// An option, the one that it needs, and what to do about it.
const NEEDS: [(OptionName, OptionName, &str); 7] = [
    (Prepares, Key, "add key = version, or whatever tells one state from another"),
    (Arrivals, Duration, "say for how long they come, as in duration = 1min"),
    (Duration, Arrivals, "to limit how long a step may take, write `timelimit`"),
    (Per, Arrivals, ADD_ARRIVALS),
    (Gaps, Arrivals, ADD_ARRIVALS),
    (AtOnce, Arrivals, ADD_ARRIVALS),
    (Backoff, Pause, "add pause = 1s, which it multiplies after each try"),
];

impl Checker<'_> {
    /// `shapes` are those of the options' values.
    pub(super) fn together(&mut self, options: &[Setting], shapes: &[Shape]) {
        let find = |name| options.iter().position(|option| option.name == name);
        for (name, needed, hint) in NEEDS {
            if let (Some(at), None) = (find(name), find(needed)) {
                let article = if needed == Arrivals { "" } else { "a " };
                self.error(options[at].span, format!("`{name}` needs {article}`{needed}`"), hint);
            }
        }
        if let (Some(_), Some(at)) = (find(Arrivals), find(Key)) {
            self.error(options[at].span, "a preparation has no `arrivals`", "make them two steps");
        }
        let exact = |name| match shapes[find(name)?] {
            Shape::Exactly(Value::Quantity(quantity)) => Some(quantity),
            _ => None,
        };
        let time = |name| exact(name).map(|time: Quantity| Nanos(time.value.round() as i64));
        let time_or = |name, default| find(name).map_or(Some(default), |_| time(name));
        if let (Some(at), Some(arrivals), Some(per), Some(ramp), Some(duration)) = (
            find(Arrivals),
            exact(Arrivals),
            time_or(Per, Schedule::DEFAULT_PER),
            time_or(Ramp, Nanos::ZERO),
            time(Duration),
        ) {
            self.sure(Schedule::new(arrivals, per, ramp, duration), true, options[at].span);
        }
        for name in [Ramp, Duration] {
            if let (Some(at), Some(time), Some(limit)) = (find(name), time(name), time(Timelimit))
                && time >= limit
                && time > Nanos::ZERO
            {
                let message = format!("a `{name}` of {time} leaves no time within the `timelimit` of {limit}");
                self.error(options[at].span, message, "the limit counts from the step's start; raise it");
            }
        }
    }
}
