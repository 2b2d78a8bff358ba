//! The options in `<...>`.

use downbeat_core::units::{Dimension, Quantity};

use crate::ast::{Expr, ExprKind, Tier};
use crate::library::Want;
use crate::value::Value;

downbeat_core::words! {
    pub enum OptionName {
        Factor = "factor",
        Quorum = "quorum",
        Floor = "floor",
        Timelimit = "timelimit",
        Needs = "needs",
        Requirement = "requirement",
        Covers = "covers",
        Prepares = "prepares",
        Key = "key",
        Calls = "calls",
        Watch = "watch",
        Ramp = "ramp",
        Arrivals = "arrivals",
        Per = "per",
        Duration = "duration",
        Gaps = "gaps",
        AtOnce = "at_once",
        Tries = "tries",
        Pause = "pause",
        Backoff = "backoff",
    }
}

const LONG_FACTOR: &str = "response-average-deadline-factor";

/// What options stand on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Construct {
    Step,
    Try,
    Combine,
    Retry,
    Until,
    Section(Tier),
}

impl Construct {
    pub fn noun(self) -> String {
        match self {
            Self::Step => "a step".into(),
            Self::Try => "`try`".into(),
            Self::Combine => "`combine`".into(),
            Self::Retry => "`retry`".into(),
            Self::Until => "`until`".into(),
            Self::Section(tier) => format!("a {tier}"),
        }
    }
}

impl OptionName {
    pub fn find(word: &str, construct: Construct) -> Option<Self> {
        let name = if word.eq_ignore_ascii_case(LONG_FACTOR) { Some(Self::Factor) } else { Self::parse(word) };
        name.filter(|name| name.fits(construct))
    }

    pub fn words<'a>(construct: Construct) -> impl Iterator<Item = &'a str> {
        Self::ALL
            .iter()
            .filter(move |name| name.fits(construct))
            .map(|name| name.as_str())
            .chain(Self::Factor.fits(construct).then_some(LONG_FACTOR))
    }

    fn fits(self, construct: Construct) -> bool {
        match self {
            Self::Timelimit => true,
            Self::Factor | Self::Quorum | Self::Floor => !matches!(construct, Construct::Combine | Construct::Until),
            Self::Prepares | Self::Key | Self::Ramp => construct == Construct::Step,
            Self::Arrivals | Self::Per | Self::Duration | Self::Gaps | Self::AtOnce => construct == Construct::Step,
            Self::Tries | Self::Pause | Self::Backoff => construct == Construct::Retry,
            Self::Calls | Self::Watch => construct == Construct::Combine,
            Self::Needs => construct == Construct::Section(Tier::Test),
            Self::Covers => matches!(construct, Construct::Section(_)),
            Self::Requirement => construct == Construct::Section(Tier::Usecase),
        }
    }

    pub fn want(self) -> Want {
        match self {
            Self::Factor | Self::Backoff => Want::Factor,
            Self::Arrivals => Want::Number,
            Self::Tries | Self::AtOnce => Want::Count,
            Self::Gaps => Want::Word(downbeat_operations::Gaps::WORDS),
            Self::Quorum => Want::Portion,
            Self::Floor | Self::Timelimit | Self::Ramp | Self::Per | Self::Duration | Self::Pause => Want::Duration,
            Self::Needs | Self::Covers => Want::Texts,
            Self::Requirement | Self::Prepares => Want::Text,
            Self::Key => Want::Shown,
            Self::Calls => Want::Whole,
            Self::Watch => Want::Function,
        }
    }

    /// In `[g] 1.5 10 S`, a bare limit counts seconds.
    pub fn shorthand(self, value: Expr) -> Expr {
        match value.kind {
            ExprKind::Literal(Value::Quantity(q)) if self == Self::Timelimit && q.dimension == Dimension::Number => {
                Expr { kind: ExprKind::Literal(Quantity::new(q.value * 1e9, Dimension::Duration).into()), ..value }
            }
            _ => value,
        }
    }
}
