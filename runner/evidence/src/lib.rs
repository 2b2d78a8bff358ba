//! Sets real runs beside dry runs of the same inputs, which is what a calibration learns from, and writes its fit.

mod gather;

use std::path::{Path, PathBuf};

use downbeat_calibrate::Calibration;
use downbeat_calibrate::seal::{is_sealed, sealed};
use downbeat_core::record::Mode;
use downbeat_report::{Found, find_runs};
use downbeat_run::{Interrupts, on_workers};
use downbeat_store::{Manifest, Run, write_whole};
use rayon::prelude::*;

/// One to fit to, and one to measure the error on.
const FEWEST_RUNS: usize = 2;

/// All but `Run` are bad input.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{}` exists, and is not as `calibrate` left it; name another file, or replace it with --force", .0.display())]
    Edited(PathBuf),
    #[error(
        "too little data: a fit needs {FEWEST_RUNS} real runs, so that its error can be measured on one that it has \
         not seen, and this has {0}"
    )]
    TooFewRuns(usize),
    /// Each reason why something was not fitted.
    #[error("too little data: nothing can be fitted from these runs\n  {}", .0.join("\n  "))]
    NothingLearnt(Vec<String>),
    #[error(transparent)]
    Run(#[from] downbeat_run::Error),
}

impl From<downbeat_store::Error> for Error {
    fn from(error: downbeat_store::Error) -> Self {
        Self::Run(error.into())
    }
}

/// The runs that measured something.
pub struct RealRuns {
    runs: Vec<(PathBuf, Manifest)>,
    /// Why each of the others is not among them.
    pub left_out: Vec<String>,
}

impl RealRuns {
    /// Each path is a run's folder, or holds some.
    pub fn find(paths: &[PathBuf]) -> Result<Self, Error> {
        let found = Found::read(&find_runs(paths)?, |dir| Ok((dir.to_owned(), Run::settle(dir)?)))?;
        let (dry, runs): (Vec<_>, Vec<_>) = found.runs.into_iter().partition(|(_, run)| run.mode == Mode::Simulated);
        let dry = dry.iter().map(|(dir, _)| format!("{} is a dry run, and measured nothing", dir.display()));
        Ok(Self { runs, left_out: found.left_out.into_iter().chain(dry).collect() })
    }

    /// Writes the fit to `out`, which only with `force` may be a file that someone has edited. `None` if interrupted.
    pub fn calibrate(&self, out: &Path, force: bool) -> Result<Option<Calibration>, Error> {
        if out.exists() && !force && !std::fs::read_to_string(out).is_ok_and(|text| is_sealed(&text)) {
            return Err(Error::Edited(out.into()));
        }
        if self.runs.len() < FEWEST_RUNS {
            return Err(Error::TooFewRuns(self.runs.len()));
        }
        let calibration = on_workers(None, || {
            let each = self.runs.par_iter().map(|(dir, run)| gather::evidence(dir, run));
            Calibration::new(&each.collect::<Result<Vec<_>, _>>()?)
        })?;
        if Interrupts::listen().came() {
            return Ok(None);
        }
        let calibration = calibration?;
        if !calibration.has_learnt() {
            let mut reasons = calibration.not_fitted;
            reasons.extend(reasons.is_empty().then(|| "they ran no command, and filled no link".into()));
            return Err(Error::NothingLearnt(reasons));
        }
        write_whole(out, sealed(&calibration.file()).as_bytes())?;
        Ok(Some(calibration))
    }
}
