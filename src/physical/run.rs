//! `downbeat run`.

use std::path::PathBuf;

use downbeat_core::record::Mode;
use downbeat_mixed::MixedStage;
use downbeat_proxy::deploy::Deployer;
use downbeat_proxy::{Options, RealStage};

use super::this_program;
use crate::Failure;
use crate::play::{self, Opening, Venue};

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    play: play::Flags,
    /// Starts a throw-away agent on this machine for each laptop and server. Commands really run.
    #[arg(long)]
    local: bool,
    /// Simulates every component that has no `agent`, on the wall clock, and emulates those marked `emulated`.
    #[arg(long)]
    mixed: bool,
    /// Queues for a lab that another run holds.
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    access: Access,
}

/// How the lab's machines are reached.
#[derive(clap::Args, Clone)]
pub struct Access {
    /// The folder that `lab keys` made.
    #[arg(long, value_name = "DIR", default_value = "keys")]
    pub keys: PathBuf,
    /// The build to install on the lab's machines [default: this program].
    #[arg(long, value_name = "FILE")]
    pub binary: Option<PathBuf>,
    /// A configuration for ssh to use, when it installs agents.
    #[arg(long, value_name = "FILE")]
    pub ssh_config: Option<PathBuf>,
}

impl Access {
    pub fn deployer(&self) -> Result<Deployer, Failure> {
        let Self { keys, binary, ssh_config } = self.clone();
        Ok(Deployer { keys, ssh_config, binary: binary.map_or_else(this_program, Ok)? })
    }
}

pub fn run(flags: &Flags) -> Result<u8, Failure> {
    if !flags.local && !flags.mixed && flags.play.inputs.lab.is_none() {
        return Err(Failure::Input(
            "a real run needs --lab LAB, or --local for throw-away agents on this machine".into(),
        ));
    }
    let keys = flags.access.keys.to_string_lossy();
    let command: &[&str] = if flags.local { &["run", "--local"] } else { &["run", "--keys", &keys] };
    let access = (!flags.local).then_some(&flags.access);
    if flags.mixed {
        let venue = Venue { mode: Mode::Mixed, physical: !flags.local, command: &[command, &["--mixed"]].concat() };
        return play::play(&flags.play, venue, async |opening: &Opening| {
            Ok(MixedStage::open(options(opening, access, flags.wait)?).await?)
        });
    }
    play::play(&flags.play, Venue { mode: Mode::Real, physical: !flags.local, command }, async |opening: &Opening| {
        open(opening, access, flags.wait).await
    })
}

/// Takes the lab, or without `access` starts throw-away agents.
pub async fn open(opening: &Opening<'_>, access: Option<&Access>, wait: bool) -> Result<RealStage, Failure> {
    Ok(RealStage::open(options(opening, access, wait)?).await?)
}

fn options<'a>(opening: &Opening<'a>, access: Option<&Access>, wait: bool) -> Result<Options<'a>, Failure> {
    let tell: &dyn Fn(&str) = &|why| anstream::eprintln!("waiting, since {why}");
    let venue = match access {
        Some(access) => downbeat_proxy::Venue::Lab { deployer: access.deployer()?, wait: wait.then_some(tell) },
        None => downbeat_proxy::Venue::Local,
    };
    let &Opening { lab, seed, interval, score, dir } = opening;
    Ok(Options { lab, score, seed, interval, folder: dir.to_owned(), program: this_program()?, venue })
}
