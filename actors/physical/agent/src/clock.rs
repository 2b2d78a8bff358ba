//! The agent's own clock, and the run's clock as a member reads it from that.

use std::cell::Cell;
use std::rc::Rc;

use downbeat_core::Nanos;
use downbeat_protocol::{ClockMap, ClockReading};
use tokio::time::Instant;

/// No timer is set further ahead, so that an `Instant` cannot overflow.
pub const FURTHEST: Nanos = Nanos::secs(365 * 86_400);

/// Counts from the agent's start.
#[derive(Clone, Copy)]
pub struct SteadyClock(Instant);

impl SteadyClock {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    fn now(self) -> Nanos {
        Nanos::from_std(self.0.elapsed())
    }

    pub fn reading(self) -> ClockReading {
        ClockReading { steady: self.now(), wall: downbeat_protocol::wall_clock() }
    }
}

/// Its clones follow the same corrections.
#[derive(Clone)]
pub struct RunClock {
    steady: SteadyClock,
    map: Rc<Cell<ClockMap>>,
}

impl RunClock {
    pub fn new(steady: SteadyClock, map: ClockMap) -> Self {
        Self { steady, map: Rc::new(Cell::new(map)) }
    }

    pub fn correct(&self, map: ClockMap) {
        self.map.set(map);
    }

    pub fn now(&self) -> Nanos {
        self.map.get().run_time(self.steady.now())
    }

    /// When it shows `time`.
    pub fn instant(&self, time: Nanos) -> Instant {
        Instant::now() + (time - self.now()).min(FURTHEST).to_std()
    }
}
