//! The flags that several commands share.

use std::path::PathBuf;

use downbeat_core::Nanos;
use downbeat_core::units::{Dimension, Quantity};
use downbeat_run::{Access, Conduct, Inputs, Selection, Watch};

#[derive(clap::Args)]
pub struct InputFlags {
    /// The score.
    pub score: PathBuf,
    /// The lab file [default: the built-in classroom].
    #[arg(long)]
    pub lab: Option<PathBuf>,
    /// Sets one of the score's params, with lab.TABLE.KEY a key of the lab file, or with env.NAME what env() gives.
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,
    /// Fixes a group's members, given between commas.
    #[arg(long, value_name = "NAME=MEMBERS")]
    pub group: Vec<String>,
    /// The folder that `copy` takes its files from [default: the score's].
    #[arg(long, value_name = "DIR")]
    pub files: Option<PathBuf>,
    /// What `calibrate` learnt from real runs, for whatever is simulated.
    #[arg(long, value_name = "FILE")]
    pub fit: Option<PathBuf>,
    /// The values of secrets, each on a line as NAME = 'VALUE'. DOWNBEAT_SECRET_NAME gives one too.
    #[arg(long, value_name = "FILE")]
    pub secrets: Option<PathBuf>,
}

impl InputFlags {
    pub fn inputs(self) -> Inputs {
        let Self { score, lab, set, group, files, fit, secrets } = self;
        Inputs { score, lab, set, group, files, fit, secrets, ..Inputs::default() }
    }
}

#[derive(clap::Args)]
pub struct ConductFlags {
    /// How often the network is sampled.
    #[arg(long, default_value = "1s", value_parser = duration)]
    interval: Nanos,
    /// Exits 0 rather than 3 when a test only lost members.
    #[arg(long)]
    allow_losses: bool,
    /// Runs only the tests, use cases or suites of this name, in which * matches anything.
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Leaves out the tests, use cases or suites of this name.
    #[arg(long, value_name = "NAME")]
    skip: Vec<String>,
    /// Fails a run that is still going after this much lab time [default: 720h when simulated, else none].
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    max_lab_time: Option<Nanos>,
}

impl ConductFlags {
    pub fn conduct(self) -> Conduct {
        let Self { interval, allow_losses, only, skip, max_lab_time } = self;
        Conduct { interval, allow_losses, selection: Selection { only, skip }, max_lab_time }
    }
}

/// A flag's duration, of at least a millisecond.
fn duration(text: &str) -> Result<Nanos, String> {
    match Quantity::parse(text)?.as_dimension(Dimension::Duration) {
        Some(nanos) if (1e6..1e17).contains(&nanos) => Ok(Nanos(nanos as i64)),
        _ => Err("write a duration of 1ms or more, such as 250ms or 10s".into()),
    }
}

#[derive(clap::Args)]
pub struct WatchFlags {
    /// Prints the link to the live page. A dry run then serves the page and `ctl`, and keeps pace with the clock.
    #[arg(long)]
    watch: bool,
    /// The loopback port of the page and the API [default: any free one].
    #[arg(long)]
    port: Option<u16>,
    /// With --watch: how many times faster than the clock a dry run goes [default: 1].
    #[arg(long, value_name = "N", requires = "watch", value_parser = speed)]
    speed: Option<f64>,
}

fn speed(text: &str) -> Result<f64, &'static str> {
    let speed = text.trim_end_matches('x').parse().ok().filter(|speed| (0.001..=1e9).contains(speed));
    speed.ok_or("write a number from 0.001 up, such as 60 for a minute each second")
}

impl WatchFlags {
    pub fn watch(self) -> Watch {
        let Self { watch, port, speed } = self;
        Watch { watch, port, speed }
    }
}

#[derive(clap::Args)]
pub struct AccessFlags {
    /// The folder that `lab keys` made.
    #[arg(long, value_name = "DIR", default_value = "keys")]
    keys: PathBuf,
    /// The build to install on the lab's machines [default: this program].
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// A configuration for ssh to use, when it installs agents.
    #[arg(long, value_name = "FILE")]
    ssh_config: Option<PathBuf>,
}

impl AccessFlags {
    pub fn access(self) -> Access {
        let Self { keys, binary, ssh_config } = self;
        Access { keys, binary, ssh_config, wait: false }
    }
}

#[derive(clap::Args)]
pub struct WorkerFlags {
    /// How many runs to simulate at once [default: one for each core].
    #[arg(long, short = 'j', alias = "jobs", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}
