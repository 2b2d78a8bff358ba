//! The operations that a component carries out: asking for one, and judging what comes back.

use std::path::PathBuf;

use downbeat_core::{ComponentId, Nanos};
use downbeat_diagnostic::Span;
use downbeat_operations::{Answer, FileOp, Lifecycle, ModelOp, Op, Peers, ProcessOp};
use downbeat_score::library::{self, Ability, Arguments, Builtin, Class};
use downbeat_score::{Doubt, Group, Handle, Record, Value};

use super::call::{CallTotals, NetworkTime};
use crate::context::{Context, FailureKind, Flow};
use crate::processes::{Started, Title};
use crate::runtime::Urgency;

/// How long past the time it was told to take an operation may run, where no `timelimit` holds.
pub const DEFAULT_LIMIT: Nanos = Nanos::secs(3600);

impl Context<'_> {
    pub(super) async fn delegate(&self, arguments: &Arguments, totals: &CallTotals, span: Span) -> Flow<Value> {
        let group = arguments.group().filter(|_| arguments.builtin.class() == Class::Performed(Ability::Traffic));
        let peers = group.map_or(Ok(Peers::default()), |group| self.peers(group, span))?;
        let alone = group.filter(|_| peers.is_empty());
        let needs_a_peer = matches!(arguments.builtin, Builtin::Send | Builtin::Fetch | Builtin::Request);
        if let Some(group) = alone.filter(|group| needs_a_peer && !group.contains(self.performer())) {
            return Err(FailureKind::Error.at(span, format!("{} has no live member", group.title())));
        }
        if arguments.builtin == Builtin::Request {
            return Box::pin(self.request(&peers, arguments, totals, span)).await;
        }
        let mut op =
            self.at(span, library::operation(arguments, peers))?.expect("every other operation is the conductor's");
        match (&mut op, alone) {
            (Op::File(FileOp::Copy { from, .. }), _) => *from = self.run.config.folder.join(&from),
            (Op::File(FileOp::Collect { into, .. }), _) => *into = self.collection_folder(),
            // Datagrams take their time whether or not anyone listens.
            (_, Some(_)) => {
                self.run.sleep_until(self.run.now() + op.stated_time(), Urgency::Prompt).await;
                return Ok(Value::Nothing);
            }
            _ => {}
        }
        self.perform(op, arguments, totals, span).await
    }

    fn peers(&self, group: &Group, span: Span) -> Flow<Peers> {
        let is_peer = |id: &ComponentId| Some(*id) != self.member && self.finds_live(*id);
        let peers: Peers = match group.members.iter().all(is_peer) {
            true => group.members.clone(),
            false => group.members.iter().copied().filter(is_peer).collect(),
        };
        match peers.iter().find_map(|&id| Some((id, self.run.abilities.refusal_as_peer(id)?))) {
            Some((id, why)) => Err(FailureKind::Error.at(span, format!("`{}` {why}", self.run.lab[id].name))),
            None => Ok(peers),
        }
    }

    fn collection_folder(&self) -> PathBuf {
        ["files", &self.run.tests.folder_of(&self.test.head), self.run.name(self.member)].iter().collect()
    }

    pub(super) async fn perform(
        &self,
        mut op: Op,
        arguments: &Arguments,
        totals: &CallTotals,
        span: Span,
    ) -> Flow<Value> {
        let (run, performer, asked) = (&self.run, self.performer(), self.run.now());
        totals.network.set(NetworkTime::of(&op));
        let mut checked = match &op {
            Op::Process(ProcessOp::Exec(process) | ProcessOp::Start(process)) => {
                process.check.then(|| Title::of(process))
            }
            _ => None,
        };
        let mut work = self.fitted_work(&op, arguments.builtin);
        let answer = work.as_mut().and_then(|work| self.put_work(work, &mut op));
        let began = asked + self.start_delay();
        let ready = began + self.transfer_delay(&op);
        if ready > asked {
            run.sleep_until(ready, Urgency::Prompt).await;
        }
        let limit = if self.rules.limited { Nanos::NEVER } else { asked + op.stated_time() + DEFAULT_LIMIT };
        let (starts, reboots) =
            (matches!(op, Op::Process(ProcessOp::Start(_))), matches!(op, Op::Lifecycle(Lifecycle::Reboot { .. })));
        self.note_for_cleanup(&op);
        let silence = op.silence();
        silence.inspect(|&silence| run.excuse(performer, asked + silence));
        let witness = self.rules.trial.as_ref().and_then(|trial| trial.witness(&op));
        let request = run.ask(performer, self.place(), op);
        let id = request.id;
        if let Some(title) = checked.take_if(|_| starts) {
            run.processes.watch(performer, id, Started { title, span, test: self.test.head.id, since: None });
        }
        let Some(mut outcome) = request.outcome(limit, Urgency::Backstop).await else {
            let message =
                format!("`{}` ran {DEFAULT_LIMIT} past its time; a `timelimit` allows more", arguments.builtin.name());
            return Err(FailureKind::DefaultLimit.at(span, message));
        };
        let is_fitted = match work {
            Some(work) => Box::pin(self.finish_work(work, answer, began, &mut outcome, totals, span)).await?,
            None => false,
        };
        match silence {
            Some(_) if reboots => run.end_excuse(performer),
            Some(silence) => run.excuse(performer, run.now() + silence),
            None => {}
        }
        if let Some((step, began)) =
            self.step.as_ref().zip(outcome.began.or(run.is_modelled(self.member).then_some(began)))
        {
            step.note_beginning(performer, asked, began);
        }
        if let Some(witness) = witness {
            witness.see(&outcome.result);
        }
        totals.assumed.set(outcome.assumed && !is_fitted);
        let doubt = match (outcome.assumed, arguments.get("assume")) {
            (false, _) => Doubt::None,
            (true, Some(_)) => Doubt::Stated,
            (true, None) => Doubt::Guessed,
        };
        match outcome.result.map_err(|why| FailureKind::Error.at(span, why.to_string()))? {
            _ if starts => {
                if !run.is_modelled(self.member) {
                    run.processes.note_running(performer, id, run.now());
                }
                Ok(Value::Handle(Handle::Process(performer, id)))
            }
            Answer::Nothing | Answer::Text(_) => Ok(Value::Nothing),
            Answer::Exchange(exchange) => {
                totals.served.set(Some((exchange.waiting, exchange.service)));
                totals.exchange.set(Some(exchange));
                Ok(Value::Nothing)
            }
            Answer::Http(call) => {
                totals.http.set(Some(call));
                Ok(Value::Nothing)
            }
            Answer::Flag(flag) => {
                self.doubt(doubt);
                Ok(flag.into())
            }
            Answer::Output(output) => match checked.and_then(|title| title.complaint(&output)) {
                Some(complaint) => Err(FailureKind::Exit(output.code).at(span, complaint)),
                None => Ok(Record::output(*output, doubt).into()),
            },
        }
    }

    /// Notes whom the end of the test will have to clean up.
    fn note_for_cleanup(&self, op: &Op) {
        let list = match op {
            Op::Process(_) | Op::Request(_) | Op::Http(_) | Op::Model(ModelOp::Serve(_)) => &self.test.runners,
            Op::Change { .. } => &self.test.changers,
            Op::File(_) | Op::Traffic(_) | Op::Lifecycle(_) | Op::Model(_) => return,
        };
        list.borrow_mut().insert(self.performer());
    }
}
