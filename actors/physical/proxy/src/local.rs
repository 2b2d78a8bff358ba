//! Throw-away agents on loopback, each a process of this program with a temporary folder.

use std::any::Any;
use std::cell::RefCell;
use std::io::{self, PipeReader};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use downbeat_core::ComponentId;
use downbeat_protocol::keys::{self, AGENT_FILE, Key, Keys};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::Instant;
use tokio_rustls::TlsConnector;

const PREFIX: &str = "downbeat-local-";
const FAREWELL: Duration = Duration::from_secs(10);

/// Readies the command that starts an emulated component's agent in a folder. It replaces the agent's standard
/// input, and what it gives keeps that open until it is dropped.
pub type Emulator = Rc<dyn Fn(ComponentId, &Path, &mut Command) -> io::Result<Box<dyn Any>>>;

/// What the agents of one run share.
pub(crate) struct Nursery {
    program: PathBuf,
    root: TempDir,
    agent_key: String,
    connector: TlsConnector,
    /// Their standard input. It closes when this process ends, however it ends, and then so do they.
    lifeline: PipeReader,
    held: RefCell<Vec<Box<dyn Any>>>,
    children: RefCell<Vec<Option<Started>>>,
}

/// An agent, and its address once it has said that.
type Started = (Child, Option<SocketAddr>);

pub(crate) struct LocalAgent {
    nursery: Rc<Nursery>,
    index: usize,
    emulated: Option<(ComponentId, Emulator)>,
}

impl Nursery {
    pub fn new(program: &Path) -> io::Result<Rc<Self>> {
        let (Keys { conductor, agent }, (lifeline, held)) = (Keys::generate(), io::pipe()?);
        Ok(Rc::new(Self {
            program: program.to_owned(),
            root: tempfile::Builder::new().prefix(PREFIX).tempdir()?,
            agent_key: agent,
            connector: Key { path: PathBuf::new(), text: conductor }.connector().map_err(io::Error::other)?,
            lifeline,
            held: RefCell::new(vec![Box::new(held)]),
            children: RefCell::default(),
        }))
    }

    /// It starts when it is first dialled.
    pub fn agent(self: &Rc<Self>) -> LocalAgent {
        let mut children = self.children.borrow_mut();
        children.push(None);
        LocalAgent { nursery: self.clone(), index: children.len() - 1, emulated: None }
    }

    pub fn emulated(self: &Rc<Self>, id: ComponentId, emulator: &Emulator) -> LocalAgent {
        LocalAgent { emulated: Some((id, emulator.clone())), ..self.agent() }
    }

    pub async fn close(&self) {
        self.held.take();
        let deadline = Instant::now() + FAREWELL;
        for (mut child, _) in self.children.take().into_iter().flatten() {
            while matches!(child.try_wait(), Ok(None)) && Instant::now() < deadline {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
            let _ = child.kill().and_then(|()| child.wait());
        }
        let _ = std::fs::remove_dir_all(self.root.path());
    }
}

impl LocalAgent {
    pub fn connector(&self) -> &TlsConnector {
        &self.nursery.connector
    }

    /// Starts the agent if it is not running, as a machine's service manager would.
    pub async fn address(&self) -> io::Result<SocketAddr> {
        let nursery = &self.nursery;
        let closed = || io::Error::other("the run is over");
        if let Some((child, address)) = nursery.children.borrow_mut().get_mut(self.index).ok_or_else(closed)? {
            match (child.try_wait()?, address) {
                (None, Some(address)) => return Ok(*address),
                _ => child.kill().and_then(|()| child.wait()).map(drop)?,
            }
        }
        let folder = nursery.root.path().join(self.index.to_string());
        if !folder.exists() {
            std::fs::create_dir_all(&folder)?;
            keys::write_private(&folder.join(AGENT_FILE), &nursery.agent_key).map_err(io::Error::other)?;
        }
        let mut command = Command::new(&nursery.program);
        command
            .args(["agent", "--throwaway", "--listen", "127.0.0.1:0", "--keys"])
            .arg(&folder)
            .arg("--dir")
            .arg(&folder);
        command.stdin(nursery.lifeline.try_clone()?).stdout(Stdio::piped());
        if let Some((id, emulator)) = &self.emulated {
            nursery.held.borrow_mut().push(emulator(*id, &folder, &mut command)?);
        }
        let mut child = downbeat_platform::detach(&mut command).spawn()?;
        drop(command);
        let stdout = tokio::process::ChildStdout::from_std(child.stdout.take().expect("it is piped"))?;
        nursery.children.borrow_mut()[self.index] = Some((child, None));
        let line = BufReader::new(stdout).lines().next_line().await?.unwrap_or_default();
        let address = line.rsplit(' ').next().and_then(|word| word.parse().ok());
        if let Some(Some((_, known))) = nursery.children.borrow_mut().get_mut(self.index) {
            *known = address;
        }
        address.ok_or_else(|| io::Error::other("it ended at once"))
    }
}

/// For a throw-away agent whose conductor has gone: removes its folder, and the last one removes their parent.
pub fn discard(folder: &Path) {
    let ours = |root: &&Path| root.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX));
    if let Some(root) = folder.parent().filter(ours) {
        let _ = std::fs::remove_dir_all(folder).and_then(|()| std::fs::remove_dir(root));
    }
}
