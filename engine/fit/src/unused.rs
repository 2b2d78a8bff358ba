//! Tables and keys of a fit that a run with this score and lab would never use.

use downbeat_config::Table;
use downbeat_core::lab::Attachment;
use downbeat_core::{Kind, Lab};
use downbeat_diagnostic::Diagnostic;

use crate::{Fit, MachineFit, ServerFit, Timing, table_of};

/// What a fit is about to be used with.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub lab: Option<&'a Lab>,
    pub actions: &'a [&'a str],
    /// The actions that have a `model` body.
    pub modelled: &'a [&'a str],
    /// The label of each step.
    pub steps: &'a [&'a str],
}

fn unused(table: &Table, key: &str, message: String) -> Diagnostic {
    Diagnostic::unused(table.span_of(key), message).hint("remove it")
}

impl Subject<'_> {
    pub(crate) fn lacks_action(&self, table: &Table, name: &str) -> Option<Diagnostic> {
        let error = || unused(table, "name", format!("the score has no action `{name}`"));
        (!name.is_empty() && !self.actions.contains(&name)).then(|| error().suggest(name, self.actions.iter().copied()))
    }

    /// `all` are the timings of the action called `name`.
    pub(crate) fn unused_in_timing(
        &self,
        table: &Table,
        name: &str,
        timing: &Timing,
        all: &[Timing],
    ) -> Vec<Diagnostic> {
        let Timing { part, .. } = timing;
        let mut found = Vec::new();
        if let Some(step) = part.step.as_deref().filter(|step| !self.steps.contains(step)) {
            let error = unused(table, "step", format!("the score has no step `{step}`"));
            found.push(error.hint("write its `label`, as steps.parquet has it"));
        }
        if timing.fails_after.is_some() && timing.failure_rate == 0.0 {
            let error = unused(table, "fails_after", "`fails_after` does nothing where no call fails".into());
            found.push(error.hint("add a `failure_rate`, or remove this"));
        }
        if timing.sleeps.is_some() && (part.operation.is_some() || !self.modelled.contains(&name)) {
            found.push(unused(table, "sleeps", "`sleeps` is for the whole of an action with a `model` body".into()));
        }
        for (key, _) in [("up", &timing.up), ("down", &timing.down)].iter().filter(|(_, sizes)| sizes.is_some()) {
            let error = || unused(table, key, format!("`{key}` is for the operation `http`"));
            found.extend((part.operation.as_deref() != Some("http")).then(error));
        }
        if timing.server.is_some() && timing.sleeps.is_some() {
            found.push(unused(
                table,
                "sleeps",
                "a call takes a worker once, so its sleeps cannot share the time".into(),
            ));
        }
        let covers = |other: &Timing| other.part.operation.is_none() && [&None, &part.step].contains(&&other.part.step);
        if part.operation.is_some() && all.iter().any(covers) {
            let error = unused(table, "operation", format!("another table times the whole of `{name}`"));
            found.push(error.hint("remove one of them"));
        }
        found
    }

    pub(crate) fn unused_server(&self, table: &Table, server: &ServerFit, fit: &Fit) -> Option<Diagnostic> {
        let is_called = fit.timings.values().flatten().any(|timing| timing.server.as_ref() == Some(&server.name));
        let error = || unused(table, "name", format!("`{}` is no component, and no action's `server`", server.name));
        (!is_called && server.component(self.lab?).is_none()).then(error)
    }

    pub(crate) fn unused_in_machine(&self, table: &Table, machine: &MachineFit) -> Vec<Diagnostic> {
        let (Some(lab), name) = (self.lab, &*machine.name) else { return Vec::new() };
        let Some(members) = lab.groups.get(name).or_else(|| lab.groups.get(table_of(lab, name)?)) else {
            let error = unused(table, "name", format!("the lab has no `{name}`"));
            return vec![error.suggest(name, lab.groups.keys().map(|name| &**name))];
        };
        let mut members = members.iter().map(|&id| &lab[id]);
        let is_empty = members.len() == 0;
        let has_wire = members.clone().any(|it| it.kind != Kind::Switch && it.station().is_none());
        let has_cell = members.any(|it| matches!(it.attachment, Attachment::AccessPoint { .. }));
        let mut found = Vec::new();
        if machine.link_rate.is_some() && !has_wire && !is_empty {
            found.push(unused(table, "link_rate", format!("`{name}` has no wire for a `link_rate`")));
        }
        if machine.background.is_some() && !has_cell && !is_empty {
            found.push(unused(table, "background", format!("`{name}` has no access point for a `background`")));
        }
        found
    }
}
