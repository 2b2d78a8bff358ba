//! From tables to components.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use downbeat_core::lab::{Attachment, Component, Machine, Wire};
use downbeat_core::{ComponentId, Kind, Lab, Name};
use downbeat_diagnostic::Diagnostic;

use crate::keys::Entry;
use crate::{MAX_COMPONENTS, groups, numbering, radios, secrets};

/// The port that an agent listens on unless told otherwise.
const AGENT_PORT: u16 = 7470;

/// A table, and the components that it made.
pub type Members<'a> = (&'a Entry, Range<usize>);

pub fn lab(name: &str, entries: &[Entry], errors: &mut Vec<Diagnostic>) -> Option<Lab> {
    let (mut components, mut tables) = (Vec::new(), Vec::new());
    for entry in entries {
        let first = components.len();
        if first + entry.count() > MAX_COMPONENTS {
            let message = format!("a lab may have {MAX_COMPONENTS} components at most");
            errors.push(Diagnostic::error(entry.span_of("count"), message));
            return None;
        }
        let mut mistakes = Vec::new();
        components.extend(members(entry, &mut mistakes));
        mistakes.dedup_by_key(|mistake| mistake.span);
        errors.extend(mistakes.into_iter().take(3));
        tables.push((entry, first..components.len()));
    }
    let groups = groups::collect(&components, &tables, errors);
    let mut lab = Lab { name: name.to_owned(), components, groups };
    radios::attach(&mut lab, &tables, errors);
    connect_gear(&mut lab, &tables, errors);
    Some(lab)
}

fn members(entry: &Entry, errors: &mut Vec<Diagnostic>) -> Vec<Component> {
    let common = &entry.common;
    let groups: Vec<Name> = common.groups.iter().flatten().map(|group| group.as_str().into()).collect();
    let vars = Arc::new(common.vars.clone().unwrap_or_default());
    secrets::conceal_all(&vars);
    let are_own = vars.values().any(numbering::holds_numbered);
    let member = |n: usize| {
        let mut vars = vars.clone();
        if are_own {
            Arc::make_mut(&mut vars).values_mut().for_each(|value| numbering::fill_all(value, n));
            secrets::conceal_all(&vars);
        }
        let mut numbered = |key, pattern: &Option<String>| {
            let filled =
                fill(pattern.as_deref()?, n).and_then(|text| if key == "agent" { with_port(text) } else { Ok(text) });
            let error = |hint| Diagnostic::error(entry.span_of(key), format!("this `{key}` cannot be read")).hint(hint);
            filled.map_err(|hint| errors.push(error(hint))).ok()
        };
        let machine = Machine {
            agent: numbered("agent", &common.agent),
            via: None,
            ssh: numbered("ssh", &common.ssh),
            address: numbered("address", &common.address),
            interface: numbered("interface", &common.interface),
            hostapd: numbered("hostapd", &entry.cell.hostapd),
            stated: entry.stated(),
            emulated: entry.emulated,
            modelled: false,
        };
        Component {
            name: if common.count.is_some() {
                format!("{}-{n:03}", entry.name).into()
            } else {
                entry.name.as_str().into()
            },
            kind: entry.kind,
            groups: groups.clone(),
            attachment: Attachment::Wired(wire(entry)),
            control: common.control.0,
            grace: common.grace,
            vars,
            speed: common.speed.0,
            failure_rate: common.failure_rate.0,
            capacity: entry.capacity(),
            work: entry.host.work,
            machine,
        }
    };
    (1..=entry.count()).map(member).collect()
}

pub fn wire(entry: &Entry) -> Wire {
    Wire { rate: entry.wire.link_rate, delay: entry.wire.link_delay }
}

/// No address or interface has braces, so any that are left are a slip.
fn fill(pattern: &str, n: usize) -> Result<String, &'static str> {
    let text = numbering::fill(pattern, n);
    if text.contains('{') { Err("only {n}, or {n:03} with a width, may stand in braces") } else { Ok(text) }
}

fn with_port(address: String) -> Result<String, &'static str> {
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, port.parse().ok().filter(|&port| port > 0)),
        _ => (address.as_str(), Some(AGENT_PORT)),
    };
    let bracketed = host.starts_with('[') && host.ends_with(']');
    let plain = !host.is_empty() && !host.starts_with('-') && !host.contains([':', '/', ' ', '@']);
    let port = port.filter(|_| bracketed || plain).ok_or("write host:port, with an IPv6 address in brackets")?;
    Ok(format!("{host}:{port}"))
}

fn connect_gear(lab: &mut Lab, tables: &[Members], errors: &mut Vec<Diagnostic>) {
    let ids: HashMap<Name, ComponentId> = lab.ids().map(|id| (lab[id].name.clone(), id)).collect();
    for (entry, members) in tables {
        let Some(via) = entry.common.via.as_deref() else { continue };
        let error = |message: String| Diagnostic::error(entry.span_of("via"), message);
        match ids.get(via) {
            _ if entry.common.agent.is_some() => {
                errors.push(error("`via` is for gear without an agent".into()).hint("remove `via` or `agent`"));
            }
            Some(&id) if members.contains(&id.index()) => {
                errors.push(error("gear cannot be driven through itself".into()).hint("name a machine with an agent"));
            }
            Some(&id) if can_have_no_agent(tables, id) => {
                let error = Diagnostic::unused(entry.span_of("via"), format!("`{via}` has no agent to drive this"));
                errors.push(error.hint("name a machine with an agent"));
            }
            Some(&id) => lab.components[members.clone()].iter_mut().for_each(|gear| gear.machine.via = Some(id)),
            None => {
                let names = lab.components.iter().map(|component| &*component.name);
                errors.push(error(format!("no component named `{via}`")).suggest(via, names));
            }
        }
    }
}

/// A laptop or server without an `agent` still gets one under `--local`.
fn can_have_no_agent(tables: &[Members], id: ComponentId) -> bool {
    let (entry, _) = tables[tables.partition_point(|(_, members)| members.end <= id.index())];
    let is_host = matches!(entry.kind, Kind::Laptop | Kind::Server) && entry.common.via.is_none() && !entry.emulated;
    entry.common.agent.is_none() && !is_host
}
