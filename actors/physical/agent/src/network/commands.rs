//! Runs the commands that make a change, and keeps those that undo it.

use std::collections::BTreeMap;

use super::site::Site;
use super::step::Step;
use crate::journal::{Part, Undo};
use crate::tool::{self, Tool};

/// What a change is to. They are applied in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    Settings,
    Radio,
    Association,
    Impairment,
}

/// The commands that take each aspect back to how the run found it, in the order to run them.
#[derive(Default)]
pub struct Commands(BTreeMap<Aspect, Vec<Tool>>);

impl Commands {
    /// The undoing is on disk before the step is taken.
    pub async fn take(&mut self, site: &Site, aspect: Aspect, step: Step) -> Result<(), String> {
        let before = self.0.get(&aspect).cloned().unwrap_or_default();
        // One impairment after another is undone by the same commands.
        let is_repeated = |command: &&Tool| aspect == Aspect::Impairment && step.undo.contains(command);
        let earlier = before.iter().filter(|command| !is_repeated(command));
        self.0.insert(aspect, step.undo.iter().chain(earlier).cloned().collect());
        let result = match self.record(site) {
            Ok(()) => tool::run(&step.run).await.map(drop),
            failed => failed,
        };
        result.map_err(|why| {
            self.0.insert(aspect, before);
            let _ = self.record(site);
            match step.needs {
                Some(needs) => format!("this needs {needs}, and an agent that runs as root: {why}"),
                None => why,
            }
        })
    }

    /// A command that fails is kept for another try.
    pub async fn revert(&mut self, site: &Site, aspect: Aspect) -> Result<(), String> {
        let Some(commands) = self.0.get(&aspect).cloned() else { return Ok(()) };
        let (mut result, mut failed) = (Ok(()), Vec::new());
        for command in commands {
            let ran = tool::run(&command).await.map(drop);
            failed.extend(ran.is_err().then_some(command));
            result = result.and(ran);
        }
        self.0.insert(aspect, failed);
        result.map_err(|why| format!("cannot undo a change to its network: {why}")).and(self.record(site))
    }

    fn record(&self, site: &Site) -> Result<(), String> {
        site.record(Part::Commands, self.0.values().rev().flatten().cloned().map(Undo::Run))
    }
}
