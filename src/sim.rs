//! `downbeat sim`.

use std::path::Path;

use downbeat_conductor::{Config, StepNote};
use downbeat_model::Simulation;
use downbeat_store::{Recorder, RunInfo, Summary};

use crate::Failure;
use crate::inputs::Checked;
use crate::play::{Around, Conduct, Flags, Interrupts, Opening, SIMULATED, drive, play, run_info};

pub fn run(flags: &Flags) -> Result<u8, Failure> {
    play(flags, SIMULATED, async |opening: &Opening| {
        Ok(Simulation::new(opening.lab.clone(), opening.seed, opening.interval))
    })
}

/// One of many dry runs, which leaves no files.
pub fn in_memory(checked: &Checked, conduct: &Conduct, config: Config) -> Result<(Summary, Vec<StepNote>), Failure> {
    quietly(checked, conduct, config, None, |info| info)
}

/// One of many dry runs, with no report and no progress line. `adjust` may change what is recorded of it.
pub fn quietly(
    checked: &Checked,
    conduct: &Conduct,
    config: Config,
    dir: Option<&Path>,
    adjust: impl FnOnce(RunInfo) -> RunInfo,
) -> Result<(Summary, Vec<StepNote>), Failure> {
    let mut conductor = checked.conductor(config.clone())?;
    let (info, lab) = (adjust(run_info(checked, conduct, &config, SIMULATED, conductor.settled())), &checked.lab);
    let recorder = match dir {
        Some(dir) => Recorder::create(dir, info, lab.clone(), &config.presence)?,
        None => Recorder::in_memory(info, lab.clone(), &config.presence),
    };
    let run = downbeat_stage::block_on_virtual(async {
        let mut stage = Simulation::new(lab.clone(), config.seed, conduct.interval);
        drive(
            &mut conductor,
            &mut stage,
            recorder,
            Around { dir, interrupts: dir.map(|_| Interrupts::listen()), ..Around::default() },
        )
        .await
    })?;
    Ok((run.summary, conductor.take_notes()))
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use downbeat_core::{OpId, TestId};
    use downbeat_model::{Input, Model};
    use downbeat_operations::Op;
    use downbeat_stage::Backend;

    use super::*;

    /// A model with a bug in `ping`.
    struct Buggy(Model);

    impl Backend for Buggy {
        type Input = Input;

        fn perform(&mut self, id: OpId, test: TestId, op: Op) {
            assert!(op != Op::Ping, "a planted bug");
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

    #[test]
    fn a_panic_in_one_model_drops_only_that_component_and_exits_70() {
        let dir = tempfile::tempdir().unwrap();
        let [score, out] = ["s.score", "out"].map(|name| dir.path().join(name).display().to_string());
        std::fs::write(&score, "[students] ping()\n[students] send(to = server, size = 1KB)").unwrap();
        let cli = crate::Cli::parse_from(["downbeat", "sim", &score, "--out", &out, "--allow-losses"]);
        let crate::Command::Sim(flags) = cli.command else { unreachable!() };
        let code = play(&flags, SIMULATED, async |opening: &Opening| {
            let buggy = opening.lab.groups["student-007"][0];
            Ok(Simulation::with(opening.lab.clone(), opening.seed, opening.interval, |id, model| {
                if id == buggy { Box::new(Buggy(model)) } else { Box::new(model) }
            }))
        });
        let summary = downbeat_store::read_summary(Path::new(&out)).unwrap();
        assert_eq!(
            (code.unwrap(), summary.drops.len(), &summary.drops[0].members[..]),
            (70, 1, &["student-007".to_owned()][..])
        );
        assert!(summary.bugs[0].message.contains("a planted bug"));
        assert_eq!((summary.delivery[0].transfers, summary.delivery[0].failed), (199, 0));
    }
}
