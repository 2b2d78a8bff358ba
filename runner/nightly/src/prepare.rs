//! Checks and dry-runs a whole plan, before any lab is touched.

use downbeat_run::on_workers;
use rayon::prelude::*;

use crate::prospect::Prospect;
use crate::{Error, Plan, ReadyJob};

/// Checks and dry-runs every job on each of its labs. Gives the jobs, and notes on dry runs that failed.
pub fn prepare(plan: &Plan, seed: u64) -> Result<(Vec<ReadyJob<'_>>, Vec<String>), Error> {
    let each: Vec<Vec<_>> = on_workers(None, || {
        let jobs = plan.jobs.par_iter();
        jobs.map(|job| job.labs.par_iter().map(|lab| Prospect::new(plan, job, lab, seed)).collect()).collect()
    })?;
    let mut refusals = Vec::new();
    for refusal in each.iter().flatten().filter_map(|it| it.as_ref().err()).map(ToString::to_string) {
        if !refusals.contains(&refusal) {
            refusals.push(refusal);
        }
    }
    if !refusals.is_empty() {
        return Err(downbeat_run::Error::Mistakes(refusals.join("\n\n")).into());
    }
    let each: Vec<Vec<Prospect>> = each.into_iter().map(|labs| labs.into_iter().flatten().collect()).collect();
    let is_taken = |param: &String| each.iter().flatten().any(|prospect| prospect.params.contains(param));
    if let Some((param, _)) = plan.build.params().find(|(param, _)| !is_taken(param)) {
        return Err(Error::UnusedParam(param.clone()));
    }
    let notes: Vec<_> = each.iter().flatten().filter_map(|prospect| prospect.dry_failure.clone()).collect();
    if plan.require_dry_run && !notes.is_empty() {
        return Err(Error::DryRunFailed(notes));
    }
    let jobs = plan.jobs.iter().zip(each).map(|(job, labs)| ReadyJob::new(plan, job, labs));
    Ok((jobs.collect::<Result<_, _>>()?, notes))
}
