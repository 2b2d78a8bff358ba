//! The family of operations that change a component's network, and what the changes in force add up to.

use downbeat_core::radio::Settings;
use downbeat_core::{ComponentId, Nanos, TestId};
use serde::{Deserialize, Serialize};

use crate::Impairment;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    /// Ends when the laptop is associated; with `None`, to its own access point or else any that has room.
    Join(Option<ComponentId>),
    Leave,
    Radio(bool),
    Configure(Box<Settings>),
    /// `None` restores the link.
    Degrade(Option<Impairment>),
}

/// What a score has made of one component's network. The default is the network as the run found it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Conditions {
    pub settings: Settings,
    pub radio_on: Option<bool>,
    /// Whether a laptop has chosen to leave.
    pub left: bool,
    /// The access point that a laptop was last told to join.
    pub access_point: Option<ComponentId>,
    pub impairment: Option<Impairment>,
}

/// The changes in force on one component, oldest first. A later one covers an earlier one of its kind. When it
/// expires or its test ends, the earlier one holds again, if that is still in force.
#[derive(Clone, Debug, Default)]
pub struct Changes(Vec<InForce>);

#[derive(Clone, Debug)]
struct InForce {
    change: Change,
    test: TestId,
    until: Nanos,
}

impl Conditions {
    /// Whether a laptop is off the air by its own choice.
    pub fn is_away(&self) -> bool {
        self.left || self.radio_on == Some(false)
    }
}

impl Change {
    pub fn is_of_radio(&self) -> bool {
        !matches!(self, Self::Degrade(_))
    }

    /// Whether it may take a component, or the laptops that are on it, off the air.
    pub fn cuts(&self) -> bool {
        matches!(self, Self::Leave | Self::Radio(false))
    }

    /// Why it cannot be made under these conditions.
    pub fn refusal(&self, conditions: &Conditions) -> Option<&'static str> {
        (matches!(self, Self::Join(_)) && conditions.radio_on == Some(false)).then_some("its radio is off")
    }

    fn apply(&self, conditions: &mut Conditions) {
        match *self {
            Self::Join(to) => (conditions.left, conditions.access_point) = (false, to.or(conditions.access_point)),
            Self::Leave => conditions.left = true,
            Self::Radio(on) => conditions.radio_on = Some(on),
            Self::Configure(ref settings) => conditions.settings = conditions.settings.then(settings),
            Self::Degrade(impairment) => conditions.impairment = impairment,
        }
    }

    /// Takes over what an `earlier` change of its kind leaves in force, and says whether that was of its kind.
    fn absorb(&mut self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Join(to), Self::Join(before)) => *to = to.or(*before),
            (Self::Configure(settings), Self::Configure(before)) => **settings = before.then(settings),
            (later, _) => return std::mem::discriminant(later) == std::mem::discriminant(earlier),
        }
        true
    }
}

impl Changes {
    /// Puts a change in force until then. Those that it will cover for good go, so that a loop does not pile them up.
    pub fn add(&mut self, test: TestId, mut change: Change, until: Nanos) {
        self.0.retain(|earlier| earlier.test != test || earlier.until > until || !change.absorb(&earlier.change));
        self.0.push(InForce { change, test, until });
    }

    /// When the next one expires.
    pub fn next_expiry(&self) -> Nanos {
        self.0.iter().map(|it| it.until).min().unwrap_or(Nanos::NEVER)
    }

    pub fn expire(&mut self, now: Nanos) {
        self.0.retain(|it| it.until > now);
    }

    /// Takes back the changes of one test, or with `None` all.
    pub fn end(&mut self, test: Option<TestId>) {
        self.0.retain(|it| test.is_some_and(|test| test != it.test));
    }

    pub fn conditions(&self) -> Conditions {
        let mut conditions = Conditions::default();
        self.0.iter().for_each(|it| it.change.apply(&mut conditions));
        conditions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loss(loss: f64) -> Option<Impairment> {
        Some(Impairment { loss, ..Impairment::default() })
    }

    #[test]
    fn what_ends_or_expires_uncovers_what_was_there_before() {
        let mut changes = Changes::default();
        changes.add(TestId(0), Change::Degrade(loss(0.1)), Nanos::NEVER);
        changes.add(TestId(1), Change::Degrade(None), Nanos::NEVER);
        changes.add(TestId(1), Change::Degrade(loss(1.0)), Nanos::secs(10));
        changes.add(TestId(1), Change::Degrade(loss(0.3)), Nanos::secs(1));
        for expected in [loss(0.3), loss(1.0)] {
            assert_eq!(changes.conditions().impairment, expected);
            changes.expire(changes.next_expiry());
        }
        assert_eq!((changes.conditions().impairment, changes.next_expiry()), (None, Nanos::NEVER));
        changes.end(Some(TestId(1)));
        assert_eq!(changes.conditions().impairment, loss(0.1));
        changes.end(None);
        assert_eq!(changes.conditions(), Conditions::default());
    }

    #[test]
    fn a_loop_does_not_pile_changes_up_and_loses_nothing_that_it_set() {
        let configure = |settings| Change::Configure(Box::new(settings));
        let mut changes = Changes::default();
        changes.add(TestId(1), Change::Join(Some(ComponentId(7))), Nanos::NEVER);
        changes.add(TestId(1), configure(Settings { width: Some(80), ..Settings::default() }), Nanos::NEVER);
        for round in 0..100 {
            changes.add(TestId(1), Change::Leave, Nanos::secs(1000 + round));
            changes.add(TestId(1), Change::Join(None), Nanos::NEVER);
            changes.add(TestId(1), configure(Settings { channel: Some(6), ..Settings::default() }), Nanos::NEVER);
        }
        let band = Some(downbeat_core::radio::Band::TwoGhz);
        let settings = Settings { band, channel: Some(6), width: Some(40), ..Settings::default() };
        let expected = Conditions { settings, access_point: Some(ComponentId(7)), ..Conditions::default() };
        assert_eq!((changes.conditions(), changes.0.len()), (expected, 3));
    }
}
