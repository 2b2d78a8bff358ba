//! `--rotate`: one run for each machine that could take a role.

use std::collections::HashSet;
use std::path::Path;

use downbeat_conductor::{Config, Settled};
use downbeat_core::record::Verdict;
use downbeat_core::{ComponentId, ExitCode, Name};
use downbeat_diagnostic::suggestion;
use downbeat_store::Summary;

use crate::{Checked, Error, Interrupts, Play};

/// A group, and the member whose turn it is.
pub type Turn = (Name, ComponentId);

pub fn turns(checked: &Checked, settled: &Settled, group: &str, by: Option<&str>) -> Result<Vec<Turn>, Error> {
    let mut picked: Vec<_> = settled.groups.keys().filter(|name| settled.candidates.contains_key(*name)).collect();
    let Some(name) = picked.extract_if(.., |name| ***name == *group).next() else {
        let hint = suggestion(group, picked.iter().map(|name| &***name))
            .unwrap_or_else(|| format!("write `group {group} = pick(laptops, 1)`"));
        return Err(Error::NotPicked { group: group.into(), hint });
    };
    let mut candidates = settled.candidates[name].clone();
    if let Some(by) = by {
        let key = by.strip_prefix("vars.").unwrap_or(by);
        if !candidates.iter().any(|&id| checked.lab[id].vars.contains_key(key)) {
            return Err(Error::NoSuchVariable { group: group.into(), key: key.into() });
        }
        let mut seen = HashSet::new();
        candidates.retain(|&id| seen.insert(checked.lab[id].vars.get(key)));
    }
    Ok(candidates.into_iter().map(|id| (name.clone(), id)).collect())
}

/// What came of the turns.
pub struct Rotation {
    pub runs: Vec<Summary>,
    /// Why turns were not played.
    pub missed: Vec<Error>,
    pub exit_code: ExitCode,
}

/// Plays each turn into a folder named after its member, and reports on them all. `played` hears of each run, with
/// its group and member.
pub fn play(
    play: &Play,
    turns: Vec<Turn>,
    config: &Config,
    dir: &Path,
    played: impl Fn(&str, &str, &Summary),
) -> Result<Rotation, Error> {
    let (mut runs, mut missed, mut exit_code) = (Vec::<Summary>::new(), Vec::new(), ExitCode::Success);
    let interrupts = Interrupts::listen();
    for (group, id) in turns {
        if interrupts.came() || runs.last().is_some_and(|run| run.run.verdict == Verdict::Interrupted) {
            exit_code = exit_code.max(ExitCode::Interrupted);
            break;
        }
        let member = &play.checked.lab[id].name;
        match play.once(Config { favoured: Some((group.clone(), id)), ..config.clone() }, &dir.join(&**member)) {
            Ok(summary) => {
                played(&group, member, &summary);
                exit_code = exit_code.max(summary.exit_code());
                runs.push(summary);
            }
            Err(error @ Error::MissedTurn { .. }) => missed.push(error),
            Err(error) if runs.is_empty() => return Err(error),
            Err(error) => {
                missed.push(error);
                break;
            }
        }
    }
    let page = downbeat_report::many::report(&runs, &Vec::from_iter(missed.iter().map(Error::to_string)));
    std::fs::create_dir_all(dir).map_err(downbeat_store::Error::writing(dir))?;
    downbeat_store::write_whole(&dir.join(downbeat_report::REPORT), page.as_bytes())?;
    Ok(Rotation { exit_code: missed.iter().map(Error::exit_code).fold(exit_code, ExitCode::max), runs, missed })
}
