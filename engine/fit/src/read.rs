//! Reads a fit's file, and reports every mistake in its place.

use downbeat_config::{Document, FromToml, Json, Share, Speed, Table, Value, Whole, json, keys};
use downbeat_core::{BitRate, Name, Nanos};
use downbeat_diagnostic::{Diagnostic, Severity, SourceId, Sources, Span, suggestion};

use crate::{Fit, LAST_NTH, Law, Load, MachineFit, OPERATIONS, ServerFit, Sizes, Subject, TimedCalls, Timing};

const TABLES: [&str; 3] = ["action", "server", "machine"];

keys! {
    struct RootKeys {
        start_delay: Nanos = "0s",
        transfer_delay: Nanos = "0s",
    }
}

keys! {
    struct ActionKeys {
        name: String,
        operation: Operation,
        nth: Whole<1, LAST_NTH>,
        step: String,
        duration: Law,
        server: String,
        overhead: Nanos = "0s",
        load: Whole<1, 1_000_000>,
        slows: bool = false,
        up: Sizes,
        down: Sizes,
        failure_rate: Share = 0,
        fails_after: Law,
        uses_speed: bool = true,
        sleeps: Whole<1, 1_000_000>,
    }
}

keys! {
    struct ServerKeys {
        name: String,
        workers: Whole<1, 1_000_000>,
    }
}

keys! {
    struct MachineKeys {
        name: String,
        speed: Speed,
        speed_sigma: Share,
        link_rate: BitRate,
        background: Share,
    }
}

struct Operation(Name);

impl FromToml for Operation {
    fn from_toml(value: &Value) -> Result<Self, String> {
        match String::from_toml(value)? {
            word if OPERATIONS.contains(&&*word) => Ok(Self(word.into())),
            word => Err(suggestion(&word, OPERATIONS.iter().copied()).unwrap_or_default()),
        }
    }

    fn schema() -> Json {
        json!({ "enum": OPERATIONS })
    }
}

/// As much of the fit as could be read. It is whole unless an error was added to `errors`.
pub fn read(sources: &Sources, file: SourceId, subject: Option<Subject>, errors: &mut Vec<Diagnostic>) -> Fit {
    let Some(Document { mut root, tables }) = Document::parse(sources, file, errors) else { return Fit::default() };
    if root.fields.is_empty() && tables.is_empty() {
        errors
            .push(Diagnostic::error(Span::new(file, 0..0), "this fit is empty").hint("`downbeat calibrate` makes one"));
    }
    for (key, field) in TABLES.iter().filter_map(|&key| root.fields.remove_entry(key)) {
        let error = Diagnostic::error(field.key_span, format!("`{key}` is a list of tables"));
        errors.push(error.hint(format!("start each with [[{key}]], in double brackets")));
    }
    root.refuse_others("a fit", RootKeys::KEYS, errors);
    let RootKeys { start_delay, transfer_delay } = RootKeys::read(&root, errors);
    let mut fit = Fit { start_delay, transfer_delay, ..Fit::default() };
    let (mut timed, mut servers, mut unused) = (Vec::new(), Vec::new(), Vec::new());
    for (name, table) in &tables {
        match name.as_str() {
            "action" => {
                let name = table.get::<String>("name", &mut Vec::new()).unwrap_or_default();
                let added = add_timing(&mut fit, table, errors);
                timed.push((table, name, added));
            }
            "server" => servers.extend(add_server(&mut fit, table, errors).map(|at| (table, at))),
            "machine" => {
                let added = add_machine(&mut fit, table, errors);
                unused.extend(
                    subject.zip(added).into_iter().flat_map(|(subject, it)| subject.unused_in_machine(table, it)),
                );
            }
            _ => errors.push(Diagnostic::error(table.span, format!("a fit has no `{name}`")).suggest(name, TABLES)),
        }
    }
    for (table, ..) in &timed {
        let known = || fit.servers.iter().map(|server| &*server.name);
        let name = table.get::<String>("server", &mut Vec::new()).filter(|name| known().all(|own| own != name));
        errors.extend(name.map(|name| {
            let error = Diagnostic::error(table.span_of("server"), format!("no [[server]] table is for `{name}`"));
            error.suggest(&name, known())
        }));
    }
    let Some(subject) = subject else { return fit };
    unused.extend(servers.iter().filter_map(|&(table, at)| subject.unused_server(table, &fit.servers[at], &fit)));
    let mut unknown = Vec::new();
    for (table, name, added) in &timed {
        match (subject.lacks_action(table, name), added) {
            (Some(error), _) => unknown.push(error),
            (None, Some(at)) => {
                let all = &fit.timings[name.as_str()];
                unused.extend(subject.unused_in_timing(table, name, &all[*at], all));
            }
            (None, None) => {}
        }
    }
    // `calibrate` writes all that it learnt, from runs of any score. Such a fit need only be of some use to this one.
    if !crate::seal::is_sealed(&sources[file].text) {
        errors.append(&mut unused);
    } else if timed.iter().any(|(_, name, _)| subject.actions.contains(&name.as_str())) {
        unknown.iter_mut().for_each(|error| error.severity = Severity::Warning);
    }
    errors.append(&mut unknown);
    fit
}

/// Reports a table that lacks `key`, where it is `needed` for this reason.
fn require(table: &Table, key: &str, needed: Option<&str>, errors: &mut Vec<Diagnostic>) {
    if let Some(why) = needed.filter(|_| !table.fields.contains_key(key)) {
        errors.push(Diagnostic::error(table.span, format!("this has no `{key}`")).hint(why));
    }
}

/// Gives its place among its action's timings.
fn add_timing(fit: &mut Fit, table: &Table, errors: &mut Vec<Diagnostic>) -> Option<usize> {
    table.refuse_others("an action", ActionKeys::KEYS, errors);
    let keys = ActionKeys::read(table, errors);
    let name = keys.name.unwrap_or_default();
    require(table, "duration", Some("add one, such as duration = \"lognormal(80ms, 0.4)\""), errors);
    let outside = name.is_empty().then_some("give the action's `name`, or an `operation` that is outside any action");
    require(table, "operation", outside.or(keys.nth.map(|_| "`nth` counts the calls of one operation")), errors);
    require(table, "load", keys.slows.then_some("`slows` says that the times hold only up to it"), errors);
    let duration = keys.duration?;
    let part = TimedCalls {
        operation: keys.operation.map(|it| it.0),
        nth: keys.nth.map(|n| n.0),
        step: keys.step.map(Name::from),
    };
    let others = fit.timings.entry(name.into()).or_default();
    if others.iter().any(|other| other.part == part) {
        errors.push(Diagnostic::error(table.span, "an earlier table is for the same calls").hint("remove one of them"));
    }
    others.push(Timing {
        part,
        duration,
        server: keys.server.map(Name::from),
        overhead: keys.overhead,
        load: keys.load.map(|calls| Load { calls: calls.0, slows: keys.slows }),
        up: keys.up,
        down: keys.down,
        failure_rate: keys.failure_rate.0,
        fails_after: keys.fails_after,
        uses_speed: keys.uses_speed,
        sleeps: keys.sleeps.map(|n| n.0),
        basis: String::new(),
    });
    Some(others.len() - 1)
}

/// Gives its place among the fit's servers.
fn add_server(fit: &mut Fit, table: &Table, errors: &mut Vec<Diagnostic>) -> Option<usize> {
    table.refuse_others("a server", ServerKeys::KEYS, errors);
    let keys = ServerKeys::read(table, errors);
    require(table, "name", Some("name a component of the lab, or make a name up"), errors);
    require(table, "workers", Some("say how many calls it serves at once"), errors);
    let name = Name::from(keys.name?);
    if fit.servers.iter().any(|other| other.name == name) {
        errors
            .push(Diagnostic::error(table.span, "an earlier table is for the same server").hint("remove one of them"));
    }
    fit.servers.push(ServerFit { name, workers: keys.workers.map_or(1, |workers| workers.0) });
    Some(fit.servers.len() - 1)
}

fn add_machine<'a>(fit: &'a mut Fit, table: &Table, errors: &mut Vec<Diagnostic>) -> Option<&'a MachineFit> {
    table.refuse_others("a machine", MachineKeys::KEYS, errors);
    let keys = MachineKeys::read(table, errors);
    require(table, "name", Some("name a component of the lab, or a group"), errors);
    require(table, "speed", keys.speed_sigma.map(|_| "`speed_sigma` spreads the members around it"), errors);
    let name = keys.name?;
    fit.machines.push(MachineFit {
        name,
        speed: keys.speed.map(|speed| speed.0),
        speed_sigma: keys.speed_sigma.map(|share| share.0),
        link_rate: keys.link_rate,
        background: keys.background.map(|share| share.0),
    });
    fit.machines.last()
}
