//! Runs a score on a lab in which a command takes a second and anything else no time.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use downbeat_conductor::{Conductor, Config, Production};
use downbeat_core::record::{Record, kinds};
use downbeat_core::{Lab, Nanos};
use downbeat_diagnostic::Sources;
use downbeat_operations::{Answer, Command, Event, ModelOp, Op, Outcome, Output, ProcessOp};
use downbeat_score::Target;

const LAB: &str = r#"
[[laptop]]
name = "a1"
groups = ["groupA"]
vars = { time = 4, peer = "a2" }
wired = true
[[laptop]]
name = "a2"
groups = ["groupA"]
vars = { time = 5 }
wired = true
[[laptop]]
name = "a3"
groups = ["groupA"]
vars = { time = 6 }
wired = true
[[laptop]]
name = "a4"
groups = ["groupA"]
vars = { time = 60 }
wired = true
[[server]]
name = "boss"
"#;

pub struct Story {
    pub lab: Arc<Lab>,
    pub records: Vec<Record>,
    pub ops: Vec<(Nanos, String, Op)>,
}

/// `events` happen at their times. A command named `hang` never ends, and `false` and `segv` fail.
pub fn play(score: &str, adjust: impl FnOnce(&mut Config) + Send, events: Vec<(Nanos, Event)>) -> Story {
    play_against(score, adjust, events, |_, _| None)
}

/// Events, each with how long after its command it comes.
pub type Answers = Vec<(Nanos, Event)>;

/// `quirk` gets the time and each command, and may answer it in the lab's place.
pub fn play_against(
    score: &str,
    adjust: impl FnOnce(&mut Config) + Send,
    events: Vec<(Nanos, Event)>,
    quirk: impl FnMut(Nanos, &Command) -> Option<Answers> + Send,
) -> Story {
    let (thread, play) = (std::thread::Builder::new().stack_size(64 << 20), || play_here(score, adjust, events, quirk));
    std::thread::scope(|scope| thread.spawn_scoped(scope, play).unwrap().join().unwrap())
}

fn play_here(
    score: &str,
    adjust: impl FnOnce(&mut Config),
    events: Vec<(Nanos, Event)>,
    mut quirk: impl FnMut(Nanos, &Command) -> Option<Answers>,
) -> Story {
    let (lab, mut sources) = (Arc::new(downbeat_lab::from_text(LAB).unwrap()), Sources::default());
    let file = sources.add("s", score);
    let target = Target {
        lab: Some(&lab),
        real: false,
        physical: false,
        parameters: &[],
        groups: &[],
        secrets: &Default::default(),
        environment: &Default::default(),
    };
    let compiled = downbeat_score::compile(&mut sources, Path::new("s"), file, &|_| Err("none".into()), &target);
    assert!(!compiled.diagnostics.iter().any(|one| one.is_error()), "{}", sources.render(&compiled.diagnostics, false));
    let mut config = Config::simulated(&lab, 1);
    adjust(&mut config);
    let production = Production { program: &compiled.program, sources: &sources, lab: &lab, name: "file" };
    let mut conductor = Conductor::new(production, config).unwrap_or_else(|error| panic!("{}", error.message));
    let mut story = Story { lab: lab.clone(), records: Vec::new(), ops: Vec::new() };
    let (mut agenda, mut now) = (BTreeMap::<_, Vec<_>>::new(), Nanos::ZERO);
    events.into_iter().for_each(|(time, event)| agenda.entry(time).or_default().push(event));
    while !conductor.is_finished() {
        conductor.advance(now, agenda.remove(&now).unwrap_or_default());
        conductor.take_records(&mut story.records);
        story.records.drain(..story.records.len().saturating_sub(100_000));
        let mut commands = Vec::new();
        conductor.take_commands(&mut commands);
        for command in commands {
            let answers = quirk(now, &command).unwrap_or_else(|| answer(&command));
            answers.into_iter().for_each(|(delay, event)| agenda.entry(now + delay).or_default().push(event));
            if let Command::Perform { component, op, .. } = command {
                story.ops.push((
                    now,
                    lab.components.get(component.index()).map_or("conductor", |own| &own.name).into(),
                    op,
                ));
            }
        }
        if agenda.is_empty()
            && conductor.next_due() > now
            && !story
                .ops
                .iter()
                .any(|(.., op)| matches!(op, Op::Process(ProcessOp::Exec(process)) if process.program == "hang"))
        {
            conductor.lab_is_idle();
        }
        now = conductor.next_due().min(agenda.keys().next().copied().unwrap_or(Nanos::NEVER));
        assert!(now < Nanos::NEVER || conductor.is_finished(), "the conductor is stuck");
    }
    story
}

fn answer(command: &Command) -> Answers {
    let (id, op) = match command {
        Command::Peek(query) => {
            return vec![(Nanos::ZERO, Event::Peeked { query: *query, samples: vec![], transfers: vec![] })];
        }
        Command::Perform { id, op, .. } => (*id, op),
        _ => return Vec::new(),
    };
    let (delay, outcome) = match op {
        Op::Process(ProcessOp::Exec(process)) if process.program == "hang" => return Vec::new(),
        Op::Process(ProcessOp::Exec(process)) if process.program == "segv" => {
            (Nanos::secs(1), Outcome::ok(Answer::Output(Box::new(Output { signal: Some(11), ..Output::default() }))))
        }
        Op::Process(ProcessOp::Exec(process)) if process.program == "false" => {
            let output = Output { code: Some(1), stderr: "first\nlast\n".into(), ..Output::default() };
            (Nanos::secs(1), Outcome::ok(Answer::Output(Box::new(output))))
        }
        Op::Process(ProcessOp::Exec(process)) => {
            let output =
                Output { code: Some(0), stdout: process.assume.clone().unwrap_or_default(), ..Output::default() };
            (Nanos::secs(1), Outcome::assumed(Answer::Output(Box::new(output))))
        }
        Op::Model(ModelOp::Work(duration)) => (*duration, Outcome::DONE),
        _ => (Nanos::ZERO, Outcome::DONE),
    };
    let counts = op.is_traffic().then_some((delay, Event::Transferred { id, transfers: Vec::new() }));
    [(delay, Event::Finished { id, outcome })].into_iter().chain(counts).collect()
}

impl Story {
    /// A line for each incident and each test.
    pub fn text(&self) -> String {
        let lines = self.records.iter().filter_map(|record| match record {
            Record::Incident(incident) if incident.kind != kinds::RETURNED => {
                let who = incident.component.map_or(String::new(), |id| format!(" {}", self.lab[id].name));
                let kind = if incident.kind == kinds::LOG { String::new() } else { format!(" {}", incident.kind) };
                Some(format!("{}{who}{kind}: {}", incident.time, incident.message))
            }
            Record::Test(test) => {
                let message = test.message.as_ref().map_or(String::new(), |message| format!(": {message}"));
                Some(format!("{} {} {}{message}", test.end, test.head.name, test.verdict()))
            }
            _ => None,
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    /// Each call by this member, as `name depth start-end outcome`.
    pub fn calls(&self, member: &str) -> Vec<String> {
        let own = self.records.iter().filter_map(|record| match record {
            Record::Action(call) if call.component.is_some_and(|id| &*self.lab[id].name == member) => Some(call),
            _ => None,
        });
        own.map(|call| format!("{} {} {}-{} {}", call.name, call.depth, call.start, call.end, call.outcome)).collect()
    }

    /// Each expected line must start the story's line in that place.
    #[track_caller]
    pub fn is(&self, expected: &str) {
        let (text, expected) = (self.text(), expected.trim().lines().map(str::trim).collect::<Vec<_>>());
        let fits = text.lines().count() == expected.len()
            && text.lines().zip(&expected).all(|(line, start)| line.starts_with(start));
        assert!(fits, "the story was:\n{text}\n\nbut should have been:\n{}", expected.join("\n"));
    }
}

pub fn story(score: &str) -> Story {
    play(score, |_| {}, Vec::new())
}

#[track_caller]
pub fn check(score: &str, expected: &str) {
    story(score).is(expected);
}
