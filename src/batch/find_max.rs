//! `downbeat sweep --find-max`.

use downbeat_batch::sweep::{Axis, Estimates, Largest, Outcome, Point, Scale, Shard, largest, points};
use downbeat_config::Value;
use downbeat_store::text::counted;
use serde_json::json;

use super::sweep::{Flags, Sweep, Variant};
use crate::inputs::Checked;
use crate::{Failure, output};

pub fn run(flags: &Flags, name: &str) -> Result<u8, Failure> {
    let (own, others): (Vec<Axis>, Vec<Axis>) = flags.vary.iter().cloned().partition(|axis| axis.name == name);
    let bases = points(&others).and_then(|bases| points(&own).and(Ok(bases))).map_err(Failure::Input)?;
    let first = flags.variant(bases[0].clone())?;
    let scale = match own.first() {
        Some(axis) => Scale::listed(axis).map_err(|why| Failure::Input(format!("--find-max needs numbers: {why}")))?,
        None => Scale::Whole(present_value(flags, &first, name)?),
    };
    // A slip in a name or a value would otherwise count as a class that does not pass.
    let usual = match &scale {
        Scale::Listed(values) => values.clone(),
        Scale::Whole(present) => vec![present.to_string()],
    };
    for base in &bases {
        let mut checks = usual.iter().map(|value| flags.variant(base.with(name, value)).map(drop));
        let first = checks.next().expect("an axis has values");
        first.or_else(|mistake| checks.find(Result::is_ok).unwrap_or(Err(mistake)))?;
    }

    let sweep = Sweep::open(flags, &first)?;
    let (mut all_runs, mut answers) = (Vec::new(), Vec::new());
    for base in bases {
        let mut estimates = Vec::new();
        let found = largest(&scale, |value| {
            let Ok(variant) = flags.variant(base.with(name, value)) else { return Ok(Outcome::Refused) };
            sweep.bar.set_message(variant.point.to_string());
            sweep.fill(std::slice::from_ref(&variant), Shard::WHOLE).map_err(Some)?;
            if sweep.interrupts.came() {
                return Err(None);
            }
            let runs = sweep.read(&variant).map_err(Some)?;
            estimates.push((value.to_owned(), sweep.estimate(&variant, &runs)));
            let outcome = Outcome::of(&runs);
            all_runs.extend(runs);
            Ok(outcome)
        });
        let found = match found {
            Ok(found) => found,
            Err(None) => return Ok(sweep.stop_short("the search is not over", 130)),
            Err(Some(failure)) => return Err(failure),
        };
        let mut at = |value: &Option<String>| {
            estimates.extract_if(.., |(tried, _)| Some(&*tried) == value.as_ref()).next().map(|(_, estimate)| estimate)
        };
        let edge: Vec<_> = [at(&found.passes), at(&found.fails)].into_iter().flatten().collect();
        answers.push((base, found, edge));
    }

    let report = sweep.report(&all_runs)?;
    if flags.json {
        let each = answers.iter().map(|(base, found, edge)| {
            json!({ "values": base, "name": name, "passes": found.passes, "fails": found.fails, "estimates": edge })
        });
        let (folder, each) = (sweep.path().to_string_lossy(), each.collect::<Vec<_>>());
        output::json(&json!({ "folder": folder, "complete": true, "largest": each }));
    } else {
        for (base, found, edge) in &answers {
            output::line(format_args!("{}{}\n", Estimates(edge), sentence(base, name, found, flags.seeds)));
        }
        output::line(format_args!("Report: {}", report.display()));
    }
    let has_bug = all_runs.iter().any(|run| !run.bugs.is_empty());
    Ok(if has_bug { crate::BUG } else { answers.iter().any(|(_, found, _)| found.passes.is_none()).into() })
}

fn sentence(base: &Point, name: &str, found: &Largest, seeds: u64) -> String {
    let (with, seeds) =
        (if base.0.is_empty() { String::new() } else { format!(" with {base}") }, counted(seeds, "seed"));
    match (&found.passes, &found.fails) {
        (Some(value), Some(_)) => format!("The largest {name} that passes on {seeds}{with} is {value}."),
        (Some(value), None) => format!("{name} still passes on {seeds}{with} at {value}, the largest that was tried."),
        (None, _) => format!("No value of {name} that was tried passes on {seeds}{with}."),
    }
}

/// The whole number that a param or a lab key has when it is not varied.
fn present_value(flags: &Flags, first: &Variant, name: &str) -> Result<usize, Failure> {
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
        Some(Err(_)) => Err(Failure::Input(format!(
            "`{name}` is not a whole number, so give the values to search, as in --vary {name}=1MB..50MB:1MB"
        ))),
        // Either a default that the file does not state, or a slip that `check` will name.
        None => flags.variant(first.point.with(name, "1")).map(|_| 1),
    }
}
