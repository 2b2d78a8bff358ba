//! The limits of `--fail-on`.

use std::str::FromStr;

use downbeat_core::units::{Dimension, Quantity};

use super::{Change, Judgement, Topic};

/// `actions=5%`, `action:NAME=10%`, `drops=0` and the like.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    pub text: String,
    topic: Topic,
    action: Option<String>,
    limit: f64,
}

impl FromStr for Gate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (what, limit) = text.rsplit_once('=').ok_or("write WHAT=LIMIT, such as actions=5% or drops=0")?;
        let (topic, action) = match what.split_once(':') {
            Some((word, name)) if word.trim().eq_ignore_ascii_case("action") => {
                (Topic::Actions, Some(name.trim().into()))
            }
            _ => match Topic::parse(what.trim()) {
                Some(topic) => (topic, None),
                None => return Err(format!("`{what}` is none of {} or action:NAME", Topic::WORDS.join(", "))),
            },
        };
        let (limit, counts) = (Quantity::parse(limit)?, matches!(topic, Topic::Drops | Topic::Errors));
        match limit.dimension {
            _ if limit.value < 0.0 => Err("a limit cannot be below 0".into()),
            Dimension::Number if counts || limit.value == 0.0 => Ok(()),
            Dimension::Share if !counts => Ok(()),
            _ if counts => Err(format!("the limit is a count, such as {what}=2")),
            _ => Err(format!("the limit is a percentage, such as {what}=5%")),
        }?;
        Ok(Self { text: text.trim().into(), topic, action, limit: limit.value })
    }
}

impl Gate {
    pub(super) fn covers(&self, change: &Change) -> bool {
        let named = |name: &String| change.name.split(" (").next() == Some(name);
        change.topic == self.topic && self.action.as_ref().is_none_or(named)
    }

    /// Whether B is worse by more than the limit, and not just by luck. Counts are taken at their face
    /// value. So is a figure that has no interval, unless it is only one of many that the gate covers.
    pub(super) fn is_broken_by(&self, change: &Change) -> bool {
        let worse_by = change.change.map(|by| by * change.topic.worse());
        let over = worse_by.is_some_and(|by| by > self.limit + 1e-12);
        let alone = self.action.is_some() || self.topic == Topic::Time;
        match (change.judgement, change.interval) {
            (Judgement::NeverOk, _) => true,
            (Judgement::OnlyInA, _) => self.action.is_some() || self.topic != Topic::Actions,
            _ if matches!(self.topic, Topic::Drops | Topic::Errors) => over,
            (_, Some(interval)) => over && interval.iter().all(|end| end * change.topic.worse() > 0.0),
            (_, None) => over && alone,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_in_the_wrong_unit_is_refused() {
        assert_eq!("Action:HandIn = 10%".parse::<Gate>().unwrap().limit, 0.1);
        for (text, wanted) in
            [("actions=5", "percentage"), ("drops=1%", "count"), ("speed=1%", "none of"), ("time", "WHAT")]
        {
            assert!(text.parse::<Gate>().unwrap_err().contains(wanted), "{text}");
        }
    }
}
