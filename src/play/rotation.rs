//! `--rotate`: one run for each machine that could take a role.

use std::collections::HashSet;
use std::path::Path;

use downbeat_conductor::Settled;
use downbeat_core::{ComponentId, Name};
use downbeat_diagnostic::suggestion;
use downbeat_store::Summary;

use crate::inputs::Checked;
use crate::{Failure, output};

/// A group, and the member whose turn it is.
type Turn = (Name, ComponentId);

pub fn turns(checked: &Checked, settled: &Settled, group: &str, by: Option<&str>) -> Result<Vec<Turn>, Failure> {
    let mut picked: Vec<_> = settled.groups.keys().filter(|name| settled.candidates.contains_key(*name)).collect();
    let Some(name) = picked.extract_if(.., |name| ***name == *group).next() else {
        let hint = suggestion(group, picked.iter().map(|name| &***name))
            .unwrap_or_else(|| format!("write `group {group} = pick(laptops, 1)`"));
        return Err(Failure::Input(format!(
            "--rotate needs a group that the score picks, and `{group}` is none; {hint}"
        )));
    };
    let mut candidates = settled.candidates[name].clone();
    if let Some(by) = by {
        let key = by.strip_prefix("vars.").unwrap_or(by);
        if !candidates.iter().any(|&id| checked.lab[id].vars.contains_key(key)) {
            return Err(Failure::Input(format!("no machine that `{group}` could be has `vars.{key}`")));
        }
        let mut seen = HashSet::new();
        candidates.retain(|&id| seen.insert(checked.lab[id].vars.get(key)));
    }
    Ok(candidates.into_iter().map(|id| (name.clone(), id)).collect())
}

/// Plays each turn into a folder named after its member, and reports on them all.
pub fn play(
    turns: Vec<Turn>,
    checked: &Checked,
    dir: &Path,
    json: bool,
    play_once: impl Fn(Turn, &Path) -> Result<Summary, Failure>,
) -> Result<u8, Failure> {
    let mut summaries = Vec::new();
    for (group, id) in turns {
        let member = &checked.lab[id].name;
        let summary = play_once((group.clone(), id), &dir.join(&**member))?;
        if !json {
            output::line(format_args!("{group} = {member}: {} ({})", summary.run.verdict, summary.verdict_counts()));
        }
        summaries.push(summary);
        if summaries.last().is_some_and(|last| last.exit_code() == 130) {
            break;
        }
    }
    let report = dir.join(downbeat_report::REPORT);
    downbeat_store::write_whole(&report, downbeat_report::many::report(&summaries, &[]).as_bytes())?;
    if json {
        output::json(&summaries)
    } else {
        output::line(format_args!("\nReport: {}", report.display()))
    }
    Ok(downbeat_batch::worst_exit_code(summaries.iter().map(Summary::exit_code)))
}
