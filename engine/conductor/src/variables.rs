//! Variables. A member reads the conductor's, and what it assigns to them is its own until the test ends.

use std::cell::RefCell;
use std::rc::Rc;

use downbeat_core::{ComponentId, TestId};
use downbeat_score::ast::{Frame, Variable};
use downbeat_score::{Doubt, Value};
use rustc_hash::FxHashMap;

use crate::context::Context;

type Held = (Value, Doubt);

/// The variables of one run of one block.
pub struct Scope {
    level: u16,
    parent: Option<Rc<Scope>>,
    /// The member that entered the block, or `None` for the conductor.
    owner: Option<ComponentId>,
    slots: RefCell<Vec<Slot>>,
}

#[derive(Default)]
struct Slot {
    held: Option<Held>,
    /// What members have assigned: outside any test, and in the latest test in which one did.
    own: Vec<(TestId, FxHashMap<ComponentId, Held>)>,
}

impl Scope {
    pub fn new(frame: Frame, parent: Option<Rc<Self>>, owner: Option<ComponentId>) -> Rc<Self> {
        let slots = RefCell::new((0..frame.slots).map(|_| Slot::default()).collect());
        Rc::new(Self { level: frame.level, parent, owner, slots })
    }

    pub fn fill(&self, slot: usize, value: Value, doubt: Doubt) {
        self.slots.borrow_mut()[slot].held = Some((value, doubt));
    }

    /// Sets a variable of this scope for some members for the rest of the run, or else for everyone.
    pub fn impose(&self, variable: Variable, value: Value, members: Option<&[ComponentId]>) {
        let (slot, held) = (&mut self.slots.borrow_mut()[variable.slot as usize], (value, Doubt::None));
        let Some(members) = members else { return *slot = Slot { held: Some(held), own: Vec::new() } };
        slot.own.iter_mut().for_each(|(_, own)| own.retain(|member, _| !members.contains(member)));
        slot.own_in(TestId(0)).extend(members.iter().map(|&member| (member, held.clone())));
    }

    fn holding(&self, variable: Variable) -> &Self {
        self.find(variable).expect("a variable is used only within its block")
    }

    fn find(&self, variable: Variable) -> Option<&Self> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref()).find(|scope| scope.level == variable.level)
    }
}

impl Slot {
    fn own_in(&mut self, test: TestId) -> &mut FxHashMap<ComponentId, Held> {
        let at = self.own.iter().position(|(own, _)| *own == test).unwrap_or_else(|| {
            self.own.push((test, FxHashMap::default()));
            self.own.len() - 1
        });
        &mut self.own[at].1
    }

    /// The index in `own` of the member's value while `test` is under way.
    fn own_of(&self, member: ComponentId, test: TestId) -> Option<usize> {
        [test, TestId(0)]
            .iter()
            .find_map(|test| self.own.iter().position(|(own, held)| own == test && held.contains_key(&member)))
    }
}

impl Context<'_> {
    /// `None` if nothing has been assigned.
    pub fn read(&self, variable: Variable) -> Option<Value> {
        let slots = self.scope.holding(variable).slots.borrow();
        let slot = &slots[variable.slot as usize];
        let own = self
            .member
            .filter(|_| !slot.own.is_empty())
            .and_then(|member| slot.own_of(member, self.run.place().test).map(|at| &slot.own[at].1[&member]));
        let (value, doubt) = own.or(slot.held.as_ref())?;
        self.doubt(*doubt);
        Some(value.clone())
    }

    /// For a variable that might have had another value. One of a block further in has ended, and is left alone.
    pub fn doubt_variable(&self, variable: Variable, doubt: Doubt) {
        let Some(scope) = self.scope.find(variable) else { return };
        let slot = &mut scope.slots.borrow_mut()[variable.slot as usize];
        let held = match self.member.and_then(|member| Some((member, slot.own_of(member, self.run.place().test)?))) {
            Some((member, at)) => slot.own[at].1.get_mut(&member),
            None => slot.held.as_mut(),
        };
        if let Some((_, own)) = held {
            *own = doubt.max(*own);
        }
    }

    pub fn write(&self, variable: Variable, value: Value) {
        let (scope, held) = (self.scope.holding(variable), (value, self.strand.doubt.get()));
        let slot = &mut scope.slots.borrow_mut()[variable.slot as usize];
        let Some(member) = self.member.filter(|_| scope.owner.is_none()) else {
            slot.held = Some(held);
            return;
        };
        // A block that was started outside the test under way must read back what it writes.
        let (current, test) = (self.run.place().test, self.test.head.id);
        slot.own.retain(|(own, _)| [TestId(0), current].contains(own));
        let in_use = slot.own_of(member, current).is_some_and(|at| slot.own[at].0 == current);
        slot.own_in(if in_use { current } else { test }).insert(member, held);
    }
}
