//! The agent: it carries out operations on one real machine, for the one run that holds it.
//!
//! It is one thread. Each component that the run has claimed is a [`member::Member`], whose session outlives
//! any one connection, and whose end takes away everything that the run did to the machine.
//!
//! `server` admits members. A member's `dispatch` hands each job to `processes`, `files`, `traffic`, `network` or
//! the `meter`. Those know nothing of the member: they get a `clock`, a `reporter` and their `job`. `network`
//! and the `meter` reach radios through `wifi`.

mod adapter;
mod addresses;
mod agent;
mod callers;
mod clock;
mod dispatch;
mod endpoint;
mod files;
mod grace;
mod host;
mod job;
mod journal;
mod lease;
mod member;
mod meter;
mod network;
mod processes;
mod reporter;
mod server;
mod tool;
mod traffic;
mod wifi;

use std::cell::RefCell;
use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use downbeat_platform::machine::REBOOT;
use downbeat_platform::{StopSignals, Trees};
pub use downbeat_platform::{is_reaper, serve_as_reaper};
use downbeat_protocol::keys::{self, Key};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::agent::Agent;
pub use crate::agent::Reach;
pub use crate::endpoint::inherited_variables;
pub use crate::host::describe as describe_host;

pub struct Config {
    pub listen: SocketAddr,
    /// A socket that is bound to `listen` already.
    pub bound: Option<std::net::TcpListener>,
    pub key: Key,
    /// Holds a working folder for each component.
    pub folder: PathBuf,
    pub reach: Reach,
    /// A command that calls [`recover`] on `folder`.
    pub recovery: Vec<OsString>,
}

/// Why an agent ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Signalled,
    Rebooted,
    InputClosed,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Key(#[from] keys::Error),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error("cannot use the folder {}: {}", .0.display(), .1)]
    Folder(PathBuf, io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Serves conductors until it is told to stop, and then cleans up. `ready` learns the address that it listens on.
pub fn serve(config: Config, ready: impl FnOnce(SocketAddr) + 'static) -> Result<Exit, Error> {
    downbeat_platform::raise_open_files();
    block_on(async move {
        let Config { listen, bound, key, folder, reach, recovery } = config;
        let acceptor = key.acceptor()?;
        let listener = match bound {
            Some(bound) => bound.set_nonblocking(true).and_then(|()| TcpListener::from_std(bound)),
            None => TcpListener::bind(listen).await,
        };
        let listener = listener.map_err(|why| Error::Listen(listen, why))?;
        let unusable = |why| Error::Folder(folder.clone(), why);
        let folder = std::fs::create_dir_all(&folder).and_then(|()| std::path::absolute(&folder)).map_err(unusable)?;
        journal::recover(&folder).await;
        let (instance, address) = (downbeat_protocol::random(), listener.local_addr()?);
        // A throw-away agent has no successor to clear one.
        let cgroup = downbeat_platform::own_cgroup().filter(|_| !matches!(reach, Reach::Throwaway));
        let cgroup = cgroup.map(|own| own.join(format!("downbeat-{instance:016x}")));
        let agent = Rc::new(Agent {
            trees: Rc::new(Trees::new(cgroup.clone())),
            journal: Rc::new(journal::Journal::create(&folder, instance, cgroup, recovery).map_err(unusable)?),
            port: address.port(),
            clock: clock::SteadyClock::start(),
            lease: RefCell::default(),
            endpoint: Rc::default(),
            rebooting: CancellationToken::new(),
            reach,
            folder,
            instance,
        });
        let server = server::Server::new(agent.clone());
        let mut signals = StopSignals::catch()?;
        ready(address);
        let exit = tokio::select! {
            never = server.accept(listener, acceptor) => match never {},
            () = signals.next() => Exit::Signalled,
            () = agent.rebooting.cancelled() => Exit::Rebooted,
            () = input_closed(), if matches!(agent.reach, Reach::Throwaway) => Exit::InputClosed,
        };
        server.dismiss(|_| true).await;
        agent.journal.close().await;
        Ok(exit)
    })?
}

/// Kills the processes, and undoes the changes, that agents which died in `folder` left behind.
pub fn recover(folder: &Path) -> Result<(), Error> {
    let folder = folder.to_owned();
    Ok(block_on(async move { journal::recover(&folder).await })?)
}

/// `future` runs as a task, since the outermost future is polled whenever any task wakes.
fn block_on<F: Future + 'static>(future: F) -> io::Result<F::Output> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let output = tokio::task::LocalSet::new().block_on(&runtime, async { tokio::task::spawn_local(future).await });
    // A thread may still be waiting for input.
    runtime.shutdown_background();
    Ok(output.unwrap_or_else(|failed| std::panic::resume_unwind(failed.into_panic())))
}

async fn input_closed() {
    let _ = tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())).await;
}
