//! Locks, semaphores and pools. All three are a pool: a lock's has one item, and a semaphore's items are blank.

use std::collections::{BTreeMap, VecDeque};

use downbeat_core::steer::{HolderView, ResourceView};
use downbeat_core::{ComponentId, Name, Nanos, TestId};
use downbeat_diagnostic::Span;
use downbeat_score::{Misuse, Value};

use super::Awaited;
use crate::context::{Context, Flow};
use crate::run::Run;
use crate::runtime::{TaskId, Tasks};

const LARGEST_SEMAPHORE: usize = 100_000;

/// A name, and the machine whose own it is.
pub type Key = (Name, Option<ComponentId>);

#[derive(Default)]
pub struct Resources {
    /// Each name's items, and whether each machine has its own. A lock needs no declaration.
    declared: BTreeMap<Name, (Vec<Value>, bool)>,
    /// Those that are held or waited for.
    in_use: BTreeMap<Key, Resource>,
}

#[derive(Default)]
pub struct Resource {
    free: VecDeque<Value>,
    pub holds: Vec<Hold>,
    /// First come, first served.
    line: VecDeque<TaskId>,
}

pub struct Hold {
    serial: u64,
    pub member: ComponentId,
    pub test: TestId,
    pub task: TaskId,
    item: Value,
}

/// Names one hold.
pub struct Held(Key, u64);

impl Resources {
    pub fn holds(&self, key: &Key) -> &[Hold] {
        self.in_use.get(key).map_or(&[], |resource| &resource.holds)
    }

    pub fn has_free(&self, key: &Key) -> bool {
        self.in_use.get(key).is_none_or(|resource| !resource.free.is_empty())
    }

    /// Changes one resource, and wakes the first in line if there is something for it.
    fn change<T>(&mut self, key: &Key, tasks: &Tasks, change: impl FnOnce(&mut Resource) -> T) -> T {
        let items =
            || self.declared.get(&key.0).map_or([Value::Nothing].into(), |(items, _)| items.iter().cloned().collect());
        let resource =
            self.in_use.entry(key.clone()).or_insert_with(|| Resource { free: items(), ..Resource::default() });
        let result = change(resource);
        match resource.line.front() {
            Some(&first) if !resource.free.is_empty() => tasks.wake(first),
            None if resource.holds.is_empty() && !self.declared.contains_key(&key.0) => drop(self.in_use.remove(key)),
            _ => {}
        }
        result
    }

    pub fn leave_line(&mut self, key: &Key, task: TaskId, tasks: &Tasks) {
        self.change(key, tasks, |resource| resource.line.retain(|&other| other != task));
    }

    pub fn release_all(&mut self, is_over: impl Fn(&Hold) -> bool, tasks: &Tasks) {
        let affected = self.in_use.iter().filter(|(_, resource)| resource.holds.iter().any(&is_over));
        for key in affected.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.change(&key, tasks, |Resource { free, holds, .. }| {
                free.extend(holds.extract_if(.., |hold| is_over(hold)).map(|hold| hold.item))
            });
        }
    }
}

impl Resource {
    fn give_back(&mut self, at: usize) {
        self.free.push_back(self.holds.remove(at).item);
    }
}

impl Context<'_> {
    fn key(&self, name: &Name) -> Key {
        let per_machine =
            self.run.shared.borrow().resources.declared.get(name).is_some_and(|(_, per_machine)| *per_machine);
        (name.clone(), per_machine.then(|| self.performer()))
    }

    pub(super) fn declare_semaphore(&self, name: Name, count: usize, per_machine: bool) -> Result<(), Misuse> {
        if count > LARGEST_SEMAPHORE {
            return Err(Misuse::of_value(format!("a semaphore counts to {LARGEST_SEMAPHORE} at most")));
        }
        self.declare(name, &Value::list(vec![Value::Nothing; count])?, per_machine)
    }

    /// Declaring the same again changes nothing, so every member may do it.
    pub(super) fn declare(&self, name: Name, items: &Value, per_machine: bool) -> Result<(), Misuse> {
        let resources = &mut self.run.shared.borrow_mut().resources;
        let items = items.items(|_| true)?;
        let declaration = ((0..).map_while(|at| items.get(at)).collect::<Vec<_>>(), per_machine);
        if resources.declared.get(&name) == Some(&declaration) {
            return Ok(());
        }
        if declaration.0.is_empty() {
            return Err(Misuse::of_value(format!("`{name}` would have nothing to acquire")));
        }
        if resources
            .in_use
            .iter()
            .any(|((own, _), resource)| *own == name && !(resource.holds.is_empty() && resource.line.is_empty()))
        {
            return Err(Misuse::of_value(format!("`{name}` cannot change while it is in use")));
        }
        resources.in_use.retain(|(own, _), _| *own != name);
        resources.declared.insert(name, declaration);
        Ok(())
    }

    /// Takes one item. Unless `may_be_lock`, the name must have been declared.
    pub async fn acquire(
        &self,
        name: Name,
        may_be_lock: bool,
        timeout: Option<Nanos>,
        span: Span,
    ) -> Flow<(Held, Value)> {
        if !may_be_lock && !self.run.shared.borrow().resources.declared.contains_key(&name) {
            return self
                .at(span, Err(Misuse::of_value(format!("no pool or semaphore `{name}` has been declared yet"))));
        }
        let (key, serial, member, test) = (self.key(&name), self.run.serial(), self.performer(), self.test.head.id);
        let mut in_line = false;
        let item = self.wait_on(Awaited::Resource(key.clone()), timeout, span, |shared, task| {
            shared.resources.change(&key, &self.run.tasks, |resource| {
                if !std::mem::replace(&mut in_line, true) {
                    resource.line.push_back(task);
                }
                let item = (resource.line.front() == Some(&task)).then(|| resource.free.pop_front())??;
                resource.line.pop_front();
                resource.holds.push(Hold { serial, member, test, task, item: item.clone() });
                Some(item)
            })
        });
        let item = item.await?;
        Ok((Held(key, serial), item))
    }

    /// Gives back `item`, or else what this task took last, or else what its member took last.
    pub fn release(&self, name: &Name, item: Option<&Value>) -> Result<(), Misuse> {
        let (key, task) = (self.key(name), self.run.tasks.current());
        let released = self.run.shared.borrow_mut().resources.change(&key, &self.run.tasks, |resource| {
            let own = resource.holds.iter().enumerate().filter(|(_, hold)| hold.member == self.performer());
            let at = own
                .filter(|(_, hold)| item.is_none_or(|item| hold.item == *item))
                .max_by_key(|(_, hold)| hold.task == task)?
                .0;
            resource.give_back(at);
            Some(())
        });
        released.ok_or_else(|| {
            Misuse::of_value(format!(
                "it does not hold {}`{name}`",
                item.map_or(String::new(), |item| format!("{item} of "))
            ))
        })
    }
}

impl Run<'_> {
    /// Ends a hold, unless it has ended already.
    pub fn let_go(&self, Held(key, serial): &Held) {
        self.shared.borrow_mut().resources.change(key, &self.tasks, |resource| {
            resource.holds.iter().position(|hold| hold.serial == *serial).inspect(|&at| resource.give_back(at));
        });
    }

    pub fn resource_views(&self) -> Vec<ResourceView> {
        let (shared, name) = (self.shared.borrow(), |id: ComponentId| self.name(id.in_lab()).to_owned());
        let Resources { declared, in_use } = &shared.resources;
        let view = |((own, machine), resource): (&Key, &Resource)| ResourceView {
            name: own.to_string(),
            machine: machine.map(name),
            size: resource.free.len() + resource.holds.len(),
            holders: (resource.holds.iter())
                .map(|hold| HolderView {
                    member: name(hold.member),
                    item: (hold.item != Value::Nothing).then(|| hold.item.to_string()),
                })
                .collect(),
            waiting: resource
                .line
                .iter()
                .filter_map(|task| shared.waits.get(task))
                .map(|wait| name(wait.member))
                .collect(),
        };
        let untouched = declared.iter().filter(|(own, _)| !in_use.keys().any(|(used, _)| used == *own));
        let untouched = untouched.map(|(own, (items, _))| {
            view((&(own.clone(), None), &Resource { free: items.clone().into(), ..Resource::default() }))
        });
        in_use.iter().map(view).chain(untouched).collect()
    }
}
