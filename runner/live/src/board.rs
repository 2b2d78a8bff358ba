//! What the run's thread and the server's share.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use downbeat_core::record::{Record, Verdict};
use downbeat_core::steer::Snapshot;
use downbeat_core::{Lab, Name};
use downbeat_http::Token;
use tokio::sync::mpsc;

use crate::history::History;
use crate::log::{CONDUCTOR, Line};
use crate::usage::Usage;
use crate::{About, Question, ScoreFile, Status};

pub struct Board {
    pub token: Token,
    pub about: About,
    pub files: Vec<ScoreFile>,
    pub lab: Arc<Lab>,
    pub asking: mpsc::Sender<Question>,
    pub history: History,
    /// How things stood when the conductor finished.
    pub last: OnceLock<Snapshot>,
    pub verdict: OnceLock<Verdict>,
    latest: Mutex<Latest>,
}

#[derive(Default)]
pub struct Latest {
    pub usage: Usage,
    /// When somebody last showed that they will ask again.
    pub watched: Option<Instant>,
    steps_done: u64,
    last_step: Option<(Name, u32)>,
}

impl Board {
    pub fn new(
        token: Token,
        about: About,
        files: Vec<ScoreFile>,
        lab: Arc<Lab>,
        asking: mpsc::Sender<Question>,
    ) -> Self {
        let (history, latest) = (History::new(about.folder.clone().into()), Mutex::default());
        Self { token, about, files, lab, asking, history, last: OnceLock::new(), verdict: OnceLock::new(), latest }
    }

    pub fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note(&self, record: &Record) {
        match record {
            Record::Sample(sample) => self.latest().usage.add(sample),
            Record::Step(step) => {
                let mut latest = self.latest();
                latest.steps_done += 1;
                latest.last_step = Some((step.file.clone(), step.line));
            }
            Record::Incident(incident) => self.history.push(Line {
                index: 0,
                time_ns: incident.time,
                component: incident.component.map_or(CONDUCTOR, |id| &self.lab[id].name).into(),
                kind: incident.kind.into(),
                level: incident.level,
                message: incident.message.clone(),
            }),
            _ => {}
        }
    }

    pub fn status(&self, now: Snapshot) -> Status {
        let latest = self.latest();
        let last_step = latest.last_step.as_ref().map(|(file, line)| (file.to_string(), *line));
        let verdict = self.verdict.get().copied();
        Status { about: self.about.clone(), verdict, steps_done: latest.steps_done, last_step, now }
    }

    /// Waits for `linger` if somebody is watching.
    pub fn end(&self, verdict: Verdict, linger: Duration) {
        let _ = self.verdict.set(verdict);
        let watched = self.latest().watched;
        if watched.is_some_and(|then| then.elapsed() < 2 * linger) {
            std::thread::sleep(linger);
        }
    }
}
