//! Who waits for what, and whether they wait for each other.

use std::collections::{BTreeMap, BTreeSet};

use downbeat_core::ComponentId;

use super::Awaited;
use crate::run::Run;
use crate::runtime::TaskId;

/// How many different waits a message names.
const MOST_NAMED: usize = 8;

impl Run<'_> {
    /// Describes the waits that can never end, if this task's is one: each is for something that only others of
    /// them hold. This finds a deadlock even while the rest of the lab is busy.
    pub(super) fn deadlock(&self, task: TaskId) -> Option<String> {
        let shared = self.shared.borrow();
        let (mut stuck, mut unvisited) = (BTreeSet::from([task]), vec![task]);
        while let Some(task) = unvisited.pop() {
            let wait = shared.waits.get(&task).filter(|wait| !wait.may_give_up)?;
            let Awaited::Resource(key) = &wait.awaited else { return None };
            if shared.resources.has_free(key) {
                return None;
            }
            unvisited.extend(
                shared.resources.holds(key).iter().map(|hold| hold.task).filter(|&holder| stuck.insert(holder)),
            );
        }
        self.describe_blocked(|task| stuck.contains(&task))
    }

    /// Who waits for what.
    pub fn describe_waits(&self) -> String {
        let steps = self.steps.progress().into_iter().map(|step| {
            let members = self.lab.some_names(&step.waiting_for);
            format!("`{}` ({}:{}) waits for {members}", step.label, step.file, step.line)
        });
        let waits = self.describe_blocked(|_| true).or_else(|| steps.reduce(|all, one| format!("{all}; {one}")));
        waits.unwrap_or_else(|| "the conductor waits".into())
    }

    /// `None` if none of these tasks is waiting.
    fn describe_blocked(&self, among: impl Fn(TaskId) -> bool) -> Option<String> {
        let mut by_awaited: BTreeMap<String, Vec<ComponentId>> = BTreeMap::new();
        for (_, wait) in self.shared.borrow().waits.iter().filter(|(task, _)| among(**task)) {
            by_awaited.entry(self.describe(&wait.awaited)).or_default().push(wait.member);
        }
        let sentences = by_awaited.iter().take(MOST_NAMED).map(|(awaited, members)| {
            format!(
                "{} {} for {awaited}",
                self.lab.some_names(members),
                if members.len() == 1 { "waits" } else { "wait" }
            )
        });
        sentences.reduce(|all, one| format!("{all}; {one}"))
    }

    pub(super) fn describe(&self, awaited: &Awaited) -> String {
        match awaited {
            Awaited::Resource(key) => {
                let holders: Vec<_> =
                    self.shared.borrow().resources.holds(key).iter().map(|hold| hold.member).collect();
                format!("`{}`, held by {}", key.0, self.lab.some_names(&holders))
            }
            Awaited::Event(name) => format!("the event `{name}`"),
            Awaited::Queue(name) => format!("a value in the queue `{name}`"),
        }
    }
}
