//! The changes that are in force, and the state that they add up to.

use std::mem::discriminant;

use downbeat_core::TestId;
use downbeat_core::radio::Settings;
use downbeat_operations::Impairment;
use downbeat_protocol::{Change, JobId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    Settings,
    Radio,
    Association,
    Impairment,
}

/// The default is the network as the run found it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub settings: Settings,
    pub radio: Option<bool>,
    pub away: bool,
    pub bssid: Option<String>,
    pub impairment: Option<Impairment>,
}

impl State {
    /// Takes one aspect from `other`, and says whether that changed it.
    pub(super) fn adopt(&mut self, other: &Self, aspect: Aspect) -> bool {
        let before = self.clone();
        match aspect {
            Aspect::Settings => self.settings = other.settings,
            Aspect::Radio => self.radio = other.radio,
            Aspect::Association => (self.away, self.bssid) = (other.away, other.bssid.clone()),
            Aspect::Impairment => self.impairment = other.impairment,
        }
        *self != before
    }
}

#[derive(Clone, Default)]
pub struct InForce(Vec<(JobId, TestId, Change)>);

impl InForce {
    /// A lasting change replaces its test's earlier ones of its kind, so that a loop does not pile them up.
    pub fn add(&mut self, id: JobId, test: TestId, mut change: Change, expires: bool) {
        if !expires {
            let kind = discriminant(&change);
            let replaced = self.0.extract_if(.., |(_, its, earlier)| *its == test && discriminant(earlier) == kind);
            for (_, _, earlier) in replaced {
                if let (Change::Configure(earlier), Change::Configure(later)) = (earlier, &mut change) {
                    **later = overlay(&earlier, later);
                }
            }
        }
        self.0.push((id, test, change));
    }

    pub fn expire(&mut self, id: JobId) {
        self.0.retain(|(its, ..)| *its != id);
    }

    pub fn end(&mut self, test: Option<TestId>) {
        self.0.retain(|(_, its, _)| test.is_some_and(|test| test != *its));
    }

    pub fn state(&self) -> State {
        let mut state = State::default();
        for (.., change) in &self.0 {
            match change {
                Change::Join(bssid) => (state.away, state.bssid) = (false, bssid.clone()),
                Change::Leave => state.away = true,
                Change::Radio(on) => state.radio = Some(*on),
                Change::Configure(settings) => state.settings = overlay(&state.settings, settings),
                Change::Degrade(impairment) => state.impairment = *impairment,
            }
        }
        state
    }
}

/// A new standard starts from its own rate and streams.
fn overlay(earlier: &Settings, later: &Settings) -> Settings {
    let same_standard = later.standard.is_none_or(|standard| Some(standard) == earlier.standard);
    let rates = if same_standard { *earlier } else { Settings::default() };
    Settings {
        standard: later.standard.or(earlier.standard),
        channel: later.channel.or(earlier.channel),
        width: later.width.or(rates.width),
        rate: later.rate.or(rates.rate),
        mcs: later.mcs.or(rates.mcs),
        spatial_streams: later.spatial_streams.or(rates.spatial_streams),
        rts: later.rts.or(earlier.rts),
        multicast_rate: later.multicast_rate.or(earlier.multicast_rate),
        queue: later.queue.or(earlier.queue),
        max_clients: later.max_clients.or(earlier.max_clients),
        background: later.background.or(earlier.background),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_ends_or_expires_uncovers_what_was_there_before() {
        let loss = |loss| Some(Impairment { loss, ..Impairment::default() });
        let mut changes = InForce::default();
        changes.add(JobId(1), TestId(0), Change::Degrade(loss(0.1)), false);
        changes.add(JobId(2), TestId(1), Change::Degrade(None), false);
        changes.add(JobId(3), TestId(1), Change::Degrade(loss(0.3)), true);
        assert_eq!(changes.state().impairment, loss(0.3));
        changes.expire(JobId(3));
        assert_eq!(changes.state().impairment, None);
        changes.end(Some(TestId(1)));
        assert_eq!(changes.state().impairment, loss(0.1));
        changes.end(None);
        assert_eq!(changes.state(), State::default());
    }
}
