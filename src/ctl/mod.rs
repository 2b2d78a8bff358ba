//! `downbeat ctl`.

mod logs;
mod show;
mod target;

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::TypedValueParser;
use downbeat_core::ExitCode;
use downbeat_core::record::Level;
use downbeat_core::steer::ResourceView;
use downbeat_http::{Answer, Client};
use downbeat_live::Status;
use serde_json::{Map, Value, json};

use crate::{Failure, output};

#[derive(clap::Args)]
pub struct Flags {
    /// The run's folder [default: the run that started this process, or else your one live run].
    #[arg(long, value_name = "DIR", global = true)]
    run: Option<PathBuf>,
    /// Prints JSON.
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    verb: Verb,
}

/// Text from a process, which need not be UTF-8.
fn lossy() -> impl TypedValueParser<Value = String> {
    clap::builder::OsStringValueParser::new().map(|text| text.to_string_lossy().into_owned())
}

fn level(word: &str) -> Result<Level, String> {
    Level::parse(word.trim()).ok_or_else(|| format!("the levels are {}", Level::WORDS.join(", ")))
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.into())).ok_or("write NAME=VALUE")
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Shows where the run is. With TEXT, a process sets its member's status.
    Status {
        #[arg(value_parser = lossy(), allow_hyphen_values = true)]
        text: Option<String>,
    },
    /// Shows the log of a live run, or of one that is over.
    Logs(logs::Flags),
    /// Changes a param.
    Set {
        #[arg(value_name = "NAME=VALUE", value_parser = assignment)]
        change: (String, String),
        /// Only for this member, or this group of the lab's.
        #[arg(long)]
        member: Option<String>,
    },
    /// Shows which levels of `log` are kept, or changes that.
    Levels {
        #[arg(value_name = "LEVEL", value_parser = level, value_delimiter = ',')]
        levels: Vec<Level>,
    },
    /// Lets no further step start.
    Hold,
    /// Ends a hold.
    Release,
    /// Takes a member, or a group of the lab's, out of the test under way.
    Drop { member: String },
    /// Lists the locks, semaphores and pools, with who holds and who waits.
    #[command(visible_alias = "pools")]
    Locks,
    /// Publishes an event.
    Publish {
        name: String,
        #[arg(value_name = "PROPERTY=VALUE", value_parser = assignment)]
        properties: Vec<(String, String)>,
    },
    /// Ends the run as Ctrl-C does, and keeps its results.
    Stop,
    /// Prints the link to the live page. It holds the run's token.
    Link,
    /// Adds a line to the log.
    Log {
        #[arg(value_parser = lossy(), allow_hyphen_values = true)]
        message: String,
        #[arg(long, default_value = "info", value_parser = level)]
        level: Level,
    },
    /// Records a metric: a number, with or without a unit.
    Record {
        name: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Prints a param, or for a process one of its member's `vars.NAME`.
    Get { name: String },
    /// For a process: waits for a lock, a semaphore or a pool, and prints the pool's item.
    Lock {
        name: String,
        /// Gives up after this long [default: 1h].
        #[arg(long, value_name = "DURATION")]
        timeout: Option<String>,
    },
    /// For a process: gives back what `lock` took.
    Unlock { name: String },
}

pub fn run(Flags { run, json, verb }: Flags) -> Result<ExitCode, Failure> {
    let run = run.as_deref();
    let status = || Ok::<Status, Failure>(target::client(run)?.get("status")?);
    let (verb, body) = match verb {
        Verb::Logs(flags) => return logs::run(flags, run, json).map(|()| ExitCode::Success),
        Verb::Link => return print(json, &target::card(run)?.link(), String::clone),
        Verb::Status { text: None } => return print(json, &status()?, show::status),
        Verb::Levels { levels } if levels.is_empty() => return print(json, &status()?.now.levels, |l| show::levels(l)),
        Verb::Locks => {
            return print(json, &target::client(run)?.get::<Vec<ResourceView>>("locks")?, |all| show::locks(all));
        }
        Verb::Status { text } => ("status", json!({ "text": text })),
        Verb::Set { change: (name, value), member } => {
            ("set", json!({ "name": name, "value": value, "member": member }))
        }
        Verb::Levels { levels } => ("levels", json!({ "levels": levels })),
        Verb::Hold => ("hold", json!({})),
        Verb::Release => ("release", json!({})),
        Verb::Drop { member } => ("drop", json!({ "member": member })),
        Verb::Publish { name, properties } => {
            let properties: Map<_, _> = properties.into_iter().map(|(name, text)| (name, Value::from(text))).collect();
            ("publish", json!({ "name": name, "properties": properties }))
        }
        Verb::Stop => ("stop", json!({})),
        Verb::Log { message, level } => ("log", json!({ "message": message, "level": level })),
        Verb::Record { name, value } => ("record", json!({ "name": name, "value": value })),
        Verb::Get { name } => ("get", json!({ "name": name })),
        Verb::Lock { name, timeout } => ("lock", json!({ "name": name, "timeout": timeout })),
        Verb::Unlock { name } => ("unlock", json!({ "name": name })),
    };
    // The run bounds the wait for a lock.
    let patience = if verb == "lock" { Duration::MAX } else { Client::PATIENCE };
    match target::client(run)?.post(verb, &body, patience)? {
        answer if json => output::json(&answer),
        Answer { value } => value.into_iter().for_each(output::line),
    }
    Ok(ExitCode::Success)
}

fn print<T: serde::Serialize>(json: bool, value: &T, as_text: impl Fn(&T) -> String) -> Result<ExitCode, Failure> {
    if json {
        output::json(value)
    } else {
        output::line(as_text(value))
    }
    Ok(ExitCode::Success)
}
