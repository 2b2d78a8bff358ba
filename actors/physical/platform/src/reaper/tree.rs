//! The agent's side.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, send, sendmsg};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;

use super::cgroup;
use super::orders::{ANCILLARY, NAME, Notice, Order, decode, encode};
use crate::group::Pipes;
use crate::launch::{Exit, Launch, Progress};
use crate::machine::IS_LINUX;

/// How many reapers are kept for later trees.
const IDLE: usize = 8;

/// Starts trees of processes.
pub struct Trees {
    cgroup: Option<PathBuf>,
    idle: RefCell<Vec<Tree>>,
    spare: RefCell<Option<JoinHandle<io::Result<Tree>>>>,
}

/// A process and all that descends from it. Dropping it kills whatever is left.
pub struct Tree {
    socket: UnixStream,
    unread: Vec<u8>,
    /// Present until it is dropped.
    reaper: Option<Child>,
    cgroup: Option<PathBuf>,
    /// The first process, while it runs.
    leader: Option<Pid>,
    empty: bool,
}

impl Trees {
    /// Each reaper gets a cgroup under `cgroup`, if the system lets it.
    pub fn new(cgroup: Option<PathBuf>) -> Self {
        Self { cgroup, idle: RefCell::default(), spare: RefCell::default() }
    }

    /// Has a reaper ready for the next tree, since entering a cgroup can take the kernel tens of milliseconds.
    pub fn prepare(&self) {
        if self.cgroup.is_some() && self.idle.borrow().is_empty() {
            self.spare.borrow_mut().get_or_insert_with(|| tokio::spawn(Tree::hire(self.cgroup.clone())));
        }
    }

    async fn reaper(&self) -> io::Result<Tree> {
        if let Some(idle) = std::iter::from_fn(|| self.idle.borrow_mut().pop()).find_map(Tree::if_alive) {
            return Ok(idle);
        }
        if let Some(spare) = self.spare.take()
            && let Some(spare) = spare.await?.ok().and_then(Tree::if_alive)
        {
            return Ok(spare);
        }
        Tree::hire(self.cgroup.clone()).await
    }

    pub async fn spawn(&self, launch: Launch) -> io::Result<(Tree, Pipes)> {
        let mut tree = self.reaper().await?;
        let ((stdout, their_out), (stderr, their_err)) = (io::pipe()?, io::pipe()?);
        let (their_in, stdin) = launch.input.then(io::pipe).transpose()?.unzip();
        let theirs = [their_out.into(), their_err.into()].into_iter().chain(their_in.map(OwnedFd::from));
        tree.launch(launch, theirs.collect()).await?;
        match tree.notice().await? {
            Notice::Started { pid } => (tree.leader, tree.empty) = (Pid::from_raw(pid), false),
            Notice::Refused(why) => {
                self.recycle(tree);
                return Err(io::Error::other(why));
            }
            Notice::Exited { .. } | Notice::Emptied => unreachable!("an idle reaper holds nothing"),
        }
        let pipes = Pipes {
            stdin: stdin.map(|pipe| ChildStdin::from_std(OwnedFd::from(pipe).into())).transpose()?,
            stdout: Some(ChildStdout::from_std(OwnedFd::from(stdout).into())?),
            stderr: Some(ChildStderr::from_std(OwnedFd::from(stderr).into())?),
        };
        self.prepare();
        Ok((tree, pipes))
    }

    /// Keeps an emptied tree's reaper for the next, since starting one costs more than most commands.
    pub fn recycle(&self, tree: Tree) {
        let mut idle = self.idle.borrow_mut();
        if tree.empty && idle.len() < IDLE {
            idle.push(tree);
        }
    }

    /// Lets the idle reapers end.
    pub fn retire(&self) {
        self.idle.take();
        self.spare.take();
    }
}

impl Tree {
    /// Starts a reaper, which holds nothing yet.
    async fn hire(parent: Option<PathBuf>) -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        // The file may have been replaced since this process started.
        let mut command = Command::new(if IS_LINUX { "/proc/self/exe".into() } else { std::env::current_exe()? });
        command.arg0(OsStr::from_bytes(NAME.to_bytes())).process_group(0);
        let reaper = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn()?;
        let pid = reaper.id().expect("nobody has waited for it yet");
        let cgroup = if let Some(parent) = &parent { cgroup::enclose(parent, pid).await } else { None };
        let socket = UnixStream::from_std(ours)?;
        Ok(Self { socket, unread: Vec::new(), reaper: Some(reaper), cgroup, leader: None, empty: true })
    }

    /// Waits for what happens next, and loses nothing by being dropped. It fails if the reaper has been killed.
    pub async fn progress(&mut self) -> io::Result<Progress> {
        match self.notice().await {
            Ok(Notice::Exited { wait_status, by_itself }) => {
                self.leader = None;
                Ok(Progress::Exited(Exit { status: ExitStatus::from_raw(wait_status), by_itself }))
            }
            Ok(Notice::Emptied) => {
                self.empty = true;
                Ok(Progress::Emptied)
            }
            Ok(Notice::Started { .. } | Notice::Refused(_)) => unreachable!("it has started"),
            Err(why) => {
                if let Some(leader) = self.leader.take() {
                    let _ = kill_process_group(leader, Signal::KILL);
                }
                Err(why)
            }
        }
    }

    /// Asks it to end, where the system has a way to ask.
    pub fn terminate(&mut self) {
        self.order(&Order::Terminate);
    }

    pub fn kill(&mut self) {
        self.order(&Order::Kill);
    }

    /// The socket has room for it, unless the reaper has gone, which `progress` tells.
    fn order(&self, order: &Order) {
        let _ = send(&self.socket, &encode(order), SendFlags::empty());
    }

    fn if_alive(mut self) -> Option<Self> {
        matches!(self.reaper.as_mut()?.try_wait(), Ok(None)).then_some(self)
    }

    async fn launch(&mut self, launch: Launch, pipes: Vec<OwnedFd>) -> io::Result<()> {
        let (bytes, pipes) = (encode(&Order::Launch(launch)), Vec::from_iter(pipes.iter().map(AsFd::as_fd)));
        let first_part = || {
            let mut room = [MaybeUninit::uninit(); ANCILLARY];
            let mut control = SendAncillaryBuffer::new(&mut room);
            control.push(SendAncillaryMessage::ScmRights(&pipes));
            Ok(sendmsg(&self.socket, &[IoSlice::new(&bytes)], &mut control, SendFlags::empty())?)
        };
        let sent = self.socket.async_io(Interest::WRITABLE, first_part).await?;
        self.socket.write_all(&bytes[sent..]).await
    }

    async fn notice(&mut self) -> io::Result<Notice> {
        loop {
            if let Some(notice) = decode(&mut self.unread) {
                return Ok(notice);
            }
            if !matches!(self.socket.read_buf(&mut self.unread).await, Ok(1..)) {
                return Err(io::Error::other(format!("its {} was killed", NAME.to_string_lossy())));
            }
        }
    }
}

impl Drop for Tree {
    /// The reaper sees its socket close, and ends its tree and itself.
    fn drop(&mut self) {
        let (reaper, cgroup) = (self.reaper.take(), self.cgroup.take());
        if let (Some(mut reaper), Ok(runtime)) = (reaper, tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move {
                if let Some(cgroup) = cgroup {
                    cgroup::clear_cgroup(&cgroup).await;
                    // The last one takes their parent with it.
                    let _ = cgroup.parent().map(std::fs::remove_dir);
                }
                reaper.wait().await
            });
        }
    }
}
