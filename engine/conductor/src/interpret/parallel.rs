//! `par` and `start`.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use downbeat_core::record::VerdictCause;
use downbeat_diagnostic::Span;
use downbeat_score::ast::{Block, Stmt};
use downbeat_score::{Handle, Value};

use crate::background::Errand;
use crate::context::{Context, Flow, Unwind};
use crate::runtime::{Owned, until};

/// How many branches and background blocks may run at once, and how many more for each component.
const MOST_TASKS: usize = 50_000;
const MOST_TASKS_EACH: usize = 50;

impl<'p> Context<'p> {
    pub fn most_tasks(&self) -> usize {
        MOST_TASKS + MOST_TASKS_EACH * self.run.lab.components.len()
    }

    async fn make_room(&self, span: Span) -> Flow {
        self.needs_run(span)?;
        let most = self.most_tasks();
        if self.run.tasks.count() > most {
            return self
                .stop_test(
                    VerdictCause::Limit,
                    &format!("more than {most} branches and background blocks are running"),
                    span,
                )
                .await;
        }
        self.exert(1, span).await
    }

    /// The first branch to fail ends the others.
    pub(super) async fn par(&self, branches: &'p [Stmt], span: Span) -> Flow {
        self.make_room(span).await?;
        let (tasks, inside) = (&self.run.tasks, self.with_rules(|rules| rules.in_parallel = true));
        let (parent, joint) = (tasks.current(), Rc::new((Cell::new(branches.len()), RefCell::new(None))));
        let spawn = |branch| {
            let (context, joint) = (inside.forked(), joint.clone());
            let task = tasks.spawn(async move {
                let flow = context.statements(std::slice::from_ref(branch)).await;
                let (running, failure) = &*joint;
                running.update(|running| running - 1);
                if let Err(unwind @ (Unwind::Local(_) | Unwind::Test(_))) = flow {
                    failure.replace([failure.take(), Some(unwind)].into_iter().flatten().reduce(Unwind::or_graver));
                }
                context.run.tasks.wake(parent);
            });
            Owned(tasks.clone(), task)
        };
        let _branches: Vec<_> = branches.iter().map(spawn).collect();
        until(|| joint.0.get() == 0 || joint.1.borrow().is_some()).await;
        joint.1.take().map_or(Ok(()), Err)
    }

    pub(super) async fn start(&self, block: &'p Block, span: Span) -> Flow<Value> {
        self.make_room(span).await?;
        let serial = self.run.serial();
        let key = (self.performer(), Errand::Block(serial));
        let inside = self.with_rules(|rules| {
            (rules.in_parallel, rules.in_background, rules.catches_local, rules.limited) = (true, true, false, false);
            (rules.deadline, rules.outcome_assumed) = (None, None);
        });
        let context = Self { call: None, ..inside.forked() };
        let task = self.run.tasks.spawn(async move {
            context.run.background.note_begun(serial);
            let flow = context.block(block).await;
            context.run.background.remove(key);
            context.conclude(flow);
        });
        self.run.background.add(key, self.test.head.id, task);
        Ok(Value::Handle(Handle::Block(self.performer(), serial)))
    }
}
