//! `--find-max`: the largest value of a param or a lab key at which every seed passes.

use std::fmt::{self, Display, Formatter};

use downbeat_config::Value;
use downbeat_core::ExitCode;
use downbeat_run::{Checked, Meter};
use downbeat_store::summary::NotChecked;
use downbeat_store::text::counted;
use serde::Serialize;

use crate::request::Variant;
use crate::runs::Sweep;
use crate::search::{Largest, Scale, Try, largest};
use crate::{Axis, Conclusion, Error, Estimate, Point, Request, Shard, Swept, Unfinished, points};

/// What the search found, with one combination of the other values.
#[derive(Serialize)]
pub struct Edge {
    pub values: Point,
    pub name: String,
    #[serde(flatten)]
    pub largest: Largest,
    /// What the runs of the value that passes did not check.
    pub not_checked: Vec<NotChecked>,
    /// For the values on either side.
    pub estimates: Vec<Estimate>,
    #[serde(skip)]
    seeds: u64,
}

pub fn search(request: &Request, name: &str, meter: &dyn Meter, starting: &dyn Fn(&Checked)) -> Result<Swept, Error> {
    let (own, others): (Vec<Axis>, Vec<Axis>) = request.vary.iter().cloned().partition(|axis| axis.name == name);
    let bases = points(&others).and_then(|bases| points(&own).and(Ok(bases)))?;
    let first = request.variant(bases[0].clone())?;
    let scale = match own.first() {
        Some(axis) => Scale::listed(axis).map_err(Error::NotNumbers)?,
        None => Scale::Whole(present_value(request, &first, name)?),
    };
    // A slip in a name or a value would otherwise count as a class that does not pass.
    let usual = match &scale {
        Scale::Listed(values) => values.clone(),
        Scale::Whole(present) => vec![present.to_string()],
    };
    let mut variants = vec![first];
    for base in &bases {
        let mut checks = usual.iter().map(|value| request.variant(base.with(name, value)));
        let first = checks.next().expect("an axis has values");
        variants.push(first.or_else(|mistake| checks.find(Result::is_ok).unwrap_or(Err(mistake)))?);
    }

    let sweep = Sweep::open(request, &variants, meter)?;
    starting(&variants[0].checked);
    let (mut all_runs, mut edges) = (Vec::new(), Vec::new());
    for base in bases {
        let mut estimates = Vec::new();
        let found = largest(&scale, |value| {
            let Ok(variant) = request.variant(base.with(name, value)) else { return Ok(Try::Refused) };
            meter.trying(&variant.point.to_string());
            sweep.fill(std::slice::from_ref(&variant), Shard::WHOLE).map_err(Some)?;
            if sweep.interrupts.came() {
                return Err(None);
            }
            let runs = sweep.read(&variant).map_err(Some)?;
            estimates.push((value.to_owned(), sweep.estimate(&variant, &runs)));
            let outcome = Try::of(&runs);
            all_runs.extend(runs);
            Ok(outcome)
        });
        let found = match found {
            Ok(found) => found,
            Err(None) => return Ok(sweep.end(Conclusion::NothingYet(Unfinished::Searching), ExitCode::Interrupted)),
            Err(Some(failure)) => return Err(failure),
        };
        let mut at = |value: &Option<String>| {
            estimates.extract_if(.., |(tried, _)| Some(&*tried) == value.as_ref()).next().map(|(_, estimate)| estimate)
        };
        let passing = at(&found.passes);
        let not_checked = passing.as_ref().map(|estimate| estimate.not_checked.clone()).unwrap_or_default();
        let estimates = [passing, at(&found.fails), at(&found.unchecked)].into_iter().flatten().collect();
        edges.push(Edge {
            values: base,
            name: name.into(),
            largest: found,
            not_checked,
            estimates,
            seeds: request.seeds,
        });
    }

    sweep.report(&all_runs)?;
    let code = match () {
        _ if all_runs.iter().any(|run| !run.bugs.is_empty()) => ExitCode::Bug,
        _ if edges.iter().any(|edge| edge.largest.passes.is_none()) => ExitCode::Failed,
        _ => ExitCode::Success,
    };
    Ok(sweep.end(Conclusion::Largest(edges), code))
}

impl Display for Edge {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self { values, name, largest, .. } = self;
        let with = if values.0.is_empty() { String::new() } else { format!(" with {values}") };
        let seeds = counted(self.seeds, "seed");
        match (&largest.passes, &largest.fails, &largest.unchecked) {
            (passes, _, Some(next)) => {
                let passes = passes.as_ref().map(|value| format!("passes on {seeds}{with} at {value}, and "));
                let passes = passes.unwrap_or_default();
                write!(f, "{name} {passes}is not checked from {next} on. To go further, calibrate at a higher load.")
            }
            (Some(value), Some(_), _) => write!(f, "The largest {name} that passes on {seeds}{with} is {value}."),
            (Some(value), None, _) => {
                write!(f, "{name} still passes on {seeds}{with} at {value}, the largest that was tried.")
            }
            (None, ..) => write!(f, "No value of {name} that was tried passes on {seeds}{with}."),
        }?;
        match self.not_checked.len() {
            0 => Ok(()),
            count => write!(
                f,
                " That leaves {} not checked, so the true limit may be lower.",
                counted(count as u64, "expect")
            ),
        }
    }
}

/// The whole number that a param or a lab key has when it is not varied.
fn present_value(request: &Request, first: &Variant, name: &str) -> Result<usize, Error> {
    let Checked { resolved_lab, .. } = &first.checked;
    let value = match name.strip_prefix("lab.").and_then(|path| path.rsplit_once('.')) {
        Some((table, key)) => {
            let lab: toml::Table = resolved_lab.parse().expect("a resolved lab is TOML");
            let mut tables = lab.values().filter_map(Value::as_array).flatten();
            let table = tables.find(|each| each.get("name").and_then(Value::as_str) == Some(table));
            table.and_then(|table| table.get(key)).map(Value::to_string)
        }
        None => first.checked.settle(1)?.parameters.get(name).map(ToString::to_string),
    };
    match value.map(|value| value.parse::<u32>()) {
        Some(Ok(value)) => Ok(value.max(1) as usize),
        Some(Err(_)) => Err(Error::NotWhole(name.into())),
        // Either a default that the file does not state, or a slip that `check` will name.
        None => request.variant(first.point.with(name, "1")).map(|_| 1),
    }
}
