//! What `sim` and `run` share: flags, checks, recording, the summary and the exit code.

mod drive;
mod folder;
mod info;
mod progress;
mod replay;
mod rotation;
mod selection;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use downbeat_conductor::Config;
use downbeat_core::record::Mode;
use downbeat_core::units::{Dimension, Quantity};
use downbeat_core::{Lab, Nanos};
use downbeat_stage::Stage;
use downbeat_store::{Recorder, Summary};

use crate::inputs::{Checked, Inputs};
use crate::{Failure, output};
pub use drive::{Around, Interrupts, drive};
pub use folder::Folder;
pub use info::run_info;
pub use progress::Progress;
pub use selection::{Selection, list_tests, path as test_path};
pub use watch::Watch;

#[derive(clap::Args, Clone)]
pub struct Flags {
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    pub conduct: Conduct,
    #[command(flatten)]
    pub watch: Watch,
    /// Seeds every random draw.
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Runs the score once for each machine that this group's `pick` could choose.
    #[arg(long, value_name = "GROUP")]
    pub rotate: Option<String>,
    /// With --rotate: once for each value of this variable of the lab's.
    #[arg(long, value_name = "vars.NAME", requires = "rotate")]
    pub by: Option<String>,
    /// Makes only this call of a robustness test, as its results name it.
    #[arg(long, value_name = "ID", value_parser = replay::call)]
    pub call: Option<(String, Vec<usize>)>,
    /// Makes the changes that were made to that run while it was going, each at its time.
    #[arg(long, value_name = "RUN")]
    pub replay: Option<PathBuf>,
    /// The run's own folder [default: runs/<time>-<score>].
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Prints the summary as JSON.
    #[arg(long)]
    pub json: bool,
}

/// How any run of a score is conducted, alone or as one of many.
#[derive(clap::Args, Clone)]
pub struct Conduct {
    /// How often the network is sampled.
    #[arg(long, default_value = "1s", value_parser = duration)]
    pub interval: Nanos,
    /// Exits 0 rather than 3 when a test only lost members.
    #[arg(long)]
    pub allow_losses: bool,
    #[command(flatten)]
    pub selection: Selection,
    /// Fails a run that is still going after this much lab time [default: 720h when simulated, else none].
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub max_lab_time: Option<Nanos>,
}

impl Default for Conduct {
    fn default() -> Self {
        Self { interval: Nanos::secs(1), allow_losses: false, selection: Selection::default(), max_lab_time: None }
    }
}

/// A flag's duration, of at least a millisecond.
pub fn duration(text: &str) -> Result<Nanos, String> {
    match Quantity::parse(text)?.as_dimension(Dimension::Duration) {
        Some(nanos) if (1e6..1e17).contains(&nanos) => Ok(Nanos(nanos as i64)),
        _ => Err("write a duration of 1ms or more, such as 250ms or 10s".into()),
    }
}

impl Conduct {
    /// For a lab in which every component is simulated. A real stage replaces `presence`.
    pub fn config(&self, lab: &Lab, seed: u64, mode: Mode) -> Config {
        const LONGEST_SIMULATION: Nanos = Nanos::secs(720 * 3600);
        let limit =
            self.max_lab_time.unwrap_or(if mode == Mode::Simulated { LONGEST_SIMULATION } else { Nanos::NEVER });
        Config { mode, limit, selection: self.selection.filter(), ..Config::simulated(lab, seed) }
    }
}

/// What kind of lab a command plays on.
#[derive(Clone, Copy)]
pub struct Venue<'a> {
    pub mode: Mode,
    /// Whether the components are the machines that the lab file names.
    pub physical: bool,
    /// The command and its own flags, such as `["run", "--local"]`.
    pub command: &'a [&'a str],
}

pub const SIMULATED: Venue = Venue { mode: Mode::Simulated, physical: false, command: &["sim"] };

/// What a stage is opened with.
pub struct Opening<'a> {
    pub lab: &'a Arc<Lab>,
    pub seed: u64,
    pub interval: Nanos,
    pub score: &'a str,
    /// The run's folder, which exists by the first command.
    pub dir: &'a Path,
}

/// Checks the inputs, runs the score on the stage that `open` gives, and prints the summary.
pub fn play<S: Stage>(
    flags: &Flags,
    venue: Venue,
    open: impl AsyncFn(&Opening) -> Result<S, Failure>,
) -> Result<u8, Failure> {
    if venue.mode == Mode::Real && flags.inputs.fit.is_some() {
        return Err(Failure::Input("--fit is for what is simulated, and in this run nothing is".into()));
    }
    let checked = flags.inputs.check_for(venue.mode, venue.physical)?;
    let settled = checked.settle(flags.seed)?;
    flags.conduct.selection.check(&checked, flags.seed)?;
    let turns = flags
        .rotate
        .as_deref()
        .map(|group| rotation::turns(&checked, &settled, group, flags.by.as_deref()))
        .transpose()?;
    let replay = flags.replay.as_deref().map_or(Ok(Vec::new()), replay::changes)?;
    checked.show_warnings();
    let folder = Folder::claim(flags.out.as_deref(), &checked.name)?;
    let config =
        Config { only_call: flags.call.clone(), replay, ..flags.conduct.config(&checked.lab, flags.seed, venue.mode) };
    let Some(turns) = turns else {
        let summary = play_once(&checked, &flags.conduct, &flags.watch, config, venue, folder.path(), &open)?;
        output::summary(&summary, flags.json, folder.path());
        return Ok(summary.exit_code());
    };
    rotation::play(turns, &checked, folder.path(), flags.json, |favoured, dir| {
        let config = Config { favoured: Some(favoured), ..config.clone() };
        play_once(&checked, &flags.conduct, &flags.watch, config, venue, dir, &open)
    })
}

/// One run, into `dir`, with its report.
pub fn play_once<S: Stage>(
    checked: &Checked,
    conduct: &Conduct,
    watch: &Watch,
    config: Config,
    venue: Venue,
    dir: &Path,
    open: &impl AsyncFn(&Opening) -> Result<S, Failure>,
) -> Result<Summary, Failure> {
    let (listener, mut live) = (watch.bind(venue.mode)?, None);
    let is_virtual = venue.mode == Mode::Simulated && listener.is_none();
    let block_on = if is_virtual { downbeat_stage::block_on_virtual } else { downbeat_stage::block_on };
    let run = block_on(async {
        let opening =
            Opening { lab: &checked.lab, seed: config.seed, interval: conduct.interval, score: &checked.name, dir };
        let mut stage = open(&opening).await?;
        let run = async {
            let config = Config { presence: stage.presence(), ..config };
            // The score has been checked, so only machines that are down can leave a `pick` short.
            let mut conductor = checked
                .conductor(config.clone())
                .map_err(|short| Failure::Lab(format!("too few machines answer\n{short}")))?;
            let info = run_info(checked, conduct, &config, venue, conductor.settled());
            let recorder = Recorder::create(dir, info, checked.lab.clone(), &config.presence)?;
            if let Some(listener) = listener {
                live = watch.serve(listener, checked, venue.mode, recorder.run_id(), dir)?;
            }
            let (on_wall_clock, progress) = (venue.mode != Mode::Simulated, Progress::on_terminal(&checked.lab));
            let around = Around {
                dir: Some(dir),
                on_wall_clock,
                interrupts: (!on_wall_clock).then(Interrupts::listen),
                progress,
                live: live.as_mut(),
                pace: watch.pace(venue.mode),
            };
            drive(&mut conductor, &mut stage, recorder, around).await
        };
        let run = run.await;
        stage.close().await;
        run
    })?;
    downbeat_report::write_run_report(dir, &run)?;
    live.into_iter().for_each(|live| live.end(run.summary.run.verdict));
    Ok(run.summary)
}
