//! Linux and macOS.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::net::Ipv4Addr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, ExitStatus, Stdio};

use nix::libc;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::User;
use process_wrap::tokio::{CommandWrap, ProcessGroup};
use tokio::process::Command;
use tokio::signal::unix::{self, SignalKind};

pub(crate) fn contain(command: &mut CommandWrap) -> &mut CommandWrap {
    command.wrap(ProcessGroup::leader())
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

pub(crate) fn run_as(command: &mut std::process::Command, name: &str) -> io::Result<()> {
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

/// The name that these bytes spell, if this system can have it.
pub fn file_name(bytes: &[u8]) -> Option<&OsStr> {
    Some(OsStr::from_bytes(bytes))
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

/// Ctrl-C, SIGTERM and SIGHUP, which no longer end the process once this exists.
pub struct StopSignals {
    interrupt: unix::Signal,
    terminate: unix::Signal,
    hangup: Option<unix::Signal>,
}

impl StopSignals {
    /// SIGHUP, unless this process was started with it ignored, as `nohup` does.
    pub fn hangup() -> Option<libc::c_int> {
        // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
        #[allow(unsafe_code, reason = "no safe wrapper reads a signal's action without changing it")]
        let is_ignored = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
        };
        (!is_ignored).then_some(libc::SIGHUP)
    }

    pub fn catch() -> io::Result<Self> {
        Ok(Self {
            interrupt: unix::signal(SignalKind::interrupt())?,
            terminate: unix::signal(SignalKind::terminate())?,
            hangup: Self::hangup().map(|signal| unix::signal(SignalKind::from_raw(signal))).transpose()?,
        })
    }

    /// A hangup counts only as the first. One lost terminal can send two, from the shell and from the kernel, and
    /// that is not someone who insists.
    pub async fn next(&mut self) {
        let Self { interrupt, terminate, hangup } = self;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            Some(()) = async { hangup.as_mut()?.recv().await } => {}
        }
        *hangup = None;
    }
}
