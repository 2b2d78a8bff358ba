//! What a run's folder keeps of its inputs: enough to run it again.

use std::path::{Path, PathBuf};

use downbeat_conductor::{Config, Settled};
use downbeat_core::Venue;
use downbeat_core::record::RobustnessCall;
use downbeat_score::library::Builtin;
use downbeat_store::{FIT_COPY, Invocation, LAB_COPY, RunInfo};

use crate::{Checked, Conduct};

/// `keys` is the folder of a physical lab's.
pub fn run_info(
    checked: &Checked,
    conduct: &Conduct,
    config: &Config,
    keys: Option<&Path>,
    settled: &Settled,
) -> RunInfo {
    let names = |members: &Vec<_>| members.iter().map(|&id| checked.lab[id].name.to_string()).collect::<Vec<_>>();
    let sets = checked.shown_sets(settled);
    let (of_lab, of_score): (Vec<_>, Vec<_>) = sets.iter().partition(|text| text.starts_with("lab."));
    let overrides = of_lab
        .iter()
        .chain(of_score.iter().filter(|text| text.starts_with(downbeat_score::ENV_PREFIX)))
        .filter_map(|text| text.split_once('='))
        .map(|(key, value)| (key.trim().into(), value.trim().into()));
    let turn = config.favoured.iter().map(|(group, id)| (format!("group.{group}"), checked.lab[*id].name.to_string()));
    let parameters = settled
        .parameters
        .iter()
        .map(|(name, value)| (name.to_string(), checked.shown_value(name, &value.to_string(), settled)));
    let mut files = copies(checked, settled);

    let fit = checked.fit_text();
    // The lab's copy has its settings already, but only as flags do they hold over the fit.
    let set = of_score.iter().chain(of_lab.iter().filter(|_| fit.is_some()));
    let favoured =
        config.favoured.iter().map(|(group, _)| format!("{group}={}", names(&settled.groups[group]).join(",")));
    // A build may be far too large to keep with each run.
    let copies_files = checked.venue != Venue::Simulated && checked.program.uses.contains(&Builtin::Copy);
    let masked = |names: &[String]| names.iter().map(|name| downbeat_secret::mask(name).into()).collect();
    let invocation = Invocation {
        venue: checked.venue,
        keys: keys.map(|keys| std::path::absolute(keys).unwrap_or_else(|_| keys.into()).display().to_string()),
        score: files[0].0.display().to_string(),
        set: set.map(|&text| text.clone()).collect(),
        group: checked.inputs.group.iter().cloned().chain(favoured).collect(),
        fitted: fit.is_some(),
        files: copies_files.then(|| checked.copy_folder().display().to_string()),
        call: config.only_call.as_ref().map(|(action, indices)| RobustnessCall::id(action, indices)),
        replayed: !config.replay.is_empty(),
        only: masked(&conduct.selection.only),
        skip: masked(&conduct.selection.skip),
        max_lab_time_ns: conduct.max_lab_time,
    };

    files.extend(fit.map(|fit| (FIT_COPY.into(), fit.into())));
    files.push((LAB_COPY.into(), downbeat_lab::secrets::masked(&checked.resolved_lab)));
    let picked = settled.groups.iter().filter(|(name, _)| {
        settled.candidates.contains_key(*name)
            || checked.inputs.group.iter().any(|text| text.split('=').next() == Some(name))
    });
    RunInfo {
        mode: checked.venue.mode(),
        seed: config.seed,
        interval: conduct.interval,
        allow_losses: conduct.allow_losses,
        score: checked.name.clone(),
        lab: checked.lab.name.clone(),
        parameters: parameters.chain(overrides).chain(turn).collect(),
        groups: picked.map(|(name, members)| (name.to_string(), names(members))).collect(),
        invocation: Some(invocation),
        files,
        ..RunInfo::default()
    }
}

/// The score, its imports and the files that it reads, laid out as they were below the folder that holds them all.
/// Where one could be taken for one of the run's own files, they all go into `score/`.
fn copies(checked: &Checked, settled: &Settled) -> Vec<(PathBuf, String)> {
    let Checked { program, sources, files, .. } = checked;
    let scores = files.iter().map(|(path, id)| (path, program.masked_text(sources, *id, &settled.parameters)));
    let data = program.inputs.files.iter().filter(|it| it.is_beside && files.iter().all(|(path, _)| *path != it.path));
    let all: Vec<_> = scores.chain(data.map(|file| (&file.path, file.masked_text().to_owned()))).collect();
    let holds_all = |folder: &&Path| all.iter().all(|(path, _)| path.starts_with(folder));
    let root = files[0].0.ancestors().skip(1).find(holds_all).unwrap_or(Path::new(""));
    let name = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    let is_plain = |name: PathBuf| {
        name.to_string_lossy().ends_with(".score")
            && !["files", crate::copied::KEPT].iter().any(|own| name.starts_with(own))
    };
    let folder = Path::new(if all.iter().all(|(path, _)| is_plain(name(path))) { "" } else { "score" });
    all.into_iter().map(|(path, text)| (folder.join(name(path)), text)).collect()
}
