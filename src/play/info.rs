//! What a run's folder keeps of its inputs: enough to run it again.

use std::path::{Path, PathBuf};

use downbeat_conductor::{Config, Settled};
use downbeat_core::record::{Call, Mode};
use downbeat_score::library::Builtin;
use downbeat_store::RunInfo;

use super::{Conduct, Venue};
use crate::inputs::Checked;

const LAB_COPY: &str = "lab.toml";
const FIT_COPY: &str = "fit.toml";

pub fn run_info(checked: &Checked, conduct: &Conduct, config: &Config, venue: Venue, settled: &Settled) -> RunInfo {
    let names = |members: &Vec<_>| members.iter().map(|&id| checked.lab[id].name.to_string()).collect::<Vec<_>>();
    let (of_lab, of_score): (Vec<_>, Vec<_>) = checked.inputs.set.iter().partition(|text| text.starts_with("lab."));
    let overrides = of_lab
        .iter()
        .filter_map(|text| text.split_once('='))
        .map(|(key, value)| (key.trim().into(), value.trim().into()));
    let turn = config.favoured.iter().map(|(group, id)| (format!("group.{group}"), checked.lab[*id].name.to_string()));
    let parameters = settled.parameters.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    let mut files = copies(checked);

    let mut command: Vec<String> = venue.command.iter().map(|&word| word.into()).collect();
    command.push(files[0].0.display().to_string());
    let mut flag = |name: &str, value: String| command.extend([format!("--{name}"), value]);
    flag("lab", LAB_COPY.into());
    flag("seed", config.seed.to_string());
    of_score.iter().for_each(|&text| flag("set", text.clone()));
    if let Some(fit) = checked.fit_text() {
        flag("fit", FIT_COPY.into());
        files.push((FIT_COPY.into(), fit.into()));
        // The lab's copy has these already, but only as flags do they hold over the fit.
        of_lab.iter().for_each(|&text| flag("set", text.clone()));
    }
    checked.inputs.group.iter().for_each(|text| flag("group", text.clone()));
    config
        .favoured
        .iter()
        .for_each(|(group, _)| flag("group", format!("{group}={}", names(&settled.groups[group]).join(","))));
    // A build may be far too large to keep with each run.
    if venue.mode != Mode::Simulated && checked.program.uses.contains(&Builtin::Copy) {
        flag("files", checked.copy_folder().display().to_string());
    }
    config.only_call.iter().for_each(|(action, indices)| flag("call", Call::id(action, indices)));
    config.replay.first().iter().for_each(|_| flag("replay", ".".into()));
    command.extend(conduct.arguments());

    files.push((LAB_COPY.into(), checked.resolved_lab.clone()));
    let picked = settled.groups.iter().filter(|(name, _)| {
        settled.candidates.contains_key(*name)
            || checked.inputs.group.iter().any(|text| text.split('=').next() == Some(name))
    });
    RunInfo {
        mode: venue.mode,
        seed: config.seed,
        interval: conduct.interval,
        allow_losses: conduct.allow_losses,
        score: checked.name.clone(),
        lab: checked.lab.name.clone(),
        parameters: parameters.chain(overrides).chain(turn).collect(),
        groups: picked.map(|(name, members)| (name.to_string(), names(members))).collect(),
        command,
        files,
        ..RunInfo::default()
    }
}

impl Conduct {
    /// The flags that differ from their defaults.
    pub fn arguments(&self) -> Vec<String> {
        let mut flags = self.selection.arguments();
        flags.extend((self.interval != Self::default().interval).then(|| format!("--interval={}ns", self.interval.0)));
        flags.extend(self.max_lab_time.map(|limit| format!("--max-lab-time={}ns", limit.0)));
        flags.extend(self.allow_losses.then(|| "--allow-losses".into()));
        flags
    }
}

/// The score and its imports, laid out as they were below the folder that holds them all. Where one could be taken
/// for one of the run's own files, they all go into `score/`.
fn copies(checked: &Checked) -> Vec<(PathBuf, String)> {
    let names = &checked.program.file_names;
    let is_plain = |name: &str| name.ends_with(".score") && !name.starts_with("files/");
    let folder = Path::new(if names.iter().all(|(_, name)| is_plain(name)) { "" } else { "score" });
    names.iter().map(|(id, name)| (folder.join(&**name), checked.sources[*id].text.clone())).collect()
}
