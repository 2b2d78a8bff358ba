//! One job of a plan on one of its labs: checked, dry-run, surveyed and played.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use downbeat_conductor::{Candidate, Config, Selection};
use downbeat_core::Venue;
use downbeat_core::record::{Host, Verdict};
use downbeat_protocol::keys::{CONDUCTOR_FILE, Key};
use downbeat_run::files::{digest, fresh_key, keyed_digest};
use downbeat_run::{Access, Audience, Checked, Conduct, Error, Inputs, Play, Sharing, Watch, dry, list_tests};
use downbeat_stage::block_on;
use downbeat_store::Summary;

use crate::{NightlyJob, Plan, PlannedLab};

pub struct Prospect<'a> {
    pub lab: &'a PlannedLab,
    /// The digest of the score, its imports, what it reads, the job's values, the resolved lab and the secrets.
    pub inputs: String,
    pub tests: Vec<Candidate>,
    pub sharing: Sharing,
    /// What the `from` of a `copy` is relative to.
    pub folder: PathBuf,
    /// The params through which it takes the versions of parts.
    pub params: Vec<String>,
    pub dry_failure: Option<String>,
    checked: Checked,
    conduct: Conduct,
    seed: u64,
}

#[derive(Default)]
pub struct Survey {
    /// By component, or else why it does not answer.
    pub machines: BTreeMap<String, Result<Host, String>>,
    /// The run that holds the lab, in words.
    pub holder: Option<String>,
}

impl<'a> Prospect<'a> {
    pub fn new(plan: &Plan, job: &NightlyJob, lab: &'a PlannedLab, seed: u64) -> Result<Self, Error> {
        let mut inputs = Inputs {
            score: job.score.clone(),
            lab: lab.file.clone(),
            set: job.set.clone(),
            secrets: plan.secrets.clone(),
            ..Inputs::default()
        };
        let plain = inputs.check(Venue::Simulated)?;
        let settled = plain.settle(seed)?;
        plain.refuse_varied_secrets(job.varied.clone(), &settled)?;
        let declared = settled.parameters;
        let taken: Vec<_> = plan.build.params().filter(|(param, _)| declared.contains_key(param.as_str())).collect();
        inputs.set.extend(taken.iter().map(|(param, version)| format!("{param}={version}")));
        let (simulated, checked) = (inputs.check(Venue::Simulated)?, inputs.check(lab.mode)?);
        // Only a real lab has a key that lasts and is kept out of the results.
        let key = if lab.mode.is_physical() {
            let file = lab.keys.join(CONDUCTOR_FILE);
            Key::read(file.clone()).map_err(downbeat_proxy::Error::from)?;
            std::fs::read(&file).map_err(downbeat_store::Error::reading(&file))?
        } else {
            fresh_key()
        };

        let conduct = Conduct { allow_losses: plan.allow_losses, ..Conduct::default() };
        let dry_run = || dry::in_memory(&simulated, &conduct, conduct.config(&simulated, seed));
        let dry_failure = (lab.mode != Venue::Simulated).then(dry_run).transpose()?.and_then(|(summary, _)| {
            let test = summary.tests().find(|test| test.verdict == Verdict::Failed)?;
            let why = test.message.as_deref().unwrap_or_default();
            Some(format!("\"{}\" fails in the dry run of {} on {}: {why}", test.name, job.name, lab.name))
        });
        let params: Vec<_> = taken.into_iter().map(|(param, _)| param.clone()).collect();
        let secrets = simulated.secrets(&simulated.settle(seed)?);
        let read = &checked.program.inputs;
        let read = read.files.iter().map(|file| &file.text).chain(read.environment.values()).map(String::as_str);
        let given = (
            Vec::from_iter(checked.score_texts().into_iter().chain(read)),
            &job.set,
            &checked.resolved_lab,
            &params,
            &secrets,
        );
        Ok(Self {
            lab,
            inputs: if secrets.is_empty() { digest(&given) } else { keyed_digest(&key, &given) },
            sharing: Sharing::new(&simulated.program),
            tests: list_tests(&simulated, seed)?,
            folder: checked.copy_folder(),
            params,
            dry_failure,
            checked,
            conduct,
            seed,
        })
    }

    /// Asks the machines how they are, without taking them.
    pub fn survey(&self) -> Result<Survey, Error> {
        let (lab, mut survey) = (&self.checked.lab, Survey::default());
        if self.lab.mode.is_physical() {
            for (id, status) in block_on(downbeat_proxy::status::of_lab(lab, &self.lab.keys))? {
                survey.holder = survey.holder.or(status.as_ref().ok().and_then(|status| status.holder.clone()));
                survey.machines.insert(lab[id].name.to_string(), status.map(|status| status.host));
            }
        } else if self.lab.mode != Venue::Simulated {
            survey.machines.insert("this machine".into(), Ok(downbeat_agent::describe_host()));
        }
        Ok(survey)
    }

    /// Makes one run into `dir`. `copying` hears of each file before it goes to a machine.
    pub fn play(
        &self,
        selection: Selection,
        dir: &Path,
        audience: &dyn Audience,
        copying: &dyn Fn(&Path),
    ) -> Result<Summary, Error> {
        let Self { lab, checked, conduct, seed, .. } = self;
        let access = &Access { keys: lab.keys.clone(), ssh_config: lab.ssh_config.clone(), ..Access::default() };
        let play = Play { checked, conduct, watch: &Watch::default(), access, audience, copying: Some(copying) };
        play.once(Config { selection: Some(selection), ..conduct.config(checked, *seed) }, dir)
    }
}
