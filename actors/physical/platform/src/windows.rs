//! Windows. Each function does what its namesake in `unix.rs` says.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::net::Ipv4Addr;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::ExitStatus;

use process_wrap::tokio::{CommandWrap, JobObject, KillOnDrop};
use tokio::process::Command;
use tokio::signal::windows;

/// From "Process Creation Flags" in the Win32 documentation.
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

/// With `KillOnDrop`, the system ends the job when its handle closes, even if this process is killed.
pub(crate) fn contain(command: &mut CommandWrap) -> &mut CommandWrap {
    command.wrap(KillOnDrop).wrap(JobObject)
}

/// Job objects end a killed agent's processes, and the next agent undoes its other changes.
pub struct Janitor;

impl Janitor {
    pub fn hire(_: &Path, _: &[OsString]) -> io::Result<Self> {
        Ok(Self)
    }
}

pub fn detach(command: &mut std::process::Command) -> &mut std::process::Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP)
}

/// The arguments travel in the environment, since PowerShell would parse them on its command line.
pub fn shell(script: &str, args: &[String]) -> Command {
    let mut command = Command::new("powershell.exe");
    let mut text = String::new();
    for (n, arg) in (1..).zip(args) {
        command.env(format!("DOWNBEAT_ARG{n}"), arg);
        text += &format!("${n} = $env:DOWNBEAT_ARG{n}; ");
    }
    command.args(["-NoProfile", "-NonInteractive", "-Command"]).arg(text + script);
    command
}

pub(crate) fn user_name() -> Option<String> {
    std::env::var("USERNAME").ok()
}

pub(crate) fn run_as(_: &mut std::process::Command, _: &str) -> io::Result<()> {
    Err(io::Error::other("Windows needs a password for that; run the agent in that user's session instead"))
}

pub fn exit_signal(_: ExitStatus) -> Option<i32> {
    None
}

pub fn raise_open_files() {}

/// The file takes its folder's access list.
pub fn private_file(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

pub fn is_private(_: &Metadata) -> bool {
    true
}

pub fn file_name(bytes: &[u8]) -> Option<&OsStr> {
    str::from_utf8(bytes).ok().map(OsStr::new)
}

pub fn file_mode(_: &Metadata) -> Option<u32> {
    None
}

pub fn set_file_mode(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}

pub fn group_bind_address(_: Ipv4Addr) -> Ipv4Addr {
    Ipv4Addr::UNSPECIFIED
}

pub struct StopSignals(windows::CtrlC, windows::CtrlClose);

impl StopSignals {
    /// Windows has none: a console that closes is caught as well.
    pub fn hangup() -> Option<std::ffi::c_int> {
        None
    }

    pub fn catch() -> io::Result<Self> {
        Ok(Self(windows::ctrl_c()?, windows::ctrl_close()?))
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}

/// Gives a file a second name. A symbolic link would need a privilege.
pub fn link_file(file: &Path, name: &Path) -> io::Result<()> {
    std::fs::hard_link(file, name)
}
