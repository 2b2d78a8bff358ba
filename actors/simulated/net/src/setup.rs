//! What a score can change about a component's link, and making it so.

use downbeat_core::ComponentId;
use downbeat_core::lab::{Attachment, Station};
use downbeat_core::radio::{Cell, Impossible, Radio, Settings, Standard};
use downbeat_operations::Impairment;

use crate::node::Role;
use crate::shaper::Shaper;
use crate::{NONE, Network};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setup {
    pub radio: Option<Radio>,
    pub radio_on: bool,
    /// An access point's.
    pub cell: Option<Cell>,
    /// The access point that a laptop prefers.
    pub home: Option<ComponentId>,
    /// Whether a laptop has chosen to leave.
    pub left: bool,
    /// Whether a laptop takes the standard of whichever access point it is on.
    pub follows_standard: bool,
    pub impairment: Option<Impairment>,
}

/// How laptops come to be where a new [`Setup`] puts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    /// They notice, scan and associate, which takes time and air.
    Natural,
    /// They are there at once, as at the start of a run.
    Reset,
}

impl Setup {
    pub const WIRED: Self = Self {
        radio: None,
        radio_on: true,
        cell: None,
        home: None,
        left: false,
        follows_standard: false,
        impairment: None,
    };

    pub fn of(attachment: &Attachment) -> Self {
        match *attachment {
            Attachment::Wired(_) => Self::WIRED,
            Attachment::AccessPoint { radio, cell, .. } => Self { radio: Some(radio), cell: Some(cell), ..Self::WIRED },
            Attachment::Wireless(Station { radio, access_point, follows_standard, .. }) => {
                Self { radio: Some(radio), home: Some(access_point), follows_standard, ..Self::WIRED }
            }
        }
    }

    /// Its radio in a cell of this standard.
    pub(crate) fn radio_with(&self, theirs: Standard) -> Option<Radio> {
        let mut radio = self.radio?;
        if self.follows_standard && radio.standard != theirs {
            (radio.standard, radio.spatial_streams) = (theirs, theirs.default_streams());
        }
        Some(radio)
    }
}

impl Network {
    pub fn setup(&self, component: ComponentId) -> Setup {
        self.nodes[component.index()].setup
    }

    /// `found` with `settings` applied. Those of a laptop that follows its access point are for the standard of that.
    pub fn configured(&self, component: ComponentId, found: Setup, settings: &Settings) -> Result<Setup, Impossible> {
        let in_cell = self.cell_standard(component.0).and_then(|theirs| found.radio_with(theirs));
        let Some(radio) = in_cell.or(found.radio).filter(|_| *settings != Settings::default()) else {
            return Ok(found);
        };
        let radio = radio.configured(settings)?;
        let cell = found.cell.map(|cell| cell.configured(radio.standard, settings)).transpose()?;
        let follows_standard = found.follows_standard && settings.standard.is_none();
        Ok(Setup { radio: Some(radio), cell, follows_standard, ..found })
    }

    pub fn set_up(&mut self, component: ComponentId, setup: Setup, transition: Transition) {
        let node = &mut self.nodes[component.index()];
        let before = std::mem::replace(&mut node.setup, setup);
        if before.impairment != setup.impairment {
            node.shapers = [Shaper::new(setup.impairment.unwrap_or_default()); 2];
            self.hops[component.index()].degraded = setup.impairment.is_some();
            self.flush_shapers(component.0);
            self.relisten(component.0);
        }
        self.apply(component.0, &before, transition);
    }

    /// Takes a whole machine off the network, or brings it back. Its peers are not told.
    pub fn set_powered(&mut self, component: ComponentId, powered: bool, transition: Transition) {
        self.nodes[component.index()].powered = powered;
        let hop = &mut self.hops[component.index()];
        if hop.role != Role::Station {
            hop.exit = if powered { component.0 } else { NONE };
        }
        self.apply(component.0, &self.setup(component), transition);
    }

    fn apply(&mut self, node: u32, before: &Setup, transition: Transition) {
        match self.hops[node as usize].role {
            Role::Station => self.apply_to_laptop(node, before, transition),
            Role::AccessPoint => self.apply_to_cell(node, before, transition),
            Role::Wired => {
                let is_faulty = |hop: crate::node::Hop| hop.degraded || hop.exit == NONE;
                self.faulty_switch = self.switches.iter().copied().find(|&id| is_faulty(self.hops[id as usize]));
            }
        }
        self.feeders_changed = true;
    }
}
