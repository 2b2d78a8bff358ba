//! What a run was asked to do, and the command that asks for it again from inside its folder.

use std::str::FromStr;

use downbeat_core::record::Mode;
use downbeat_core::{Nanos, Venue};
use serde::{Deserialize, Serialize};

use crate::Manifest;

/// The run's own copies of the resolved lab and of the fit.
pub const LAB_COPY: &str = "lab.toml";
pub const FIT_COPY: &str = "fit.toml";

/// All that it takes to make a run again, beside the seed, the interval and `allow_losses`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    pub venue: Venue,
    /// The folder of the lab's keys.
    pub keys: Option<String>,
    /// The score's copy, within the run's folder.
    pub score: String,
    /// As `--set` and `--group` take them.
    pub set: Vec<String>,
    pub group: Vec<String>,
    /// Whether the folder holds a fit that the run drew from.
    pub fitted: bool,
    /// The folder that `copy` takes its files from.
    pub files: Option<String>,
    /// The one robustness call that was made.
    pub call: Option<String>,
    /// Whether it made the changes that were made to another run.
    pub replayed: bool,
    pub only: Vec<String>,
    pub skip: Vec<String>,
    pub max_lab_time_ns: Option<Nanos>,
}

impl Invocation {
    pub const DEFAULT_INTERVAL: Nanos = Nanos::secs(1);

    pub fn new(venue: Venue, score: String) -> Self {
        Self {
            venue,
            keys: None,
            score,
            set: Vec::new(),
            group: Vec::new(),
            fitted: false,
            files: None,
            call: None,
            replayed: false,
            only: Vec::new(),
            skip: Vec::new(),
            max_lab_time_ns: None,
        }
    }

    /// What follows `downbeat`.
    pub(crate) fn arguments(&self, run: &Manifest) -> Vec<String> {
        let mut words = vec![if self.venue == Venue::Simulated { "sim" } else { "run" }.to_owned()];
        words.extend(matches!(self.venue, Venue::Local | Venue::MixedLocal).then(|| "--local".into()));
        words.extend(self.keys.iter().flat_map(|keys| ["--keys".into(), keys.clone()]));
        words.extend((self.venue.mode() == Mode::Mixed).then(|| "--mixed".into()));
        words.push(if self.score.starts_with('-') { format!("./{}", self.score) } else { self.score.clone() });
        let mut flag = |name: &str, value: &str| words.extend([format!("--{name}"), value.into()]);
        flag("lab", LAB_COPY);
        flag("seed", &run.seed.to_string());
        self.set.iter().for_each(|text| flag("set", text));
        if self.fitted {
            flag("fit", FIT_COPY);
        }
        self.group.iter().for_each(|text| flag("group", text));
        self.files.iter().for_each(|folder| flag("files", folder));
        self.call.iter().for_each(|id| flag("call", id));
        if self.replayed {
            flag("replay", ".");
        }
        words.extend(self.only.iter().map(|name| format!("--only={name}")));
        words.extend(self.skip.iter().map(|name| format!("--skip={name}")));
        let interval = Some(run.interval_ns).filter(|&interval| interval != Self::DEFAULT_INTERVAL);
        words.extend(interval.map(|interval| format!("--interval={}ns", interval.0)));
        words.extend(self.max_lab_time_ns.map(|limit| format!("--max-lab-time={}ns", limit.0)));
        words.extend(run.allow_losses.then(|| "--allow-losses".into()));
        words
    }

    /// Migrates a run that was stored with nothing but its `command`, which Downbeat itself wrote.
    pub(crate) fn from_stored_command(command: &[String], mode: Mode) -> Option<Self> {
        let (mut found, mut is_local) = (Self::new(Venue::Simulated, String::new()), false);
        let mut words = command.iter().skip(1).cloned();
        while let Some(word) = words.next() {
            match word.split_once('=').unwrap_or((&word, "")) {
                ("--local", _) => is_local = true,
                ("--mixed" | "--allow-losses" | "--interval", _) => {}
                ("--lab" | "--seed", _) => drop(words.next()?),
                ("--keys", _) => found.keys = words.next(),
                ("--set", _) => found.set.extend(words.next()),
                ("--group", _) => found.group.extend(words.next()),
                ("--fit", _) => found.fitted = words.next().is_some(),
                ("--files", _) => found.files = words.next(),
                ("--call", _) => found.call = words.next(),
                ("--replay", _) => found.replayed = words.next().is_some(),
                ("--only", name) => found.only.push(name.into()),
                ("--skip", name) => found.skip.push(name.into()),
                ("--max-lab-time", limit) => {
                    found.max_lab_time_ns = Some(Nanos(i64::from_str(limit.strip_suffix("ns")?).ok()?));
                }
                _ => found.score = word,
            }
        }
        found.venue = match (mode, is_local) {
            (Mode::Simulated, _) => Venue::Simulated,
            (Mode::Real, true) => Venue::Local,
            (Mode::Real, false) => Venue::Real,
            (Mode::Mixed, true) => Venue::MixedLocal,
            (Mode::Mixed, false) => Venue::Mixed,
        };
        (!found.score.is_empty()).then_some(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::RunInfo;

    /// The commands are as the run.json of format 1 has them.
    #[test]
    fn a_run_stored_with_only_its_command_gives_the_same_command_again() {
        for (mode, venue, stored) in [
            (
                Mode::Simulated,
                Venue::Simulated,
                "sim s.score --lab lab.toml --seed 1 --set a=--local --fit fit.toml --replay .",
            ),
            (Mode::Real, Venue::Local, "run --local score/x --lab lab.toml --seed 1 --files /a --call P:1 --only=a=b"),
            (Mode::Real, Venue::Real, "run --keys --local s.score --lab lab.toml --seed 1 --group g=a,b --skip=x"),
            (Mode::Mixed, Venue::Mixed, "run --keys k --mixed s.score --lab lab.toml --seed 1 --max-lab-time=5ns"),
            (Mode::Mixed, Venue::MixedLocal, "run --local --mixed s.score --lab lab.toml --seed 1"),
        ] {
            let command: Vec<String> = stored.split(' ').map(Into::into).collect();
            let invocation = Invocation::from_stored_command(&command, mode).unwrap();
            assert_eq!(invocation.venue, venue, "{stored}");
            assert_eq!(invocation.arguments(&Manifest::starting(RunInfo::default())), command);
        }
    }
}
