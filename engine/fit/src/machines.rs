//! The lab keys that a fit replaces.

use std::cmp::Reverse;

use downbeat_core::lab::Attachment;
use downbeat_core::random::Stream;
use downbeat_core::{BitRate, ComponentId, Lab};

use crate::Fit;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MachineFit {
    /// A component, or any group of the lab's.
    pub name: String,
    pub speed: Option<f64>,
    /// Each member's speed is lognormal around `speed`, with this sigma.
    pub speed_sigma: Option<f64>,
    pub link_rate: Option<BitRate>,
    pub background: Option<f64>,
}

/// The name of the lab's table that `member` is, or would be, a numbered member of.
pub fn table_of<'a>(lab: &Lab, member: &'a str) -> Option<&'a str> {
    let (table, number) = member.rsplit_once('-')?;
    (number.len() >= 3 && number.parse::<u32>().is_ok() && lab.groups.contains_key(table)).then_some(table)
}

impl Fit {
    /// Puts its figures in place of the lab's, except for each table and key that is `kept`. A smaller group's
    /// figures hold over a larger one's.
    pub fn apply(&self, lab: &mut Lab, kept: &[(&str, &str)]) {
        let stated: Vec<_> = self.servers.iter().filter_map(|it| Some((it.component(lab)?, it.workers))).collect();
        let Lab { components, groups, .. } = lab;
        let is_free = |id: ComponentId, key: &str| {
            let holds = |table: &str| groups.get(table).is_some_and(|all| all.binary_search(&id).is_ok());
            !kept.iter().any(|&(table, own)| own == key && holds(table))
        };
        for (id, workers) in stated.into_iter().filter(|&(id, _)| is_free(id, "workers")) {
            components[id.index()].capacity.workers = Some(workers);
        }
        let mut found: Vec<_> = self.machines.iter().filter_map(|it| Some((it, groups.get(&*it.name)?))).collect();
        found.sort_by_key(|(_, members)| Reverse(members.len()));
        for (machine, members) in found {
            for id in members.iter() {
                let is_free = |key| is_free(*id, key);
                let component = &mut components[id.index()];
                if let Some(speed) = machine.speed.filter(|_| is_free("speed")) {
                    // A machine is as fast under one seed as under another.
                    let mut stream = Stream::new(0, &component.name, "speed");
                    component.speed = stream.lognormal(speed, machine.speed_sigma.unwrap_or(0.0));
                }
                if let Some(rate) = machine.link_rate.filter(|_| is_free("link_rate"))
                    && let Attachment::Wired(wire) | Attachment::AccessPoint { uplink: wire, .. } =
                        &mut component.attachment
                {
                    wire.rate = rate;
                }
                if let Some(background) = machine.background.filter(|_| is_free("background"))
                    && let Attachment::AccessPoint { cell, .. } = &mut component.attachment
                {
                    cell.background = background;
                }
            }
        }
    }
}
