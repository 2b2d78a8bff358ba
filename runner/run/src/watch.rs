//! `--watch`, and the API that every real run serves: starting it, answering it, and pacing a dry run for it.

use std::net::TcpListener;
use std::path::Path;

use downbeat_conductor::Conductor;
use downbeat_core::Nanos;
use downbeat_core::record::Mode;
use downbeat_live::{About, Live, Question, ScoreFile};
use tokio::time::Instant;

use crate::{Audience, Checked, Error, News};

/// The longest that a watched dry run goes without answering, on the wall clock.
const STRIDE: Nanos = Nanos::millis(50);

#[derive(Clone, Default)]
pub struct Watch {
    /// Whether the link to the live page is wanted. A dry run then keeps pace with the clock.
    pub watch: bool,
    /// `None` is any free one.
    pub port: Option<u16>,
    /// How many times faster than the clock a watched dry run goes.
    pub speed: Option<f64>,
}

impl Watch {
    /// Takes the port, before the lab is touched.
    pub(crate) fn bind(&self, mode: Mode, audience: &dyn Audience) -> Result<Option<TcpListener>, Error> {
        match (mode == Mode::Simulated, self) {
            (false, Self { speed: Some(_), .. }) => Err(Error::SpeedOfRealRun),
            (true, Self { watch: false, port: None, .. }) => Ok(None),
            (true, Self { watch: false, .. }) => Err(Error::PortWithoutWatch),
            _ => self.do_without(audience, downbeat_http::bind(self.port.unwrap_or(0))),
        }
    }

    pub(crate) fn serve(
        &self,
        listener: TcpListener,
        checked: &Checked,
        run_id: &str,
        dir: &Path,
        audience: &dyn Audience,
    ) -> Result<Option<Live>, Error> {
        let files = checked.program.file_names.iter();
        let files =
            files.map(|(id, name)| ScoreFile { name: name.to_string(), text: checked.sources[*id].text.clone() });
        let live = self.do_without(
            audience,
            dir.canonicalize().and_then(|folder| {
                let (score, lab, folder) =
                    (checked.name.clone(), checked.lab.name.clone(), folder.to_string_lossy().into());
                let about = About { run_id: run_id.into(), score, lab, mode: checked.venue.mode(), folder };
                Live::start(listener, about, files.collect(), checked.lab.clone())
            }),
        )?;
        live.iter().filter(|_| self.watch).for_each(|live| audience.tell(News::Watchable(&live.card)));
        Ok(live)
    }

    /// A night's run is not given up for an API that nobody asked for.
    fn do_without<T>(&self, audience: &dyn Audience, attempt: std::io::Result<T>) -> Result<Option<T>, Error> {
        match attempt {
            Ok(done) => return Ok(Some(done)),
            Err(why) if self.watch || self.port.is_some() => return Err(Error::Api { port: self.port, why }),
            Err(why) => audience.tell(News::NoApi(&why)),
        }
        Ok(None)
    }

    pub(crate) fn pace(&self, mode: Mode) -> Option<Pace> {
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
