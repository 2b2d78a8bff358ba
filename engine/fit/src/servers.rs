//! Workers that calls wait for.

use downbeat_core::{ComponentId, Lab, Name};

use crate::Fit;

#[derive(Clone, Debug, PartialEq)]
pub struct ServerFit {
    /// A component of the lab, or a name that only the fit knows.
    pub name: Name,
    pub workers: u32,
}

impl ServerFit {
    pub fn component(&self, lab: &Lab) -> Option<ComponentId> {
        lab.groups.get(&*self.name)?.first().copied().filter(|&id| lab[id].name == self.name)
    }
}

impl Fit {
    pub fn server(&self, name: &str) -> Option<&ServerFit> {
        self.servers.iter().find(|server| &*server.name == name)
    }

    /// Forgets the servers that no timing names.
    pub fn drop_idle_servers(&mut self) {
        let timings = self.timings.values().flatten();
        self.servers.retain(|server| timings.clone().any(|timing| timing.server.as_ref() == Some(&server.name)));
    }
}
