//! Linux: network namespaces, their interfaces, and a timer that is finer than tokio's millisecond.

mod interface;
mod namespace;

use std::io;
use std::time::Duration;

pub use interface::{Handover, Interface};
pub use namespace::enter_namespace;
use rustix::fd::OwnedFd;
use rustix::process::{Resource, getrlimit};
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub const CAN_EMULATE: bool = true;

#[allow(unsafe_code, reason = "tokio has no safe way")]
fn watch(file: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` stays open, and the same, for as long as the `AsyncFd` owns it.
    Ok(unsafe { AsyncFd::register_with_interest(file, Interest::READABLE) }?)
}

/// Makes room for the sockets of a large class. Linux otherwise doubles its table of open files as they come, and each
/// time stops a process that has threads for tens of milliseconds.
pub fn expect_many_sockets() {
    const MANY: u64 = 16_384;
    let allowed = getrlimit(Resource::Nofile).current.unwrap_or(MANY);
    drop(rustix::io::fcntl_dupfd_cloexec(io::stderr(), MANY.min(allowed).saturating_sub(1) as i32));
}

pub struct Alarm(AsyncFd<OwnedFd>);

impl Alarm {
    pub fn new() -> io::Result<Self> {
        let timer =
            rustix::time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC)?;
        watch(timer).map(Self)
    }

    /// `time` is not zero.
    pub async fn sleep(&mut self, time: Duration) {
        let it_value = Timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() };
        let once = Itimerspec { it_interval: Timespec::default(), it_value };
        rustix::time::timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &once)
            .expect("the timer and the time are valid");
        let _ = self.0.async_io(Interest::READABLE, |timer| Ok(rustix::io::read(timer, &mut [0; 8])?)).await;
    }
}
