//! A `configure` that the radios it is meant for must refuse.

use downbeat_core::Lab;
use downbeat_core::lab::{Attachment, Component, Machine};
use downbeat_core::radio::{Band, Impossible, Settings};
use downbeat_diagnostic::{Diagnostic, Span};

use crate::group::Group;
use crate::library::Arguments;

#[derive(Default)]
pub struct Configures {
    /// The calls that are sure to run, with settings that are known, and who may make each.
    sure: Vec<(Span, Settings, Vec<std::sync::Arc<Group>>)>,
    /// The calls that name a standard, a band or a channel, on which the other settings depend.
    retuning: Vec<Span>,
}

impl Configures {
    pub fn note(&mut self, call: &Arguments, span: Span) {
        self.retuning
            .extend(["standard", "band", "channel"].iter().any(|name| call.get(name).is_some()).then_some(span));
    }

    pub fn note_sure(&mut self, span: Span, settings: Settings, groups: &[std::sync::Arc<Group>]) {
        self.sure.push((span, settings, groups.to_vec()));
    }

    /// Only where no other call can have retuned a radio is it known to be as the lab file has it.
    pub fn report(&self, lab: &Lab, errors: &mut Vec<Diagnostic>) {
        for (span, settings, groups) in &self.sure {
            if self.retuning.iter().any(|other| other != span) {
                continue;
            }
            for group in groups.iter() {
                let mut refusals = group.members.iter().map(|&id| Some((&lab[id].name, refusal(&lab[id], settings)?)));
                if let Some((name, Impossible { key, why })) = refusals.next().flatten()
                    && refusals.all(|refusal| refusal.is_some())
                {
                    errors.push(Diagnostic::error(*span, format!("`{name}` cannot have this `{key}`")).hint(why));
                }
            }
        }
    }
}

fn refusal(component: &Component, settings: &Settings) -> Option<Impossible> {
    // Real gear is as it was found, in whatever the lab file and the call leave unsaid.
    let Machine { agent, via, stated, .. } = &component.machine;
    let has_channel = stated.channel.or(settings.channel).is_some_and(|channel| !Band::SixGhz.has(channel))
        || stated.band.or(settings.band).is_some()
        || component.station().is_some();
    if (agent.is_some() || via.is_some()) && (stated.standard.or(settings.standard).is_none() || !has_channel) {
        return None;
    }
    match component.attachment {
        Attachment::AccessPoint { radio, cell, .. } => {
            radio.configured(settings).and_then(|radio| cell.configured(radio.standard, settings)).err()
        }
        Attachment::Wireless(station) if !station.follows_standard => station.radio.configured(settings).err(),
        _ => None,
    }
}
