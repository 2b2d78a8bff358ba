//! One job of a nightly plan on one of its labs: checked, dry-run, surveyed and played.

use std::future::Future;
use std::path::Path;

use downbeat_batch::digest;
use downbeat_batch::nightly::{self, Job, Lab, LabMode, Plan, Prospect, Setback, Survey};
use downbeat_conductor::{Config, Selection};
use downbeat_core::Nanos;
use downbeat_core::record::{Mode, Verdict};
use downbeat_model::Simulation;
use downbeat_operations::{Command, Event, Op, Presence};
use downbeat_protocol::keys::{CONDUCTOR_FILE, Key};
use downbeat_stage::{Stage, block_on};
use downbeat_store::Summary;

use super::sweep::score_texts;
use crate::Failure;
use crate::inputs::{Checked, Inputs};
use crate::physical::{self, Access};
use crate::play::{Conduct, Opening, SIMULATED, Venue, Watch, list_tests, play_once};

pub struct Prepared<'a> {
    pub prospect: Prospect<'a>,
    /// The params through which it takes the versions of parts.
    pub params: Vec<String>,
    pub dry_failure: Option<String>,
}

pub fn prepare<'a>(plan: &Plan, job: &Job, lab: &'a Lab, seed: u64) -> Result<Prepared<'a>, Failure> {
    let mut inputs =
        Inputs { score: job.score.clone(), lab: lab.file.clone(), set: job.set.clone(), ..Inputs::default() };
    let declared = inputs.check(false)?.settle(seed)?.parameters;
    let taken: Vec<_> = plan.build.params().filter(|(param, _)| declared.contains_key(param.as_str())).collect();
    inputs.set.extend(taken.iter().map(|(param, version)| format!("{param}={version}")));
    let mode = if lab.mode == LabMode::Simulated { Mode::Simulated } else { Mode::Real };
    let (dry, checked) = (inputs.check(false)?, inputs.check_for(mode, lab.mode == LabMode::Real)?);
    if lab.mode == LabMode::Real {
        Key::read(lab.keys.join(CONDUCTOR_FILE)).map_err(downbeat_proxy::Error::from)?;
    }

    let conduct = Conduct { allow_losses: plan.allow_losses, ..Conduct::default() };
    let dry_run = || crate::sim::in_memory(&dry, &conduct, conduct.config(&dry.lab, seed, Mode::Simulated));
    let dry_failure = (lab.mode != LabMode::Simulated).then(dry_run).transpose()?.and_then(|(summary, _)| {
        let test = summary.tests().find(|test| test.verdict == Verdict::Failed)?;
        let why = test.message.as_deref().unwrap_or_default();
        Some(format!("\"{}\" fails in the dry run of {} on {}: {why}", test.name, job.name, lab.name))
    });
    let params: Vec<_> = taken.into_iter().map(|(param, _)| param.clone()).collect();
    let prospect = Prospect {
        lab,
        inputs: digest(&(score_texts(&checked), &checked.resolved_lab, &params)),
        tests: list_tests(&dry, seed)?,
        folder: checked.files[0].0.parent().unwrap_or(Path::new("")).into(),
        venue: Box::new(Booking { lab, checked, conduct, seed }),
    };
    Ok(Prepared { prospect, params, dry_failure })
}

struct Booking<'a> {
    lab: &'a Lab,
    checked: Checked,
    conduct: Conduct,
    seed: u64,
}

impl nightly::Venue for Booking<'_> {
    fn survey(&self) -> Result<Survey, String> {
        let (lab, mut survey) = (&self.checked.lab, Survey::default());
        match self.lab.mode {
            LabMode::Simulated => {}
            LabMode::Local => drop(survey.machines.insert("this machine".into(), Ok(downbeat_agent::describe_host()))),
            LabMode::Real => {
                for (id, status) in
                    block_on(downbeat_proxy::status::of_lab(lab, &self.lab.keys)).map_err(|why| why.to_string())?
                {
                    survey.holder = survey.holder.or(status.as_ref().ok().and_then(|status| status.holder.clone()));
                    survey.machines.insert(lab[id].name.to_string(), status.map(|status| status.host));
                }
            }
        }
        Ok(survey)
    }

    fn play(&self, selection: Selection, dir: &Path, copying: &dyn Fn(&Path)) -> Result<Summary, Setback> {
        let Self { lab, checked, conduct, seed } = self;
        let config = |mode| Config { selection: Some(selection), ..conduct.config(&checked.lab, *seed, mode) };
        let played = if lab.mode == LabMode::Simulated {
            let open = async |it: &Opening| Ok(Simulation::new(it.lab.clone(), it.seed, it.interval));
            play_once(checked, conduct, &Watch::default(), config(Mode::Simulated), SIMULATED, dir, &open)
        } else {
            let (physical, keys) = (lab.mode == LabMode::Real, std::path::absolute(&lab.keys).unwrap_or_default());
            let access = Access { keys: keys.clone(), binary: None, ssh_config: lab.ssh_config.clone() };
            let command: &[&str] =
                if physical { &["run", "--keys", &keys.to_string_lossy()] } else { &["run", "--local"] };
            let open = async |opening: &Opening| {
                Ok(Watched { stage: physical::open(opening, physical.then_some(&access), false).await?, copying })
            };
            play_once(
                checked,
                conduct,
                &Watch::default(),
                config(Mode::Real),
                Venue { mode: Mode::Real, physical, command },
                dir,
                &open,
            )
        };
        played.map_err(|failure| match failure {
            Failure::Lab(why) if why.starts_with("the lab is busy") => Setback::Busy(why),
            Failure::Lab(why) | Failure::Input(why) | Failure::Mistakes(why) => {
                Setback::Failed(anstream::adapter::strip_str(&why).to_string())
            }
        })
    }
}

/// A stage that tells of each file that it is asked to copy.
struct Watched<'a, S> {
    stage: S,
    copying: &'a dyn Fn(&Path),
}

impl<S: Stage> Stage for Watched<'_, S> {
    fn presence(&self) -> Vec<Presence> {
        self.stage.presence()
    }

    fn now(&self) -> Nanos {
        self.stage.now()
    }

    fn command(&mut self, command: Command) {
        if let Command::Perform { op: Op::Copy { from, .. }, .. } = &command {
            (self.copying)(from);
        }
        self.stage.command(command);
    }

    fn wait(&mut self, until: Nanos, events: &mut Vec<Event>) -> impl Future<Output = ()> {
        self.stage.wait(until, events)
    }

    fn is_idle(&self) -> bool {
        self.stage.is_idle()
    }

    fn close(self) -> impl Future<Output = ()> {
        self.stage.close()
    }
}
