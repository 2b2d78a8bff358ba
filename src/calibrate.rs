//! `downbeat calibrate`.

use std::path::{Path, PathBuf};

use clap::Parser;
use downbeat_calibrate::{Calibration, Evidence, Observed};
use downbeat_conductor::Config;
use downbeat_core::record::{Mode, Origin, Verdict};
use downbeat_fit::Fit;
use downbeat_operations::Presence;
use downbeat_report::{Found, find_runs};
use downbeat_store::{Error, Manifest, Run, write_whole};
use rayon::prelude::*;

use crate::inputs::Inputs;
use crate::{Failure, STACK_BYTES, output, play, sim};

/// One to fit to, and one to measure the error on.
const FEWEST_RUNS: usize = 2;

#[derive(clap::Args)]
pub struct Flags {
    /// The folders of real runs, or folders that hold some.
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// Where the fit is written.
    #[arg(long, value_name = "FILE", default_value = "fit.toml")]
    out: PathBuf,
    /// Replaces that file if it exists.
    #[arg(long)]
    force: bool,
    /// Prints the errors, and what was not fitted, as JSON.
    #[arg(long)]
    json: bool,
}

pub fn run(flags: &Flags) -> Result<u8, Failure> {
    let out = flags.out.display();
    // A fit may have been edited, so only one that is as it was written goes without asking.
    if flags.out.exists() && !flags.force && !std::fs::read_to_string(&flags.out).is_ok_and(|text| is_sealed(&text)) {
        return Err(Failure::Input(format!(
            "`{out}` exists, and is not as `calibrate` left it; name another file, or replace it with --force"
        )));
    }
    let found = Found::read(&find_runs(&flags.runs)?, |dir| Ok((dir.to_owned(), Run::settle(dir)?)))?;
    let (dry, real): (Vec<_>, Vec<_>) = found.runs.into_iter().partition(|(_, run)| run.mode == Mode::Simulated);
    let dry = dry.iter().map(|(dir, _)| format!("{} is a dry run, and measured nothing", dir.display()));
    let left_out: Vec<_> = found.left_out.into_iter().chain(dry).collect();
    left_out.iter().for_each(|why| anstream::eprintln!("left out: {why}"));
    if real.len() < FEWEST_RUNS {
        return Err(Failure::Input(format!(
            "too little data: a fit needs {FEWEST_RUNS} real runs, so that its error can be measured on one that it \
             has not seen, and this has {}",
            real.len()
        )));
    }
    let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build();
    let pool = pool.map_err(|error| Failure::Lab(format!("cannot start a thread: {error}")))?;
    let calibration = pool.install(|| {
        Calibration::new(&real.par_iter().map(|(dir, run)| evidence(dir, run)).collect::<Result<Vec<_>, _>>()?)
    });
    if play::Interrupts::listen().came() {
        return Ok(130);
    }
    let calibration = calibration?;
    if !calibration.has_learnt() {
        let reasons: String = calibration.not_fitted.iter().map(|why| format!("\n  {why}")).collect();
        let why = if reasons.is_empty() { "\n  they ran no command, and filled no link" } else { &reasons };
        return Err(Failure::Input(format!("too little data: nothing can be fitted from these runs{why}")));
    }
    write_whole(&flags.out, sealed(&calibration.file()).as_bytes())?;
    if flags.json {
        let Calibration { runs, not_fitted, accuracy, .. } = &calibration;
        output::json(&serde_json::json!({
            "fit": out.to_string(), "runs": runs, "left_out": left_out, "not_fitted": not_fitted, "accuracy": accuracy,
        }));
    } else {
        output::line(format_args!("{calibration}\nFit: {out}"));
    }
    Ok(0)
}

const SEAL: &str = "\n# Checksum, which tells `calibrate` whether this file has been edited: ";

fn sealed(text: &str) -> String {
    format!("{text}{SEAL}{:016x}\n", xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
}

fn is_sealed(text: &str) -> bool {
    let text = text.replace("\r\n", "\n");
    text.rsplit_once(SEAL).is_some_and(|(body, _)| sealed(body) == text)
}

/// The flags that `sim` shares with the command that made a run.
#[derive(Parser)]
#[command(no_binary_name = true)]
struct Again {
    #[command(flatten)]
    flags: play::Flags,
}

fn evidence(dir: &Path, run: &Manifest) -> Result<Evidence<Failure>, Failure> {
    // The command's own flags come first, then the score, and then `--lab`.
    let score = run.command.iter().rposition(|word| word == "--lab").and_then(|lab| lab.checked_sub(1));
    let again = Again::try_parse_from(&run.command[score.unwrap_or(0)..]);
    let unknown = |_| Failure::Input(format!("the `command` of the run in {} cannot be read", dir.display()));
    let mut flags = again.map_err(unknown)?.flags;
    let Inputs { score, lab, .. } = &flags.inputs;
    flags.inputs =
        Inputs { score: dir.join(score), lab: lab.as_ref().map(|lab| dir.join(lab)), fit: None, ..flags.inputs };
    let checked = flags.inputs.check(false)?;
    let real = Observed::read(dir, &checked.lab, Origin::Measured)?;
    let unreachable = real.unreachable.clone();
    let dry_run = Box::new(move |fit: Option<&Fit>| dry_run(&flags, &unreachable, fit));
    let modelled = checked.program.functions.iter().filter(|function| function.model.is_some());
    Ok(Evidence {
        name: dir.display().to_string(),
        modelled: modelled.map(|function| function.name.clone()).collect(),
        lab: checked.lab,
        used_links: run.mode == Mode::Real && run.command.iter().all(|word| word != "--local"),
        is_whole: run.mode == Mode::Real && run.verdict != Verdict::Interrupted,
        real,
        dry: dry_run(None)?,
        dry_run,
    })
}

/// The fit goes through its file, so that the error is that of what the user will get.
fn dry_run(flags: &play::Flags, unreachable: &[usize], fit: Option<&Fit>) -> Result<Observed, Failure> {
    let scratch = tempfile::tempdir().map_err(Error::writing(&std::env::temp_dir()))?;
    let [file, dir] = ["fit.toml", "run"].map(|name| scratch.path().join(name));
    fit.iter().try_for_each(|fit| write_whole(&file, fit.to_string().as_bytes()))?;
    let checked = Inputs { fit: fit.map(|_| file), ..flags.inputs.clone() }.check(false)?;
    let mut config =
        Config { only_call: flags.call.clone(), ..flags.conduct.config(&checked.lab, flags.seed, Mode::Simulated) };
    unreachable
        .iter()
        .for_each(|&at| config.presence[at] = Presence::Unreachable("it was down in the real run".into()));
    sim::quietly(&checked, &flags.conduct, config, Some(&dir), |info| info)?;
    Ok(Observed::read(&dir, &checked.lab, Origin::Simulated)?)
}
