//! The log of a run that is over, from its folder.

use std::collections::VecDeque;
use std::path::Path;

use downbeat_store::rows::{ComponentRow, EventRow};
use downbeat_store::{Names, Run, table};

use crate::log::{Line, Query, keep_last};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Query(String),
    #[error(transparent)]
    Store(#[from] downbeat_store::Error),
}

/// Hands each line that `query` asks for to `each`.
pub fn read_log(dir: &Path, query: &Query, mut each: impl FnMut(&Line)) -> Result<(), Error> {
    Run::settle(dir)?;
    let (names, mut lab) = (&mut Names::default(), Vec::new());
    table::read(dir, &[], names, |row: ComponentRow, names| {
        lab.push((names[row.component].to_owned(), row.kind, serde_json::from_str(&row.groups).unwrap_or_default()));
    })?;
    let filter = query.filter(lab.into_iter()).map_err(Error::Query)?;
    let (mut index, mut tail) = (0, VecDeque::new());
    table::read(dir, &["test", "step", "cause"], names, |row: EventRow, names| {
        let (component, kind) = (&names[row.component], &names[row.kind]);
        let line = Line { index, time_ns: row.time_ns, component, kind, level: row.level, message: &*row.message };
        index += 1;
        match query.last {
            _ if !filter.admits(&line) => {}
            Some(last) => keep_last(&mut tail, line.owned(), last),
            None => each(&line.owned()),
        }
    })?;
    tail.iter().for_each(each);
    Ok(())
}
