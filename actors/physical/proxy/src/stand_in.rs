//! Under `--local`: gear that is not there, and changes to the network that are never made.

use std::collections::HashMap;
use std::rc::Rc;

use downbeat_core::lab::{Attachment, Component};
use downbeat_core::radio::{Impossible, Settings};
use downbeat_core::{ComponentId, OpId, TestId};
use downbeat_operations::{Answer, Event, Op, Outcome, Output};
use downbeat_stage::Backend;

use crate::fleet::Run;

/// Remembers the settings that were assumed, so that impossible ones still fail.
#[derive(Default)]
pub struct Pretence(Vec<(TestId, Settings)>);

impl Pretence {
    /// The outcome of `op`, if it is one that would change the network.
    pub fn network(&mut self, component: &Component, test: TestId, op: &Op) -> Option<Outcome> {
        match op {
            Op::Configure(settings) => {
                self.0.push((test, **settings));
                if let Err(Impossible { why, .. }) = self.check(component) {
                    self.0.pop();
                    return Some(Outcome::failed(why));
                }
            }
            Op::Join(_) | Op::Leave { .. } | Op::Radio { .. } | Op::Degrade { .. } | Op::Restore => {}
            Op::Undo | Op::EndTest => {
                self.0.retain(|(its, _)| *its != test);
                return None;
            }
            _ => return None,
        }
        Some(Outcome::assumed(Answer::Nothing))
    }

    fn check(&self, component: &Component) -> Result<(), Impossible> {
        let Some(mut radio) = component.radio().copied() else { return Ok(()) };
        let mut cell = if let Attachment::AccessPoint { cell, .. } = component.attachment { Some(cell) } else { None };
        for (_, settings) in &self.0 {
            radio = radio.configured(settings)?;
            cell = cell.map(|cell| cell.configured(radio.standard, settings)).transpose()?;
        }
        Ok(())
    }
}

/// Stands behind an access point or a switch, and assumes whatever it is asked.
pub struct StandIn {
    run: Rc<Run>,
    id: ComponentId,
    pretence: Pretence,
    started: HashMap<OpId, (TestId, Output)>,
}

impl StandIn {
    pub fn new(run: &Rc<Run>, id: ComponentId) -> Self {
        Self { run: run.clone(), id, pretence: Pretence::default(), started: HashMap::new() }
    }
}

impl Backend for StandIn {
    type Input = ();

    fn perform(&mut self, id: OpId, test: TestId, op: Op) {
        let (outbox, component) = (self.run.outbox.clone(), &self.run.lab[self.id]);
        if op.is_traffic() {
            outbox.push(Event::Transferred { id, transfers: Vec::new() });
        }
        let assumed =
            |stdout: Option<String>| Output { code: Some(0), stdout: stdout.unwrap_or_default(), ..Output::default() };
        let outcome = match (self.pretence.network(component, test, &op), op) {
            (Some(outcome), _) => outcome,
            (_, Op::Work(time)) => {
                let work = tokio::time::sleep(time.scaled(1.0 / component.speed).to_std());
                tokio::task::spawn_local(async move {
                    work.await;
                    outbox.push(Event::Finished { id, outcome: Outcome::DONE });
                });
                return;
            }
            (_, Op::Exec(process)) => Outcome::assumed(Answer::Output(Box::new(assumed(process.assume)))),
            (_, Op::Start(process)) => {
                self.started.insert(id, (test, assumed(process.assume)));
                Outcome::assumed(Answer::Nothing)
            }
            (_, Op::Running(handle)) => Outcome::assumed(Answer::Flag(self.started.contains_key(&handle))),
            (_, Op::Stop(handle)) => {
                Outcome::assumed(Answer::Output(Box::new(self.started.remove(&handle).unwrap_or_default().1)))
            }
            (_, op @ (Op::Silence | Op::EndTest)) => {
                self.started.retain(|_, (its, _)| op == Op::EndTest && *its != test);
                Outcome::DONE
            }
            (_, Op::Revive | Op::Undo) => Outcome::DONE,
            _ => Outcome::assumed(Answer::Nothing),
        };
        outbox.push(Event::Finished { id, outcome });
    }

    /// The conductor ignores the late end of a `Work`.
    fn cancel(&mut self, _: OpId) {}

    fn receive(&mut self, (): ()) {}

    fn recover(&mut self) {
        self.started.clear();
    }
}
