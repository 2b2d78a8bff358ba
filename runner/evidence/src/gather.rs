//! One real run, and the dry runs of its inputs.

use std::path::Path;
use std::sync::Arc;

use downbeat_calibrate::{Evidence, Observed};
use downbeat_conductor::Config;
use downbeat_core::lab::{Attachment, Wire};
use downbeat_core::record::{Mode, Origin};
use downbeat_core::{BitRate, Lab, Nanos, Venue};
use downbeat_fit::Fit;
use downbeat_operations::Presence;
use downbeat_run::replay::Stored;
use downbeat_run::{Error, Inputs, dry};
use downbeat_score::library::Builtin;
use downbeat_store::{Manifest, read_summary, write_whole};

/// What a laptop cannot do on a wire.
const RADIO_OPERATIONS: [Builtin; 4] = [Builtin::Join, Builtin::Leave, Builtin::Radio, Builtin::Configure];
/// A guess.
const LOOPBACK: Wire = Wire { rate: BitRate(10_000_000_000), delay: Nanos(10_000) };

pub fn evidence(dir: &Path, run: &Manifest) -> Result<Evidence<Error>, Error> {
    let mut stored = Stored::read(dir, run)?;
    stored.inputs.fit = None;
    let (checked, used_links) = (stored.inputs.check(Venue::Simulated)?, stored.venue == Venue::Real);
    let real = Observed::read(dir, &checked.lab, Origin::Measured)?;
    let unreachable = real.unreachable.clone();
    let dry_run = Box::new(move |fit: Option<&Fit>| dry_run(&stored, &unreachable, fit));
    let modelled = checked.program.functions.iter().filter(|function| function.model.is_some());
    Ok(Evidence {
        name: dir.display().to_string(),
        modelled: modelled.map(|function| function.name.clone()).collect(),
        lab: checked.lab,
        used_links,
        is_whole: run.mode == Mode::Real && !read_summary(dir)?.stopped_early(),
        real,
        dry: dry_run(None)?,
        dry_run,
    })
}

/// Under `--local` the traffic never met the lab's network, so a dry run that is set beside it must not either.
fn wire_as_loopback(lab: &mut Lab) {
    let machines = lab.components.iter_mut().filter(|it| !matches!(it.attachment, Attachment::AccessPoint { .. }));
    machines.for_each(|machine| machine.attachment = Attachment::Wired(LOOPBACK));
}

/// The fit goes through its file, so that the error is that of what the user will get.
fn dry_run(stored: &Stored, unreachable: &[usize], fit: Option<&Fit>) -> Result<Observed, Error> {
    let scratch = tempfile::tempdir().map_err(downbeat_store::Error::writing(&std::env::temp_dir()))?;
    let [file, dir] = ["fit.toml", "run"].map(|name| scratch.path().join(name));
    fit.iter().try_for_each(|fit| write_whole(&file, fit.to_string().as_bytes()))?;
    let mut checked = Inputs { fit: fit.map(|_| file), ..stored.inputs.clone() }.check(Venue::Simulated)?;
    let needs_radios = RADIO_OPERATIONS.iter().any(|operation| checked.program.uses.contains(operation));
    if stored.venue == Venue::Local && !needs_radios {
        wire_as_loopback(Arc::make_mut(&mut checked.lab));
    }
    let mut config = Config { only_call: stored.call.clone(), ..stored.conduct.config(&checked, stored.seed) };
    if stored.call.is_some() {
        config.selection = stored.conduct.selection.filter_with_needs(&checked, stored.seed)?;
    }
    unreachable
        .iter()
        .for_each(|&at| config.presence[at] = Presence::Unreachable("it was down in the real run".into()));
    dry::quietly(&checked, &stored.conduct, config, Some(&dir), |info| info)?;
    Ok(Observed::read(&dir, &checked.lab, Origin::Simulated)?)
}
