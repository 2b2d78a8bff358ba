//! The API and the page through which a run is watched and steered.
//!
//! The server has a thread of its own, so a slow or busy client never holds up the conductor. The run hands it
//! records through [`Live::note`], and answers its [`Question`]s between two steps of the conductor.

mod api;
mod board;
mod card;
mod history;
pub mod log;
pub mod stored;
mod usage;
mod view;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use downbeat_core::Lab;
use downbeat_core::record::{Record, Verdict};
use downbeat_core::steer::{Reply, Snapshot, Steer};
use downbeat_http::Token;
use tokio::sync::{mpsc, oneshot};

use board::Board;
pub use card::{Card, live_runs};
pub use view::{About, ScoreFile, Status};

/// How many questions may wait for the conductor. Any more wait in their connections.
const QUESTIONS: usize = 64;
/// How long the server outlasts a run that is being watched, so that its watchers learn how it ended.
const LINGER: Duration = Duration::from_secs(2);

/// What only the conductor can answer.
pub enum Question {
    Look(oneshot::Sender<Snapshot>),
    Steer(Steer, oneshot::Sender<Reply>),
}

/// A run's server. Dropping it ends the server and withdraws its card.
pub struct Live {
    pub card: Card,
    board: Arc<Board>,
    questions: mpsc::Receiver<Question>,
    /// One that ended a wait, and has yet to be taken.
    first: Option<Question>,
    posted: Option<card::Posted>,
    server: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Live {
    pub fn start(listener: TcpListener, about: About, files: Vec<ScoreFile>, lab: Arc<Lab>) -> io::Result<Self> {
        let (token, url) = (Token::generate(), format!("http://{}", listener.local_addr()?));
        let card = Card { url, token: token.secret().into(), folder: about.folder.clone() };
        let posted = Some(card.post()?);
        let ((asking, questions), (stop, stopped)) = (mpsc::channel(QUESTIONS), oneshot::channel());
        let board = Arc::new(Board::new(token, about, files, lab, asking));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build()?;
        let listener = {
            let _within = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        let shared = board.clone();
        let thread = std::thread::Builder::new().name("live".into()).spawn(move || {
            let serving = downbeat_http::serve(listener, async move |request| api::handle(&shared, request).await);
            tokio::task::LocalSet::new().block_on(&runtime, async {
                tokio::select! {
                    never = serving => match never {},
                    _ = stopped => {}
                }
            });
            runtime.shutdown_background();
        })?;
        Ok(Self { card, board, questions, first: None, posted, server: Some((stop, thread)) })
    }

    pub fn note(&self, record: &Record) {
        self.board.note(record);
    }

    /// Waits until there is a question to take.
    pub async fn asked(&mut self) {
        if self.first.is_none() {
            self.first = self.questions.recv().await;
        }
    }

    pub fn take_questions(&mut self) -> impl Iterator<Item = Question> {
        self.first.take().into_iter().chain(std::iter::from_fn(|| self.questions.try_recv().ok()).take(QUESTIONS))
    }

    /// The conductor has finished, and will answer no more.
    pub fn conclude(&mut self, last: Snapshot) {
        let _ = self.board.last.set(last);
        self.questions.close();
        self.take_questions().for_each(drop);
    }

    /// The run's folder is whole.
    pub fn end(mut self, verdict: Verdict) {
        self.posted = None;
        self.board.end(verdict, LINGER);
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.posted = None;
        if let Some((stop, thread)) = self.server.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
