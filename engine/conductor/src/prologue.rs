//! Works out the score's params and groups before the run, so that they can be used above their definition.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use downbeat_core::random::Stream;
use downbeat_core::{ComponentId, Name};
use downbeat_diagnostic::Diagnostic;
use downbeat_score::Value;
use downbeat_score::ast::{Define, Definition, Ident, Variable};

use crate::context::{Context, FailureKind, Flow, Strand, Unwind};

/// How many params, groups and variables may wait for one another.
const LONGEST_CHAIN: u16 = 100;

#[derive(Clone, Debug, Default)]
pub struct Settled {
    pub parameters: BTreeMap<Name, Value>,
    pub groups: BTreeMap<Name, Vec<ComponentId>>,
    /// For each group that has a `pick`, the members that it could choose.
    pub candidates: HashMap<Name, Vec<ComponentId>>,
}

#[derive(Default)]
pub struct Prologue<'p> {
    /// What can be worked out early and has not been begun, by variable.
    waiting: HashMap<u32, &'p Define>,
    begun: HashSet<u32>,
    pub candidates: HashMap<Name, Vec<ComponentId>>,
    /// The text of each param that has been set for everyone since.
    pub sets: BTreeMap<String, String>,
}

impl Prologue<'_> {
    /// Whether this statement's work has been done before the run.
    pub fn has_done(&self, define: &Define, assignments: &[u32]) -> bool {
        let first = |id| define.is_hoisted() || assignments[id as usize] == 1;
        define.name.variable().is_some_and(|variable| first(variable.id) && self.begun.contains(&variable.id))
    }
}

pub fn settle(context: &Context) -> Result<Settled, Diagnostic> {
    let (run, outcome) = (&context.run, Rc::new(RefCell::new(None)));
    let early = run.program.definitions().filter_map(|define| {
        let id = define.name.variable()?.id;
        (define.is_hoisted() || run.program.assignments[id as usize] == 1).then_some((id, define))
    });
    run.prologue.borrow_mut().waiting = early.collect();
    let (context, result) = (context.clone(), outcome.clone());
    run.tasks.spawn(async move {
        let mut settled = Settled::default();
        for define in context.run.program.definitions().filter(|define| define.is_hoisted()) {
            let name = define.name.text.clone();
            match (context.for_definition(&name).name(&define.name).await, define.kind) {
                (Ok(Value::Group(group)), Definition::Group) => {
                    drop(settled.groups.insert(name, group.members.to_vec()))
                }
                (Ok(value), _) => {
                    define.conceal(&value);
                    settled.parameters.insert(name, value);
                }
                (Err(unwind), _) => return *result.borrow_mut() = Some(Err(mistake(unwind, define))),
            }
        }
        *result.borrow_mut() = Some(Ok(settled));
    });
    while !run.tasks.run() {}
    let settled = outcome.take().expect("nothing in a definition can wait");
    settled.map(|settled| Settled { candidates: std::mem::take(&mut run.prologue.borrow_mut().candidates), ..settled })
}

fn mistake(unwind: Unwind, define: &Define) -> Diagnostic {
    let hint = format!("`{}` is worked out before the run starts", define.name.text);
    match unwind {
        Unwind::Local(failure) => Diagnostic::error(failure.span, failure.message).hint(hint),
        other => Diagnostic::error(define.name.span, other.ending().1.unwrap_or_default()).hint(hint),
    }
}

impl<'p> Context<'p> {
    fn for_definition(&self, name: &Name) -> Self {
        let stream = RefCell::new(Stream::new(self.run.config.seed, name, "definition"));
        let strand = Rc::new(Strand { definition: Some((name.clone(), stream)), ..Strand::default() });
        Self { strand, calls: self.calls + 1, nesting: self.nesting + 20, ..Self::root(&self.run) }
    }

    /// Reads a variable that has no value. Before the run, it may still be worked out.
    pub async fn read_early(&self, ident: &Ident, variable: Variable) -> Flow<Value> {
        let unset = |why: &str| FailureKind::Error.at(ident.span, format!("`{}` {why}", ident.text));
        if self.strand.definition.is_none() {
            return Err(unset("has no value yet"));
        }
        let waiting = self.run.prologue.borrow_mut().waiting.remove(&variable.id);
        let first_time = self.run.prologue.borrow_mut().begun.insert(variable.id);
        let define = waiting
            .ok_or_else(|| unset(if first_time { "only gets its value in the run" } else { "depends on itself" }))?;
        if self.calls > LONGEST_CHAIN {
            return Err(unset(&format!("ends a chain of more than {LONGEST_CHAIN} definitions")));
        }
        self.for_definition(&ident.text).define(define).await?;
        self.read(variable).ok_or_else(|| unset("has no value yet"))
    }

    /// Refuses what needs a run.
    pub fn needs_run(&self, span: downbeat_diagnostic::Span) -> Flow {
        if self.strand.definition.is_some() {
            return Err(FailureKind::Error.at(span, "a param or a group cannot depend on what happens in the run"));
        }
        Ok(())
    }
}
