//! The reaper's side.

use std::collections::HashSet;
use std::io::{self, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use rustix::process::{getpgid, kill_process, kill_process_group, test_kill_process_group, wait, waitid};
use signal_hook::consts::{SIGCHLD, SIGINT, SIGKILL, SIGTERM};

use super::orders::{ANCILLARY, HEADER, NAME, Notice, Order, decode, encode};
use crate::launch::Launch;
use crate::machine::IS_LINUX;

/// No signal tells of an adoption, so a tree that is being ended is looked at this often.
const LOOK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// How long the news of a start waits for the news of the exit, which saves waking the agent twice for a quick command.
const QUICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 3_000_000 };
/// How long a reaper whose agent has gone keeps trying to kill what does not die.
const PERSISTENCE: Duration = Duration::from_secs(10);

/// Whether an agent started this process to [`serve_as_reaper`].
pub fn is_reaper() -> bool {
    std::env::args_os().next().is_some_and(|name| name.as_encoded_bytes() == NAME.to_bytes())
}

/// Holds one tree after another, until its agent has gone.
pub fn serve_as_reaper() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        rustix::thread::set_name(NAME)?;
    }
    let mut agent = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (mut signals, wake) = UnixStream::pair()?;
    // The last two only wake it: it must outlive an agent that gets them too.
    for signal in [SIGCHLD, SIGINT, SIGTERM] {
        signal_hook::low_level::pipe::register(signal, wake.try_clone()?)?;
    }
    let (mut held, mut notices) = (None::<Held>, Vec::new());
    loop {
        let mut ready = [PollFd::new(&agent, PollFlags::IN), PollFd::new(&signals, PollFlags::IN)];
        let look = held.as_ref().filter(|held| held.is_polled()).map(|_| &LOOK);
        match poll(&mut ready, if notices.is_empty() { look } else { Some(&QUICK) }) {
            Ok(_) => {}
            Err(Errno::INTR) => continue,
            Err(_) => break,
        }
        let [ordered, signalled] = ready.map(|file| !file.revents().is_empty());
        if signalled {
            let _ = signals.read(&mut [0; 64]);
        }
        // This comes first, so that an order is not taken for the cause of what has happened already.
        held.take_if(|held| !held.reap(&mut notices));
        if ordered {
            match (receive(&mut agent), &mut held) {
                (None, _) => break,
                (Some((Order::Launch(launch), pipes)), _) => {
                    let in_background = launch.in_background;
                    held = Held::launch(launch, pipes, &mut notices);
                    if held.is_some() && !in_background {
                        continue;
                    }
                }

                (Some((Order::Terminate, _)), Some(held)) => held.terminate(),
                (Some((Order::Kill, _)), Some(held)) => held.kill(),
                (Some(_), None) => {}
            }
        } else if let Some(held) = &mut held {
            held.press();
        }
        if agent.write_all(&std::mem::take(&mut notices)).is_err() {
            break;
        }
    }
    let deadline = Instant::now() + PERSISTENCE;
    while let Some(tree) = held.as_mut().filter(|_| Instant::now() < deadline) {
        tree.kill();
        let _ = poll(&mut [], Some(&LOOK));
        held.take_if(|held| !held.reap(&mut notices));
    }
    super::cgroup::leave();
    Ok(())
}

/// The next order and the files that came with it, or nothing once the agent has gone.
fn receive(agent: &mut UnixStream) -> Option<(Order, Vec<OwnedFd>)> {
    let (mut room, mut header) = ([MaybeUninit::uninit(); ANCILLARY], [0; HEADER]);
    let mut control = RecvAncillaryBuffer::new(&mut room);
    let count = recvmsg(&*agent, &mut [IoSliceMut::new(&mut header)], &mut control, RecvFlags::empty()).ok()?.bytes;
    let mut files = Vec::new();
    if let Some(RecvAncillaryMessage::ScmRights(sent)) = control.drain().next() {
        files.extend(sent);
    }
    files.iter().try_for_each(|file| fcntl_setfd(file, FdFlags::CLOEXEC)).ok()?;
    agent.read_exact(&mut header[count..]).ok()?;
    let mut bytes = header.to_vec();
    bytes.resize(HEADER + u32::from_ne_bytes(header) as usize, 0);
    agent.read_exact(&mut bytes[HEADER..]).ok()?;
    Some((decode(&mut bytes)?, files))
}

/// The tree that a reaper holds.
///
/// A signal goes only to a child that has not been waited for, or to a group that has one in it. The system gives
/// those numbers to nobody else, so no stranger is ever hit.
struct Held {
    /// The first process, and so its group.
    leader: Pid,
    exited: bool,
    terminated: bool,
    killed: bool,
    /// The processes and groups that have had SIGTERM, which some programs take badly twice.
    asked: HashSet<Pid>,
}

impl Held {
    fn launch(launch: Launch, pipes: Vec<OwnedFd>, notices: &mut Vec<u8>) -> Option<Self> {
        let mut pipes = pipes.into_iter();
        let mut pipe = || pipes.next().map_or_else(Stdio::null, Stdio::from);
        let spawned = launch
            .command()
            .and_then(|mut command| command.stdout(pipe()).stderr(pipe()).stdin(pipe()).process_group(0).spawn());
        let leader = spawned.map(|child| Pid::from_child(&child));
        notices.extend(encode(&match &leader {
            Ok(leader) => Notice::Started { pid: leader.as_raw_nonzero().get() },
            Err(why) => Notice::Refused(why.to_string()),
        }));
        Some(Self { leader: leader.ok()?, exited: false, terminated: false, killed: false, asked: HashSet::new() })
    }

    fn is_polled(&self) -> bool {
        self.terminated || self.killed || self.exited && !IS_LINUX
    }

    /// Waits for the children that have ended, and says whether anything is left.
    fn reap(&mut self, notices: &mut Vec<u8>) -> bool {
        while let Ok(ended) = wait(WaitOptions::NOHANG) {
            let Some((pid, status)) = ended else { return true };
            if pid == self.leader && !std::mem::replace(&mut self.exited, true) {
                // One that was dumping core when it was killed still shows its own signal.
                let by_itself = match status.terminating_signal() {
                    Some(SIGTERM) => !self.terminated,
                    Some(SIGKILL) => !self.killed,
                    Some(_) => true,
                    None => !self.terminated,
                };
                notices.extend(encode(&Notice::Exited { wait_status: status.as_raw(), by_itself }));
            }
        }
        let left = !IS_LINUX && test_kill_process_group(self.leader).is_ok();
        if !left {
            notices.extend(encode(&Notice::Emptied));
        }
        left
    }

    fn terminate(&mut self) {
        self.terminated = true;
        self.begin_to_end();
    }

    fn kill(&mut self) {
        self.killed = true;
        self.begin_to_end();
    }

    /// Most trees are one group, and need no search.
    fn begin_to_end(&mut self) {
        if self.exited { self.press() } else { self.signal(self.leader) }
    }

    /// Signals its present children, if the tree is being ended. Their own children follow as they are adopted.
    fn press(&mut self) {
        if self.terminated || self.killed {
            let children = if IS_LINUX { children() } else { vec![self.leader] };
            children.into_iter().for_each(|child| self.signal(child));
        }
    }

    fn signal(&mut self, child: Pid) {
        let group = getpgid(Some(child)).unwrap_or(child);
        let whole = group == child || group == self.leader;
        let target = if whole { group } else { child };
        if self.killed || !self.asked.contains(&group) && self.asked.insert(target) {
            let signal = if self.killed { Signal::KILL } else { Signal::TERM };
            let _ = if whole { kill_process_group(target, signal) } else { kill_process(target, signal) };
        }
    }
}

/// Not every kernel has /proc/PID/task/TID/children, but each refuses a wait for somebody else's child.
fn children() -> Vec<Pid> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let all = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    all.filter(|&pid| waitid(WaitId::Pid(pid), peek).is_ok()).collect()
}
