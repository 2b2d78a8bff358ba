//! The largest value that still passes, by bisection. It takes a larger value never to be easier.

use downbeat_core::record::VerdictCause;
use downbeat_core::units::Quantity;
use downbeat_store::Summary;

use crate::Axis;

/// How far a search goes that was given no range: this far, or this many times the present value if that is more.
const FURTHEST: usize = 4096;
const FURTHEST_TIMES: usize = 16;

/// The values to choose from, smallest first.
pub enum Scale {
    Listed(Vec<String>),
    /// 1, 2, 3 and so on, searched outwards from this one.
    Whole(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Try {
    Passes,
    Fails,
    /// Nothing failed, but the load is beyond what the fit has seen.
    Unchecked,
    /// `check` refuses it, or a group is below its minimum. Unless a smaller value passed, it is taken as too small.
    Refused,
}

impl Try {
    pub fn of(runs: &[Summary]) -> Self {
        let is_too_small =
            |run: &Summary| run.dropped == 0 && run.tests().any(|test| test.cause == Some(VerdictCause::BelowMinimum));
        let succeed = runs.iter().all(|run| run.exit_code().is_success());
        match () {
            _ if succeed && runs.iter().any(Summary::is_unchecked) => Self::Unchecked,
            _ if succeed => Self::Passes,
            _ if runs.iter().any(is_too_small) => Self::Refused,
            _ => Self::Fails,
        }
    }
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Largest {
    /// `None` if no value that was tried passes.
    pub passes: Option<String>,
    /// The next value up, if it fails.
    pub fails: Option<String>,
    /// The next value up, if it is beyond the fit.
    pub unchecked: Option<String>,
}

impl Scale {
    pub fn listed(axis: &Axis) -> Result<Self, String> {
        let sized = axis.values.iter().map(|text| Ok((Quantity::parse(text)?.value, text.clone())));
        let mut sized = sized.collect::<Result<Vec<_>, String>>()?;
        sized.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(Self::Listed(sized.into_iter().map(|(_, text)| text).collect()))
    }

    /// How many values there are. They are counted from 1.
    fn len(&self) -> usize {
        match self {
            Self::Listed(values) => values.len(),
            Self::Whole(present) => FURTHEST.max(present.saturating_mul(FURTHEST_TIMES)),
        }
    }

    fn value(&self, at: usize) -> String {
        if let Self::Listed(values) = self { values[at - 1].clone() } else { at.to_string() }
    }
}

pub fn largest<E>(scale: &Scale, mut attempt: impl FnMut(&str) -> Result<Try, E>) -> Result<Largest, E> {
    let (mut low, mut high, mut passed, mut is_unchecked) = (0, scale.len() + 1, None, false);
    while high - low > 1 {
        // A large class is slow to simulate, so an open range is climbed by doubling.
        let at = match *scale {
            Scale::Whole(present) if high > scale.len() => (low * 2).max(present).clamp(1, scale.len()),
            _ => low.midpoint(high),
        };
        match attempt(&scale.value(at))? {
            Try::Passes => (low, passed) = (at, Some(at)),
            Try::Refused if passed.is_none() => low = at,
            tried => (high, is_unchecked) = (at, tried == Try::Unchecked),
        }
    }
    let next = (high <= scale.len()).then(|| scale.value(high));
    let (fails, unchecked) = if is_unchecked { (None, next) } else { (next, None) };
    Ok(Largest { passes: passed.map(|at| scale.value(at)), fails, unchecked })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_edge_from_either_side_and_above_a_minimum() {
        for (start, edge) in (1..300).step_by(7).flat_map(|start| (19..300).map(move |edge| (start, edge))) {
            let judge = |value: &str| match value.parse::<usize>() {
                Ok(..20) => Ok(Try::Refused),
                other => other.map(|n| if n <= edge { Try::Passes } else { Try::Fails }),
            };
            let expected = Largest {
                passes: (edge >= 20).then(|| edge.to_string()),
                fails: Some((edge + 1).to_string()),
                unchecked: None,
            };
            assert_eq!(largest(&Scale::Whole(start), judge), Ok(expected), "from {start}");
        }
    }

    #[test]
    fn it_ends_when_everything_passes() {
        let found = largest(&Scale::Whole(3), |_| Ok::<_, ()>(Try::Passes));
        assert_eq!(found, Ok(Largest { passes: Some("4096".into()), fails: None, unchecked: None }));
    }
}
