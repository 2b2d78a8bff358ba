//! An emulated component's TUN interface, and the way in which its agent hands it to the conductor.
//!
//! The agent's standard input is a socket. On it the agent sends one message: the interface, or why it has none.

use std::any::Any;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::task::Context;

use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

const ROOM: usize = rustix::cmsg_space!(ScmRights(1));

/// The agent's side.
pub fn hand_over(made: &Result<OwnedFd, String>) -> io::Result<()> {
    let (mut room, files) = ([MaybeUninit::uninit(); ROOM], made.iter().map(AsFd::as_fd).collect::<Vec<_>>());
    let mut control = SendAncillaryBuffer::new(&mut room);
    if !files.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(&files));
    }
    let text = made.as_ref().err().map_or("ready", String::as_str);
    rustix::net::sendmsg(io::stdin(), &[IoSlice::new(text.as_bytes())], &mut control, SendFlags::empty())?;
    Ok(())
}

/// The conductor's side.
pub struct Handover(UnixStream);

impl Handover {
    /// Also gives what keeps the agent's input open.
    pub fn prepare(command: &mut Command) -> io::Result<(Self, Box<dyn Any>)> {
        let (ours, theirs) = UnixStream::pair()?;
        command.stdin(OwnedFd::from(theirs));
        Ok((Self(ours.try_clone()?), Box::new(ours)))
    }

    /// `None` until the agent has spoken or ended.
    pub fn receive(&self) -> Option<Result<Interface, String>> {
        let (mut room, mut text) = ([MaybeUninit::uninit(); ROOM], [0; 1024]);
        let (mut control, flags) = (RecvAncillaryBuffer::new(&mut room), RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC);
        let length = match rustix::net::recvmsg(&self.0, &mut [IoSliceMut::new(&mut text)], &mut control, flags) {
            Err(Errno::AGAIN) => return None,
            received => received.map_or(0, |received| received.bytes),
        };
        let file = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut files) => files.next(),
            _ => None,
        });
        Some(match file {
            Some(file) => super::watch(file).map(Interface).map_err(|why| why.to_string()),
            None if length == 0 => Err("its agent ended at once".into()),
            None => Err(String::from_utf8_lossy(&text[..length]).into_owned()),
        })
    }
}

/// Only the conductor holds it, so it goes when the conductor does.
pub struct Interface(AsyncFd<OwnedFd>);

impl Interface {
    pub fn poll_readable(&self, context: &mut Context) -> bool {
        self.0.poll_read_ready(context).is_ready()
    }

    /// One packet, without waiting.
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.try_io(Interest::READABLE, |file| Ok(rustix::io::read(file, buffer)?))
    }

    /// A packet that the kernel refuses is lost like any other.
    pub fn write(&self, packet: &[u8]) {
        let _ = rustix::io::write(&self.0, packet);
    }
}
