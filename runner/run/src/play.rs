//! Opens a venue's stage, and makes one run on it.

use std::path::Path;

use downbeat_conductor::Config;
use downbeat_core::Venue;
use downbeat_core::record::Mode;
use downbeat_mixed::MixedStage;
use downbeat_model::Simulation;
use downbeat_operations::Presence;
use downbeat_proxy::{Agents, Options, RealStage};
use downbeat_stage::Stage;
use downbeat_store::{Recorder, Summary};

use crate::copied::Copied;
use crate::drive::{Around, drive};
use crate::info::run_info;
use crate::{Access, Audience, Checked, Conduct, Error, Interrupts, News, Watch, this_program};

/// A score that is ready to be played at the venue that it was checked for.
pub struct Play<'a> {
    pub checked: &'a Checked,
    pub conduct: &'a Conduct,
    pub watch: &'a Watch,
    /// Only a physical venue uses it.
    pub access: &'a Access,
    pub audience: &'a dyn Audience,
    /// Hears of each file before it goes to a real machine.
    pub copying: Option<&'a dyn Fn(&Path)>,
}

impl Play<'_> {
    /// One run, into `dir`, with its report.
    pub fn once(&self, config: Config, dir: &Path) -> Result<Summary, Error> {
        let Self { checked, conduct, audience, .. } = *self;
        let (lab, seed, interval) = (&checked.lab, config.seed, conduct.interval);
        let waiting: &dyn Fn(&str) = &|why| audience.tell(News::Waiting(why));
        let options = || {
            let agents = if checked.venue.is_physical() {
                Agents::Installed { deployer: self.access.deployer()?, wait: self.access.wait.then_some(waiting) }
            } else {
                Agents::Throwaway
            };
            let (score, folder, program) = (&checked.name, dir.to_owned(), this_program()?);
            Ok::<_, Error>(Options { lab, score, seed, interval, folder, program, agents })
        };
        match checked.venue {
            Venue::Simulated => self.on(async { Ok(Simulation::new(lab.clone(), seed, interval)) }, config, dir),
            Venue::Local | Venue::Real => self.on(async { Ok(RealStage::open(options()?).await?) }, config, dir),
            Venue::Mixed | Venue::MixedLocal => self.on(async { Ok(MixedStage::open(options()?).await?) }, config, dir),
        }
    }

    fn on<S: Stage>(
        &self,
        open: impl Future<Output = Result<S, Error>>,
        config: Config,
        dir: &Path,
    ) -> Result<Summary, Error> {
        let Self { checked, conduct, watch, access, audience, copying } = *self;
        let mode = checked.venue.mode();
        let (listener, mut live) = (watch.bind(mode, audience)?, None);
        let on_wall_clock = mode != Mode::Simulated;
        let is_virtual = !on_wall_clock && listener.is_none();
        let block_on = if is_virtual { downbeat_stage::block_on_virtual } else { downbeat_stage::block_on };
        let run = block_on(async {
            let mut stage = open.await?;
            let run = async {
                let config = Config { presence: stage.presence(), ..config };
                // The score has been checked, so only machines that are down can leave a `pick` short.
                let mut conductor =
                    checked.conductor(config.clone()).map_err(|short| Error::TooFewMachines(short.to_string()))?;
                // `pick` passes over a machine that is down, and another must not take its turn.
                if let Some((_, id)) = config.favoured
                    && let Presence::Unreachable(why) = &config.presence[id.index()]
                {
                    return Err(Error::MissedTurn { member: checked.lab[id].name.to_string(), why: why.to_string() });
                }
                let keys = checked.venue.is_physical().then_some(&*access.keys);
                let info = run_info(checked, conduct, &config, keys, conductor.settled());
                let recorder = Recorder::create(dir, info, checked.lab.clone(), &config.presence)?;
                if let Some(listener) = listener {
                    live = watch.serve(listener, checked, recorder.run_id(), dir, audience)?;
                }
                let copied = Copied::new(checked);
                let copying = |file: &Path| {
                    copied.note(file);
                    copying.into_iter().for_each(|copying| copying(file));
                };
                let around = Around {
                    dir: Some(dir),
                    on_wall_clock,
                    // A real stage hears only those that come once it is open.
                    interrupts: if on_wall_clock { Interrupts::pending() } else { Some(Interrupts::listen()) },
                    progress: audience.progress_line(&checked.lab),
                    copying: on_wall_clock.then_some(&copying),
                    live: live.as_mut(),
                    pace: watch.pace(mode),
                };
                let mut ended = drive(&mut conductor, &mut stage, recorder, around).await?;
                if ended.recorder.has_call_to_replay()
                    && let Some(folder) = copied.keep(dir)
                {
                    ended.recorder.move_files(folder);
                }
                ended.finish()
            };
            let run = run.await;
            stage.close().await;
            run
        })?;
        downbeat_report::write_run_report(dir, &run)?;
        live.into_iter().for_each(|live| live.end(run.summary.run.verdict));
        Ok(run.summary)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use downbeat_core::{ComponentId, Lab, Nanos, OpId, TestId};
    use downbeat_model::{Input, Model};
    use downbeat_operations::{Lifecycle, Op};
    use downbeat_stage::Backend;
    use downbeat_store::rows::EventRow;
    use downbeat_store::{Names, table};

    use super::*;
    use crate::{Inputs, ProgressLine};

    struct Nobody;

    impl Audience for Nobody {
        fn tell(&self, _: News) {}

        fn progress_line<'a>(&self, _: &'a Lab) -> Option<ProgressLine<'a>> {
            None
        }
    }

    /// A model with a bug in `ping`.
    struct Buggy(Model);

    impl Backend for Buggy {
        type Input = Input;

        fn perform(&mut self, id: OpId, test: TestId, op: Op) {
            assert!(op != Lifecycle::Ping.into(), "a planted bug");
            self.0.perform(id, test, op);
        }

        fn cancel(&mut self, id: OpId) {
            self.0.cancel(id);
        }

        fn receive(&mut self, input: Input) {
            self.0.receive(input);
        }

        fn recover(&mut self) {
            self.0.recover();
        }
    }

    /// Plays a score on the built-in classroom, and gives its folder too.
    fn play(text: &str, stage: impl FnOnce(&Arc<Lab>, Nanos) -> Simulation) -> (Summary, tempfile::TempDir) {
        let dir = tempfile::tempdir().unwrap();
        let [score, out] = ["s.score", "out"].map(|name| dir.path().join(name));
        std::fs::write(&score, text).unwrap();
        let checked = &Inputs { score, ..Inputs::default() }.check(Venue::Simulated).unwrap();
        let (conduct, watch) = (&Conduct { allow_losses: true, ..Conduct::default() }, &Watch::default());
        let play = Play { checked, conduct, watch, access: &Access::default(), audience: &Nobody, copying: None };
        let open = async { Ok(stage(&checked.lab, conduct.interval)) };
        (play.on(open, conduct.config(checked, 1), &out).unwrap(), dir)
    }

    #[test]
    fn a_panic_in_the_network_model_ends_the_run_with_whole_files_and_exits_70() {
        let (summary, dir) = play("log('before')\ntest 't' { sleep(1s) }", |lab, interval| {
            let simulation = Simulation::new(lab.clone(), 1, interval);
            // Once it has crossed the air, it is for a node that there is not.
            let nobody = Some(ComponentId(9999));
            simulation.network().inject(lab.groups["student-007"][0], nobody, [0; 100].into());
            simulation
        });
        let reread = downbeat_store::read_summary(&dir.path().join("out")).unwrap();
        assert_eq!([&summary, &reread].map(|it| it.exit_code().number()), [70, 70]);
        assert!(summary.bugs[0].message.contains("out of bounds"), "{}", summary.bugs[0].message);
        let (mut messages, names) = (Vec::new(), &mut Names::default());
        table::read(&dir.path().join("out"), &[], names, |row: EventRow, _| messages.push(row.message)).unwrap();
        assert_eq!((messages.len(), &*messages[0]), (2, "before"));
    }

    #[test]
    fn a_panic_in_one_model_drops_only_that_component_and_exits_70() {
        let (summary, _) = play("[students] ping()\n[students] send(to = server, size = 1KB)", |lab, interval| {
            let buggy = lab.groups["student-007"][0];
            Simulation::with(lab.clone(), 1, interval, |id, model| {
                if id == buggy { Box::new(Buggy(model)) } else { Box::new(model) }
            })
        });
        assert_eq!(
            (summary.exit_code().number(), summary.drops.len(), &summary.drops[0].members[..]),
            (70, 1, &["student-007".to_owned()][..])
        );
        assert!(summary.bugs[0].message.contains("a planted bug"));
        assert_eq!((summary.delivery[0].transfers, summary.delivery[0].failed), (199, 0));
    }
}
