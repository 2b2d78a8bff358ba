//! Doing again what an earlier run did: one robustness call, or the changes made while it was going.

use std::path::Path;

use downbeat_core::Nanos;
use downbeat_core::record::kinds;
use downbeat_core::steer::Steer;
use downbeat_store::rows::EventRow;
use downbeat_store::{Names, Run, table};

use crate::Failure;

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
pub fn changes(dir: &Path) -> Result<Vec<(Nanos, Steer)>, Failure> {
    let end = Run::settle(dir)?.duration_ns;
    let mut written = Vec::new();
    table::read(dir, &[], &mut Names::default(), |row: EventRow, names| {
        written.extend((&names[row.kind] == kinds::STEERED).then_some((row.time_ns, row.message)));
    })?;
    let unreadable = |error| Failure::Input(format!("`{}` holds a change that cannot be read: {error}", dir.display()));
    let changes = written.iter().map(|(time, json)| Ok((*time, serde_json::from_str(json).map_err(unreadable)?)));
    let mut changes: Vec<_> = changes.collect::<Result<_, Failure>>()?;
    changes.retain(|(_, change)| *change != Steer::Stop);
    if let Some((_, Steer::Hold)) = changes.iter().rfind(|(_, change)| matches!(change, Steer::Hold | Steer::Release)) {
        changes.push((end, Steer::Release));
    }
    Ok(changes)
}
