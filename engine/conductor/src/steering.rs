//! Changing a run while it is going, and seeing how it stands.

use std::rc::Rc;

use downbeat_core::record::{Cause, Level, kinds};
use downbeat_core::steer::{AskId, MemberState, MemberView, Reply, Snapshot, Steer, StepView};
use downbeat_core::units::Quantity;
use downbeat_core::{ComponentId, Nanos};
use downbeat_diagnostic::Span;
use downbeat_operations::Command;
use downbeat_score::ast::{Definition, Variable};
use downbeat_score::{Doubt, Misuse, Record, Value};
use downbeat_secret::mask;

use crate::background::Errand;
use crate::context::Context;
use crate::interpret::Holding;
use crate::masking::{masked_snapshot, masked_steer};
use crate::run::Run;
use crate::runtime::Urgency;

impl<'p> Run<'p> {
    fn context_of(self: &Rc<Self>, member: ComponentId) -> Context<'p> {
        Context { member: member.in_lab(), test: self.tests.current(), ..Context::root(self) }
    }

    /// For the run's owner, whose changes are recorded.
    pub fn steer(self: &Rc<Self>, steer: &Steer) -> Reply {
        let context = self.context_of(ComponentId::CONDUCTOR);
        let value = context.carry_out_steer(steer).map_err(|misuse| mask(&misuse.to_string()).into_owned())?;
        if !steer.is_for_processes() || matches!(steer, Steer::Publish { .. }) {
            let shown = masked_steer(steer);
            context.incident(kinds::STEERED, Level::Info, serde_json::to_string(&shown).expect("plain data"));
        }
        Ok(value.map(|value| mask(&value).into()))
    }

    pub fn answer_process(self: &Rc<Self>, component: ComponentId, id: AskId, steer: Steer) {
        let context = self.context_of(component);
        let reply = match steer {
            _ if !steer.is_for_processes() => Err("a process may not ask for this".into()),
            _ if !self.roster.is_live(component) => Err("this machine has been dropped".into()),
            Steer::Lock { name, timeout } => return context.lock_for(id, name, timeout),
            steer => context.carry_out_steer(&steer).map_err(|misuse| misuse.to_string()),
        };
        self.command(Command::Reply { component, id, reply });
    }

    /// Makes the changes of an earlier run again, each at its time.
    pub fn replay(self: &Rc<Self>) {
        let run = self.clone();
        self.tasks.spawn(async move {
            for (time, steer) in &run.config.replay {
                run.sleep_until(*time, Urgency::Prompt).await;
                if let Err(why) = run.steer(steer) {
                    run.incident(run.place(), None, "not_replayed", Level::Warning, why);
                }
            }
        });
    }

    fn parameters(&self) -> impl Iterator<Item = (&str, Variable)> {
        let params = self.program.definitions().filter(|define| define.kind == Definition::Param);
        params.filter_map(|define| Some((&*define.name.text, define.name.variable()?)))
    }

    fn parameter(&self, name: &str) -> Result<Variable, Misuse> {
        let missing = || {
            Misuse::of_value(format!("the score has no param `{name}`"))
                .suggest(name, self.parameters().map(|(own, _)| own))
        };
        self.parameters().find(|(own, _)| *own == name).map(|(_, variable)| variable).ok_or_else(missing)
    }

    fn members_named(&self, name: &str) -> Result<&[ComponentId], Misuse> {
        let missing = || {
            Misuse::of_value(format!("the lab has no `{name}`")).suggest(name, self.lab.groups.keys().map(|own| &**own))
        };
        self.lab.groups.get(name).map(|members| &**members).ok_or_else(missing)
    }

    pub fn snapshot(self: &Rc<Self>) -> Snapshot {
        let (context, steps) = (Context::root(self), self.steps.progress());
        let mut states = vec![MemberState::Idle; self.lab.components.len()];
        steps.iter().flat_map(|step| &step.waiting_for).for_each(|id| states[id.index()] = MemberState::Running);
        // A member that waits for its own background blocks is still at work.
        let mut waits = vec![0; states.len()];
        self.blocked_members().into_iter().filter_map(ComponentId::in_lab).for_each(|id| waits[id.index()] += 1);
        for id in self.lab.ids().filter(|id| waits[id.index()] > 0) {
            if waits[id.index()] > self.background.blocks_of(id) {
                states[id.index()] = MemberState::Blocked;
            }
        }
        let member = |id: ComponentId| MemberView {
            name: self.lab[id].name.to_string(),
            kind: self.lab[id].kind,
            state: self.roster[id].absence().unwrap_or(states[id.index()]),
            status: self.roster[id].status.borrow().as_deref().map(str::to_owned),
        };
        let step = |step: &crate::StepProgress| StepView {
            file: step.file.to_string(),
            line: step.line,
            label: step.label.to_string(),
            start_ns: step.start,
            members: step.members,
            waiting_for: step.waiting_for.iter().map(|&id| self.lab[id].name.to_string()).collect(),
        };
        masked_snapshot(Snapshot {
            time_ns: self.now(),
            test: self.tests.current().head.name.to_string(),
            held: self.steps.is_held(),
            steps: steps.iter().map(step).collect(),
            members: self.lab.ids().map(member).collect(),
            parameters: self
                .parameters()
                .map(|(name, variable)| (name.into(), context.read(variable).unwrap_or_default().to_string()))
                .collect(),
            levels: self.outgoing.levels(),
            resources: self.resource_views(),
            queues: self.queue_lengths(),
        })
    }
}

impl Context<'_> {
    fn carry_out_steer(&self, steer: &Steer) -> Result<Option<String>, Misuse> {
        let run = &self.run;
        match steer {
            Steer::Set { name, value, member } => {
                let variable = run.parameter(name)?;
                let members = member.as_deref().map(|name| run.members_named(name)).transpose()?;
                run.globals.impose(variable, run.value_for(name, value, members.is_none())?, members);
            }
            Steer::Hold => run.steps.hold(),
            Steer::Release => run.steps.release(&run.tasks),
            Steer::Drop { member } => {
                run.members_named(member)?
                    .iter()
                    .for_each(|&id| run.drop_member(id, Cause::Steered, "taken out by hand".into()));
            }
            Steer::Levels { levels } => run.outgoing.keep_only(levels.clone()),
            Steer::Stop => run.interrupt(),
            Steer::Publish { name, properties } => {
                let typed = |text: &String| Quantity::parse(text).map_or_else(|_| text.as_str().into(), Value::from);
                let properties = properties.iter().map(|(name, text)| (name.as_str().into(), typed(text))).collect();
                self.publish(name.as_str().into(), Record::event(properties, Doubt::None)?);
            }
            Steer::Log { message, level } => self.log(*level, message.clone()),
            Steer::Record { name, value } => {
                self.record_metric(&name.as_str().into(), Quantity::parse(value).map_err(Misuse::of_value)?)?
            }
            Steer::Status { text } => self.set_status(text.as_str().into()),
            Steer::Get { name } => return self.variable_as_text(name),
            Steer::Lock { .. } | Steer::Unlock { .. } => {
                return Err(Misuse::of_value("only a process that the score started can hold a lock"));
            }
        }
        Ok(None)
    }

    fn variable_as_text(&self, name: &str) -> Result<Option<String>, Misuse> {
        let Some((key, member)) = name.strip_prefix("vars.").zip(self.member) else {
            return Ok(self.read(self.run.parameter(name)?).map(|value| value.to_string()));
        };
        let vars = &self.run.lab[member].vars;
        let missing =
            || Misuse::of_value(format!("this member has no `{name}`")).suggest(key, vars.keys().map(|k| &**k));
        let value = vars.get(key).ok_or_else(missing)?;
        Ok(Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
    }

    /// The hold is a background block, which ends with the request, the member or the test.
    fn lock_for(self, id: AskId, name: String, timeout: Option<Nanos>) {
        /// Answers, even if the wait is cut short.
        struct Answer<'p>(Rc<Run<'p>>, (ComponentId, AskId), Reply);

        impl Drop for Answer<'_> {
            fn drop(&mut self) {
                let ((component, id), reply) = (self.1, std::mem::replace(&mut self.2, Ok(None)));
                self.0.command(Command::Reply { component, id, reply });
            }
        }

        let (run, test, member) = (self.run.clone(), self.test.head.id, self.performer());
        let key = (member, Errand::Lock(id.0));
        let mut answer = Answer(run.clone(), (member, id), Err("the wait for the lock was cut short".into()));
        // A process can give up by itself, so its wait is never called a deadlock.
        let timeout = timeout.or(Some(crate::interpret::DEFAULT_LIMIT));
        let task = run.tasks.spawn(async move {
            let acquired = self.acquire(name.into(), true, timeout, Span::default()).await;
            answer.2 = match &acquired {
                Ok((_, item)) => Ok((*item != Value::Nothing).then(|| item.to_string())),
                Err(unwind) => Err(unwind.ending().1.unwrap_or_default()),
            };
            drop(answer);
            if let Ok((held, _)) = acquired {
                let _holding = Holding(&self.run, held);
                std::future::pending::<()>().await;
            }
            self.run.background.remove(key);
        });
        run.background.add(key, test, task);
    }
}
