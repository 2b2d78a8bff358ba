//! Which components can carry out which operations.

use std::collections::HashMap;

use downbeat_core::{ComponentId, Kind, Lab};

use super::{Arguments, Builtin, Class};

/// What an operation asks of a component.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ability {
    /// Being in a step.
    Member,
    /// Having a model or an agent behind it.
    Answering,
    /// Running commands, as the conductor can too.
    Processes,
    Traffic,
    /// Changing the whole machine.
    Machine,
    Radio,
    Station,
}

/// All that decides what a component can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Profile {
    kind: Kind,
    wireless: bool,
    shares_agent: bool,
    /// In this run it is gear that another machine drives.
    driven: bool,
    /// In this run it is gear that nothing drives.
    unmanaged: bool,
    /// In this mixed run it is only a model.
    simulated: bool,
}

/// The settings that only an access point has.
const CELL_SETTINGS: [&str; 7] = ["band", "channel", "width", "multicast_rate", "queue", "max_clients", "background"];

pub struct Abilities(Vec<Profile>);

impl Abilities {
    /// `physical` says whether the run is on the machines that the lab file names.
    pub fn new(lab: &Lab, physical: bool) -> Self {
        let mut sharing: HashMap<&str, u32> = HashMap::new();
        for agent in lab.components.iter().filter_map(|component| component.machine.agent.as_deref()) {
            *sharing.entry(agent).or_default() += 1;
        }
        let profiles = lab.components.iter().map(|component| {
            let (agent, via) = (component.machine.agent.as_deref(), component.machine.via);
            let gear = matches!(component.kind, Kind::AccessPoint | Kind::Switch);
            let physical = physical && !component.machine.modelled;
            Profile {
                kind: component.kind,
                wireless: component.station().is_some(),
                shares_agent: agent.is_some_and(|agent| sharing[agent] > 1),
                driven: physical && via.is_some(),
                unmanaged: physical && gear && agent.is_none() && via.is_none(),
                simulated: component.machine.is_simulated(),
            }
        });
        Self(profiles.collect())
    }

    pub fn profile(&self, id: ComponentId) -> Profile {
        self.0[id.index()]
    }

    /// Whether a mixed run leaves it to a model.
    pub fn is_simulated(&self, id: ComponentId) -> bool {
        self.profile(id).simulated
    }

    /// Why this member, or with `None` the conductor, cannot make this call. A `model` body needs no machine.
    pub fn refusal(&self, member: Option<ComponentId>, call: &Arguments, in_model: bool) -> Option<&'static str> {
        let Class::Performed(ability) = call.builtin.class() else { return None };
        let Some(profile) = member.map(|id| self.profile(id)) else {
            return (ability != Ability::Processes).then_some("is no member of a step");
        };
        let whole_machine = matches!(ability, Ability::Machine | Ability::Radio | Ability::Station);
        let of_cell = call.builtin == Builtin::Configure && CELL_SETTINGS.iter().any(|name| call.get(name).is_some());
        Some(match ability {
            Ability::Member => return None,
            Ability::Traffic if profile.kind == Kind::Switch => "is a switch, which only carries traffic",
            Ability::Station if !profile.wireless => "is not a wireless laptop",
            Ability::Radio if !profile.wireless && profile.kind != Kind::AccessPoint => "has no radio",
            Ability::Radio if profile.wireless && of_cell => "is a laptop, and only an access point has that setting",
            _ if in_model => return None,
            _ if profile.unmanaged => "has neither an `agent` nor a `via` in the lab file",
            _ if profile.driven && (whole_machine || ability == Ability::Traffic) => {
                "has no agent of its own, so only commands reach it"
            }
            _ if profile.shares_agent && whole_machine => "shares its agent, and this would hit the whole machine",
            _ => return None,
        })
    }

    /// Why this component cannot be the other end of a transfer.
    pub fn refusal_as_peer(&self, id: ComponentId) -> Option<&'static str> {
        self.refusal(Some(id), &Arguments::new(Builtin::Send), false)
    }
}
