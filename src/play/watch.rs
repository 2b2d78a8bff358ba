//! `--watch`, and the API that every real run serves: starting it, answering it, and pacing a dry run for it.

use std::io::IsTerminal;
use std::net::TcpListener;
use std::path::Path;

use downbeat_conductor::Conductor;
use downbeat_core::Nanos;
use downbeat_core::record::Mode;
use downbeat_live::{About, Live, Question, ScoreFile};
use tokio::time::Instant;

use crate::Failure;
use crate::inputs::Checked;

/// The longest that a watched dry run goes without answering, on the wall clock.
const STRIDE: Nanos = Nanos::millis(50);

#[derive(clap::Args, Clone, Default)]
pub struct Watch {
    /// Prints the link to the live page. A dry run then serves the page and `ctl`, and keeps pace with the clock.
    #[arg(long)]
    watch: bool,
    /// The loopback port of the page and the API [default: any free one].
    #[arg(long)]
    port: Option<u16>,
    /// With --watch: how many times faster than the clock a dry run goes [default: 1].
    #[arg(long, value_name = "N", requires = "watch", value_parser = speed)]
    speed: Option<f64>,
}

fn speed(text: &str) -> Result<f64, &'static str> {
    let speed = text.trim_end_matches('x').parse().ok().filter(|speed| (0.001..=1e9).contains(speed));
    speed.ok_or("write a number from 0.001 up, such as 60 for a minute each second")
}

impl Watch {
    /// Takes the port, before the lab is touched.
    pub(super) fn bind(&self, mode: Mode) -> Result<Option<TcpListener>, Failure> {
        match (mode == Mode::Simulated, self) {
            (false, Self { speed: Some(_), .. }) => Err(Failure::Input("only a dry run has a --speed".into())),
            (true, Self { watch: false, port: None, .. }) => Ok(None),
            (true, Self { watch: false, .. }) => Err(Failure::Input("a dry run needs --watch to use --port".into())),
            _ => self.do_without(downbeat_http::bind(self.port.unwrap_or(0))),
        }
    }

    pub(super) fn serve(
        &self,
        listener: TcpListener,
        checked: &Checked,
        mode: Mode,
        run_id: &str,
        dir: &Path,
    ) -> Result<Option<Live>, Failure> {
        let files = checked.program.file_names.iter();
        let files =
            files.map(|(id, name)| ScoreFile { name: name.to_string(), text: checked.sources[*id].text.clone() });
        let live = self.do_without(dir.canonicalize().and_then(|folder| {
            let (score, lab, folder) =
                (checked.name.clone(), checked.lab.name.clone(), folder.to_string_lossy().into());
            let about = About { run_id: run_id.into(), score, lab, mode, folder };
            Live::start(listener, about, files.collect(), checked.lab.clone())
        }))?;
        match &live {
            Some(live) if self.watch && std::io::stderr().is_terminal() => eprintln!("Watch: {}", live.card.link()),
            // Others may read the file or the CI log that this goes to.
            Some(live) if self.watch => eprintln!("Watch: {}, by the link from `downbeat ctl link`", live.card.url),
            _ => {}
        }
        Ok(live)
    }

    /// A night's run is not given up for an API that nobody asked for.
    fn do_without<T>(&self, attempt: std::io::Result<T>) -> Result<Option<T>, Failure> {
        match attempt {
            Ok(done) => return Ok(Some(done)),
            Err(why) if self.watch || self.port.is_some() => {
                let port = self.port.map_or(String::new(), |port| format!(" on port {port}"));
                return Err(Failure::Lab(format!("cannot serve the run's API{port}: {why}")));
            }
            Err(why) => eprintln!("warning: `ctl` cannot reach this run: {why}"),
        }
        Ok(None)
    }

    pub(super) fn pace(&self, mode: Mode) -> Option<Pace> {
        (self.watch && mode == Mode::Simulated).then(|| Pace { speed: self.speed.unwrap_or(1.0), due: Instant::now() })
    }
}

/// Holds virtual time to a multiple of the wall clock.
pub struct Pace {
    speed: f64,
    /// When the wall clock catches up.
    due: Instant,
}

impl Pace {
    /// How far virtual time may go at once.
    pub fn stride(&self) -> Nanos {
        STRIDE.scaled(self.speed)
    }

    /// Waits until `passed` of virtual time has had its share of the wall clock. Lost time is not made up.
    pub async fn keep(&mut self, passed: Nanos) {
        let now = Instant::now();
        self.due = (self.due + passed.scaled(1.0 / self.speed).to_std()).max(now - STRIDE.to_std());
        // A timer takes a millisecond, and a busy score comes here far more often.
        if self.due > now + STRIDE.to_std() / 10 {
            tokio::time::sleep_until(self.due).await;
        }
    }
}

/// Answers the questions that are waiting. Call it straight after `advance`.
pub fn attend(live: &mut Live, conductor: &mut Conductor, now: Nanos) {
    for question in live.take_questions() {
        match question {
            Question::Look(reply) => drop(reply.send(conductor.snapshot())),
            Question::Steer(steer, reply) if !reply.is_closed() && !conductor.is_finished() => {
                let _ = reply.send(conductor.steer(steer));
                conductor.advance(now, []);
            }
            Question::Steer(..) => {}
        }
    }
}
