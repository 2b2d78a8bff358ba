//! Dry runs of which there are many.

use std::path::Path;

use downbeat_conductor::{Config, StepNote};
use downbeat_model::Simulation;
use downbeat_store::{Recorder, RunInfo, Summary};

use crate::drive::{Around, drive};
use crate::info::run_info;
use crate::{Checked, Conduct, Error, Interrupts};

/// One of many dry runs, which leaves no files.
pub fn in_memory(checked: &Checked, conduct: &Conduct, config: Config) -> Result<(Summary, Vec<StepNote>), Error> {
    quietly(checked, conduct, config, None, |info| info)
}

/// One of many dry runs, with no report and no progress line. `adjust` may change what is recorded of it.
pub fn quietly(
    checked: &Checked,
    conduct: &Conduct,
    config: Config,
    dir: Option<&Path>,
    adjust: impl FnOnce(RunInfo) -> RunInfo,
) -> Result<(Summary, Vec<StepNote>), Error> {
    let mut conductor = checked.conductor(config.clone())?;
    let (info, lab) = (adjust(run_info(checked, conduct, &config, None, conductor.settled())), &checked.lab);
    let recorder = match dir {
        Some(dir) => Recorder::create(dir, info, lab.clone(), &config.presence)?,
        None => Recorder::in_memory(info, lab.clone(), &config.presence),
    };
    let run = downbeat_stage::block_on_virtual(async {
        let mut stage = Simulation::new(lab.clone(), config.seed, conduct.interval);
        drive(
            &mut conductor,
            &mut stage,
            recorder,
            Around { dir, interrupts: dir.map(|_| Interrupts::listen()), ..Around::default() },
        )
        .await?
        .finish()
    })?;
    Ok((run.summary, conductor.take_notes()))
}
