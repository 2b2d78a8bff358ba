//! Doing again what an earlier run did: all of it, one robustness call, or the changes made while it was going.

use std::path::Path;

use downbeat_core::record::kinds;
use downbeat_core::steer::Steer;
use downbeat_core::{Nanos, Venue};
use downbeat_store::rows::EventRow;
use downbeat_store::{FIT_COPY, Invocation, LAB_COPY, Manifest, Names, Run, table};

use crate::{Conduct, Error, Inputs, Selection};

/// What a stored run was made from, with the copies in its folder for files.
pub struct Stored {
    pub venue: Venue,
    pub inputs: Inputs,
    pub conduct: Conduct,
    pub seed: u64,
    pub call: Option<(String, Vec<usize>)>,
}

impl Stored {
    pub fn read(dir: &Path, run: &Manifest) -> Result<Self, Error> {
        let unknown = || Error::NoInvocation(dir.into());
        let Invocation { venue, score, set, group, fitted, files, call: id, only, skip, max_lab_time_ns, .. } =
            run.invocation().ok_or_else(unknown)?;
        let (score, lab, fit) = (dir.join(score), Some(dir.join(LAB_COPY)), fitted.then(|| dir.join(FIT_COPY)));
        Ok(Self {
            venue,
            inputs: Inputs {
                score,
                lab,
                set,
                group,
                files: files.map(|folder| dir.join(folder)),
                fit,
                secrets: None,
                purpose: crate::Purpose::Stored,
            },
            conduct: Conduct {
                interval: run.interval_ns,
                allow_losses: run.allow_losses,
                selection: Selection { only, skip },
                max_lab_time: max_lab_time_ns,
            },
            seed: run.seed,
            call: id.as_deref().map(call).transpose().map_err(|_| unknown())?,
        })
    }
}

/// Reads an id such as `Parse:2.0.1`.
pub fn call(id: &str) -> Result<(String, Vec<usize>), String> {
    let (action, indices) = id.rsplit_once(':').unzip();
    let indices = indices.and_then(|indices| indices.split_terminator('.').map(|index| index.parse().ok()).collect());
    action
        .map(str::to_owned)
        .zip(indices)
        .ok_or_else(|| "write the `call` of a row of calls.parquet, such as Parse:2.0.1".into())
}

/// Every change but the stop, since a replay is there to show how the run would have gone on. For the same reason
/// a hold ends where the run did.
pub fn changes(dir: &Path) -> Result<Vec<(Nanos, Steer)>, Error> {
    let end = Run::settle(dir)?.duration_ns;
    let mut written = Vec::new();
    table::read(dir, &[], &mut Names::default(), |row: EventRow, names| {
        written.extend((&names[row.kind] == kinds::STEERED).then_some((row.time_ns, row.message)));
    })?;
    let unreadable = |error| Error::UnreadableChange { dir: dir.into(), why: error };
    let changes = written.iter().map(|(time, json)| Ok((*time, serde_json::from_str(json).map_err(unreadable)?)));
    let mut changes: Vec<_> = changes.collect::<Result<_, Error>>()?;
    changes.retain(|(_, change)| *change != Steer::Stop);
    if let Some((_, Steer::Hold)) = changes.iter().rfind(|(_, change)| matches!(change, Steer::Hold | Steer::Release)) {
        changes.push((end, Steer::Release));
    }
    Ok(changes)
}
