//! The keys of a plan file.

use downbeat_config::keys;
use downbeat_config::{FromToml, Json, Value, json, object_schema};
use downbeat_core::{Nanos, Venue};

keys! {
    pub struct PlanKeys {
        /// What its nights are called, if not after the file.
        name: String,
        /// The results folder, which several plans may share.
        results: String = "results",
        /// Fixes the seed, which otherwise follows the date.
        seed: Seed,
        /// How long a score waits when all its labs are busy.
        wait: Nanos = "30min",
        /// Accepts a build whose tests only lost members.
        allow_losses: bool = false,
        /// Refuses the plan if a test fails in its dry run.
        require_dry_run: bool = false,
        /// A program and its arguments, run at the end with the summary as its input.
        notify: Vec<String>,
        /// A file of secrets, as for `--secrets`.
        secrets: String,
    }
}

keys! {
    pub struct PartKeys {
        /// What `covers` in a score calls it.
        name: String,
        /// Its version, in quotes.
        version: String,
        /// Files or folders whose contents count as its version.
        files: Vec<String>,
        /// The parts that it depends on.
        depends: Vec<String>,
        /// The param through which scores get its version.
        param: String,
        /// Its source files as a coverage file names them, where * matches anything.
        sources: Vec<String>,
    }
}

keys! {
    pub struct LabKeys {
        /// What `labs` calls it.
        name: String,
        /// The lab file, if not the built-in classroom.
        file: String,
        /// Whether it is run as by `run`, `run --local` or `sim`.
        mode: LabMode = "real",
        /// The folder that `lab keys` made.
        keys: String = "keys",
        /// A configuration for ssh to use, when it installs agents.
        ssh_config: String,
    }
}

keys! {
    pub struct ScoreKeys {
        /// The score.
        file: String,
        /// What results call it, if not after the file.
        name: String,
        /// The labs of which any one will do. All, unless given.
        labs: Vec<String>,
        /// Values for params, and for lab.TABLE.KEY.
        set: Settings,
        /// Lists or ranges of values. Each combination is run.
        vary: Settings,
        /// An LCOV file that says which sources each test reaches.
        coverage: String,
    }
}

pub fn json_schema() -> Json {
    let list = |properties, required| json!({ "type": "array", "items": object_schema(properties, &[required]) });
    let tables = vec![
        ("part", list(PartKeys::properties(), "name")),
        ("lab", list(LabKeys::properties(), "name")),
        ("score", list(ScoreKeys::properties(), "file")),
    ];
    object_schema([PlanKeys::properties(), tables].concat(), &["part", "lab", "score"])
}

/// The venues that a plan can name.
pub struct LabMode(pub Venue);

impl LabMode {
    const VENUES: [Venue; 3] = [Venue::Real, Venue::Local, Venue::Simulated];
}

impl FromToml for LabMode {
    fn from_toml(value: &Value) -> Result<Self, String> {
        let venue = value.as_str().map(str::trim).and_then(Venue::parse).filter(|venue| Self::VENUES.contains(venue));
        venue.map(Self).ok_or_else(|| "write \"real\", \"local\" or \"simulated\"".into())
    }

    fn schema() -> Json {
        json!({ "enum": Self::VENUES })
    }
}

pub struct Seed(pub u64);

impl FromToml for Seed {
    fn from_toml(value: &Value) -> Result<Self, String> {
        let seed = value.as_integer().and_then(|seed| seed.try_into().ok());
        seed.map(Self).ok_or_else(|| "write a whole number, 0 or more".into())
    }

    fn schema() -> Json {
        json!({ "type": "integer", "minimum": 0 })
    }
}

/// Names and their values. `lab.ap.standard` is one name, with or without quotes.
#[derive(Default)]
pub struct Settings(pub Vec<(String, Value)>);

impl FromToml for Settings {
    fn from_toml(value: &Value) -> Result<Self, String> {
        fn flatten(name: String, value: &Value) -> Vec<(String, Value)> {
            let Some(table) = value.as_table() else { return vec![(name, value.clone())] };
            table.iter().flat_map(|(key, value)| flatten(format!("{name}.{key}"), value)).collect()
        }
        let table = value.as_table().ok_or("write { name = value, ... }")?;
        Ok(Self(table.iter().flat_map(|(name, value)| flatten(name.clone(), value)).collect()))
    }

    fn schema() -> Json {
        json!({ "type": "object" })
    }
}
