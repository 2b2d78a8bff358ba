//! `downbeat sim` and `downbeat run`.

use std::path::PathBuf;

use downbeat_conductor::Config;
use downbeat_core::record::Mode;
use downbeat_core::{ExitCode, Venue};
use downbeat_run::{Access, Folder, Play, replay, rotation};

use crate::flags::{AccessFlags, ConductFlags, InputFlags, WatchFlags};
use crate::progress::Terminal;
use crate::{Failure, output};

#[derive(clap::Args)]
pub struct SimFlags {
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    conduct: ConductFlags,
    #[command(flatten)]
    watch: WatchFlags,
    /// Seeds every random draw.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Runs the score once for each machine that this group's `pick` could choose.
    #[arg(long, value_name = "GROUP")]
    rotate: Option<String>,
    /// With --rotate: once for each value of this variable of the lab's.
    #[arg(long, value_name = "vars.NAME", requires = "rotate")]
    by: Option<String>,
    /// Makes only this call of a robustness test, as its results name it.
    #[arg(long, value_name = "ID", value_parser = replay::call)]
    call: Option<(String, Vec<usize>)>,
    /// Makes the changes that were made to that run while it was going, each at its time.
    #[arg(long, value_name = "RUN")]
    replay: Option<PathBuf>,
    /// The run's own folder [default: runs/<time>-<score>].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Prints the summary as JSON.
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    shared: SimFlags,
    /// Starts a throw-away agent on this machine for each laptop and server. Commands really run.
    #[arg(long, conflicts_with_all = ["wait", "keys", "binary", "ssh_config"])]
    local: bool,
    /// Simulates every component that has no `agent`, on the wall clock, and emulates those marked `emulated`.
    #[arg(long)]
    mixed: bool,
    /// Queues for a lab that another run holds.
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    access: AccessFlags,
}

pub fn sim(flags: SimFlags) -> Result<ExitCode, Failure> {
    play(flags, Venue::Simulated, &Access::default())
}

pub fn run(RunFlags { shared, local, mixed, wait, access }: RunFlags) -> Result<ExitCode, Failure> {
    let venue = match (mixed, local) {
        (false, false) => Venue::Real,
        (false, true) => Venue::Local,
        (true, false) => Venue::Mixed,
        (true, true) => Venue::MixedLocal,
    };
    if venue == Venue::Real && shared.inputs.lab.is_none() {
        return Err(Failure::Input(
            "a real run needs --lab LAB, or --local for throw-away agents on this machine".into(),
        ));
    }
    if venue.mode() == Mode::Real && shared.inputs.fit.is_some() {
        return Err(Failure::Input("--fit is for what is simulated, and in this run nothing is".into()));
    }
    play(shared, venue, &Access { wait, ..access.access() })
}

fn play(flags: SimFlags, venue: Venue, access: &Access) -> Result<ExitCode, Failure> {
    let SimFlags { inputs, conduct, watch, seed, rotate, by, call, replay, out, json } = flags;
    let (checked, conduct, watch) = (&inputs.inputs().check(venue)?, &conduct.conduct(), &watch.watch());
    let settled = checked.settle(seed)?;
    conduct.selection.check(checked, seed)?;
    let turns = rotate.map(|group| rotation::turns(checked, &settled, &group, by.as_deref())).transpose()?;
    let replay = replay.as_deref().map_or(Ok(Vec::new()), replay::changes)?;
    output::warnings(checked);
    let folder = Folder::claim(out.as_deref(), &checked.name)?;
    let mut config = Config { only_call: call, replay, ..conduct.config(checked, seed) };
    if config.only_call.is_some() {
        config.selection = conduct.selection.filter_with_needs(checked, seed)?;
    }
    let play = Play { checked, conduct, watch, access, audience: &Terminal, copying: None };
    let Some(turns) = turns else {
        let summary = play.once(config, folder.path())?;
        output::summary(&summary, json, folder.path());
        return Ok(summary.exit_code());
    };
    let rotation = rotation::play(&play, turns, &config, folder.path(), |group, member, summary| {
        if !json {
            output::line(format_args!("{group} = {member}: {} ({})", summary.run.verdict, summary.verdict_counts()));
        }
    })?;
    rotation.missed.iter().for_each(|why| output::note(format_args!("error: {why}")));
    if json {
        output::json(&rotation.runs)
    } else {
        output::line(format_args!("\nReport: {}", folder.path().join(downbeat_report::REPORT).display()))
    }
    Ok(rotation.exit_code)
}
