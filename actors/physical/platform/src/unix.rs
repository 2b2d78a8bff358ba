//! Linux and macOS.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::net::Ipv4Addr;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, User};
use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessGroup};
use tokio::process::Command;
use tokio::signal::unix::{self, SignalKind};

/// The children whose exit status somebody waits for, as against adopted orphans.
static OWNED: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
static JANITORS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

fn locked(set: &Mutex<BTreeSet<u32>>) -> MutexGuard<'_, BTreeSet<u32>> {
    set.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn own(pid: u32) {
    locked(&OWNED).insert(pid);
}

pub(crate) fn disown(pid: u32) {
    locked(&OWNED).remove(&pid);
}

pub(crate) fn contain(command: &mut CommandWrap) -> &mut CommandWrap {
    command.wrap(ProcessGroup::leader())
}

pub(crate) fn terminate(child: &mut dyn ChildWrapper) {
    let _ = child.signal(Signal::SIGTERM as i32);
}

pub(crate) async fn emptied(_: &mut dyn ChildWrapper, leader: u32) {
    while killpg(Pid::from_raw(leader as i32), None).is_ok() {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// See proc_tid_children(5). Only Linux has it.
fn children(pid: u32) -> Option<Vec<u32>> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
    let lists = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    Some(lists.reduce(|all, list| all + &list)?.split_whitespace().filter_map(|pid| pid.parse().ok()).collect())
}

pub(crate) fn descendants() -> Option<Vec<u32>> {
    let mut found = children(std::process::id())?;
    found.retain(|pid| !locked(&JANITORS).contains(pid));
    let mut next = 0;
    while let Some(&pid) = found.get(next) {
        found.extend(children(pid).unwrap_or_default());
        next += 1;
    }
    Some(found)
}

/// Makes this process the parent of its orphaned descendants, so that none escapes it, and reaps them for ever.
pub async fn adopt_orphans() -> io::Result<()> {
    if children(std::process::id()).is_none() {
        return Ok(());
    }
    let mut ended = unix::signal(SignalKind::child())?;
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true)?;
    while ended.recv().await.is_some() {
        // An orphan can wait a moment, and the answer of a process that has just ended should not.
        tokio::time::sleep(Duration::from_millis(20)).await;
        for pid in children(std::process::id()).unwrap_or_default() {
            if !locked(&OWNED).contains(&pid) {
                let _ = waitpid(Pid::from_raw(pid as i32), Some(WaitPidFlag::WNOHANG));
            }
        }
    }
    Ok(())
}

/// A small process that outlives this one, to clean up if it is killed.
pub struct Janitor {
    _waiting: Child,
}

impl Janitor {
    /// Runs `command` once this process has ended, if `evidence` still exists then.
    pub fn hire(evidence: &Path, command: &[OsString]) -> io::Result<Self> {
        let mut shell = std::process::Command::new("/bin/sh");
        shell.args(["-c", r#"read -r _; [ -e "$0" ] && exec "$@""#]).arg(evidence).args(command);
        let child = detach(&mut shell).stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
        locked(&JANITORS).insert(child.id());
        Ok(Self { _waiting: child })
    }
}

/// Keeps the terminal's Ctrl-C from reaching the process.
pub fn detach(command: &mut std::process::Command) -> &mut std::process::Command {
    command.process_group(0)
}

/// Runs `script` with `args` as `$1` and so on.
pub fn shell(script: &str, args: &[String]) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "--", script, "sh"]).args(args);
    command
}

pub(crate) fn user_name() -> Option<String> {
    Some(User::from_uid(nix::unistd::getuid()).ok()??.name)
}

pub fn run_as(command: &mut Command, name: &str) -> io::Result<()> {
    let user = User::from_name(name)?.ok_or_else(|| io::Error::other("there is no such user"))?;
    command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    command.env("HOME", user.dir).env("USER", name).env("LOGNAME", name);
    Ok(())
}

pub fn exit_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Raises the soft limit on open files as far as the hard one allows.
pub fn raise_open_files() {
    // macOS refuses more than OPEN_MAX, whatever the hard limit says.
    let most = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard.min(most).max(soft), hard);
    }
}

/// Creates a file that only its owner can read. It must not exist yet.
pub fn private_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

/// Whether a file is this user's, and closed to all others.
pub fn is_private(metadata: &Metadata) -> bool {
    metadata.uid() == nix::unistd::geteuid().as_raw() && metadata.mode() & 0o077 == 0
}

/// Gives a file a second name.
pub fn link_file(file: &Path, name: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(file, name)
}

pub fn file_mode(metadata: &Metadata) -> Option<u32> {
    Some(metadata.permissions().mode() & 0o777)
}

pub fn set_file_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode & 0o777))
}

/// What a socket binds, to hear one multicast group.
pub fn group_bind_address(group: Ipv4Addr) -> Ipv4Addr {
    group
}

/// Ctrl-C and SIGTERM, which no longer end the process once this exists.
pub struct StopSignals([unix::Signal; 2]);

impl StopSignals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self([unix::signal(SignalKind::interrupt())?, unix::signal(SignalKind::terminate())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
